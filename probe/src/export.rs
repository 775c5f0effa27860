//! `rigup flags` and `rigup env`: a plan for Make, CMake and shells.

use clap::{Args, ValueEnum};
use rigup::internal::{Flags, flags, vendor_variable};
use rigup::{Library, Plan};

use crate::cli::Query;
use crate::{Failure, print};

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

fn resolve(query: &Query) -> Result<(Plan, Flags), Failure> {
    let plan = query.request().resolve()?;
    anstream::eprint!("{}", crate::report::warnings(&plan));
    let flags = flags(&plan, &Vec::from_iter(plan.found().map(rigup::Found::library)))?;
    flags.warning.iter().for_each(|warning| anstream::eprintln!("warning: {warning}"));
    Ok((plan, flags))
}

/// One word for a POSIX shell.
fn sh(word: &str) -> String {
    match !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./,:".contains(c))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn words(words: &[String]) -> String {
    words.iter().map(|word| sh(word)).collect::<Vec<_>>().join(" ")
}

pub(crate) fn print_flags(options: &FlagsOptions) -> Result<(), Failure> {
    let (_, Flags { compile, link, cmake, .. }) = resolve(&options.query)?;
    let unneeded =
        if link.iter().any(|flag| flag.ends_with("-as-needed")) { " -Wl,--as-needed" } else { "" };
    let for_make = |flags| words(flags).replace('$', "$$").replace('#', "\\#");
    let for_cmake = |(name, value): &(String, String)| {
        let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
        format!("set({name} \"{value}\" CACHE STRING \"From rigup\")\n")
    };
    let text = match options {
        FlagsOptions { cflags: true, .. } => words(&compile) + "\n",
        FlagsOptions { libs: true, .. } => words(&link) + "\n",
        FlagsOptions { make: true, .. } => {
            // Make's own rules link with CPPFLAGS too, where `-fopenmp` adds the compiler's runtime last.
            format!("CPPFLAGS += {}\nLDLIBS += {}{unneeded}\n", for_make(&compile), for_make(&link))
        }
        FlagsOptions { cmake: true, .. } => cmake.iter().map(for_cmake).collect(),
        // Where one command compiles and links, `-fopenmp` would link the compiler's own runtime too.
        _ => {
            words(&Vec::from_iter(
                compile.into_iter().chain(link).filter(|flag| flag != "-fopenmp"),
            )) + "\n"
        }
    };
    Ok(print(&text)?)
}

pub(crate) fn print_env(options: &EnvOptions) -> Result<(), Failure> {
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
        // PowerShell takes typographic apostrophes for quotes too.
        let powershell = || {
            String::from_iter(
                value
                    .chars()
                    .flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c)))),
            )
        };
        match (self, prepend) {
            (Self::Sh, false) => format!("export {name}={}\n", sh(value)),
            (Self::Sh, true) => format!("export {name}={}\"${{{name}:+:${name}}}\"\n", sh(value)),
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
