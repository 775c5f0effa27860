//! Resolves and installs wheels, with uv or else pip.

mod client;
mod pip_settings;
mod uv_settings;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Context as _, Result, anyhow};
use fs_err as fs;
use rigup::host::target::Os;
use serde::Deserialize;

use self::client::Client;
use super::order::Job;
use super::package::{Package, Spec, Word};
use super::{Downloads, MEND_LOCK, ask, frameworks, glibc, standard_error};
use crate::error::Advice;
use crate::receipt::normal_name;
use crate::target;

/// Building a package from source would run its code.
const ONLY_WHEELS: &str = "--only-binary=:all:";

/// The minor versions of Python 3 for which both old and new releases of the frameworks have wheels.
const PYTHONS_OF_FRAMEWORKS: [u32; 2] = [11, 12];

pub(super) fn venv_bin(venv: &Path) -> PathBuf {
    venv.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

/// The folder under which pip and uv look for the user's configuration.
fn user_config_dir() -> Option<PathBuf> {
    let named = env::var_os(if cfg!(windows) { "APPDATA" } else { "XDG_CONFIG_HOME" });
    let named = named.filter(|dir| !dir.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(env::home_dir()?.join(".config")))
}

/// The folders under which they look for the machine's, apart from `/etc` itself.
fn system_config_dirs() -> Vec<PathBuf> {
    match env::var_os(if cfg!(windows) { "PROGRAMDATA" } else { "XDG_CONFIG_DIRS" }) {
        Some(dirs) if !dirs.is_empty() => env::split_paths(&dirs).collect(),
        _ => vec!["/etc/xdg".into()],
    }
}

/// A line of a requirements file that allows only this package's files.
pub(super) fn exact_spec(package: &Package) -> String {
    let hashes = package.sha256.iter().map(|hash| format!(" --hash=sha256:{hash}"));
    format!("{}=={}{}", package.name, package.version, String::from_iter(hashes))
}

/// Makes the venv. It gets nothing but the packages of a lock, and those must satisfy the order's needs.
pub(super) fn install(job: Job) -> Result<()> {
    let (client, venv) = (Client::find()?, job.dir);
    client.explain(job.run(&mut client.create(venv)), venv)?;
    let mut install = client.install(venv, job.downloads);
    let python = client.option_for(job.order.locked.unwrap_or_default())?;
    if job.order.locked.is_some() {
        let file = venv.join("requirements.txt");
        fs::write(&file, job.order.specs.join("\n"))?;
        if let Client::Uv { .. } = client {
            // A release may also have a wheel for a newer glibc, whose hash is not in the lock.
            install.args(platform_for_uv()).args(&python);
        }
        install.args(["--require-hashes", "--no-deps", ONLY_WHEELS, "-r"]).arg(file);
    } else {
        install.args(&job.order.specs);
    }
    client.explain(job.run(&mut install), venv)?;
    frameworks::add_links(venv)?;

    let needs: Vec<_> = job.order.needs.iter().filter(|spec| !spec.is_alone).collect();
    if !needs.is_empty() {
        let platform = platform_for_uv().filter(|_| target::is_cross());
        ask(
            client
                .check(venv)
                .args(python)
                .args(platform)
                .args(needs.iter().map(|spec| &spec.name)),
            standard_error,
        )
        .context("the lock lacks a wheel that its other wheels need")
        .help(MEND_LOCK)?;
    }
    Ok(())
}

pub(super) fn resolve(specs: &[Spec], scratch: &Path) -> Result<Vec<Package>> {
    let (client, venv) = (Client::find()?, scratch.join("venv"));
    if let Client::Pip { .. } = client {
        client.explain(ask(&mut client.create(&venv), whole_output), &venv)?;
    }
    let mut packages = Vec::new();
    for is_alone in [false, true] {
        let group = specs.iter().filter(|spec| spec.is_alone == is_alone);
        let lines = String::from_iter(group.map(|spec| format!("{spec}\n")));
        if lines.is_empty() {
            continue;
        }
        let file = scratch.join("requirements.in");
        fs::write(&file, lines)?;
        let options = [ONLY_WHEELS, "--quiet"].into_iter().chain(is_alone.then_some("--no-deps"));
        packages.extend(match &client {
            Client::Uv { python, version, .. } => {
                let mut compile = client.command();
                let result = scratch.join(format!("pylock.{}.toml", packages.len()));
                compile.args(["pip", "compile", "--python"]).arg(python).args(platform_for_uv());
                if specs.iter().any(|spec| spec.is_framework) {
                    let [oldest, newest] = PYTHONS_OF_FRAMEWORKS;
                    let minor = version.map_or(newest, |own| own.minor().clamp(oldest, newest));
                    compile.arg(format!("--python-version=3.{minor}"));
                }
                compile.args(options).arg(&file).arg("-o").arg(&result);
                client.explain(ask(&mut compile, standard_error), &venv)?;
                read_pylock(&fs::read_to_string(result).unwrap_or_default())?
            }
            Client::Pip { .. } => {
                let mut dry_run = client.install(&venv, Downloads::Cached);
                dry_run.args(["--dry-run", "--ignore-installed", "--report", "-"]).args(options);
                // pip takes platforms only together with a target, to which a dry run writes nothing.
                dry_run.args(platforms_for_pip()).arg("--target").arg(scratch.join("target"));
                let report = ask(dry_run.arg("-r").arg(&file), standard_error);
                read_report(&client.explain(report, &venv)?)?
            }
        });
    }
    Ok(packages)
}

fn whole_output(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned() + &standard_error(output)
}

/// The option with which uv takes only wheels that a lock may have.
fn platform_for_uv() -> Option<String> {
    let target = target::current();
    let system = match target.os() {
        Os::Elf => format!("manylinux_2_{}", glibc::for_lock()?.minor()),
        _ if !target::is_cross() => return None,
        Os::Apple => "apple-darwin".to_owned(),
        Os::Windows => "pc-windows-msvc".to_owned(),
    };
    Some(format!("--python-platform={}-{system}", target.arch()))
}

/// The same for pip, which has to be told each older platform too. The best comes first.
fn platforms_for_pip() -> Vec<String> {
    let Some(newest) = glibc::for_lock() else { return Vec::new() };
    let numbered = (5..=newest.minor()).rev().map(|minor| format!("manylinux_2_{minor}"));
    let names = numbered.chain(["manylinux2014", "linux"].map(str::to_owned));
    names.map(|name| format!("--platform={name}_{}", env::consts::ARCH)).collect()
}

#[derive(Deserialize, Default)]
struct Hashes {
    sha256: Option<Word>,
}

/// Reads the lock file of PEP 751, which uv writes.
fn read_pylock(text: &str) -> Result<Vec<Package>> {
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
        #[serde(default, alias = "path")]
        url: String,
        size: Option<u64>,
        #[serde(default)]
        hashes: Hashes,
    }
    let document: Document = toml::from_str(text)
        .map_err(|error| anyhow!("cannot read uv's answer: {}; update uv", error.message()))?;
    let package = |Release { name, version, wheels }| {
        let size = wheels.iter().filter_map(|wheel: &Wheel| wheel.size).max();
        let build = wheels.iter().find_map(|wheel| python_tag(&wheel.url));
        let sha256 = wheels.into_iter().filter_map(|wheel| wheel.hashes.sha256).collect();
        Package { name, version, build, size, sha256 }
    };
    Ok(document.packages.into_iter().map(package).collect())
}

/// `cp312` for a wheel that only Python 3.12 can install.
fn python_tag(wheel: &str) -> Option<Word> {
    let interface = wheel.rsplit('-').nth(1).filter(|tag| tag.starts_with("cp3"))?;
    interface.to_owned().try_into().ok()
}

/// Reads pip's installation report.
fn read_report(text: &str) -> Result<Vec<Package>> {
    let report: serde_json::Value = serde_json::from_str(text)
        .context("cannot read pip's answer")
        .help("update Python, or install uv")?;
    let package = |item: &serde_json::Value| {
        let field = |key: &str| item["metadata"][key].as_str().unwrap_or_default().to_owned();
        let archive = &item["download_info"]["archive_info"];
        // pip 23.0, which Debian 12 has, gives only the second of these.
        let hash = (archive["hashes"]["sha256"].as_str())
            .or_else(|| archive["hash"].as_str()?.strip_prefix("sha256="));
        Ok(Package {
            name: normal_name(&field("name")).try_into()?,
            version: field("version").try_into()?,
            build: item["download_info"]["url"].as_str().and_then(python_tag),
            size: None,
            sha256: Vec::from_iter(hash.map(|hash| hash.to_owned().try_into()).transpose()?),
        })
    };
    report["install"].as_array().into_iter().flatten().map(package).collect()
}
