//! Runs nvcc: takes what it can from earlier work (`work`, `inputs`, `cache`), and runs the rest side
//! by side (`schedule`, `memory`).

mod cache;
pub(crate) mod depfile;
pub(crate) mod diagnose;
mod inputs;
pub(crate) mod memory;
pub(crate) mod quote;
mod schedule;
mod work;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use work::{Job, Work};

/// An nvcc, and how it is run.
pub(crate) struct Nvcc {
    pub(crate) path: PathBuf,
    pub(crate) launcher: Vec<String>,
    pub(crate) env: Vec<(OsString, OsString)>,
    /// What tells it, its host compiler and the variables that they read from any others.
    pub(crate) identity: String,
}

impl Nvcc {
    /// nvcc, by its full path, behind the launcher.
    pub(crate) fn command(&self) -> Command {
        let mut words = self.launcher.iter().map(Path::new).chain([&*self.path]);
        let mut command = Command::new(words.next().unwrap_or(&self.path));
        command.args(words).envs(self.env.iter().cloned());
        command
    }
}
