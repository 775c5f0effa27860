//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::query::Query;

/// Shows which CUDA, MKL, OpenMP and other libraries a build would use here, and why.
#[derive(Parser)]
#[command(name = "rigup", version, args_conflicts_with_subcommands = true)]
#[command(after_help = "Exit status: 0; 1 if a named library is missing; 2 for bad usage.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) query: Query,
    /// Print JSON, which is whole even if a library is missing
    #[arg(long)]
    pub(crate) json: bool,
    /// Also write the plan to a file, for RIGUP_PLAN
    #[arg(long, value_name = "FILE")]
    pub(crate) save: Option<PathBuf>,
    /// Show each outside command that rigup runs
    #[arg(long, short)]
    pub(crate) verbose: bool,
}

impl Cli {
    /// clap takes no subcommand after an option, so `-v` is taken out before it sees the arguments.
    pub(crate) fn from_arguments() -> Self {
        let (mut words, mut verbose) = (Vec::new(), false);
        for word in std::env::args_os() {
            let is_for_another =
                words.contains(&"--".into()) || words.get(1).is_some_and(|first| first == "cargo");
            if ["-v", "-vv", "--verbose"].iter().any(|flag| word == *flag) && !is_for_another {
                verbose = true;
            } else {
                words.push(word);
            }
        }
        let cli = Self::parse_from(words);
        Self { verbose: verbose || cli.verbose, ..cli }
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Install what one of Cargo's commands needs, and run it, as in `rigup cargo run --features cuda`
    Cargo(crate::cargo::Options),
    #[command(name = crate::cargo::runner::SUBCOMMAND, hide = true)]
    NoteProgram(crate::cargo::runner::Options),
    /// Install libraries for this project, and record them in rigup.toml and rigup.lock
    Install(crate::install::Options),
    /// Move the project's libraries to the newest versions that rigup.toml allows
    Update(crate::install::UpdateOptions),
    /// Take libraries out of the project
    Remove(crate::install::RemoveOptions),
    /// Run a command that sees the libraries as conventional installs, such as `cargo build`
    Run(crate::run::Options),
    #[command(name = crate::wrapper::SUBCOMMAND, hide = true)]
    WrapNvcc(crate::wrapper::Options),
    #[command(name = crate::wrapper::launcher::SUBCOMMAND, hide = true)]
    WrapCc(crate::wrapper::launcher::Options),
    #[command(name = crate::run::sharing::SUBCOMMAND, hide = true)]
    WrapCargo(crate::run::sharing::Options),
    #[command(name = crate::run::portable::SUBCOMMAND, hide = true)]
    PortableTool(crate::run::portable::Options),
    /// Say which crates need a library, where it was searched for, and why each copy won or lost
    Explain(crate::explain::Options),
    /// Compile, link and run a small program for each library, and say whether GPU and toolkit fit
    Check(Query),
    /// Print the flags for a C compiler, Make or CMake, quoted for a shell
    Flags(crate::export::FlagsOptions),
    /// Print the variables that lead other tools to the same libraries
    Env(crate::export::EnvOptions),
    /// Say where a program's libraries would load from, without running it
    Inspect(crate::inspect::Options),
    /// Build the project for other machines, or take given programs, and gather them with their libraries
    Bundle(crate::bundle::Options),
    /// Put declarations and compiled kernels into a crate, so that its users need no toolkit
    Store(crate::store::Options),
    /// Print the wheels that a Python extension on these libraries must depend on
    Requirements(crate::requirements::Options),
    /// Show how long each CUDA source took to compile, and the registers and spills of its kernels
    Kernels(crate::kernels::Options),
    /// Show the cache of compiled kernels and installed libraries, or prune it
    Cache(crate::cache::Options),
    /// Print a completion script
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
    /// Install each row of rigup-matrix.toml, and run a command in it
    Matrix(crate::matrix::Options),
}
