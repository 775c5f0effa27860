//! `rigup flags` and `rigup env`: a plan for Make, CMake and shells.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::Args;
use rigup::{Library, Plan};

use crate::error::refuse;
use crate::flags::{Flags, flags};
use crate::output::print_verbatim;
use crate::query::Query;
use crate::shell::{Assignment, Shell, quote};

#[derive(Args)]
pub(crate) struct FlagsOptions {
    #[command(flatten)]
    query: Query,
    /// Only the flags for compiling
    #[arg(long, group = "form")]
    cflags: bool,
    /// Only the flags for linking
    #[arg(long, group = "form")]
    libs: bool,
    /// A fragment to include in a Makefile
    #[arg(long, group = "form")]
    make: bool,
    /// A script for `cmake -C`
    #[arg(long, group = "form")]
    cmake: bool,
}

#[derive(Args)]
pub(crate) struct EnvOptions {
    #[command(flatten)]
    query: Query,
    /// Print the whole environment that `rigup run` gives its command
    #[arg(long)]
    run: bool,
    /// The shell, or the other program, that is to read the output
    #[arg(long, value_enum, default_value = "sh")]
    shell: Shell,
}

fn resolve(query: &Query) -> Result<(Plan, Flags)> {
    let plan = query.request().resolve()?;
    anstream::eprint!("{}", crate::report::warnings(&plan));
    let flags = flags(&plan, &Vec::from_iter(plan.found().map(rigup::Found::library)))?;
    flags.warning.iter().for_each(crate::output::warn);
    Ok((plan, flags))
}

fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

pub(crate) fn print_flags(options: &FlagsOptions) -> Result<()> {
    let (_, Flags { compile, link, cmake, .. }) = resolve(&options.query)?;
    let restore_as_needed =
        if link.iter().any(|flag| flag.ends_with("-as-needed")) { " -Wl,--as-needed" } else { "" };
    let for_make = |flags| join(flags).replace('$', "$$").replace('#', "\\#");
    let for_cmake = |(name, value): &(String, String)| {
        let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
        format!("set({name} \"{value}\" CACHE STRING \"From rigup\")\n")
    };
    let text = match options {
        FlagsOptions { cflags: true, .. } => join(&compile) + "\n",
        FlagsOptions { libs: true, .. } => join(&link) + "\n",
        FlagsOptions { make: true, .. } => {
            // Make's built-in rules pass CPPFLAGS to the linker too, so `-fopenmp` appends the
            // compiler's own OpenMP runtime. `--as-needed` at the end drops that again.
            format!(
                "CPPFLAGS += {}\nLDLIBS += {}{restore_as_needed}\n",
                for_make(&compile),
                for_make(&link)
            )
        }
        FlagsOptions { cmake: true, .. } => cmake.iter().map(for_cmake).collect(),
        // These flags are for a command that compiles and links. There `-fopenmp` would link the
        // compiler's own OpenMP runtime beside the plan's.
        _ => {
            join(&Vec::from_iter(compile.into_iter().chain(link).filter(|flag| flag != "-fopenmp")))
                + "\n"
        }
    };
    print_verbatim(&text)
}

pub(crate) fn print_env(options: &EnvOptions) -> Result<()> {
    let variables = if options.run { run_variables } else { vendor_variables };
    print_verbatim(&options.shell.script(&variables(&options.query)?))
}

fn run_variables(query: &Query) -> Result<Vec<Assignment>> {
    let assign = |(name, value): (String, OsString)| match value.into_string() {
        Ok(value) => Ok(Assignment { name, value, prepends: false }),
        Err(_) => refuse!("{name} is not UTF-8, so it cannot be printed; use `rigup run`"),
    };
    let prepared = crate::run::prepare_for(query.target.as_deref(), &query.libraries)?;
    prepared.report(false);
    prepared.tree.variables.into_iter().map(assign).collect()
}

/// The variables that lead to the installs themselves.
fn vendor_variables(query: &Query) -> Result<Vec<Assignment>> {
    let (plan, flags) = resolve(query)?;
    let mut assignments = Vec::new();
    let mut assign = |name: &str, value: &Path, prepends| {
        let (name, value) = (name.to_owned(), value.to_string_lossy().into_owned());
        assignments.push(Assignment { name, value, prepends });
    };
    for found in plan.found().filter(|found| found.library() != Library::OPENMP) {
        let value = if found.library() == Library::NVCC { &found.files()[0] } else { found.root() };
        vendor_variable(found.library()).into_iter().for_each(|name| assign(name, value, false));
    }
    let nvcc_dir = plan.get(Library::NVCC).and_then(|nvcc| nvcc.files()[0].parent());
    nvcc_dir.into_iter().for_each(|dir| assign("PATH", dir, true));
    let loader_variable = match std::env::consts::OS {
        "macos" => "DYLD_FALLBACK_LIBRARY_PATH",
        "windows" => "PATH",
        _ => "LD_LIBRARY_PATH",
    };
    flags.run_path.iter().rev().for_each(|dir| assign(loader_variable, dir, true));
    Ok(assignments)
}

/// The variable by which other tools are told where `library` is.
fn vendor_variable(library: Library) -> Option<&'static str> {
    library.record().places.pins.first().copied().filter(|name| !name.starts_with("RIGUP_"))
}
