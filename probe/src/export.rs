//! `rigup flags` and `rigup env`: a plan for Make, CMake and shells.

use std::borrow::Cow;

use clap::{Args, ValueEnum};
use rigup::internal::{Flags, flags, vendor_variable};
use rigup::{Library, Plan};

use crate::error::Error;
use crate::output::print;
use crate::query::Query;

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
    /// The shell that is to read the output
    #[arg(long, value_enum, default_value = "sh")]
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
    Powershell,
}

fn resolve(query: &Query) -> Result<(Plan, Flags), Error> {
    let plan = query.request().resolve()?;
    anstream::eprint!("{}", crate::report::warnings(&plan));
    let flags = flags(&plan, &Vec::from_iter(plan.found().map(rigup::Found::library)))?;
    flags.warning.iter().for_each(|warning| anstream::eprintln!("warning: {warning}"));
    Ok((plan, flags))
}

/// Quotes `word` for a POSIX shell, if it needs that.
///
/// `shlex` would also quote `=` and `,`. The output of `$(rigup flags)` is not unquoted again, so an
/// ordinary flag such as `-Wl,-rpath,/lib` has to stay bare.
fn quote(word: &str) -> Cow<'_, str> {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-+=./,:".contains(c);
    if !word.is_empty() && word.chars().all(is_bare) {
        return word.into();
    }
    shlex::try_quote(word).expect("a plan has no NUL in its paths or flags")
}

fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

pub(crate) fn print_flags(options: &FlagsOptions) -> Result<(), Error> {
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
    Ok(print(&text)?)
}

pub(crate) fn print_env(options: &EnvOptions) -> Result<(), Error> {
    let (plan, flags) = resolve(&options.query)?;
    let mut text = String::new();
    for found in plan.found().filter(|found| found.library() != Library::OPENMP) {
        let value = if found.library() == Library::NVCC { &found.files()[0] } else { found.root() };
        text.extend(
            vendor_variable(found.library())
                .map(|name| options.shell.set(name, &value.to_string_lossy(), false)),
        );
    }
    let nvcc_dir = plan.get(Library::NVCC).and_then(|nvcc| nvcc.files()[0].parent());
    let loader_variable = match std::env::consts::OS {
        "macos" => "DYLD_FALLBACK_LIBRARY_PATH",
        "windows" => "PATH",
        _ => "LD_LIBRARY_PATH",
    };
    let additions = nvcc_dir
        .map(|dir| ("PATH", dir))
        .into_iter()
        .chain(flags.run_path.iter().rev().map(|dir| (loader_variable, dir.as_path())));
    text.extend(additions.map(|(name, dir)| options.shell.set(name, &dir.to_string_lossy(), true)));
    Ok(print(&text)?)
}

impl Shell {
    /// With `prepend`, the value goes before the list that the variable already has.
    fn set(self, name: &str, value: &str, prepend: bool) -> String {
        let fish = || value.replace('\\', "\\\\").replace('\'', "\\'");
        // PowerShell treats typographic apostrophes as quotes too. Doubling one escapes it.
        let powershell = || {
            String::from_iter(
                value
                    .chars()
                    .flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c)))),
            )
        };
        match (self, prepend) {
            (Self::Sh, false) => format!("export {name}={}\n", quote(value)),
            (Self::Sh, true) => {
                format!("export {name}={}\"${{{name}:+:${name}}}\"\n", quote(value))
            }
            (Self::Fish, false) => format!("set -gx {name} '{}'\n", fish()),
            (Self::Fish, true) => format!("set -gx {name} '{}' ${name}\n", fish()),
            (Self::Powershell, false) => format!("$env:{name} = '{}'\n", powershell()),
            (Self::Powershell, true) => format!(
                "$env:{name} = (@('{}', $env:{name}) | ? {{ $_ }}) -join [IO.Path]::PathSeparator\n",
                powershell()
            ),
        }
    }
}
