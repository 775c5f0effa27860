//! Host memory for tensors.
//!
//! An allocator returns large blocks to the system, and the page faults on a fresh block cost more
//! than most operations do. So the most recently freed blocks are cached for reuse.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Mutex;

use crate::error::{ErrorKind, Result};
use crate::sync::lock;

/// Buffers start on a cache line, because a SIMD load or store that spans two lines is slower.
const CACHE_LINE_WORDS: usize = 16;
/// Blocks of less than 16 KiB are not cached.
const MIN_CACHED_WORDS: usize = 4 << 10;
/// The cache holds at most 256 MiB.
const MAX_CACHE_WORDS: usize = 64 << 20;
const MAX_CACHED_BLOCKS: usize = 16;

/// The cached blocks, the oldest first.
static BLOCK_CACHE: Mutex<Vec<Box<[u32]>>> = Mutex::new(Vec::new());

/// A buffer of 32-bit words, which makes it aligned for every element type.
pub(crate) struct HostBuffer {
    block: Box<[u32]>,
    used: Range<usize>,
}

impl HostBuffer {
    pub(crate) fn word(word: u32) -> Self {
        Self { block: Box::new([word]), used: 0..1 }
    }

    pub(crate) fn zeroed(bytes: usize) -> Result<Self> {
        let words = bytes.div_ceil(4);
        zeros(words + CACHE_LINE_WORDS).map(|block| Self::aligned_in(block, words))
    }

    /// Allocates a buffer whose contents are arbitrary, from the cache if possible.
    pub(crate) fn allocate(bytes: usize) -> Result<Self> {
        let words = bytes.div_ceil(4);
        // This never waits for the lock. In a forked child, the thread that holds it may not exist.
        let cache = (words >= MIN_CACHED_WORDS).then(|| BLOCK_CACHE.try_lock().ok()).flatten();
        let fitting = words + CACHE_LINE_WORDS..=words + CACHE_LINE_WORDS + words / 4;
        let block = cache.and_then(|mut cache| {
            let index = cache.iter().rposition(|block| fitting.contains(&block.len()))?;
            Some(cache.remove(index))
        });
        block.map_or_else(|| Self::zeroed(bytes), |block| Ok(Self::aligned_in(block, words)))
    }

    fn aligned_in(block: Box<[u32]>, words: usize) -> Self {
        let start = block.as_ptr().addr().wrapping_neg() / 4 % CACHE_LINE_WORDS;
        Self { block, used: start..start + words }
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if !(MIN_CACHED_WORDS..=MAX_CACHE_WORDS).contains(&self.block.len()) {
            return;
        }
        let Ok(mut cache) = BLOCK_CACHE.try_lock() else { return };
        cache.push(std::mem::take(&mut self.block));
        while cache.len() > MAX_CACHED_BLOCKS
            || cache.iter().map(|block| block.len()).sum::<usize>() > MAX_CACHE_WORDS
        {
            cache.remove(0);
        }
    }
}

impl Deref for HostBuffer {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.block[self.used.clone()]
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.block[self.used.clone()]
    }
}

pub(super) fn release() {
    lock(&BLOCK_CACHE).clear();
}

/// If memory has run out, this empties the cache and tries again.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Box<[T]>> {
    let outcome = bytemuck::try_zeroed_slice_box(len).or_else(|()| {
        release();
        bytemuck::try_zeroed_slice_box(len)
    });
    outcome.map_err(|()| {
        let bytes = len.saturating_mul(size_of::<T>());
        ErrorKind::OutOfMemory.because(format!("the host has no room for {bytes} more bytes"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_reused_and_bounded() {
        let mut first = HostBuffer::allocate(1 << 20).unwrap();
        assert_eq!((first.as_ptr().addr() % 64, first.len()), (0, 1 << 18));
        first[0] = 7;
        drop(first);
        assert_eq!(HostBuffer::zeroed(1 << 19).unwrap()[0], 0);
        assert_eq!(HostBuffer::allocate(1 << 20).unwrap()[0], 7);

        for bytes in [1 << 16, 100 << 20] {
            drop(Vec::from_iter((0..20).map(|_| HostBuffer::allocate(bytes).unwrap())));
            let cache = lock(&BLOCK_CACHE);
            assert!(cache.len() <= MAX_CACHED_BLOCKS);
            assert!(cache.iter().map(|block| block.len()).sum::<usize>() <= MAX_CACHE_WORDS);
        }
        release();
        assert!(lock(&BLOCK_CACHE).is_empty());
    }
}
