//! The variables that show a command one environment, and hide every other install.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rigup::host::project::PROJECT_VARIABLE;

use super::pip::venv_bin;
use super::store::Prefix;
use crate::error::Advice;
use crate::own_files;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

/// The folders that hold a row's packages.
pub(crate) struct Environment {
    pub(crate) venv: Option<Prefix>,
    pub(crate) conda: Option<Prefix>,
}

/// Compilers, loaders and environment managers find libraries through these.
const SEARCH_PATHS: &[&str] = &[
    "VIRTUAL_ENV",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYO3_PYTHON",
    "CMAKE_PREFIX_PATH",
    "CMAKE_ARGS",
    "PKG_CONFIG_PATH",
    "PKG_CONFIG_LIBDIR",
    "PKG_CONFIG_SYSROOT_DIR",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "LD_RUN_PATH",
    "CUDA_LIBRARY_PATH",
    "CUDNN_LIB",
    "DYLD_LIBRARY_PATH",
    "NIX_CFLAGS_COMPILE",
    "NIX_LDFLAGS",
];

/// An active conda environment sets these, and `CFLAGS` and the like, to paths inside itself.
const TOOLS: &[&str] =
    &["CC", "CXX", "CPP", "AR", "AS", "LD", "RANLIB", "PKG_CONFIG", "LIBCLANG_PATH"];

/// These variables of rigup's choose no library, so they are passed on.
const BUILD_SETTINGS: &[&str] = &[
    "RIGUP_CACHE",
    "RIGUP_COMPILER_CACHE",
    "RIGUP_SHARE_BUILD",
    "RIGUP_CACHE_DIR",
    "RIGUP_CACHE_SIZE",
    "RIGUP_NVCC_LAUNCHER",
    "RIGUP_JOB_MEMORY",
    "RIGUP_KERNELS",
    "RIGUP_COMPILE_COMMANDS",
    "RIGUP_PROGRESS",
];

/// This process's variables, without those that lead to a toolkit, and with `environment` activated.
pub(crate) fn isolated_variables(environment: &Environment, cache: &Path) -> Result<Variables> {
    let mut variables = without_toolkits(std::env::vars_os().collect(), cache);
    // An empty folder replaces the system's folders and the user's Python packages.
    for name in ["RIGUP_SYSROOT", "PYTHONUSERBASE"] {
        variables.insert(name.into(), cache.join("empty").into());
    }
    variables.insert(PROJECT_VARIABLE.into(), "off".into());
    #[cfg(unix)]
    if environment.venv.is_none() {
        hide_python_behind_shim(&mut variables, cache)?;
    }
    if let Some(Prefix { dir: prefix, .. }) = &environment.conda {
        variables.insert("CONDA_PREFIX".into(), prefix.into());
        let bin = if cfg!(windows) { r"Library\bin" } else { "bin" };
        prepend_path(&mut variables, &prefix.join(bin))?;
        #[cfg(unix)]
        activate(prefix, &mut variables)?;
    }
    if let Some(Prefix { dir: venv, .. }) = &environment.venv {
        variables.insert("VIRTUAL_ENV".into(), venv.into());
        prepend_path(&mut variables, &venv_bin(venv))?;
    }
    Ok(variables)
}

fn without_toolkits(mut variables: Variables, cache: &Path) -> Variables {
    let active_prefixes: Vec<String> = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .iter()
        .filter_map(|name| variables.get(OsStr::new(name)))
        .filter(|prefix| !prefix.is_empty())
        .map(|prefix| prefix.to_string_lossy().into_owned())
        .collect();
    let path = variables
        .remove(OsStr::new("PATH"))
        .or_else(|| variables.remove(OsStr::new("Path")))
        .unwrap_or_default();
    let read_by_rigup = crate::variables::names();
    variables.retain(|name, value| {
        let (name, value) = (&*name.to_string_lossy(), value.to_string_lossy());
        let finds_libraries = SEARCH_PATHS.contains(&name)
            || read_by_rigup.iter().any(|known| known == name)
            || ["RIGUP_", "CONDA_", "NVCC_"].iter().any(|prefix| name.starts_with(prefix));
        let is_tool = TOOLS.contains(&name) || name.ends_with("FLAGS") && !name.contains("RUST");
        let is_of_active_environment = value.contains("-conda-")
            || active_prefixes.iter().any(|prefix| value.contains(prefix));
        BUILD_SETTINGS.contains(&name) || !(finds_libraries || is_tool && is_of_active_environment)
    });
    variables.retain(|_, value| !own_files::is_forwarding(Path::new(value).parent()));
    variables.insert("PATH".into(), path_without_toolkits(&path, cache));
    variables
}

fn path_without_toolkits(path: &OsStr, cache: &Path) -> OsString {
    let is_toolkit = |dir: &Path| {
        let prefix = dir.parent().unwrap_or(dir);
        let has_nvcc = dir.join("nvcc").exists() || dir.join("nvcc.exe").exists();
        has_nvcc || prefix.join("pyvenv.cfg").exists() || prefix.join("conda-meta").exists()
    };
    // The system's folders stay on PATH. RIGUP_SYSROOT keeps rigup from using an nvcc in them.
    let is_system =
        |dir: &Path| ["/bin", "/usr/bin", "/usr/local/bin"].map(Path::new).contains(&dir);
    let dirs = std::env::split_paths(path).filter(|dir| !own_files::is_forwarding(Some(dir)));
    let kept = dirs.filter_map(|dir| {
        if is_system(&dir) || !is_toolkit(&dir) { Some(dir) } else { link_rust_tools(&dir, cache) }
    });
    std::env::join_paths(kept).unwrap_or_else(|_| path.to_owned())
}

/// If Rust is installed in `dir`, returns a folder of links to its programs. That keeps Cargo on PATH
/// when `dir` is taken off.
fn link_rust_tools(dir: &Path, cache: &Path) -> Option<PathBuf> {
    dir.join("cargo").exists().then_some(())?;
    let links =
        cache.join(format!("rust-{}", own_files::name_for(dir.as_os_str().as_encoded_bytes())));
    own_files::create_dir(&links).ok()?;
    #[cfg(unix)]
    for entry in std::fs::read_dir(dir).ok()?.flatten() {
        let name = entry.file_name();
        if ["cargo", "rust", "clippy"].iter().any(|own| name.to_string_lossy().starts_with(own)) {
            // It may be there from an earlier run.
            let _ = std::os::unix::fs::symlink(entry.path(), links.join(name));
        }
    }
    Some(links)
}

/// A search would ask a shim of pyenv, asdf or mise for its Python, and find the packages of that. So
/// the shim gets a link in an empty venv, where a search stops.
#[cfg(unix)]
fn hide_python_behind_shim(variables: &mut Variables, cache: &Path) -> Result<()> {
    let path = variables.get(OsStr::new("PATH"));
    let found = ["python3", "python"].iter().find_map(|name| which::which_in(name, path, "/").ok());
    let Some(shim) = found.filter(|python| python.with_file_name("").ends_with("shims")) else {
        return Ok(());
    };
    let venv =
        cache.join(format!("python-{}", own_files::name_for(shim.as_os_str().as_encoded_bytes())));
    own_files::create_dir(&venv)?;
    own_files::create_dir(&venv_bin(&venv))?;
    own_files::write(&venv.join("pyvenv.cfg"), "")?;
    // It may be there from an earlier run.
    let _ = std::os::unix::fs::symlink(&shim, venv_bin(&venv).join("python3"));
    prepend_path(variables, &venv_bin(&venv))
}

fn prepend_path(variables: &mut Variables, dir: &Path) -> Result<()> {
    let path = variables.entry("PATH".into()).or_default();
    let dirs = [dir.to_owned()].into_iter().chain(std::env::split_paths(path));
    *path = std::env::join_paths(dirs)
        .context(format!("{} cannot go on PATH", dir.display()))
        .help("set RIGUP_CACHE_DIR to a plainer folder")?;
    Ok(())
}

/// Runs the packages' activation scripts, as `conda activate` does, and keeps the variables that they set.
#[cfg(unix)]
fn activate(prefix: &Path, variables: &mut Variables) -> Result<()> {
    const SCRIPT: &str = r#"for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script" >&2; done
        for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done"#;
    if !prefix.join("etc/conda/activate.d").exists() {
        return Ok(());
    }
    let mut bash = std::process::Command::new("bash");
    // Some scripts are named so as to run last, which needs the byte order of `LC_COLLATE=C`.
    bash.args(["--noprofile", "--norc", "-c", &format!("LC_COLLATE=C; {SCRIPT}")])
        .env_clear()
        .envs(&*variables);
    let output = crate::process::output(&mut bash).context("cannot activate the conda packages")?;
    if !output.status.success() || output.stdout.is_empty() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let last = stderr.lines().last().unwrap_or("it said nothing");
        anyhow::bail!("an activation script in {} ended the shell: {last}", prefix.display());
    }
    for entry in output.stdout.split(|&byte| byte == 0) {
        let mut parts =
            entry.splitn(2, |&byte| byte == b'=').map(std::os::unix::ffi::OsStrExt::from_bytes);
        variables.extend(parts.next().map(OsStr::to_owned).zip(parts.next().map(OsStr::to_owned)));
    }
    Ok(())
}
