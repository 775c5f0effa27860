//! Compiled kernels, shared by every build of this user.
//!
//! `KEY/RECEIPT` is one file: a receipt, then the output that it is for. `KEY` covers the command,
//! the compilers and the source; the receipts under it differ in the headers' contents. A file is
//! written under another name and renamed, so it is whole or absent whatever is killed when, and
//! both halves carry a checksum, so damage is a miss.
#![expect(
    clippy::disallowed_methods,
    reason = "the cache is no input: its content never changes a result"
)]

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::inputs::Fingerprint;
use crate::config::setting::{SWITCH, choice, size};
use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;

/// Entries of another layout go in another folder.
const FOLDER: &str = "kernels-1";
const DEFAULT_LIMIT: u64 = 5 << 30;
const PARTIAL: &str = "partial";
/// What a killed build left is removed after this long.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Cache {
    dir: PathBuf,
    limit: u64,
}

/// The right to compile one key. Others who want it wait, and then find the result.
pub(super) struct Claim {
    _lock: Option<File>,
}

impl Cache {
    /// `None` if it is turned off, or has no place.
    pub(super) fn open(host: &Host) -> Result<Option<Self>, Error> {
        let limit = size(host, "RIGUP_CACHE_SIZE")?.unwrap_or(DEFAULT_LIMIT);
        let is_on =
            choice(host, "RIGUP_CACHE", SWITCH)?.is_none_or(|switch| switch.value) && limit > 0;
        let said_off = host
            .text_var("RIGUP_CACHE_DIR")
            .is_some_and(|dir| ["off", "0", "none"].contains(&&*dir.to_ascii_lowercase()));
        Ok(host
            .cache_dir()
            .filter(|_| is_on && !said_off)
            .map(|dir| Self { dir: dir.join(FOLDER), limit }))
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    fn key_dir(&self, key: Digest) -> PathBuf {
        self.dir.join(format!("{key:032x}"))
    }

    /// The output under `key` whose receipt `is_current` accepts.
    pub(super) fn fetch(
        &self,
        key: Digest,
        is_current: impl Fn(&Fingerprint) -> bool,
    ) -> Option<(Fingerprint, Vec<u8>)> {
        let entries = fs::read_dir(self.key_dir(key)).ok()?.flatten().map(|entry| entry.path());
        entries.filter(|path| path.extension().is_none() && path.is_file()).find_map(|path| {
            let mut reader = BufReader::new(File::open(&path).ok()?);
            let fingerprint =
                read_fingerprint(&mut reader).filter(|fingerprint| fingerprint.key == key);
            if fingerprint.as_ref().is_some_and(|fingerprint| !is_current(fingerprint)) {
                return None;
            }
            let mut output = Vec::new();
            let whole = fingerprint.filter(|fingerprint| {
                reader.read_to_end(&mut output).is_ok() && digest(&output) == fingerprint.output
            });
            // In a cache that cannot be written, a damaged entry stays and a used one keeps its date.
            let _ = if whole.is_some() {
                reader.get_ref().set_modified(SystemTime::now())
            } else {
                fs::remove_file(&path)
            };
            Some((whole?, output))
        })
    }

    pub(super) fn store(&self, fingerprint: &Fingerprint, output: &[u8]) -> io::Result<()> {
        let (dir, text) = (self.key_dir(fingerprint.key), fingerprint.write());
        let path = dir.join(format!(
            "{:032x}",
            digest(format!("{:?}{}", fingerprint.files, fingerprint.rivals))
        ));
        // Containers that share a cache can share a process number too.
        let nonce = digest(format!("{:?}{}", SystemTime::now(), std::process::id()));
        let partial = dir.join(format!("{nonce:032x}.{PARTIAL}"));
        fs::create_dir_all(&dir)?;
        let written = File::create(&partial).and_then(|mut file| {
            file.write_all(text.as_bytes()).and_then(|()| file.write_all(output))
        });
        written
            .and_then(|()| fs::rename(&partial, path))
            .inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    /// `None` while another process compiles `key`. The system lifts a dead process's lock.
    pub(super) fn claim(&self, key: Digest) -> Option<Claim> {
        let dir = self.key_dir(key);
        let lock = fs::create_dir_all(&dir).and_then(|()| File::create(dir.join("claim.lock")));
        match lock.as_ref().map(File::try_lock) {
            Ok(Err(fs::TryLockError::WouldBlock)) => None,
            // Where there are no locks, the worst outcome is that two builds do the same work.
            _ => Some(Claim { _lock: lock.ok() }),
        }
    }

    /// Removes the entries that were used longest ago, until the rest fit the limit.
    pub(super) fn trim(&self) {
        let children = |dir: &Path| {
            fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let is_old = |used: SystemTime| used.elapsed().is_ok_and(|age| age > ABANDONED);
        let mut entries = Vec::new();
        let key_dirs = children(&self.dir).collect::<Vec<_>>();
        for path in key_dirs.iter().flat_map(|dir| children(dir)) {
            let Ok((used, len)) =
                fs::metadata(&path).and_then(|metadata| Ok((metadata.modified()?, metadata.len())))
            else {
                continue;
            };
            match path.extension() {
                None => entries.push((used, len, path)),
                Some(_) if is_old(used) => drop(fs::remove_file(path)),
                Some(_) => {}
            }
        }
        entries.sort();
        let mut total: u64 = entries.iter().map(|entry| entry.1).sum();
        for (_, len, path) in entries {
            if total > self.limit && fs::remove_file(path).is_ok() {
                total -= len;
            }
        }
        // This succeeds only for folders that are empty.
        key_dirs.iter().for_each(|dir| drop(fs::remove_dir(dir)));
    }
}

fn read_fingerprint(reader: &mut impl BufRead) -> Option<Fingerprint> {
    const LONGEST: u64 = 16 << 20;
    let (mut reader, mut text) = (reader.take(LONGEST), String::new());
    while !text.ends_with("\n\n") {
        reader.read_line(&mut text).ok().filter(|&count| count > 0)?;
    }
    Fingerprint::read(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(key: Digest, output: &[u8]) -> Fingerprint {
        Fingerprint { key, rivals: 0, output: digest(output), files: vec![("a b.h".to_owned(), 7)] }
    }

    fn only_file(cache: &Cache, key: Digest) -> PathBuf {
        fs::read_dir(cache.key_dir(key)).unwrap().next().unwrap().unwrap().path()
    }

    #[test]
    fn damage_anywhere_in_an_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let (cache, fingerprint) =
            (Cache { dir: dir.path().to_owned(), limit: DEFAULT_LIMIT }, entry(1, b"object"));
        cache.store(&fingerprint, b"object").unwrap();
        assert_eq!(cache.fetch(1, |_| true), Some((fingerprint, b"object".to_vec())));
        assert_eq!(cache.fetch(1, |_| false), None);
        let path = only_file(&cache, 1);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.fetch(1, |_| true), None, "byte {at}");
                assert!(!path.exists());
            }
        }
    }

    #[test]
    fn the_entry_used_longest_ago_goes_first() {
        let dir = tempfile::tempdir().unwrap();
        let (cache, output) = (Cache { dir: dir.path().to_owned(), limit: 2500 }, [0; 1000]);
        for key in 1..=3 {
            cache.store(&entry(key, &output), &output).unwrap();
            File::open(only_file(&cache, key))
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64))
                .unwrap();
        }
        cache.fetch(1, |_| true).unwrap();
        cache.trim();
        assert_eq!([1, 2, 3].map(|key| cache.fetch(key, |_| true).is_some()), [true, false, true]);
    }

    #[test]
    fn a_key_has_one_claim_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache { dir: dir.path().to_owned(), limit: DEFAULT_LIMIT };
        let claim = cache.claim(1);
        assert!(claim.is_some() && cache.claim(1).is_none() && cache.claim(2).is_some());
        drop(claim);
        assert!(cache.claim(1).is_some());
    }
}
