//! The arguments of `rigup bundle`.

use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context as _, Result, bail};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use rigup::Library;

use crate::graph::Selection;

#[derive(Args)]
#[command(mut_arg("excluded_packages", |option| option.long("exclude-package")))]
#[command(mut_arg("all_targets", |option| option.hide(true)))]
pub(crate) struct Options {
    /// Programs or shared libraries. With none, the project is built for other machines
    #[arg(value_name = "BINARY", conflicts_with_all = ["Selection", "Build"])]
    pub(super) binaries: Vec<PathBuf>,
    /// The folder to make. It must be new, empty, or an earlier bundle
    #[arg(long, short, value_name = "DIR")]
    pub(super) out: PathBuf,
    /// A library that the program opens by its own means: a name such as cublas, a file name, or a path
    #[arg(long, value_name = "LIB", value_parser = parse_extra)]
    pub(super) with: Vec<Extra>,
    /// Leave out the libraries whose file names begin with this, such as libnvrtc
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(super) exclude: Vec<String>,
    /// Run this in the bundle with a clean environment, and fail if it loads anything from outside
    #[arg(long = "try", value_name = "COMMAND", value_parser = parse_command)]
    pub(super) trials: Vec<Trial>,
    /// Print the report as JSON
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) build: Build,
    #[command(flatten)]
    pub(super) selection: Selection,
}

/// Cargo's options beside those for features and packages.
#[derive(Args)]
#[command(next_help_heading = "What to build, as Cargo takes it")]
pub(super) struct Build {
    /// Programs to build. With none, all those of the packages are
    #[arg(long, value_name = "NAME")]
    pub(super) bin: Vec<String>,
    /// Examples to build
    #[arg(long, value_name = "NAME")]
    pub(super) example: Vec<String>,
    /// The profile to build with. It is `release` by default
    #[arg(long, value_name = "NAME")]
    pub(super) profile: Option<String>,
    /// The target, such as aarch64-unknown-linux-gnu. The default is Cargo's build.target, or this machine's
    #[arg(long, value_name = "TRIPLE")]
    pub(super) target: Option<String>,
    /// Build with the release profile
    #[arg(long, short, conflicts_with = "profile")]
    release: bool,
    /// Fail if Cargo.lock or rigup.lock would have to change
    #[arg(long)]
    pub(super) locked: bool,
    /// Download nothing
    #[arg(long)]
    pub(super) offline: bool,
}

/// The words of a command.
#[derive(Clone)]
pub(super) struct Trial(pub(super) Vec<String>);

fn parse_command(text: &str) -> Result<Trial> {
    let words = shlex::split(text).filter(|words| !words.is_empty());
    words.map(Trial).context("give a command, with each of its quotes closed")
}

/// A value of `--with`.
#[derive(Clone)]
pub(super) enum Extra {
    Library(Library),
    /// A path, or a file name.
    File(String),
}

pub(super) fn parse_extra(text: &str) -> Result<Extra> {
    match text.parse::<Library>() {
        Ok(library) => Ok(Extra::Library(library)),
        Err(_) if text.contains(is_separator) => Ok(Extra::File(text.to_owned())),
        Err(_) if Path::new(text).is_file() => Ok(Extra::File(format!("./{text}"))),
        Err(_) if text.contains('.') => Ok(Extra::File(text.to_owned())),
        Err(error) => {
            bail!("{error}\nFor any other library, give its file name or its path")
        }
    }
}

impl Options {
    /// The libraries that `--with` gives by rigup's names.
    pub(super) fn extra_libraries(&self) -> impl Iterator<Item = Library> {
        self.with.iter().filter_map(|extra| match extra {
            Extra::Library(library) => Some(*library),
            Extra::File(_) => None,
        })
    }

    /// The paths and the file names that `--with` gives.
    pub(super) fn extra_files(&self) -> impl Iterator<Item = &str> {
        self.with.iter().filter_map(|extra| match extra {
            Extra::File(text) => Some(text.as_str()),
            Extra::Library(_) => None,
        })
    }

    /// Every file that is given by its path.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let extras = self.extra_files().filter(|text| text.contains(is_separator)).map(Path::new);
        self.binaries.iter().map(PathBuf::as_path).chain(extras)
    }

    pub(super) fn excludes(&self, name: &str) -> bool {
        self.exclude.iter().any(|start| name.starts_with(start))
    }
}
