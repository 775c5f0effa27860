//! Resolves and installs packages of conda-forge, with micromamba, mamba or conda.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context as _, Result};
use serde::Deserialize;

use super::order::Job;
use super::package::{Package, Spec, Word};
use super::{
    Downloads, ask, check_runs, glibc, platform, program_name, remove_variables, standard_error,
};
use crate::error::Advice;
use crate::own_files::scratch_dir;
use crate::target;

const GET_MICROMAMBA: &str = "install micromamba, which is one file and needs no root: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html";

/// How the names of the variables that are kept go on after `CONDA_` or `MAMBA_`. They are about
/// mirrors, proxies, certificates and credentials, and how downloads are made and cached.
const KEPT_VARIABLES: &[&str] = &[
    "CHANNEL_ALIAS",
    "CHANNEL_SETTINGS",
    "CUSTOM_",
    "MIRRORED_CHANNELS",
    "PROXY_SERVERS",
    "SSL_",
    "CACERT_PATH",
    "CLIENT_SSL_",
    "TOKEN",
    "ADD_ANACONDA_TOKEN",
    "OFFLINE",
    "REMOTE_",
    "NO_LOW_SPEED_LIMIT",
    "REPODATA_USE_",
    "USE_SHARDED_REPODATA",
    "LOCAL_REPODATA_TTL",
    "DOWNLOAD_THREADS",
    "FETCH_THREADS",
    "EXTRACT_THREADS",
    "USE_LOCKFILES",
    "PKGS_DIRS",
    "ROOT",
    "PREFIX",
    // A row of the matrix may stand in for a machine with a driver.
    "OVERRIDE_",
];

/// A `.condarc` has to be read for its mirrors, so these override what else it may say.
const SETTINGS: &[(&str, &str)] = &[
    ("ALWAYS_SOFTLINK", "false"),
    ("ALLOW_SOFTLINKS", "false"),
    ("ADD_PIP_AS_PYTHON_DEPENDENCY", "true"),
    ("DEPS_MODIFIER", "not_set"),
    ("DRY_RUN", "false"),
    ("DOWNLOAD_ONLY", "false"),
    ("USE_ONLY_TAR_BZ2", "false"),
];

/// The oldest releases of Linux, macOS and Windows that another platform's packages have to suit.
const SYSTEM_VERSIONS: &[(&str, &str)] = &[("linux", "4.18"), ("osx", "13.0"), ("win", "10")];

/// conda's name for the plainest processor of the target.
fn processor() -> String {
    target::current().arch().to_owned()
}

fn client() -> Result<PathBuf> {
    // A shell has these clients as functions, and the variables name the programs behind them.
    let named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().filter_map(std::env::var_os);
    let names = ["micromamba", "mamba", "conda"].into_iter().map(Into::into).chain(named);
    names.filter_map(|name| which::which(name).ok()).next().with_context(|| {
        format!(
            "conda-forge's packages are installed with micromamba, mamba or conda, and none is on PATH\n  help: {GET_MICROMAMBA}"
        )
    })
}

/// A command that creates the environment `prefix`.
fn create(prefix: &Path) -> Result<Command> {
    let mut command = Command::new(client()?);
    for start in ["CONDA_", "MAMBA_"] {
        remove_variables(&mut command, start, KEPT_VARIABLES);
        for (name, value) in SETTINGS {
            command.env(format!("{start}{name}"), value);
        }
    }
    command.env("CONDA_SUBDIR", platform()?);
    command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
    command.arg("--prefix").arg(prefix).arg("--no-pin");
    if program_name(&command).starts_with("conda") {
        command.arg("--no-default-packages");
    }
    Ok(command)
}

/// A project's lock is for every machine of its team, so this machine's driver has no say in it.
fn create_for_project(prefix: &Path) -> Result<Command> {
    let mut command = create(prefix)?;
    remove_variables(&mut command, "CONDA_OVERRIDE_", &[]);
    command.env("CONDA_OVERRIDE_CUDA", "");
    if target::is_cross() {
        command.env("CONDA_OVERRIDE_ARCHSPEC", processor());
        // The client cannot ask the other system for its version.
        let (system, _) = platform()?.split_once('-').unwrap_or_default();
        let version = rigup::text::value_for(SYSTEM_VERSIONS, system).unwrap_or_default();
        command.env(format!("CONDA_OVERRIDE_{}", system.to_uppercase()), version);
    }
    Ok(command)
}

/// The error for a `command` that has failed with `error`.
fn explain(error: anyhow::Error, command: &Command) -> anyhow::Error {
    check_runs(Path::new(command.get_program()), GET_MICROMAMBA).err().unwrap_or(error)
}

pub(super) fn install(job: Job) -> Result<()> {
    let is_locked = job.order.locked.is_some();
    let mut command = if is_locked { create_for_project(job.dir)? } else { create(job.dir)? };
    let empty_cache = (job.downloads == Downloads::Fresh).then(scratch_dir).transpose()?;
    if let Some(cache) = &empty_cache {
        command.env("CONDA_PKGS_DIRS", cache.path()).env_remove("MAMBA_PKGS_DIRS");
    }
    let mut outcome = job.run(command.args(&job.order.specs));
    if is_locked {
        outcome = outcome.help("if the locked packages do not exist, or need a newer glibc than this machine has, run `rigup update`");
    }
    outcome.map_err(|error| explain(error, &command))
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

pub(super) fn resolve(specs: &[Spec], scratch: &Path) -> Result<Vec<Package>> {
    let mut dry_run = create_for_project(&scratch.join("environment"))?;
    dry_run.args(["--dry-run", "--json"]).args(specs.iter().map(Spec::to_string));
    if let Some(version) = glibc::for_lock() {
        dry_run.env("CONDA_OVERRIDE_GLIBC", format!("{}.{}", version.major(), version.minor()));
    }
    // Nor has its processor, for whose features some packages have builds.
    dry_run.env("CONDA_OVERRIDE_ARCHSPEC", processor());
    if !program_name(&dry_run).starts_with("micromamba") {
        // conda tells the hashes only of the packages that it has yet to download.
        dry_run.env("CONDA_PKGS_DIRS", scratch.join("packages"));
    }
    let answer = ask(&mut dry_run, complaint).map_err(|error| explain(error, &dry_run))?;
    let Answer { actions: Actions { fetch, link } } = serde_json::from_str(&answer)
        .with_context(|| format!("cannot read the answer of {}", program_name(&dry_run)))?;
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
