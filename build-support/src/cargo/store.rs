//! The folder that an author publishes with a crate, and what `rigup store` asks of the crate's script.
//!
//! A script never writes into its own crate. The command names a folder that has a subfolder for each
//! package to store, the script fills that, and the command moves the result into place.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::host::Host;

/// The folder beside `Cargo.toml`.
pub const FOLDER: &str = "rigup-stored";
/// The variable by which the command names its folder.
pub const VARIABLE: &str = "RIGUP_STORE";
/// In the place of prebuilt kernels, a script writes a file of this name if they are not current. It holds
/// the reason.
pub const STALE_FILE: &str = "stale";

pub(crate) fn crate_dir(host: &Host) -> PathBuf {
    host.cargo_var("CARGO_MANIFEST_DIR").unwrap_or_default().into()
}

/// Where the script is to write, if this package is being stored.
#[expect(clippy::disallowed_methods, reason = "the variable has a new value in each run")]
pub(crate) fn destination(host: &Host) -> Option<PathBuf> {
    let dir = host.path_var(VARIABLE)?.join(host.cargo_var("CARGO_PKG_NAME")?);
    dir.is_dir().then_some(dir)
}

/// Writes a file, and the folders above it.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir).map_err(Error::io("create", dir))?;
    super::directives::write(path, contents)
}
