//! The cache's size and its hits, and the removal of old entries.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::{Cache, Kind};
use crate::error::Error;

const COUNTS_FILE: &str = "counts.txt";
/// A lock or a partial entry of this age was left by a build that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

/// How many entries builds have found, and how many they had to produce.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
}

pub struct StoredFile {
    used: SystemTime,
    pub len: u64,
    path: PathBuf,
}

impl StoredFile {
    pub fn is_entry(&self) -> bool {
        self.path.extension().is_none()
    }

    fn is_older_than(&self, age: Duration) -> bool {
        self.used.elapsed().is_ok_and(|elapsed| elapsed > age)
    }
}

impl Cache {
    /// Adds to the counts of `kind`. If another build is doing so just now, this waits a moment, and
    /// then leaves them as they are.
    pub fn count(&self, kind: Kind, more: Counts) -> io::Result<()> {
        let path = self.dir.join(kind.folder()).join(COUNTS_FILE);
        if path.is_symlink() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        // Windows locks no file that is open only for appending.
        let mut file = File::options().read(true).append(true).create(true).open(&path)?;
        let try_lock = |pause: u64| {
            std::thread::sleep(Duration::from_millis(pause));
            file.try_lock().is_ok()
        };
        if !(0..20).any(try_lock) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let Counts { hits, misses } = self.counts(kind);
        file.set_len(0)?;
        writeln!(file, "{} {}", hits.saturating_add(more.hits), misses.saturating_add(more.misses))
    }

    pub fn counts(&self, kind: Kind) -> Counts {
        let text = fs::read_to_string(self.dir.join(kind.folder()).join(COUNTS_FILE));
        let text = text.unwrap_or_default();
        let mut numbers = text.split_whitespace().map(|number| number.parse().unwrap_or(0));
        Counts { hits: numbers.next().unwrap_or(0), misses: numbers.next().unwrap_or(0) }
    }

    /// Removes the entries that were used longest ago, until the rest fit the limit. What cannot be
    /// removed is left.
    pub fn trim(&self) {
        let _ = self.prune(self.limit, None);
    }

    /// Removes the entries that have not been used for `max_age`, and then the oldest until the rest
    /// fit in `limit`. Goes on after an error, and returns the first one.
    pub fn prune(&self, limit: u64, max_age: Option<Duration>) -> Result<(), Error> {
        let mut files: Vec<_> = Kind::ALL.into_iter().flat_map(|kind| self.files(kind)).collect();
        files.sort_by_key(|file| file.used);
        let mut total: u64 = files.iter().filter(|file| file.is_entry()).map(|file| file.len).sum();
        let mut outcome = Ok(());
        for file in files {
            let is_due = if file.is_entry() {
                total > limit || max_age.is_some_and(|age| file.is_older_than(age))
            } else {
                file.is_older_than(ABANDONED)
            };
            match is_due.then(|| fs::remove_file(&file.path)) {
                Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                    outcome = outcome.and(Err(Error::io("remove", &file.path)(error)));
                }
                Some(_) if file.is_entry() => total -= file.len,
                _ => {}
            }
        }
        outcome
    }

    pub fn files(&self, kind: Kind) -> Vec<StoredFile> {
        let entries = fs::read_dir(self.dir.join(kind.folder())).into_iter().flatten().flatten();
        entries.filter(is_named_after_a_key).filter_map(describe).collect()
    }
}

fn describe(entry: fs::DirEntry) -> Option<StoredFile> {
    let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
    Some(StoredFile { used: metadata.modified().ok()?, len: metadata.len(), path: entry.path() })
}

/// Entries, partial entries and locks are. Any other file is not rigup's to remove.
fn is_named_after_a_key(entry: &fs::DirEntry) -> bool {
    let path = entry.path();
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    stem.len() == 32 && stem.iter().all(u8::is_ascii_hexdigit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_used_longest_ago_goes_first() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().to_owned(), limit: 2500, team: None };
        for key in 1..=3 {
            cache.put(Kind::Kernel, key, &[0; 1000]).unwrap();
            let file = File::options().append(true).open(cache.path(Kind::Kernel, key)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64)).unwrap();
        }
        cache.get(Kind::Kernel, 1).unwrap();
        cache.trim();
        assert_eq!(
            [1, 2, 3].map(|key| cache.get(Kind::Kernel, key).is_some()),
            [true, false, true]
        );
    }

    #[test]
    #[cfg(unix)]
    fn other_files_are_neither_removed_nor_written() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().to_owned(), limit: 0, team: None };
        cache.put(Kind::Kernel, 1, b"").unwrap();
        let notes = cache.path(Kind::Kernel, 1).with_file_name("notes");
        fs::write(&notes, "mine").unwrap();
        std::os::unix::fs::symlink(&notes, notes.with_file_name(COUNTS_FILE)).unwrap();
        std::os::unix::fs::symlink(&notes, cache.path(Kind::Kernel, 2).with_extension("lock"))
            .unwrap();
        cache.trim();
        assert!(cache.count(Kind::Kernel, Counts::default()).is_err());
        assert!(cache.claim(Kind::Kernel, 2).is_err() && cache.get(Kind::Kernel, 1).is_none());
        assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    }

    #[test]
    fn counts_add_up() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::at(dir.path().to_owned());
        cache.put(Kind::Kernel, 1, b"").unwrap();
        (0..2).for_each(|_| cache.count(Kind::Kernel, Counts { hits: 5, misses: 1 }).unwrap());
        assert_eq!(cache.counts(Kind::Kernel), Counts { hits: 10, misses: 2 });
    }
}
