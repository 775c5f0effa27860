//! A store of results that outlive a build, shared by every build that names the same folder.
//!
//! It maps a [`Kind`] and a key to bytes, and knows nothing of what they mean. The entry `KIND/KEY`
//! is one file: a checksum, then the bytes. It is written under another name and renamed, so a
//! killed build leaves it whole or absent. An entry whose checksum is wrong counts as absent.
#![expect(
    clippy::disallowed_methods,
    reason = "the cache is no input: its content never changes a result"
)]

mod claim;
mod file_digests;
mod team;
mod usage;

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;
use crate::host::setting::{is_left_on, size};
pub(crate) use claim::{Claim, ClaimError};
pub use file_digests::{FileDigests, Stamp};
pub use team::CompilerCache;
use team::Team;
pub use usage::{Counts, StoredFile};

/// A release that changes the layout uses another name.
const FOLDER: &str = "entries-1";
const DEFAULT_LIMIT: u64 = 5 << 30;
const CHECKSUM_LEN: usize = size_of::<Digest>();

/// What an entry holds. Each kind has a folder of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A compiled CUDA source, with nvcc's warnings.
    Kernel,
    /// The generated source of a -sys crate.
    Bindings,
    /// A small fact that saves work, such as a compiler's digest or how long a source took.
    Note,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Kernel, Self::Bindings, Self::Note];

    fn folder(self) -> &'static str {
        match self {
            Self::Kernel => "kernels",
            Self::Bindings => "bindings",
            Self::Note => "notes",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Cache {
    dir: PathBuf,
    /// The most bytes that [`trim`](Self::trim) leaves.
    pub limit: u64,
    /// A second store, for kernels.
    team: Option<Team>,
}

impl Cache {
    /// The user's cache. `None` if it is turned off, or if there is no home folder to put it in.
    pub fn open(host: &Host) -> Result<Option<Self>, Error> {
        let is_on = is_left_on(host, "RIGUP_CACHE")?;
        let Some(cache) = Self::locate(host)?.filter(|cache| is_on && cache.limit > 0) else {
            return Ok(None);
        };
        Ok(Some(Self { team: Team::chosen(cache.dir.join("team"))?, ..cache }))
    }

    /// The user's cache, even if `RIGUP_CACHE` turns it off.
    pub fn locate(host: &Host) -> Result<Option<Self>, Error> {
        let limit = size(host, "RIGUP_CACHE_SIZE")?.unwrap_or(DEFAULT_LIMIT);
        let dir = host.cache_dir().filter(|_| !host.is_cache_dir_off());
        Ok(dir.map(|dir| Self { dir: dir.join(FOLDER), limit, team: None }))
    }

    /// A cache in `dir`, with the default limit.
    pub(crate) fn at(dir: PathBuf) -> Self {
        Self { dir, limit: DEFAULT_LIMIT, team: None }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn path(&self, kind: Kind, key: Digest) -> PathBuf {
        self.dir.join(kind.folder()).join(format!("{key:032x}"))
    }

    pub fn get(&self, kind: Kind, key: Digest) -> Option<Vec<u8>> {
        let path = self.path(kind, key);
        // Opening a FIFO would block.
        let own = path.is_file().then(|| fs::read(&path).ok()).flatten();
        if let Some(bytes) = own.and_then(|entry| checked(key, entry)) {
            // The date says when the entry was last used. In a read-only cache it stays as it is.
            let _ = File::options().append(true).open(&path).and_then(touch);
            return Some(bytes);
        }
        // A store that fails is reported when the result is put there.
        let bytes = checked(key, self.team_for(kind)?.exchange(key, None).ok()??)?;
        let _ = self.put_here(kind, key, &bytes);
        Some(bytes)
    }

    pub fn put(&self, kind: Kind, key: Digest, bytes: &[u8]) -> io::Result<()> {
        self.put_here(kind, key, bytes)?;
        let Some(team) = self.team_for(kind) else { return Ok(()) };
        team.exchange(key, Some(&[&checksum(key, bytes), bytes].concat())).map(drop)
    }

    fn put_here(&self, kind: Kind, key: Digest, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(self.dir.join(kind.folder()))?;
        replace_file(&self.path(kind, key), &[&checksum(key, bytes), bytes])
    }

    fn team_for(&self, kind: Kind) -> Option<&Team> {
        self.team.as_ref().filter(|_| kind == Kind::Kernel)
    }
}

/// Puts a new file with `parts` at `path`, whole or not at all. Other links to an earlier file keep its content.
pub fn replace_file(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    // The name is random, because containers that share a folder can share a process number too.
    let partial = path.with_extension(format!("{:x}", RandomState::new().hash_one(path)));
    let written = File::create_new(&partial)
        .and_then(|mut file| parts.iter().try_for_each(|part| file.write_all(part)));
    written
        .and_then(|()| fs::rename(&partial, path))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// An entry of two parts: the length of `text`, `text`, and then the rest.
pub fn pack(text: &str, rest: &[u8]) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes(), rest].concat()
}

pub fn unpack(entry: &[u8]) -> Option<(&str, &[u8])> {
    let (len, entry) = entry.split_first_chunk()?;
    let (text, rest) = entry.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
    Some((str::from_utf8(text).ok()?, rest))
}

/// The bytes of `entry`, if its checksum is right.
fn checked(key: Digest, mut entry: Vec<u8>) -> Option<Vec<u8>> {
    let bytes = entry.split_off(CHECKSUM_LEN.min(entry.len()));
    (entry == checksum(key, &bytes)).then_some(bytes)
}

/// It covers the key too, so that an entry under the wrong name is not used.
fn checksum(key: Digest, bytes: &[u8]) -> [u8; CHECKSUM_LEN] {
    (digest(bytes) ^ key).to_le_bytes()
}

fn touch(file: File) -> io::Result<()> {
    file.set_modified(SystemTime::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_anywhere_in_an_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::at(dir.path().to_owned());
        cache.put(Kind::Kernel, 1, b"object").unwrap();
        assert_eq!(cache.get(Kind::Kernel, 1).unwrap(), b"object");
        assert_eq!(cache.get(Kind::Note, 1), None);
        let path = cache.path(Kind::Kernel, 1);
        fs::copy(&path, cache.path(Kind::Kernel, 2)).unwrap();
        assert_eq!(cache.get(Kind::Kernel, 2), None);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get(Kind::Kernel, 1), None, "byte {at}");
            }
        }
    }
}
