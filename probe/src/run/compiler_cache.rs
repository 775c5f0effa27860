//! Finds or installs ccache or sccache, and makes CMake and the cc crate compile through it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rigup::cache::CompilerCache;
use rigup::host::Host;
use rigup::host::setting::is_left_on;
use rigup::text::file_name;

use super::programs;
use crate::install::helpers::{self, Helper};
use crate::own_files;
use crate::prefix::Presentation;
use crate::wrapper::launcher;

/// The launchers that the cc crate knows, in `CC` or as Cargo's wrapper of rustc.
const KNOWN: [&str; 7] =
    ["ccache", "sccache", "distcc", "icecc", "cachepot", "buildcache", "kache"];

/// Returns the launcher, unless there is no cache to use.
pub(super) fn set_up(own_path: &str, tree: &mut Presentation) -> Result<Option<PathBuf>> {
    let host = Host::real();
    let chosen = CompilerCache::chosen(&host)?;
    let helper = match chosen {
        _ if !cfg!(unix) || !is_left_on(&host, "RIGUP_CACHE")? => return Ok(None),
        Some(CompilerCache::Off) => return Ok(None),
        Some(CompilerCache::Sccache) => Helper::Sccache,
        Some(CompilerCache::Ccache) | None => Helper::Ccache,
    };
    let program = match chosen {
        Some(_) => helpers::get(helper)
            .context("cannot get the program that RIGUP_COMPILER_CACHE names")?,
        None => match helpers::find(helper) {
            Some(program) => program,
            None => return Ok(None),
        },
    };
    // Kernels are stored through the one on `PATH`.
    if helper == Helper::Sccache && host.which("sccache").is_none() {
        programs::put_on_path(std::slice::from_ref(&program), tree)?;
    }
    let words = [own_path, launcher::SUBCOMMAND, &program.to_string_lossy()];
    let script = programs::forwarding_script(&tree.root, helper.name(), &words)?;
    for name in ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"] {
        if env::var_os(name)
            .is_none_or(|value| own_files::is_forwarding(Path::new(&value).parent()))
        {
            tree.variables.push((name.to_owned(), script.clone().into()));
        }
    }
    Ok(Some(script))
}

/// The variables by which the cc crate, and nothing else, runs this machine's compilers through `launcher`.
pub(super) fn for_cc_crate(launcher: &Path) -> Vec<(String, OsString)> {
    let host = Host::real();
    let is_launcher = |word: &str| KNOWN.contains(&file_name(word.as_ref()));
    // The crate splits these variables at spaces.
    let Some(launcher) = launcher.to_str().filter(|text| !text.contains(char::is_whitespace))
    else {
        return Vec::new();
    };
    let has_own = host.text_var("RUSTC_WRAPPER").is_some_and(|own| is_launcher(&own))
        || host.var("CC_KNOWN_WRAPPER_CUSTOM").is_some();
    let mut variables = Vec::new();
    for (name, usual) in [("CC", "cc"), ("CXX", "c++")].into_iter().filter(|_| !has_own) {
        let for_host = format!("HOST_{name}");
        let command =
            host.text_var(&for_host).or_else(|| host.text_var(name)).unwrap_or(usual.to_owned());
        let mut words = command.split_whitespace();
        // A second word that is no option is a compiler behind a launcher, or the rest of a path.
        if !words.next().is_some_and(is_launcher) && words.all(|word| word.starts_with('-')) {
            variables.push((for_host, format!("{launcher} {command}").into()));
        }
    }
    variables
}
