//! The `rigup` command.

mod bundle;
mod cache;
mod cargo;
mod cargo_config;
mod check;
mod cli;
mod driver;
mod environment;
mod error;
mod explain;
mod export;
mod flags;
mod graph;
mod inspect;
mod install;
mod kernels;
mod library_files;
mod loader;
mod log;
mod matrix;
mod names;
mod needs;
mod output;
mod own_files;
mod packages;
mod prefix;
mod process;
mod query;
mod receipt;
mod report;
mod requirements;
mod run;
mod saved_plan;
mod shell;
mod store;
mod target;
mod template;
mod toml_file;
mod variables;
mod wrapper;

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use rigup::Plan;

use self::cli::{Cli, Command};
use self::output::{BAD, print};
use self::query::Query;
use self::run::rustc::Settings;
use crate::error::Advice;

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let outcome = match args.next().and_then(|program| Settings::of(program.as_ref())) {
        Some(rustc) => rustc.run(&args.collect::<Vec<_>>()),
        None => run(Cli::from_arguments()),
    };
    outcome.unwrap_or_else(|error| {
        anstream::eprintln!("{BAD}error{BAD:#}: {}", error::describe(&error));
        ExitCode::from(error::exit_status(&error))
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    if cli.verbose {
        process::be_verbose();
    }
    let mut from_cargo = Vec::new();
    match cli.command {
        // These have a build's variables already.
        Some(
            Command::WrapNvcc(_)
            | Command::WrapCc(_)
            | Command::NoteProgram(_)
            | Command::PortableTool(_),
        ) => {}
        // SAFETY: no thread has been started.
        Some(Command::Matrix(_)) => unsafe { run::rustc::restore() },
        // SAFETY: no thread has been started.
        _ => from_cargo = unsafe { cargo_config::set_variables() },
    }
    let outcome = match cli.command {
        Some(Command::Run(options)) => return run::run(&options, &from_cargo),
        Some(Command::Cargo(options)) => return cargo::run(&options, &from_cargo),
        Some(Command::NoteProgram(options)) => cargo::runner::note(&options),
        Some(Command::PortableTool(options)) => return run::portable::run(&options),
        Some(Command::WrapNvcc(options)) => return wrapper::run(&options),
        Some(Command::WrapCc(options)) => return wrapper::launcher::run(&options),
        Some(Command::WrapCargo(options)) => return run::sharing::run(&options, &from_cargo),
        None => {
            let brief = cli.query.libraries.is_empty();
            let plan = show(&cli.query, |plan| {
                if cli.json { report::json(plan) } else { report::table(plan, brief) }
            })?;
            let Some(file) = cli.save else { return Ok(ExitCode::SUCCESS) };
            fs_err::write(file, saved_plan::save(&plan)).blame_input()
        }
        Some(Command::Explain(options)) => {
            explain::print_needs(&options)?;
            let query = &options.query;
            show(query, |plan| report::explanations(plan, &query.libraries)).map(drop)
        }
        Some(Command::Install(options)) => install::install(&options),
        Some(Command::Update(options)) => install::update(&options),
        Some(Command::Remove(options)) => install::remove(&options),
        Some(Command::Check(query)) => check::run(&query),
        Some(Command::Flags(options)) => export::print_flags(&options),
        Some(Command::Env(options)) => export::print_env(&options),
        Some(Command::Inspect(options)) => inspect::run(&options),
        Some(Command::Bundle(options)) => return bundle::run(options, &from_cargo),
        Some(Command::Store(options)) => store::run(&options),
        Some(Command::Requirements(options)) => requirements::run(&options),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rigup", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Some(Command::Kernels(options)) => kernels::run(&options),
        Some(Command::Cache(options)) => cache::run(&options),
        Some(Command::Matrix(options)) => matrix::run(&options),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Prints the whole plan, even if a named library is missing, and only then fails.
fn show(query: &Query, render: impl Fn(&Plan) -> String) -> Result<Plan> {
    let outcome = query.request().resolve();
    if let Some(plan) = outcome.as_ref().map_or_else(rigup::Error::plan, Some) {
        print(&render(plan))?;
    }
    Ok(outcome?)
}
