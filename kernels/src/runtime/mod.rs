//! Devices, streams and memory, and the wrapper that every operation runs in.

pub(crate) mod argument;
mod block_cache;
pub(crate) mod common_device;
pub(crate) mod device;
pub(crate) mod driver;
pub(crate) mod guard;
pub(crate) mod host;
pub(crate) mod kernel;
pub(crate) mod memory;
mod nvml;
pub(crate) mod scope;
pub(crate) mod stream;
pub(crate) mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks state that stays valid when a thread panics while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
