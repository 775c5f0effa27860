//! Finds uv or pip, and makes their commands.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use rigup::Version;

use super::{pip_settings, uv_settings, venv_bin};
use crate::environment::store::Store;
use crate::environment::{Downloads, Order, Package, Registry, check_runs, remove_variables};
use crate::error::Advice;
use crate::log::Terminal;
use crate::process::run_tool;
use crate::target;

pub(super) const GET_UV: &str =
    "install uv, which needs no root: https://docs.astral.sh/uv/getting-started/installation/";
const USE_PIPS_SOURCE: &str = "uv has sources of its own, so it did not get pip's; to add one of those, set UV_DEFAULT_INDEX or UV_FIND_LINKS";
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// uv works with no older Python.
const OLDEST_PYTHON: Version = Version::new(3, 8, 0);
/// This is the first pip that can report what it would install.
const OLDEST_PIP: Version = Version::new(22, 2, 0);

pub(super) enum Client {
    /// `version` is that of the Python, unless uv is to find one.
    Uv {
        program: PathBuf,
        python: OsString,
        version: Option<Version>,
        settings: uv_settings::Settings,
    },
    Pip {
        python: PathBuf,
        version: Version,
        settings: pip_settings::Settings,
    },
}

impl Client {
    pub(super) fn find() -> Result<Self> {
        let mut pythons = pythons();
        let uv = match which::which("uv") {
            Err(_) if target::is_cross() => Some(target::on_host(install_uv)?),
            found => found.ok(),
        };
        if let Some(program) = uv {
            // Unless it is told which Python to use, uv obeys any `.python-version` around.
            let (python, version) = match pythons.find(|(_, version)| *version >= OLDEST_PYTHON) {
                Some((path, version)) => (path.into(), Some(version)),
                None => (format!(">={OLDEST_PYTHON}").into(), None),
            };
            return Ok(Self::Uv {
                program,
                python,
                version,
                settings: uv_settings::Settings::read()?,
            });
        }
        match pythons.next() {
            Some((python, version)) => {
                Ok(Self::Pip { python, version, settings: pip_settings::read()? })
            }
            None => bail!(
                "wheels are installed with uv or pip, and PATH has neither uv nor a Python that runs\n  help: {GET_UV}"
            ),
        }
    }

    /// The option with which it takes the `locked` wheels, if some are tied to one release of Python.
    pub(super) fn option_for(&self, locked: &[Package]) -> Result<Option<String>> {
        let tied = locked.iter().find_map(|wheel| {
            let minor = wheel.build.as_ref()?.0.strip_prefix("cp3")?.parse::<u32>().ok()?;
            Some((&wheel.name, minor))
        });
        match (self, tied) {
            (Self::Uv { .. }, Some((_, minor))) => Ok(Some(format!("--python-version=3.{minor}"))),
            (Self::Pip { version, .. }, Some((name, minor))) if version.minor() != minor => bail!(
                "the locked wheel of {name} is for Python 3.{minor}, and the pip of Python {version} cannot install it\n  help: {GET_UV}\n  help: or put Python 3.{minor} first on PATH"
            ),
            _ => Ok(None),
        }
    }

    /// uv, or the Python on `PATH`, with no arguments of a task.
    pub(super) fn command(&self) -> Command {
        match self {
            Self::Uv { program, settings, .. } => {
                let mut uv = Command::new(program);
                settings.apply(&mut uv);
                uv
            }
            Self::Pip { python, settings, .. } => isolated_python(python, settings),
        }
    }

    pub(super) fn create(&self, venv: &Path) -> Command {
        let mut command = self.command();
        match self {
            Self::Uv { python, .. } => {
                command.args(["venv", "--no-project", "--python"]).arg(python)
            }
            Self::Pip { .. } => command.args(["-m", "venv"]),
        };
        command.arg(venv);
        command
    }

    pub(super) fn install(&self, venv: &Path, downloads: Downloads) -> Command {
        let python = venv_bin(venv).join("python");
        let (mut command, no_cache);
        match self {
            Self::Uv { .. } => {
                (command, no_cache) = (self.command(), "--no-cache");
                command.args(["pip", "install", "--python"]).arg(python);
            }
            Self::Pip { settings, .. } => {
                (command, no_cache) = (isolated_python(&python, settings), "--no-cache-dir");
                command.args(["-m", "pip", "install", "--no-input", "--disable-pip-version-check"]);
            }
        }
        command.args((downloads == Downloads::Fresh).then_some(no_cache));
        command
    }

    /// An install that has no source of packages, and so fails unless `venv` has all that it asks for.
    pub(super) fn check(&self, venv: &Path) -> Command {
        let python = venv_bin(venv).join("python");
        let mut command;
        if let Self::Uv { program, .. } = self {
            command = Command::new(program);
            remove_variables(&mut command, "UV_", &[]);
            command.args(["pip", "install", "--no-config", "--no-cache", "--python"]).arg(python);
        } else {
            command = isolated_python(&python, &pip_settings::Settings::new());
            command.args(["-m", "pip", "install"]);
        }
        command.arg("--no-index");
        command
    }

    /// Adds the likely cause to an `outcome` of this client's in `venv`, if that is a failure.
    pub(super) fn explain<T>(&self, outcome: Result<T>, venv: &Path) -> Result<T> {
        let (python, settings) = match self {
            _ if outcome.is_ok() => return outcome,
            Self::Uv { program, settings, .. } => {
                check_runs(program, GET_UV)?;
                return if settings.ignores_pip { outcome.help(USE_PIPS_SOURCE) } else { outcome };
            }
            Self::Pip { python, settings, .. } => (python.display(), settings),
        };
        let mut pip = isolated_python(&venv_bin(venv).join("python"), settings);
        let Ok(answer) = run_tool(pip.args(["-m", "pip", "--version"]), TIME_LIMIT) else {
            return outcome
                .context(format!("{python} cannot make a venv with pip"))
                .help("install its venv module, which is python3-venv on Debian and Ubuntu")
                .help(&format!("or {GET_UV}"));
        };
        match answer.split_whitespace().nth(1).and_then(|word| word.parse::<Version>().ok()) {
            Some(version) if version < OLDEST_PIP => bail!(
                "{python} comes with pip {version}, and rigup needs pip 22.2 or later\n  help: {GET_UV}\n  help: or put Python 3.11 or later first on PATH"
            ),
            _ => outcome,
        }
    }
}

/// pip chooses a wheel's dependencies for the machine that it runs on, so another platform needs uv.
fn install_uv() -> Result<PathBuf> {
    let order = Order::loose(Registry::Pip, vec!["uv>=0.9".to_owned()]);
    let prefix = Store::projects()?.get(&order, &Terminal)?.context("uv was not installed")?;
    Ok(venv_bin(&prefix.dir).join("uv"))
}

/// With `-I`, Python ignores its variables, and the modules in the working folder.
fn isolated_python(python: &Path, settings: &pip_settings::Settings) -> Command {
    let mut command = Command::new(python);
    pip_settings::apply(settings, command.arg("-I"));
    command
}

/// Each Python on `PATH` that runs, with its version.
fn pythons() -> impl Iterator<Item = (PathBuf, Version)> {
    let names = ["python3", "python"].into_iter();
    names.filter_map(|name| which::which_all(name).ok()).flatten().filter_map(interpreter)
}

/// `program` may be a shim, which goes by a `.python-version` around the folder that it is run in.
fn interpreter(program: PathBuf) -> Option<(PathBuf, Version)> {
    const SCRIPT: &str = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)";
    let mut python = Command::new(&program);
    python.args(["-I", "-X", "utf8", "-c", SCRIPT]).current_dir(program.ancestors().last()?);
    let answer = run_tool(&mut python, TIME_LIMIT).ok()?;
    let (version, path) = answer.split_once(' ')?;
    Some((path.into(), version.parse().ok()?))
}
