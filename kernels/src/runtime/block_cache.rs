//! One stream's free blocks of device memory.
//!
//! Asking the driver's pool for a block and giving it back takes about as long as a launch. So
//! blocks are kept whose kernels are too short to hide that. Larger ones go back to the pool, which
//! can split and join them.

/// Small blocks come in powers of two. Those of a stream are less than 32 MiB in all.
const MIN_BLOCK_BYTES: usize = 512;
const MAX_SMALL_BYTES: usize = 1 << 20;
const SMALL_SIZE_CLASSES: usize = (MAX_SMALL_BYTES / MIN_BLOCK_BYTES).ilog2() as usize + 1;
const MAX_BLOCKS_PER_CLASS: usize = 16;
/// Medium blocks have the size that was asked for, and the last few are kept.
const MAX_MEDIUM_BYTES: usize = 16 << 20;
const MAX_MEDIUM_BLOCKS: usize = 4;

/// The size of the block that serves for `bytes`.
#[inline]
pub(super) fn block_size(bytes: usize) -> usize {
    match bytes {
        1..=MAX_SMALL_BYTES => bytes.max(MIN_BLOCK_BYTES).next_power_of_two(),
        _ => bytes,
    }
}

/// Sizes are those that [`block_size`] gives.
#[derive(Default)]
pub(super) struct BlockCache {
    small: [Vec<u64>; SMALL_SIZE_CLASSES],
    /// Each address with its size, the oldest first.
    medium: Vec<(u64, usize)>,
}

impl BlockCache {
    #[inline]
    fn small(&mut self, size: usize) -> Option<&mut Vec<u64>> {
        let is_small = (MIN_BLOCK_BYTES..=MAX_SMALL_BYTES).contains(&size);
        is_small.then(|| &mut self.small[(size / MIN_BLOCK_BYTES).ilog2() as usize])
    }

    #[inline]
    pub(super) fn take(&mut self, size: usize) -> Option<u64> {
        if let Some(blocks) = self.small(size) {
            return blocks.pop();
        }
        let newest = self.medium.iter().rposition(|block| block.1 == size)?;
        Some(self.medium.remove(newest).0)
    }

    /// Returns the block, this or an older one, for which there is no room.
    #[inline]
    pub(super) fn insert(&mut self, address: u64, size: usize) -> Option<u64> {
        match self.small(size) {
            Some(blocks) if blocks.len() < MAX_BLOCKS_PER_CLASS => blocks.push(address),
            None if size <= MAX_MEDIUM_BYTES => self.medium.push((address, size)),
            _ => return Some(address),
        }
        (self.medium.len() > MAX_MEDIUM_BLOCKS).then(|| self.medium.remove(0).0)
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = u64> {
        let Self { small, medium } = std::mem::take(self);
        small.into_iter().flatten().chain(medium.into_iter().map(|block| block.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_kept_is_bounded_and_fits() {
        let (mut cache, small, medium) =
            (BlockCache::default(), block_size(600), block_size(3 << 20));
        assert_eq!((small, medium, block_size(0)), (1024, 3 << 20, 0));
        let mut evicted = |addresses: std::ops::Range<u64>, size| {
            Vec::from_iter(addresses.filter_map(|address| cache.insert(address, size)))
        };
        assert_eq!(evicted(0..18, small), [16, 17]);
        assert_eq!(evicted(20..26, medium), [20, 21]);
        assert_eq!(evicted(30..31, MAX_MEDIUM_BYTES + 1), [30]);
        let taken = [small, medium, 2 * small, medium - 1, 0].map(|size| cache.take(size));
        assert_eq!(taken, [Some(15), Some(25), None, None, None]);
        assert_eq!((cache.take_all().count(), cache.take(small)), (15 + 3, None));
    }
}
