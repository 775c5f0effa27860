//! `rigup cargo`: installs what one of Cargo's commands needs, and runs it under the tree.

pub(crate) mod missing;
pub(crate) mod runner;
pub(crate) mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rigup::Library;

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
use crate::target;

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
    if !invocation.builds() || !choose_target(&invocation)? {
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
        && !target::is_cross()
        && prepared.tree.lacks_host_compiler
        && supply.add_host_compiler(&mut installed, &prepared.plan)?
    {
        prepared = prepare(&[], None)?;
    }
    prepared.tree.notes.extend_from_slice(&supply.needs.notes);
    prepared.report(invocation.is_quiet);

    let mut cargo = prepared.command("cargo".as_ref(), from_cargo);
    // What Cargo prints is read only where no program of the user's would notice that.
    let has_runner = invocation.is("run")
        && (!invocation.configs.is_empty() || cargo_config::has_runner() || target::is_cross());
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

/// Returns whether rigup can supply the command's target, and says so if it cannot.
fn choose_target(invocation: &Invocation) -> Result<bool> {
    let mut triples = invocation.cargo.targets.clone();
    triples.extend(cargo_config::build_target().filter(|_| invocation.cargo.targets.is_empty()));
    triples.dedup();
    // Cargo also takes the path of a target's description.
    if triples.len() > 1
        || target::choose(triples.first().map(String::as_str)).is_err()
        || !target::can_build()
    {
        note(format!(
            "libraries are supplied for one target at a time, which is this machine's or Linux's on another processor, so Cargo builds for {} without them",
            rigup::text::list(&triples, "and")
        ));
        return Ok(false);
    }
    target::check_can_build()?;
    target::check_standard_library(invocation.cargo.toolchain.as_deref())?;
    Ok(true)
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
