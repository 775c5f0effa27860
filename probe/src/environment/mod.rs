//! Environments of pip and conda packages, which are installed in rigup's cache.

pub(crate) mod choice;
mod conda;
pub(crate) mod frameworks;
pub(crate) mod glibc;
mod inventory;
mod order;
mod package;
mod pip;
pub(crate) mod store;
mod toolkit;
pub(crate) mod tools;
mod variables;
pub(crate) mod wish;

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use rigup::catalog::Platform;
use serde::{Deserialize, Serialize};

pub(crate) use self::order::Order;
pub(crate) use self::package::{Package, Spec, download_size};
pub(crate) use self::toolkit::{OLDEST as OLDEST_TOOLKIT, warnings as toolkit_warnings};
pub(crate) use self::variables::{Environment, Variables, isolated_variables};
use crate::error::Advice;
use crate::own_files::scratch_dir;
use crate::process;
use crate::receipt::{self, Receipt};

/// The fix for a lock that has been damaged.
pub(crate) const MEND_LOCK: &str =
    "restore rigup.lock from version control, or run `rigup update` to lock the packages anew";

/// Where packages come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Registry {
    Pip,
    Conda,
}

impl Registry {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pip => "PyPI",
            Self::Conda => "conda-forge",
        }
    }

    fn receipts(self, dir: &Path) -> Result<Vec<Receipt>> {
        let read = if self == Self::Pip { receipt::of_wheels } else { receipt::of_conda };
        read(dir).into_iter().collect()
    }

    /// Has the registry's client work out the exact packages for `specs`. Nothing is installed.
    pub(crate) fn resolve(self, specs: &[Spec]) -> Result<Vec<Package>> {
        let scratch = scratch_dir()?;
        let mut packages = match self {
            _ if specs.is_empty() => Vec::new(),
            Self::Pip => pip::resolve(specs, scratch.path())?,
            Self::Conda => conda::resolve(specs, scratch.path())?,
        };
        packages.sort();
        packages.dedup();
        match packages.iter().find(|package| package.sha256.is_empty()) {
            Some(Package { name, .. }) => bail!(
                "the index gives no SHA-256 hash for {name}, so it cannot be locked; use a mirror that does"
            ),
            None => Ok(packages),
        }
    }
}

/// The name that conda and lock files give the target's platform.
pub(crate) fn platform() -> Result<&'static str> {
    let target = crate::target::current();
    Ok(match Platform::of(&target) {
        Some(Platform::LinuxX64) => "linux-64",
        Some(Platform::LinuxArm64) => "linux-aarch64",
        Some(Platform::WindowsX64) => "win-64",
        Some(Platform::MacX64) => "osx-64",
        Some(Platform::MacArm64) => "osx-arm64",
        None => {
            bail!(
                "rigup knows of no packages for {}; use the system's package manager",
                target.triple()
            );
        }
    })
}

fn is_for_linux() -> bool {
    platform().is_ok_and(|name| name.starts_with("linux"))
}

/// Whether a client may take packages from its own cache.
#[derive(Clone, Copy, PartialEq)]
enum Downloads {
    Cached,
    Fresh,
}

/// Hides from `command` the variables that begin with `prefix`, unless one of `kept` comes next.
fn remove_variables(command: &mut Command, prefix: &str, kept: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if let Some(rest) = name.to_string_lossy().to_uppercase().strip_prefix(prefix)
            && !kept.iter().any(|start| rest.starts_with(start))
        {
            command.env_remove(&name);
        }
    }
}

/// Fails if a client cannot even tell its version, as with the shim of one that is gone.
fn check_runs(client: &Path, fix: &str) -> Result<String> {
    process::run_tool(Command::new(client).arg("--version"), Duration::from_secs(60))
        .with_context(|| format!("{} does not run", client.display()))
        .help("repair it, or take it off PATH")
        .help(&format!("or {fix}"))
}

fn program_name(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Asks a client something, and returns its standard output. `complaint` says why it failed.
fn ask(command: &mut Command, complaint: fn(&Output) -> String) -> Result<String> {
    let name = program_name(command);
    let output = process::output(command)?;
    ensure!(output.status.success(), process::failure(&name, output.status, &complaint(&output)));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn standard_error(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
