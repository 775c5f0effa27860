//! Gives a build a project of its own in the cache, called a view, which has the installs for exactly its
//! features. So two builds with different features can run at once, and a clone needs no `rigup.toml`.

use std::path::PathBuf;

use anyhow::Result;
use rigup::host::project::RECORD_FILE;

use super::choices;
use super::project::{self, is_installed};
use super::setup::Installed;
use crate::environment::store::Store;
use crate::error::Advice;
use crate::own_files;

/// Makes the rest of this process and its children use what is `installed`.
pub(super) fn enter(installed: &Installed, store: &Store) -> Result<()> {
    let view = dir(store).join(installed.id()?);
    own_files::create_dir(&dir(store))
        .and_then(|()| installed.write_project(&view))
        .help("set RIGUP_CACHE_DIR to a folder that you can write to")?;
    project::set_variable(Some(view.as_os_str()));
    Ok(())
}

pub(super) fn dir(store: &Store) -> PathBuf {
    store.dir().join("views")
}

/// Forgets the packages that were chosen for builds with no lock, and the views that have lost an install.
pub(crate) fn prune(store: &Store) -> Result<()> {
    own_files::check_dir(&choices::dir(store))?;
    own_files::check_dir(&dir(store))?;
    for view in crate::receipt::entries(&dir(store)).filter(|view| !view.is_symlink()) {
        if view.join(RECORD_FILE).exists() && !is_installed(&view) {
            fs_err::remove_dir_all(view)?;
        }
    }
    for choice in crate::receipt::entries(&choices::dir(store)) {
        if choice.extension().is_some_and(|extension| extension == "json") {
            fs_err::remove_file(choice)?;
        }
    }
    Ok(())
}
