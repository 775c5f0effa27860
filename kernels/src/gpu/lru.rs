//! A least-recently-used cache, for the libraries' plans.

use std::collections::HashMap;
use std::hash::Hash;

use crate::error::Result;

/// Holds at most `LIMIT` values, and evicts the one that was used longest ago.
pub(super) struct LruCache<K, V, const LIMIT: usize> {
    entries: HashMap<K, (u64, V)>,
    clock: u64,
}

impl<K: Copy + Eq + Hash, V, const LIMIT: usize> LruCache<K, V, LIMIT> {
    pub(super) fn new() -> Self {
        Self { entries: HashMap::new(), clock: 0 }
    }

    pub(super) fn get_or_try_insert_with(
        &mut self,
        key: K,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<&mut V> {
        use std::collections::hash_map::Entry;
        if self.entries.len() >= LIMIT && !self.entries.contains_key(&key) {
            let oldest = self.entries.iter().min_by_key(|(_, entry)| entry.0).map(|(&key, _)| key);
            oldest.and_then(|oldest| self.entries.remove(&oldest));
        }
        let entry = match self.entries.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((0, make()?)),
        };
        self.clock += 1;
        entry.0 = self.clock;
        Ok(&mut entry.1)
    }
}

#[cfg(test)]
mod tests {
    use super::LruCache;

    #[test]
    fn the_value_used_longest_ago_is_dropped() {
        let (mut cache, mut made) = (LruCache::<u8, (), 2>::new(), Vec::new());
        for key in [1, 2, 1, 3, 1, 2] {
            let make = || {
                made.push(key);
                Ok(())
            };
            cache.get_or_try_insert_with(key, make).unwrap();
        }
        assert_eq!(made, [1, 2, 3, 2]);
    }
}
