//! Resolves and installs packages of conda-forge, with micromamba, mamba or conda.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Output};

use serde::Deserialize;

use super::package::{Package, Spec, Word};
use super::{ask, program_name, run, standard_error};
use crate::log::Progress;

/// A command that creates the environment `prefix`.
fn create(prefix: &Path) -> Result<Command, String> {
    // A shell has these clients as functions, and the variables name the programs behind them.
    let named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().filter_map(std::env::var_os);
    let names = ["micromamba", "mamba", "conda"].into_iter().map(Into::into).chain(named);
    let client = names.filter_map(|name| which::which(name).ok()).next().ok_or(
        "conda-forge's packages are installed with micromamba, mamba or conda, and none is on PATH\n  \
         help: install micromamba, which is one file and needs no root: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html",
    )?;
    let mut command = Command::new(client);
    command.args([
        "create",
        "--yes",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ]);
    command.arg(prefix);
    Ok(command)
}

/// A project's lock is for every machine of its team, so this machine's driver has no say in it.
fn create_for_project(prefix: &Path) -> Result<Command, String> {
    let mut command = create(prefix)?;
    command.env("CONDA_OVERRIDE_CUDA", "");
    Ok(command)
}

pub(super) fn install(
    prefix: &Path,
    specs: &[String],
    lock: &File,
    progress: &dyn Progress,
) -> Result<(), String> {
    run(create(prefix)?.args(specs), lock, progress)
}

/// Makes an environment with these results of [`exact_spec`].
pub(super) fn install_exact(
    prefix: &Path,
    specs: &[String],
    lock: &File,
    progress: &dyn Progress,
) -> Result<(), String> {
    run(create_for_project(prefix)?.args(specs), lock, progress)
}

/// A specification that allows only this package's file.
pub(super) fn exact_spec(Package { name, version, build, sha256, .. }: &Package) -> String {
    let build = build.iter().map(|build| format!(",build='{build}'"));
    let hash = sha256.iter().take(1).map(|hash| format!(",sha256='{hash}'"));
    format!("{name}[version='=={version}'{}]", String::from_iter(build.chain(hash)))
}

#[derive(Deserialize)]
struct Answer {
    actions: Actions,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Actions {
    #[serde(default)]
    fetch: Vec<Record>,
    link: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    name: Word,
    version: Word,
    build: Option<Word>,
    size: Option<u64>,
    sha256: Option<Word>,
}

pub(super) fn resolve(specs: &[Spec], scratch: &Path) -> Result<Vec<Package>, String> {
    let mut dry_run = create_for_project(&scratch.join("environment"))?;
    dry_run.args(["--dry-run", "--json"]).args(specs.iter().map(Spec::to_string));
    if !program_name(&dry_run).starts_with("micromamba") {
        // conda tells the hashes only of the packages that it has yet to download.
        dry_run.env("CONDA_PKGS_DIRS", scratch.join("packages"));
    }
    let Answer { actions: Actions { fetch, link } } =
        serde_json::from_str(&ask(&mut dry_run, complaint)?).map_err(|error| {
            format!("cannot read the answer of {}: {error}", program_name(&dry_run))
        })?;
    let package = |linked: &Record| {
        let record = fetch.iter().find(|fetched| fetched.name == linked.name).unwrap_or(linked);
        Package {
            name: record.name.clone(),
            version: record.version.clone(),
            build: record.build.clone(),
            size: record.size,
            sha256: Vec::from_iter(record.sha256.clone()),
        }
    };
    Ok(link.iter().map(package).collect())
}

/// With `--json`, the clients put their message into the JSON.
fn complaint(output: &Output) -> String {
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let mut log = answer["log_history"].as_array().into_iter().flatten();
    let first_error = log.find(|entry| entry["level"] == "error" || entry["level"] == "critical");
    let message = first_error.unwrap_or(&answer)["message"].as_str();
    message.map_or_else(|| standard_error(output), str::to_owned)
}
