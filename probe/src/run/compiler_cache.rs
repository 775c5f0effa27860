//! Finds or installs ccache or sccache, and makes CMake and the cc crate compile through it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rigup::cache::CompilerCache;
use rigup::host::Host;
use rigup::host::setting::is_left_on;

use super::programs;
use crate::install::helpers::{self, Helper};
use crate::own_files;
use crate::prefix::Presentation;
use crate::wrapper::launcher;

/// Returns a wrapper of rustc for Cargo, unless there is no cache to use.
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
    // The cc crate launches whichever compiler it has chosen through a wrapper of this name.
    programs::forwarding_script(&tree.root, "sccache", &words).map(Some)
}
