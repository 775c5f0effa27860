//! The folders of the cache that hold environments.
//!
//! An environment's name is the digest of its packages, so all who want the same packages share it. It
//! contains its own absolute path, and cannot be built elsewhere and then renamed. So it is built in
//! place. Two files lie beside it: `NAME.lock` is locked while it is built, and `NAME.use` has a shared
//! lock from each process that needs it to stay.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rigup::internal::COMPLETE_FILE;

use super::{Package, Registry, conda, pip};
use crate::error::Error;
use crate::log::Progress;

pub(crate) struct Store {
    dir: PathBuf,
}

/// A complete environment, which is not pruned while this exists.
pub(crate) struct Prefix {
    pub(crate) dir: PathBuf,
    _in_use: File,
}

type Installer = fn(&Path, &[String], &File, &dyn Progress) -> Result<(), String>;

impl Store {
    /// The environments of projects.
    pub(crate) fn projects() -> Result<Self, Error> {
        Self::in_cache("installs")
    }

    /// The environments of the matrix's rows.
    pub(crate) fn matrix() -> Result<Self, Error> {
        Self::in_cache("matrix")
    }

    fn in_cache(folder: &str) -> Result<Self, Error> {
        let cache = rigup::internal::cache_dir();
        let cache = cache.ok_or_else(|| {
            Error::Usage("there is no home folder; set RIGUP_CACHE_DIR".to_owned())
        })?;
        Ok(Self { dir: cache.join(folder) })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// An environment with `specs`, written as the registry's clients take them. `None` if there are none.
    pub(crate) fn install(
        &self,
        registry: Registry,
        specs: &[String],
        progress: &dyn Progress,
    ) -> Result<Option<Prefix>, String> {
        let installer = if registry == Registry::Pip { pip::install } else { conda::install };
        self.get(registry, specs, &specs.join(" "), installer, progress)
    }

    /// An environment with exactly `packages`. `None` if there are none.
    pub(crate) fn install_exact(
        &self,
        registry: Registry,
        packages: &[Package],
        progress: &dyn Progress,
    ) -> Result<Option<Prefix>, String> {
        let (specs, installer): (Vec<String>, Installer) = match registry {
            Registry::Pip => (packages.iter().map(pip::exact_spec).collect(), pip::install_exact),
            Registry::Conda => {
                (packages.iter().map(conda::exact_spec).collect(), conda::install_exact)
            }
        };
        self.get(registry, &specs, &summary(packages), installer, progress)
    }

    fn get(
        &self,
        registry: Registry,
        specs: &[String],
        summary: &str,
        installer: Installer,
        progress: &dyn Progress,
    ) -> Result<Option<Prefix>, String> {
        if specs.is_empty() {
            return Ok(None);
        }
        let mut sorted = specs.to_vec();
        sorted.sort();
        let contents = sorted.join("\n") + "\n";
        let kind = if registry == Registry::Pip { "pip" } else { "conda" };
        let digest = xxhash_rust::xxh3::xxh3_64(contents.as_bytes());
        let dir = self.dir.join(format!("{kind}-{digest:016x}"));
        let failed = |error: io::Error| {
            format!("cannot write to {}: {error}; set RIGUP_CACHE_DIR", self.dir.display())
        };

        fs::create_dir_all(&self.dir).map_err(failed)?;
        let in_use = open(&dir, "use").map_err(failed)?;
        in_use.lock_shared().map_err(failed)?;
        // Only the file's owner may set its date, and the cache may be shared.
        let _ = in_use.set_modified(SystemTime::now());
        let lock = open(&dir, "lock").map_err(failed)?;
        progress.lock(&lock, "another install of the same packages").map_err(failed)?;
        if !fs::read_to_string(dir.join(COMPLETE_FILE)).is_ok_and(|listed| listed == contents) {
            remove(&dir).map_err(failed)?;
            progress.say(&format!("installing from {}: {summary}", registry.name()));
            installer(&dir, specs, &lock, progress)?;
            fs::write(dir.join(COMPLETE_FILE), contents).map_err(failed)?;
        }
        lock.unlock().map_err(failed)?;
        Ok(Some(Prefix { dir, _in_use: in_use }))
    }

    /// Every environment, complete or not.
    pub(crate) fn environments(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let is_environment = |entry: &fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            (name.starts_with("pip-") || name.starts_with("conda-")) && entry.path().is_dir()
        };
        entries.filter(is_environment).map(|entry| entry.path()).collect()
    }
}

/// Removes the environment `dir` if no process is using it and `is_unwanted` agrees. That is given the
/// time of the last use, and is asked while no process can begin to use the environment.
pub(crate) fn prune(dir: &Path, is_unwanted: impl FnOnce(SystemTime) -> bool) -> io::Result<()> {
    let (in_use, lock) = (open(dir, "use")?, open(dir, "lock")?);
    let is_idle = in_use.try_lock().is_ok() && lock.try_lock().is_ok();
    if is_idle && is_unwanted(in_use.metadata()?.modified()?) { remove(dir) } else { Ok(()) }
}

/// The number of bytes in the files under `dir`.
pub(crate) fn size(dir: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn open(dir: &Path, extension: &str) -> io::Result<File> {
    let path = dir.with_extension(extension);
    File::options().create(true).read(true).write(true).truncate(false).open(path)
}

/// The mark goes first, so that a removal that is cut short leaves nothing that looks complete.
fn remove(dir: &Path) -> io::Result<()> {
    for outcome in [fs::remove_file(dir.join(COMPLETE_FILE)), fs::remove_dir_all(dir)] {
        outcome.or_else(|e| if e.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(e) })?;
    }
    Ok(())
}

fn summary(packages: &[Package]) -> String {
    let what = match packages {
        [only] => format!("{} {}", only.name, only.version),
        _ => format!("{} packages", packages.len()),
    };
    let sizes = packages.iter().map(|package| package.size);
    match sizes.into_iter().try_fold(0, |sum: u64, size| sum.checked_add(size?)) {
        Some(bytes) => format!("{what}, a download of at most {}", crate::output::size(bytes)),
        None => what,
    }
}
