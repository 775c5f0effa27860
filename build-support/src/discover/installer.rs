//! The package managers that this machine has, for the advice on a missing library.

use std::path::Path;

use super::{SearchContext, python};
use crate::host::target::{Os, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Installer {
    Pip,
    Conda,
    Apt,
}

pub(crate) struct Installers {
    /// The one that suits the user's environment comes first.
    pub(crate) order: Vec<Installer>,
    /// What to type before the names of wheels.
    pub(crate) pip: String,
    /// What to type before the names of conda's packages.
    pub(crate) conda: &'static str,
    /// For a cross build, Debian's name for the target's architecture.
    pub(crate) debian_arch: Option<&'static str>,
}

impl Installers {
    pub(super) fn find(context: &SearchContext) -> Self {
        use Installer::{Apt, Conda, Pip};
        let (host, target) = (context.host, &context.target);
        let is_debian = target.os() == Os::Elf
            && host.is_file(&context.system_root().join("etc/debian_version"));
        let is_cross = target.arch() != Target::host(host).arch();
        let environments = context.environments();
        let mut order = match (
            environments.venvs.first().or(environments.pyo3.as_ref()),
            host.var("CONDA_PREFIX"),
        ) {
            // pip and conda would install this machine's packages.
            _ if is_cross || target.os() != Target::host(host).os() => vec![Apt],
            (Some(_), _) => vec![Pip, Conda, Apt],
            (None, Some(_)) => vec![Conda, Pip, Apt],
            (None, None) => vec![Apt, Pip, Conda],
        };
        order.retain(|&installer| installer != Apt || is_debian);
        Self {
            order,
            pip: pip_command(context, is_debian),
            conda: conda_command(context),
            debian_arch: target.debian_arch().filter(|_| is_cross),
        }
    }
}

fn pip_command(context: &SearchContext, is_debian: bool) -> String {
    let (host, environments) = (context.host, context.environments());
    // uv leaves pip out of its venvs, and a `pip` from elsewhere would install elsewhere.
    let is_uvs = |venv| python::venv_setting(host, venv, "uv").is_some();
    if let Some(venv) = environments.venvs.first() {
        return if is_uvs(venv) { "uv pip install" } else { "pip install" }.to_owned();
    }
    if let Some(prefix) = &environments.pyo3 {
        let command = match is_uvs(prefix) {
            true => "uv pip install --python \"$PYO3_PYTHON\"",
            false => "\"$PYO3_PYTHON\" -m pip install",
        };
        return command.to_owned();
    }
    let has = |prefix: &Path, name: &str| {
        let dirs = host.matching_dirs(prefix, "lib/python3*");
        dirs.iter().any(|dir| host.exists(&dir.join(name)))
    };
    // A distribution's Python refuses to install outside a venv.
    let python = environments.python.as_deref();
    if !python.map_or(is_debian, |prefix| has(prefix, "EXTERNALLY-MANAGED")) {
        return "pip install".to_owned();
    }
    let lacks_venv = is_debian && !python.is_some_and(|prefix| has(prefix, "ensurepip"));
    let first = if lacks_venv { "apt install python3-venv && " } else { "" };
    format!("{first}python3 -m venv .venv && . .venv/bin/activate && pip install")
}

fn conda_command(context: &SearchContext) -> &'static str {
    let host = context.host;
    match host.path_var("CONDA_PREFIX") {
        Some(prefix) if prefix.iter().any(|part| part == ".pixi") => "pixi add",
        // Their shell hooks set these.
        Some(_) if host.var("CONDA_EXE").is_none() && host.var("MAMBA_EXE").is_some() => {
            "micromamba install -c conda-forge"
        }
        _ => "conda install -c conda-forge",
    }
}
