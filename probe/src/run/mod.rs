//! `rigup run`: runs a command with the plan presented as conventional installs.

mod compiler_cache;
pub(crate) mod cpu_flags;
pub(crate) mod cross;
mod locks;
pub(crate) mod portable;
mod programs;
pub(crate) mod rustc;
pub(crate) mod sharing;
mod stand_ins;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use clap::Args;
use rigup::host::Host;
use rigup::host::project;
use rigup::{Library, Plan};

use self::portable::Portable;
use crate::cargo_config::Replaced;
use crate::install::setup::{Setup, from_names};
use crate::needs::machine;
use crate::output::note;
use crate::prefix::{Additions, Presentation, present, run_request};
use crate::process::hand_over;
use crate::query::LibraryName;
use crate::target::{self, TargetOption};

#[derive(Args)]
pub(crate) struct Options {
    /// Libraries that must be there. With none, every library that is found is used
    #[arg(value_name = "LIB", value_parser = LibraryName, hide_possible_values = true)]
    libraries: Vec<Library>,
    /// Print no notes about the libraries
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    target: TargetOption,
    /// What to run
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// `from_cargo` are the variables that this process has taken from Cargo's configuration.
pub(crate) fn run(options: &Options, from_cargo: &[Replaced]) -> Result<ExitCode> {
    let prepared = prepare_for(options.target.triple.as_deref(), &options.libraries)?;
    prepared.report(options.quiet);
    let left_out = target::installs().left_out;
    if !left_out.is_empty() && !options.quiet {
        let names = rigup::text::list(&left_out, "and");
        note(format!(
            "the project has locked {names} for other features; `rigup cargo` installs what a build needs"
        ));
    }
    let mut command = prepared.command(&options.command[0], from_cargo);
    prepared.hand_over(command.args(&options.command[1..]))
}

/// A plan, and all that a command needs in order to see it.
pub(crate) struct Prepared {
    pub(crate) plan: Plan,
    pub(crate) tree: Presentation,
}

/// Like [`prepare`], for the target that the user has `named` or configured. Cargo then builds for that.
pub(crate) fn prepare_for(named: Option<&str>, libraries: &[Library]) -> Result<Prepared> {
    target::choose(named)?;
    target::check_can_build()?;
    let mut prepared = prepare(libraries, None)?;
    prepared
        .tree
        .variables
        .extend(named.map(|triple| ("CARGO_BUILD_TARGET".to_owned(), triple.into())));
    Ok(prepared)
}

/// Makes the tree for `libraries`, and for what the project's crates were last found to need. With the tools
/// of a `bundle`, Cargo builds for other machines under it.
pub(crate) fn prepare(libraries: &[Library], bundle: Option<Portable>) -> Result<Prepared> {
    let own_path = own_path()?;
    let tools = match bundle.clone() {
        None if target::is_cross() => Some(cross::tools()?),
        tools => tools,
    };
    let for_host = target::is_cross()
        .then(|| target::on_host(|| lay_out(&[], false, &own_path)))
        .transpose()?;
    let of_tools = tools.as_ref().map(Portable::enter);
    let (Prepared { plan, mut tree }, mut additions) =
        lay_out(libraries, tools.is_some(), &own_path)?;
    tree.variables.extend(of_tools.into_iter().flatten());
    let mut host_paths = None;
    if let Some(((for_host, of_host), tools)) = for_host.zip(tools.as_ref()) {
        host_paths = Some(cross::join(&mut tree, for_host.tree, tools)?);
        additions.programs = of_host.programs;
    }
    programs::put_on_path(&additions.programs, &mut tree)?;

    // The stand-ins for the compilers add flags that no cache would see.
    let launcher =
        if tools.is_none() { compiler_cache::set_up(&own_path, &mut tree)? } else { None };
    // A bundle has a target folder of its own.
    let sharing = match bundle {
        None => sharing::set_up(&own_path, &plan, &additions, launcher, &mut tree)?,
        Some(_) => None,
    };
    let of_rustc =
        rustc::variables(Path::new(&own_path), plan.target(), &tree, bundle, sharing, host_paths)?;
    tree.variables.extend(of_rustc);
    Ok(Prepared { plan, tree })
}

/// Chooses the current target's plan, and presents it.
fn lay_out(
    libraries: &[Library],
    is_portable: bool,
    own_path: &str,
) -> Result<(Prepared, Additions)> {
    let root = project::root(&Host::real())?;
    let setup = root.as_deref().map(Setup::read).unwrap_or_default();
    let provided =
        setup.demand.iter().filter(|_| libraries.is_empty()).flat_map(|demand| &demand.provided);
    let plan = machine::require(run_request(libraries), &from_names(provided)).resolve()?;
    let locks = locks::hold_installs(&plan)?;

    let mut additions = Additions::of(&target::installs());
    additions.needed = setup
        .demand
        .as_ref()
        .map(|_| setup.asked().into_keys().chain(libraries.iter().copied()).collect());
    let of_crates = setup.demand.into_iter().flat_map(|demand| demand.variables);
    additions.variables =
        setup.variables.into_iter().chain(of_crates).map(|(name, value)| (name.0, value)).collect();
    additions.is_portable = is_portable;
    additions.project = setup.workspace.or(root);

    let mut tree =
        present(&plan, &additions, &[own_path, crate::wrapper::SUBCOMMAND].map(str::to_owned))?;
    tree.locks.extend(locks);
    Ok((Prepared { plan, tree }, additions))
}

pub(crate) fn own_path() -> Result<String> {
    let path = std::env::current_exe().ok().and_then(|path| Some(path.to_str()?.to_owned()));
    path.context("the path of the rigup command is not known, or not UTF-8; move it")
}

impl Prepared {
    pub(crate) fn report(&self, is_quiet: bool) {
        anstream::eprint!("{}", crate::report::warnings(&self.plan));
        if !is_quiet {
            self.tree.notes.iter().for_each(note);
        }
    }

    /// A command that runs `program` under the tree.
    pub(crate) fn command(&self, program: &OsStr, from_cargo: &[Replaced]) -> Command {
        let mut command = command_without(program, from_cargo);
        command.envs(self.tree.variables.iter().cloned());
        command
    }

    /// Runs `command` in this process's place. Nothing that it uses is pruned meanwhile.
    pub(crate) fn hand_over(self, command: &mut Command) -> Result<ExitCode> {
        let locks: io::Result<Vec<_>> = self.tree.locks.into_iter().map(locks::pass_on).collect();
        let _locks = locks.context("cannot pass the cache's locks on to the command")?;
        hand_over(command)
    }
}

/// Cargo sets the variables of its configuration itself. Inherited ones would hide the values of another
/// folder's configuration.
pub(crate) fn command_without(program: &OsStr, from_cargo: &[Replaced]) -> Command {
    let mut command = Command::new(program);
    let choose_libraries = crate::variables::names();
    for (name, earlier) in from_cargo {
        match earlier {
            _ if name.starts_with("RIGUP_") || choose_libraries.contains(name) => {}
            Some(value) => _ = command.env(name, value),
            None => _ = command.env_remove(name),
        }
    }
    command
}
