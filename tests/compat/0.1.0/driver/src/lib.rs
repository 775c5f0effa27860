//! Runs the `rigup` command and the crates beside this one, for the tests in `tests/`.

mod install;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use install::{everything, install, shared_library};
use serde_json::Value;

/// An empty folder. Each test must choose its own name, because tests run at the same time.
pub fn scratch(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("scratch").join(name);
    let _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// Writes a file, and the folders above it.
pub fn write(path: impl AsRef<Path>, contents: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}

/// Writes a shell script that can be run.
pub fn script(path: PathBuf, body: &str) -> PathBuf {
    write(&path, &format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// The `rigup` command, in an environment that leads to none of this machine's libraries.
pub fn rigup(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("COMPAT_RIGUP").unwrap());
    command.args(args).env_clear().env("PATH", "/usr/bin:/bin").env("RIGUP_SYSROOT", "/nowhere");
    command
}

/// `cargo SUBCOMMAND` for the crate in `folder`, less the variables that Cargo set for this test.
pub fn cargo(subcommand: &str, folder: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .arg(subcommand)
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(folder));
    for (name, _) in std::env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_MAKEFLAGS", "LD_LIBRARY_PATH"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Ways to run a command to its end.
pub trait Run {
    /// Asserts the exit status, and returns the standard output.
    fn exits(&mut self, code: i32) -> String;

    /// Like `exits`, for a command that prints JSON.
    #[track_caller]
    fn json(&mut self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code)).unwrap()
    }
}

impl Run for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> String {
        let output = self.stdin(Stdio::null()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(output.status.code(), Some(code), "{self:?}\n{stderr}{stdout}");
        stdout
    }
}

/// `rigup LIBRARY --json`, which must find the library. Returns the library's entry.
#[track_caller]
pub fn find(library: &str, variables: &[(&str, &str)]) -> Value {
    let mut command = rigup(&[library, "--json"]);
    command.envs(variables.iter().copied()).json(0)["libraries"][library].take()
}

/// Asserts the exit status of `rigup LIBRARY`.
#[track_caller]
pub fn fails(library: &str, variables: &[(&str, &str)], code: i32) {
    rigup(&[library]).envs(variables.iter().copied()).exits(code);
}
