//! `rigup cargo`: installs what one of Cargo's commands needs, and runs it under the tree.

pub(crate) mod missing;
pub(crate) mod runner;
pub(crate) mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rigup::Library;
use rigup::host::Host;
use rigup::host::target::Target;

use self::runner::Runner;
use crate::cargo_config::{self, Replaced};
use crate::environment::wish;
use crate::error::describe;
use crate::graph::invocation::Invocation;
use crate::graph::{self, Crate};
use crate::install::helpers;
use crate::install::supply::Supply;
use crate::needs::Needs;
use crate::output::{note, warn};
use crate::process::{exit_code, hand_over};
use crate::run::{Prepared, command_without, prepare};

#[derive(Args)]
pub(crate) struct Options {
    /// A library, tool or package that the build needs beside those that rigup knows of
    #[arg(long, value_name = "LIB[@VERSION]", value_parser = wish::named)]
    with: Vec<(Library, Option<String>)>,
    /// Cargo's arguments, such as `run --features cuda`
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "ARGS"
    )]
    words: Vec<OsString>,
}

/// `from_cargo` are the variables that this process has taken from Cargo's configuration.
pub(crate) fn run(options: &Options, from_cargo: &[Replaced]) -> Result<ExitCode> {
    let invocation = Invocation::parse(&options.words)?;
    if !invocation.builds() || is_cross(&invocation) {
        return hand_over(command_without("cargo".as_ref(), from_cargo).args(&options.words));
    }
    let (crates, workspace) = read_graph(&invocation)?;
    let new_supply = || Supply::new(&invocation, &crates, workspace.clone(), &options.with);
    let mut supply = new_supply()?;
    let listed = supply.listed();
    let mut installed = match supply.install() {
        // Many crates run a tool only on some systems, so plain Cargo may well do without it.
        Err(error) if invocation.cargo.is_offline || invocation.cargo.is_locked => {
            supply = new_supply()?;
            let installed = supply.needs.remove_tools().then(|| supply.install().ok()).flatten();
            let Some(installed) = installed else { return Err(error) };
            warn(format!("building with this machine's tools, since {}", describe(&error)));
            installed
        }
        outcome => outcome?,
    };
    if !invocation.cargo.is_offline {
        helpers::add_ccache(supply.needs.libraries());
    }
    let mut prepared = prepare(&[], None)?;
    let needs_nvcc = supply.needs.libraries().any(|library| library == Library::NVCC);
    if needs_nvcc
        && prepared.tree.lacks_host_compiler
        && supply.add_host_compiler(&mut installed, &prepared.plan)?
    {
        prepared = prepare(&[], None)?;
    }
    prepared.tree.notes.extend_from_slice(&supply.needs.notes);
    prepared.report(invocation.is_quiet);

    let mut cargo = prepared.command("cargo".as_ref(), from_cargo);
    // What Cargo prints is read only where no program of the user's would notice that.
    let has_runner =
        invocation.is("run") && (!invocation.configs.is_empty() || cargo_config::has_runner());
    if !invocation.is_plain_build() || has_runner {
        return prepared.hand_over(cargo.args(&options.words));
    }
    let runner = invocation.is("run").then(Runner::new).transpose()?;
    let (toolchain, words) = options.words.split_at(invocation.has_toolchain().into());
    cargo.args(toolchain).args(runner.iter().map(Runner::option)).args(words);
    let added = watch::keep_terminal_style(&mut cargo);
    let (status, output) =
        watch::run(&mut cargo, runner.as_ref().map(Runner::words).unwrap_or_default())?;
    if !status.success() {
        let advice = missing::Advisor {
            plan: &prepared.plan,
            listed: listed.as_ref(),
            words: &options.words,
            is_install: invocation.is("install"),
        };
        advice.last_line(&output).into_iter().for_each(note);
    } else if let Some(mut program) = runner.map(Runner::program).transpose()?.flatten() {
        for name in added {
            program.env_remove(name);
        }
        return prepared.hand_over(&mut program);
    } else if invocation.is("install") {
        name_run_variables(&supply.needs, &prepared);
    }
    Ok(exit_code(status))
}

/// Says so if the command builds for another target than this machine's.
fn is_cross(invocation: &Invocation) -> bool {
    let own = Target::host(&Host::real());
    let named = invocation.targets.first().cloned().or_else(cargo_config::build_target);
    let mut targets = named.iter().chain(&invocation.targets);
    let other = targets.find(|target| ![own.triple(), "host-tuple"].contains(&target.as_str()));
    if let Some(target) = other {
        note(format!(
            "libraries are supplied only for this machine's own target, so Cargo builds for {target} without them"
        ));
    }
    other.is_some()
}

/// The crates that are built, and the root of their workspace.
fn read_graph(invocation: &Invocation) -> Result<(Vec<Crate>, Option<std::path::PathBuf>)> {
    if invocation.is("install") && invocation.cargo.manifest_path.is_none() {
        return Ok((graph::of_published(invocation)?, None));
    }
    let graph = invocation.cargo.graph(&invocation.selection)?;
    Ok((graph.crates, Some(graph.root)))
}

/// An installed program is started without rigup.
fn name_run_variables(needs: &Needs, prepared: &Prepared) {
    for (name, value) in &prepared.tree.variables {
        if needs.run_variables.iter().any(|own| own.0 == *name) {
            note(format!("the program reads {name} while it runs; set it to {}", value.display()));
        }
    }
}
