//! One stream's free blocks of device memory.
//!
//! Asking the driver's pool for a block and giving it back takes about as long as a launch. So
//! blocks are kept whose kernels are too short to hide that. Larger ones go back to the pool, which
//! can split and join them.

/// Small blocks come in powers of two. Those of a stream are less than 32 MiB in all.
const SMALLEST: usize = 512;
const LARGEST_SMALL: usize = 1 << 20;
const SMALL_SIZES: usize = (LARGEST_SMALL / SMALLEST).ilog2() as usize + 1;
const SMALL_OF_A_SIZE: usize = 16;
/// Medium blocks have the size that was asked for, and the last few are kept.
const LARGEST_MEDIUM: usize = 16 << 20;
const MEDIUM_BLOCKS: usize = 4;

/// The size of the block that serves for `bytes`.
#[inline]
pub(super) fn block_size(bytes: usize) -> usize {
    match bytes {
        1..=LARGEST_SMALL => bytes.max(SMALLEST).next_power_of_two(),
        _ => bytes,
    }
}

/// Sizes are those that [`block_size`] gives.
#[derive(Default)]
pub(super) struct Spare {
    small: [Vec<u64>; SMALL_SIZES],
    /// Each address with its size, the oldest first.
    medium: Vec<(u64, usize)>,
}

impl Spare {
    #[inline]
    fn small(&mut self, size: usize) -> Option<&mut Vec<u64>> {
        let is_small = (SMALLEST..=LARGEST_SMALL).contains(&size);
        is_small.then(|| &mut self.small[(size / SMALLEST).ilog2() as usize])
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
    pub(super) fn keep(&mut self, address: u64, size: usize) -> Option<u64> {
        match self.small(size) {
            Some(blocks) if blocks.len() < SMALL_OF_A_SIZE => blocks.push(address),
            None if size <= LARGEST_MEDIUM => self.medium.push((address, size)),
            _ => return Some(address),
        }
        (self.medium.len() > MEDIUM_BLOCKS).then(|| self.medium.remove(0).0)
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
        let (mut spare, small, medium) = (Spare::default(), block_size(600), block_size(3 << 20));
        assert_eq!((small, medium, block_size(0)), (1024, 3 << 20, 0));
        let mut surplus = |addresses: std::ops::Range<u64>, size| {
            Vec::from_iter(addresses.filter_map(|address| spare.keep(address, size)))
        };
        assert_eq!(surplus(0..18, small), [16, 17]);
        assert_eq!(surplus(20..26, medium), [20, 21]);
        assert_eq!(surplus(30..31, LARGEST_MEDIUM + 1), [30]);
        let taken = [small, medium, 2 * small, medium - 1, 0].map(|size| spare.take(size));
        assert_eq!(taken, [Some(15), Some(25), None, None, None]);
        assert_eq!((spare.take_all().count(), spare.take(small)), (15 + 3, None));
    }
}
