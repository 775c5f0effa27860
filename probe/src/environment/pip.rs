//! Resolves and installs wheels, with uv or else pip.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::package::{Package, Spec, Word};
use super::{ask, run, standard_error};
use crate::log::Progress;

/// Building a package from source would run its code.
const ONLY_WHEELS: &str = "--only-binary=:all:";

enum Client {
    Uv(PathBuf),
    Python(PathBuf),
}

impl Client {
    fn find() -> Result<Self, String> {
        let python = || which::which("python3").or_else(|_| which::which("python"));
        which::which("uv").map(Self::Uv).or_else(|_| python().map(Self::Python)).map_err(|_| {
            "wheels are installed with uv or pip, and neither uv nor Python is on PATH\n  \
             help: install uv, which needs no root: https://docs.astral.sh/uv/getting-started/installation/"
                .to_owned()
        })
    }

    fn create(&self, venv: &Path) -> Command {
        let (program, args) = match self {
            Self::Uv(uv) => (uv, ["venv", "--no-project"]),
            Self::Python(python) => (python, ["-m", "venv"]),
        };
        let mut command = Command::new(program);
        command.args(args).arg(venv);
        command
    }

    fn install(&self, venv: &Path) -> Command {
        let python = venv_bin(venv).join("python");
        let mut command = Command::new(if let Self::Uv(uv) = self { uv } else { &python });
        match self {
            Self::Uv(_) => command.args(["pip", "install", "--python"]).arg(python),
            // A user's configuration may send packages to their home, or to another folder.
            Self::Python(_) => command
                .args(["-m", "pip", "install", "--no-input", "--disable-pip-version-check"])
                .env("PIP_USER", "0")
                .env_remove("PYTHONPATH"),
        };
        command
    }
}

pub(super) fn venv_bin(venv: &Path) -> PathBuf {
    venv.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

/// Makes a venv with `specs`, and whatever they depend on.
pub(super) fn install(
    venv: &Path,
    specs: &[String],
    lock: &File,
    progress: &dyn Progress,
) -> Result<(), String> {
    let client = Client::find()?;
    run(&mut client.create(venv), lock, progress)?;
    run(client.install(venv).args(specs), lock, progress)
}

/// A line of a requirements file that allows only this package's files.
pub(super) fn exact_spec(package: &Package) -> String {
    let hashes = package.sha256.iter().map(|hash| format!(" --hash=sha256:{hash}"));
    format!("{}=={}{}", package.name, package.version, String::from_iter(hashes))
}

/// Makes a venv with these results of [`exact_spec`], and nothing else.
pub(super) fn install_exact(
    venv: &Path,
    specs: &[String],
    lock: &File,
    progress: &dyn Progress,
) -> Result<(), String> {
    const FILE: &str = "requirements.txt";
    let client = Client::find()?;
    run(&mut client.create(venv), lock, progress)?;
    let file = venv.join(FILE);
    fs::write(&file, specs.join("\n")).map_err(|error| format!("cannot write {FILE}: {error}"))?;
    let mut install = client.install(venv);
    run(
        install.args(["--require-hashes", "--no-deps", ONLY_WHEELS, "-r"]).arg(file),
        lock,
        progress,
    )
}

pub(super) fn resolve(specs: &[Spec], scratch: &Path) -> Result<Vec<Package>, String> {
    let (client, venv) = (Client::find()?, scratch.join("venv"));
    if let Client::Python(_) = client {
        ask(&mut client.create(&venv), |output| {
            String::from_utf8_lossy(&output.stdout).into_owned() + &standard_error(output)
        })?;
    }
    let mut packages = Vec::new();
    for is_alone in [false, true] {
        let group = specs.iter().filter(|spec| spec.is_alone == is_alone);
        let lines = String::from_iter(group.map(|spec| format!("{spec}\n")));
        if lines.is_empty() {
            continue;
        }
        let file = scratch.join("requirements.in");
        fs::write(&file, lines).map_err(|error| format!("cannot write to TMPDIR: {error}"))?;
        let options = [ONLY_WHEELS, "--quiet"].into_iter().chain(is_alone.then_some("--no-deps"));
        packages.extend(match &client {
            Client::Uv(uv) => {
                let mut compile = Command::new(uv);
                let result = scratch.join(format!("pylock.{}.toml", packages.len()));
                compile.args(["pip", "compile"]).args(options).arg(&file).arg("-o").arg(&result);
                ask(&mut compile, standard_error)?;
                read_pylock(&fs::read_to_string(result).unwrap_or_default())?
            }
            Client::Python(_) => {
                let mut dry_run = client.install(&venv);
                dry_run.args(["--dry-run", "--ignore-installed", "--report", "-"]).args(options);
                read_report(&ask(dry_run.arg("-r").arg(&file), standard_error)?)?
            }
        });
    }
    Ok(packages)
}

#[derive(Deserialize, Default)]
struct Hashes {
    sha256: Option<Word>,
}

/// Reads the lock file of PEP 751, which uv writes.
fn read_pylock(text: &str) -> Result<Vec<Package>, String> {
    #[derive(Deserialize)]
    struct Document {
        packages: Vec<Release>,
    }
    #[derive(Deserialize)]
    struct Release {
        name: Word,
        version: Word,
        wheels: Vec<Wheel>,
    }
    #[derive(Deserialize)]
    struct Wheel {
        size: Option<u64>,
        #[serde(default)]
        hashes: Hashes,
    }
    let document: Document = toml::from_str(text)
        .map_err(|error| format!("cannot read uv's answer: {}; update uv", error.message()))?;
    let package = |Release { name, version, wheels }| {
        let size = wheels.iter().filter_map(|wheel: &Wheel| wheel.size).max();
        let sha256 = wheels.into_iter().filter_map(|wheel| wheel.hashes.sha256).collect();
        Package { name, version, build: None, size, sha256 }
    };
    Ok(document.packages.into_iter().map(package).collect())
}

/// Reads pip's installation report.
fn read_report(text: &str) -> Result<Vec<Package>, String> {
    let report: serde_json::Value = serde_json::from_str(text).map_err(|error| {
        format!("cannot read pip's answer: {error}; update Python, or install uv")
    })?;
    let package = |item: &serde_json::Value| {
        let field = |key: &str| item["metadata"][key].as_str().unwrap_or_default().to_owned();
        let archive = &item["download_info"]["archive_info"];
        // pip 23.0, which Debian 12 has, gives only the second of these.
        let hash = (archive["hashes"]["sha256"].as_str())
            .or_else(|| archive["hash"].as_str()?.strip_prefix("sha256="));
        Ok(Package {
            name: field("name").to_lowercase().replace(['_', '.'], "-").try_into()?,
            version: field("version").try_into()?,
            build: None,
            size: None,
            sha256: Vec::from_iter(hash.map(|hash| hash.to_owned().try_into()).transpose()?),
        })
    };
    report["install"].as_array().into_iter().flatten().map(package).collect()
}
