//! Shares chunks of work between the calling thread and rayon's pool.
//!
//! rayon's own loops put the caller to sleep and wake the pool, which takes longer than an
//! operation on a megabyte. Here the caller starts at once, and never waits for a thread to wake. So
//! the work is also done if the pool has no threads, as in a forked child.

use std::error::Error;
use std::process;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use crate::sync::lock;

type Job<'a> = &'a (dyn Fn() + Sync);

/// Work that other threads may join, until this is dropped.
struct SharedJob(Arc<RwLock<Option<Job<'static>>>>);

impl Drop for SharedJob {
    /// Waits for the threads that have joined. Each has at most one chunk left, so this spins for a
    /// short while before it blocks.
    fn drop(&mut self) {
        let acquired = (0..2000).find_map(|_| {
            std::hint::spin_loop();
            self.0.try_write().ok()
        });
        *acquired.unwrap_or_else(|| self.0.write().unwrap_or_else(PoisonError::into_inner)) = None;
    }
}

/// How many threads can share work, the caller included.
pub(super) fn available() -> usize {
    /// The process in which rayon's global pool runs, if it could be started.
    static POOL_PROCESS: OnceLock<Option<u32>> = OnceLock::new();
    // Left to itself, rayon panics if it cannot start a thread. Its other error, which has no
    // source, says that the program has started the pool already.
    let start = || match rayon::ThreadPoolBuilder::new().build_global() {
        Err(error) if error.source().is_some() => None,
        _ => Some(process::id()),
    };
    let has_pool = rayon::current_thread_index().is_some()
        || *POOL_PROCESS.get_or_init(start) == Some(process::id());
    if has_pool { rayon::current_num_threads() } else { 1 }
}

/// Calls `work` once for each of `chunks`, and returns when all are done.
pub(super) fn for_each<I>(chunks: I, work: impl Fn(I::Item) + Sync)
where
    I: DoubleEndedIterator + ExactSizeIterator + Send,
{
    let (count, chunks) = (chunks.len(), Mutex::new(chunks));
    // The caller takes chunks from the front and the pool from the back. Over repeated calls, a
    // chunk then tends to go to the core that still has it in its cache.
    let from_back = || std::iter::from_fn(|| lock(&chunks).next_back()).for_each(&work);
    let from_front = || std::iter::from_fn(|| lock(&chunks).next()).for_each(&work);
    run_with_pool(count, &from_back, &from_front);
}

/// Runs `caller_job` on this thread, while any pool threads that wake up in time run `job`.
fn run_with_pool(chunks: usize, job: Job, caller_job: &dyn Fn()) {
    // SAFETY: other threads use `job` only while they hold the read lock of `shared`. That is
    // dropped before this function returns or unwinds, and its `drop` takes the write lock and
    // removes the reference.
    let job = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
    let shared = SharedJob(Arc::new(RwLock::new(Some(job))));
    for _ in 1..available().min(chunks) {
        let slot = shared.0.clone();
        rayon::spawn(move || {
            if let Ok(guard) = slot.try_read()
                && let Some(job) = *guard
            {
                job();
            }
        });
    }
    caller_job();
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    #[test]
    fn each_piece_is_done_once_and_before_the_return() {
        let count_up = |len: usize| {
            let mut values = vec![0; len];
            super::for_each(values.chunks_mut(3), |chunk| {
                std::thread::yield_now();
                chunk.iter_mut().for_each(|value| *value += 1);
            });
            assert_eq!(values, vec![1; len]);
        };
        (0..300).for_each(count_up);
        // When every thread of the pool is busy, the caller must do all the work itself.
        (0..300).into_par_iter().for_each(count_up);
    }
}
