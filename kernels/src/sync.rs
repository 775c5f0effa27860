//! Small additions to `std::sync`.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::Result;

/// Locks state that stays valid when a thread panics while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `OnceLock::get_or_init` for work that can fail, and is then tried again by the next caller.
/// `make` must not come back here.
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
