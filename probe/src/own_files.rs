//! Opens and writes the files and folders whose names rigup has chosen.
//!
//! A link at such a name leads to something that rigup did not make, so it is refused.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use fs_err::{self as fs, File};
use rigup::host::Host;
use sha2::{Digest, Sha256};

use crate::error::Advice;

/// How the name begins of a folder in a tree whose one script leads back to rigup.
pub(crate) const FORWARDING: &str = "rigup-forward-";

pub(crate) fn is_forwarding(dir: Option<&Path>) -> bool {
    dir.is_some_and(|dir| rigup::text::file_name(dir).starts_with(FORWARDING))
}

/// Fails if something other than a folder is at `path`.
pub(crate) fn check_dir(path: &Path) -> io::Result<()> {
    check(path, "folder", std::fs::Metadata::is_dir)
}

fn check_file(path: &Path) -> io::Result<()> {
    check(path, "file", std::fs::Metadata::is_file)
}

fn check(path: &Path, kind: &str, is_of_kind: fn(&std::fs::Metadata) -> bool) -> io::Result<()> {
    let found = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_symlink() => "a link",
        Ok(metadata) if !is_of_kind(&metadata) => "something else",
        _ => return Ok(()),
    };
    Err(io::Error::other(format!(
        "rigup keeps a {kind} of its own at {}, and {found} is there; remove that",
        path.display()
    )))
}

/// Makes the folder `path`, if it is absent. The folders above it are the user's, and may be links.
pub(crate) fn create_dir(path: &Path) -> io::Result<()> {
    check_dir(path)?;
    fs::create_dir_all(path)
}

/// Opens a file for reading and writing, and creates it if need be. Its contents stay.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    check_file(path)?;
    let mut options = File::options();
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        rustix::fs::OFlags::NOFOLLOW.bits().cast_signed(),
    );
    options.create(true).read(true).write(true).truncate(false).open(path)
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    check_file(path)?;
    fs::read_to_string(path)
}

/// Gives `path` these contents at one stroke. A file that has them already keeps its date, so that
/// Cargo rebuilds nothing.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let bytes = contents.as_ref();
    check_file(path)?;
    let old = fs::metadata(path).ok();
    let is_as_long = old.as_ref().is_some_and(|old| old.len() == bytes.len() as u64);
    if is_as_long && fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let dir = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().make_in(dir, |path| File::create_new(path))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    fs::rename(file.into_temp_path(), path)
}

/// Has `make` create a link or a script under another name, and moves that to `path`. It so appears whole,
/// although another process may be making it too.
pub(crate) fn make_whole(path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    let partial = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), make)?;
    fs::rename(partial.into_temp_path(), path)
}

/// Whether `error` says that this user cannot write there at all.
pub(crate) fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

/// The hash by which a file is known to be unchanged.
pub(crate) fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        let count = bytes.len();
        hasher.update(bytes);
        file.consume(count);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// A temporary folder, which lasts as long as the result.
pub(crate) fn scratch_dir() -> Result<tempfile::TempDir> {
    tempfile::tempdir().context("cannot make a temporary folder").help("set TMPDIR to another")
}

/// Sixteen hexadecimal digits that stand for `contents` in the name of a file.
pub(crate) fn name_for(contents: impl AsRef<[u8]>) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(contents.as_ref()))
}

pub(crate) fn cache_dir() -> Result<PathBuf> {
    Host::real().cache_dir().context("there is no home folder; set RIGUP_CACHE_DIR").blame_input()
}
