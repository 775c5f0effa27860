//! The folders of the cache that hold environments.
//!
//! An environment's name is the digest of its packages, so all who want the same packages share it. It
//! contains its own absolute path, and cannot be built elsewhere and then renamed. So it is built in
//! place. Two files lie beside it: `NAME.lock` is locked while it is built, and `NAME.use` has a shared
//! lock from each process that needs it to stay. A repair also uses the folders `NAME.new` and `NAME.old`.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use fs_err::{self as fs, File};
use rigup::host::project::COMPLETE_FILE;

use super::inventory::Inventory;
use super::order::{Job, Order, State, remove, undo_repair};
use super::{Downloads, Registry};
use crate::error::Advice;
use crate::log::Progress;
use crate::own_files;

const CACHE_HELP: &str = "set RIGUP_CACHE_DIR to a folder that you can write to";

/// The end of a sentence that says what would have to be downloaded.
pub(crate) const OFFLINE: &str = "and rigup downloads nothing while Cargo is offline\n  help: run the command once without `--offline`";

pub(crate) struct Store {
    dir: PathBuf,
    pub(crate) is_offline: bool,
}

/// A complete environment, which is not pruned while this exists.
pub(crate) struct Prefix {
    pub(crate) dir: PathBuf,
    _in_use: Option<File>,
}

impl Store {
    /// The environments of projects.
    pub(crate) fn projects() -> Result<Self> {
        Ok(Self { dir: own_files::cache_dir()?.join("installs"), is_offline: false })
    }

    /// The environments of the matrix's rows.
    pub(crate) fn matrix() -> Result<Self> {
        Ok(Self { dir: own_files::cache_dir()?.join("matrix"), is_offline: false })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    fn dir_of(&self, order: &Order) -> PathBuf {
        let kind = if order.registry == Registry::Pip { "pip" } else { "conda" };
        self.dir.join(format!("{kind}-{}", own_files::name_for(order.mark())))
    }

    /// Whether the environment has yet to be installed.
    pub(crate) fn lacks(&self, order: &Order) -> bool {
        !order.specs.is_empty() && !self.dir_of(order).join(COMPLETE_FILE).exists()
    }

    /// The environment's folder, if it has been installed. Its files are not checked.
    pub(crate) fn complete(&self, order: &Order) -> Option<PathBuf> {
        (!self.lacks(order)).then(|| self.dir_of(order))
    }

    /// Installs the environment, unless it is here and undamaged. `None` if it has no packages.
    pub(crate) fn get(&self, order: &Order, progress: &dyn Progress) -> Result<Option<Prefix>> {
        if order.specs.is_empty() {
            return Ok(None);
        }
        let dir = self.dir_of(order);
        own_files::create_dir(&self.dir).blame_input().help(CACHE_HELP)?;
        own_files::check_dir(&dir)?;
        let lock = match open(&dir, "lock") {
            Err(error) if own_files::is_read_only(&error) => {
                let in_use = start_using(&dir)?;
                let State::Whole = order.examine(&dir) else { return Err(error).help(CACHE_HELP) };
                return Ok(Some(Prefix { dir, _in_use: in_use }));
            }
            outcome => outcome?,
        };
        progress.lock(&lock, "another install of the same packages")?;
        undo_repair(&dir)?;
        let job = Job { order, dir: &dir, downloads: Downloads::Cached, lock: &lock, progress };
        match order.examine(&dir) {
            State::Whole => {}
            _ if self.is_offline => bail!("{} is not installed whole, {OFFLINE}", dir.display()),
            State::Absent => job.fill(&Inventory::default())?,
            State::Damaged(why) => {
                let in_use = open(&dir, "use")?;
                if let Err(TryLockError::WouldBlock) = in_use.try_lock() {
                    bail!(
                        "{} needs a repair, because {why:#}, and a running command uses it\n  help: try again when that command has ended",
                        dir.display()
                    );
                }
                progress.say(&format!("repairing {}, in which {why:#}", dir.display()));
                let outcome = job.repair();
                undo_repair(&dir)?;
                outcome?;
            }
        }
        let in_use = start_using(&dir)?;
        lock.unlock()?;
        Ok(Some(Prefix { dir, _in_use: in_use }))
    }

    /// Every environment that rigup has made, complete or not.
    pub(crate) fn environments(&self) -> Vec<PathBuf> {
        let paths = crate::receipt::entries(&self.dir);
        paths.filter(|path| !self.dir.is_symlink() && is_environment(path)).collect()
    }
}

/// A complete environment is named after its mark. The lock of any other was made before its folder.
fn is_environment(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    let Some(("pip" | "conda", own_digest)) = name.split_once('-') else { return false };
    let is_digest = own_digest.len() == 16 && own_digest.bytes().all(|c| c.is_ascii_hexdigit());
    let is_marked = || {
        own_files::read(&dir.join(COMPLETE_FILE))
            .is_ok_and(|mark| own_files::name_for(&mark) == own_digest)
    };
    is_digest
        && fs::symlink_metadata(dir).is_ok_and(|metadata| metadata.is_dir())
        && (dir.with_extension("lock").is_file() || is_marked())
}

/// Takes the shared lock on `NAME.use`. A read-only cache may not have that file.
fn start_using(dir: &Path) -> io::Result<Option<File>> {
    let file = match open(dir, "use") {
        Err(error) if own_files::is_read_only(&error) => File::open(dir.with_extension("use")).ok(),
        outcome => Some(outcome?),
    };
    if let Some(file) = &file {
        file.lock_shared()?;
        // Only the file's owner may set its date, and the cache may be shared.
        let _ = file.set_modified(SystemTime::now());
    }
    Ok(file)
}

/// Removes the environment `dir` if no process is using it and `is_unwanted` agrees. That is given the
/// time of the last use, and is asked while no process can begin to use the environment.
pub(crate) fn prune(dir: &Path, is_unwanted: impl FnOnce(SystemTime) -> bool) -> io::Result<()> {
    let (in_use, lock) = (open(dir, "use")?, open(dir, "lock")?);
    let is_idle = in_use.try_lock().is_ok() && lock.try_lock().is_ok();
    if is_idle && is_unwanted(in_use.metadata()?.modified()?) {
        undo_repair(dir)?;
        remove(dir)?;
    }
    Ok(())
}

/// The number of bytes in the files under `dir`.
pub(crate) fn size(dir: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn open(dir: &Path, extension: &str) -> io::Result<File> {
    own_files::open(&dir.with_extension(extension))
}
