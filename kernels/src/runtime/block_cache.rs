//! A cache of freed device memory. Each stream has one.
//!
//! Allocating and freeing a block through the driver takes about as long as launching a kernel.
//! That matters for small tensors, whose kernels are short, so their blocks are cached here. Large
//! blocks go back to the driver's pool, which can split and merge them.

/// Small blocks are rounded up to a power of two. A stream caches less than 32 MiB of them.
const MIN_BLOCK_BYTES: usize = 512;
const MAX_SMALL_BYTES: usize = 1 << 20;
const SMALL_SIZE_CLASSES: usize = (MAX_SMALL_BYTES / MIN_BLOCK_BYTES).ilog2() as usize + 1;
const MAX_BLOCKS_PER_CLASS: usize = 16;
/// Medium blocks have exactly the size that was requested, and only the last few are cached.
const MAX_MEDIUM_BYTES: usize = 16 << 20;
const MAX_MEDIUM_BLOCKS: usize = 4;

/// The size of the block to allocate for a request of `bytes`.
#[inline]
pub(super) fn block_size(bytes: usize) -> usize {
    match bytes {
        1..=MAX_SMALL_BYTES => bytes.max(MIN_BLOCK_BYTES).next_power_of_two(),
        _ => bytes,
    }
}

/// Every `size` that its methods take must be a result of [`block_size`].
#[derive(Default)]
pub(super) struct BlockCache {
    small: [Vec<u64>; SMALL_SIZE_CLASSES],
    /// The address and size of each medium block, the oldest first.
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

    /// Adds a freed block. If there is no room, this returns the block that the caller must give
    /// back to the driver, which is either this one or an older one.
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
