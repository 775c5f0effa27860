//! Small additions to `std::sync`.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::Result;

/// Locks `mutex` and ignores poisoning. Use it only for data that a panic cannot leave
/// half-updated.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Like `OnceLock::get_or_init`, but `make` may fail, in which case the next caller tries again.
///
/// All cells share one lock, so `make` must not call this function.
#[inline]
pub(crate) fn get_or_try_init<T>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> Result<T>,
) -> Result<&T> {
    static INIT_LOCK: Mutex<()> = Mutex::new(());
    if let Some(made) = cell.get() {
        return Ok(made);
    }
    let _lock = lock(&INIT_LOCK);
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}
