//! Installs the programs that only make builds faster. They change no result, so they are not locked.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use rigup::Library;
use rigup::cache::CompilerCache;
use rigup::host::Host;

use crate::environment::store::Store;
use crate::environment::{Order, Registry};
use crate::error::describe;
use crate::log::Terminal;
use crate::output::note;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Helper {
    Ccache,
    Sccache,
}

impl Helper {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ccache => "ccache",
            Self::Sccache => "sccache",
        }
    }

    fn order(self) -> Order<'static> {
        match self {
            Self::Ccache => Order::loose(Registry::Conda, vec!["ccache>=4.10".to_owned()]),
            Self::Sccache => Order::loose(Registry::Pip, vec!["sccache>=0.16".to_owned()]),
        }
    }
}

/// The user's copy, or else the one that rigup has installed.
pub(crate) fn find(helper: Helper) -> Option<PathBuf> {
    let installed =
        || Some(Store::projects().ok()?.complete(&helper.order())?.join("bin").join(helper.name()));
    Host::real().which(helper.name()).or_else(installed).filter(|program| program.exists())
}

/// Like [`find`], but installs the program if need be.
pub(crate) fn get(helper: Helper) -> Result<PathBuf> {
    if let Some(program) = find(helper) {
        return Ok(program);
    }
    let mut store = Store::projects()?;
    store.is_offline = crate::cargo_config::is_offline();
    let prefix = store.get(&helper.order(), &Terminal)?.context("it was not installed")?;
    Ok(prefix.dir.join("bin").join(helper.name()))
}

/// Installs ccache if `needs` show that the build compiles a CMake project, and the user has made no choice.
pub(crate) fn add_ccache(mut needs: impl Iterator<Item = Library>) {
    let is_left_to_rigup =
        CompilerCache::chosen(&Host::real()).is_ok_and(|chosen| chosen.is_none());
    if cfg!(unix)
        && !crate::target::is_cross()
        && is_left_to_rigup
        && needs.any(|library| library.name() == "cmake")
        && let Err(error) = get(Helper::Ccache)
    {
        let reason = describe(&error);
        note(format!(
            "C and C++ are not cached, because ccache cannot be installed: {}; install it yourself, or set RIGUP_COMPILER_CACHE",
            reason.lines().next().unwrap_or_default()
        ));
    }
}
