//! A map, a set, a sort, a `collect` and a mailbox that cost little to compile.
//!
//! Every user compiles rigup before anything of their own. The standard ones are generated anew for
//! each type or closure, and would be half of its machine code, all for a few dozen items.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A map in key order, in one vector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Map<K, V>(Vec<(K, V)>);

/// A set in order, in one vector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Set<T>(Vec<T>);

/// Binary search, compiled once: `compare` says how the item at an index stands to the one wanted.
fn search(len: usize, compare: &dyn Fn(usize) -> Ordering) -> Result<usize, usize> {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        match compare(middle) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return Ok(middle),
        }
    }
    Err(low)
}

impl<K: Ord, V> Map<K, V> {
    fn find<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        search(self.0.len(), &|index| self.0[index].0.borrow().cmp(key))
    }

    pub(crate) fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.0[self.find(key).ok()?].1)
    }

    pub(crate) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let index = self.find(key).ok()?;
        Some(&mut self.0[index].1)
    }

    pub(crate) fn contains_key(&self, key: &K) -> bool {
        self.find(key).is_ok()
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        match self.find(&key) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (key, value)),
        }
    }

    /// The value of `key`, which is `value` if it had none.
    pub(crate) fn or_insert(&mut self, key: K, value: V) -> &mut V {
        let index = self.find(&key).unwrap_or_else(|index| {
            self.0.insert(index, (key, value));
            index
        });
        &mut self.0[index].1
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.iter().map(|entry| &entry.0)
    }

    pub(crate) fn append(&mut self, other: Self) {
        for (key, value) in other.0 {
            self.insert(key, value);
        }
    }
}

impl<K, V> Map<K, V> {
    pub(crate) const fn new() -> Self {
        Self(Vec::new())
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Ord, V> std::ops::Index<&K> for Map<K, V> {
    type Output = V;

    /// Past the end, and so a panic, if the key is absent.
    fn index(&self, key: &K) -> &V {
        &self.0[self.find(key).unwrap_or(usize::MAX)].1
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}

impl<T> Set<T> {
    pub(crate) const fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn into_vec(self) -> Vec<T> {
        self.0
    }
}

impl<T: Ord> Set<T> {
    /// Whether it is new.
    pub(crate) fn insert(&mut self, item: T) -> bool {
        let Err(index) = search(self.0.len(), &|index| self.0[index].cmp(&item)) else {
            return false;
        };
        self.0.insert(index, item);
        true
    }

    pub(crate) fn extend(&mut self, items: impl IntoIterator<Item = T>) {
        for item in items {
            self.insert(item);
        }
    }
}

impl<T> Default for Set<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> std::ops::Deref for Set<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Ord> FromIterator<T> for Set<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut set = Self::new();
        set.extend(items);
        set
    }
}

/// `collect` into a vector, without the dozen functions that the standard one makes for each closure.
pub(crate) trait CollectVec: Iterator + Sized {
    fn collect_vec(self) -> Vec<Self::Item> {
        let mut items = Vec::new();
        items.push_all(self);
        items
    }
}

impl<I: Iterator> CollectVec for I {}

/// `extend`, likewise.
pub(crate) trait PushAll<T> {
    fn push_all(&mut self, items: impl IntoIterator<Item = T>);
}

impl<T> PushAll<T> for Vec<T> {
    fn push_all(&mut self, items: impl IntoIterator<Item = T>) {
        for item in items {
            self.push(item);
        }
    }
}

/// Stable sorts that all share one instance of the standard one.
pub(crate) trait Order<T> {
    fn order_by(&mut self, compare: &dyn Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(&|a, b| key(a).cmp(&key(b)));
    }

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(&T::cmp);
    }
}

impl<T> Order<T> for [T] {
    fn order_by(&mut self, compare: &dyn Fn(&T, &T) -> Ordering) {
        for (a, b) in swaps(self.len(), &|a, b| compare(&self[a], &self[b])) {
            self.swap(a, b);
        }
    }
}

/// The exchanges that sort `len` items.
fn swaps(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources: Vec<usize> = (0..len).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    let mut swaps = Vec::new();
    for start in 0..len {
        // Walks each cycle once, and marks its places as settled.
        let mut at = start;
        while sources[at] != start && sources[at] != at {
            let next = std::mem::replace(&mut sources[at], at);
            swaps.push((at, next));
            at = next;
        }
        sources[at] = at;
    }
    swaps
}

/// Takes the results of threads, which are abandoned if nobody waits for them.
pub(crate) struct Mailbox<T>(Arc<(Mutex<Vec<T>>, Condvar)>);

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + 'static> Mailbox<T> {
    /// Runs `work` on a new thread, and posts its result here.
    pub(crate) fn expect(&self, work: impl FnOnce() -> T + Send + 'static) {
        let shared = self.0.clone();
        spawn(Box::new(move || {
            let result = work();
            shared.0.lock().unwrap_or_else(PoisonError::into_inner).push(result);
            shared.1.notify_all();
        }));
    }

    /// A result, unless none comes in time.
    pub(crate) fn take(&self, patience: Duration) -> Option<T> {
        let results = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.1.wait_timeout_while(results, patience, |results| results.is_empty()).ok()?.0.pop()
    }
}

fn spawn(work: Box<dyn FnOnce() + Send>) {
    std::thread::spawn(work);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn they_agree_with_the_standard_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..200 {
            let pairs: Vec<(u8, usize)> = (0..len).map(|index| (rng.u8(..40), index)).collect();
            let (mut ours, mut theirs) = (pairs.clone(), pairs.clone());
            ours.order_by_key(|pair| pair.0);
            theirs.sort_by_key(|pair| pair.0);
            assert_eq!(ours, theirs);
            let (map, standard) =
                (Map::from_iter(pairs.clone()), BTreeMap::from_iter(pairs.clone()));
            assert!(
                map.iter().eq(&standard) && (0..41).all(|key| map.get(&key) == standard.get(&key))
            );
            assert!(Set::from_iter(pairs.iter().map(|pair| pair.0)).iter().eq(standard.keys()));
        }
    }
}
