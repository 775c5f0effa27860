//! Keeps `rigup cache prune` from removing what a command uses, for as long as that command runs.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use rigup::Plan;
use rigup::host::project::COMPLETE_FILE;

/// Locks the project's installs, and any other of rigup's that holds a library of `plan`.
pub(super) fn hold_installs(plan: &Plan) -> Result<Vec<File>> {
    let installs = crate::target::installs();
    let mut paths: Vec<_> = installs.dirs().map(Path::to_owned).collect();
    paths.extend(plan.found().flat_map(|found| found.root().canonicalize()));
    let dirs: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
    let mut locks = Vec::new();
    for dir in dirs.into_iter().filter(|dir| dir.join(COMPLETE_FILE).is_file()) {
        // Where that file cannot be locked, the install cannot be pruned either.
        let Ok(lock) = File::open(dir.with_extension("use")) else { continue };
        if lock.lock_shared().is_ok() && !dir.join(COMPLETE_FILE).is_file() {
            bail!(
                "{} has just been removed; run `{}`",
                dir.display(),
                crate::target::install_command()
            );
        }
        locks.push(lock);
    }
    Ok(locks)
}

/// Leaves `lock` open in the command that takes this process's place, and in those that it starts.
#[cfg(unix)]
pub(super) fn pass_on(lock: File) -> io::Result<impl Sized> {
    use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
    // Shell scripts use the numbers below 10 for their own files, and would close the lock.
    const FIRST_NUMBER: i32 = 50;

    let lock = fcntl_dupfd_cloexec(&lock, FIRST_NUMBER).unwrap_or_else(|_| lock.into());
    fcntl_setfd(&lock, FdFlags::empty())?;
    Ok(lock)
}

/// This process waits for the command, and holds the lock itself.
#[cfg(not(unix))]
pub(super) fn pass_on(lock: File) -> io::Result<impl Sized> {
    Ok(lock)
}
