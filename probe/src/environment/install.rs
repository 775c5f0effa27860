//! Installs packages into the cache, unless they are there already.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::log::Log;

/// This file lists an install's packages. It is written last, so an interrupted install lacks it.
const COMPLETE_FILE: &str = "rigup-installed";

/// The packages to install, as each installer spells them.
#[derive(Clone, Debug)]
pub(crate) struct Packages {
    pub(crate) pip: Vec<String>,
    pub(crate) conda: Vec<String>,
}

/// The folders that hold a set of [`Packages`].
pub(crate) struct Environment {
    pub(super) venv: Option<PathBuf>,
    pub(super) conda: Option<PathBuf>,
}

impl Environment {
    pub(crate) fn install(packages: &Packages, cache: &Path, log: &Log) -> Result<Self, String> {
        let install = |installer, packages: &[String]| {
            (!packages.is_empty()).then(|| install(installer, packages, cache, log)).transpose()
        };
        Ok(Self {
            conda: install(Installer::Conda, &packages.conda)?,
            venv: install(Installer::Pip, &packages.pip)?,
        })
    }
}

#[derive(Clone, Copy)]
enum Installer {
    Pip,
    Conda,
}

/// Returns the folder that has `packages`. Its name is their digest, so every project that lists the
/// same packages shares it.
///
/// An environment contains its own absolute path, and cannot be built elsewhere and then renamed. So
/// it is built in place, under a lock.
fn install(
    installer: Installer,
    packages: &[String],
    cache: &Path,
    log: &Log,
) -> Result<PathBuf, String> {
    let kind = match installer {
        Installer::Pip => "pip",
        Installer::Conda => "conda",
    };
    let mut sorted = packages.to_vec();
    sorted.sort();
    let contents = sorted.join("\n") + "\n";
    let dir =
        cache.join(format!("{kind}-{:016x}", xxhash_rust::xxh3::xxh3_64(contents.as_bytes())));
    let failed = |error: std::io::Error| {
        format!("cannot write to {}: {error}; set RIGUP_CACHE_DIR", cache.display())
    };

    fs::create_dir_all(cache).map_err(failed)?;
    let lock = File::create(dir.with_extension("lock")).map_err(failed)?;
    if lock.try_lock().is_err() {
        log.progress(&format!("waiting for another install of the same {kind} packages"));
        lock.lock().map_err(failed)?;
    }
    if fs::read_to_string(dir.join(COMPLETE_FILE)).is_ok_and(|listed| listed == contents) {
        return Ok(dir);
    }
    if dir.symlink_metadata().is_ok() {
        fs::remove_dir_all(&dir).map_err(failed)?;
    }
    log.progress(&format!("installing with {kind}: {}", packages.join(" ")));
    match installer {
        Installer::Pip => pip(&dir, packages, log)?,
        Installer::Conda => conda(&dir, packages, log)?,
    }
    fs::write(dir.join(COMPLETE_FILE), contents).map_err(failed)?;
    Ok(dir)
}

fn find_program(programs: &[&str]) -> Result<PathBuf, String> {
    let found = programs.iter().find_map(|name| which::which(name).ok());
    found.ok_or_else(|| format!("none of {} is on PATH; install one", programs.join(", ")))
}

pub(super) fn venv_bin(venv: &Path) -> PathBuf {
    venv.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

fn pip(dir: &Path, packages: &[String], log: &Log) -> Result<(), String> {
    let python = venv_bin(dir).join("python");
    let client = find_program(&["uv", "python3", "python"])?;
    let (mut create, mut install) = (Command::new(&client), Command::new(&client));
    if client.file_stem().is_some_and(|name| name == "uv") {
        create.args(["venv", "--no-project"]).arg(dir);
        install.args(["pip", "install", "--python"]).arg(python);
    } else {
        create.args(["-m", "venv"]).arg(dir);
        install = Command::new(python);
        install.args(["-m", "pip", "install", "--no-input"]).env_remove("PYTHONPATH");
    }
    run(&mut create, log)?;
    run(install.args(packages), log)
}

fn conda(dir: &Path, packages: &[String], log: &Log) -> Result<(), String> {
    let mut create = Command::new(find_program(&["micromamba", "mamba", "conda"])?);
    create
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(dir);
    run(create.args(packages), log)
}

fn run(command: &mut Command, log: &Log) -> Result<(), String> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    match log.run(command) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{program} failed ({status})")),
        Err(error) => Err(format!("cannot run {program}: {error}")),
    }
}
