//! What went into an output, by content, and whether it is still the same.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::digest::{Digest, digest};
use crate::host::Host;

/// Stands for `OUT_DIR` in what is stored, which differs between profiles and checkouts.
const OUT_DIR: &str = "<OUT_DIR>";

/// The inputs of one compilation, and its result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub(super) key: Digest,
    /// The files that could have been included in place of another. See [`Inputs::rivals`].
    pub(super) rivals: Digest,
    pub(super) output: Digest,
    pub(super) files: Vec<(String, Digest)>,
}

impl Fingerprint {
    /// Lines of text, the last of which is a checksum of the others, and then an empty line.
    pub(super) fn write(&self) -> String {
        let mut text = format!("{:032x} {:032x} {:032x}\n", self.key, self.rivals, self.output);
        text.extend(self.files.iter().map(|(path, digest)| format!("{digest:032x} {path}\n")));
        format!("{text}{:032x}\n\n", digest(&text))
    }

    /// `text` is what [`write`](Self::write) gave. `None` if it is damaged.
    pub(super) fn read(text: &str) -> Option<Self> {
        let hex = |text: &str| Digest::from_str_radix(text, 16).ok();
        let (body, checksum) = text.strip_suffix("\n\n")?.rsplit_once('\n')?;
        if hex(checksum)? != digest(&text[..=body.len()]) {
            return None;
        }
        let mut lines = body.lines();
        let mut head = lines.next()?.split(' ').map(hex);
        let file = |line: &str| {
            line.split_once(' ').and_then(|(digest, path)| Some((path.to_owned(), hex(digest)?)))
        };
        Some(Self {
            key: head.next()??,
            rivals: head.next()??,
            output: head.next()??,
            files: lines.map(file).collect::<Option<_>>()?,
        })
    }
}

/// The content of files, each read once however many sources include it.
pub(super) struct Inputs<'a> {
    host: &'a Host,
    crate_dir: &'a Path,
    out_dir: &'a str,
    known: RefCell<BTreeMap<PathBuf, (SystemTime, Digest)>>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(host: &'a Host, crate_dir: &'a Path, out_dir: &'a str) -> Self {
        Self { host, crate_dir, out_dir, known: RefCell::default() }
    }

    /// `text` as it would be in any other build folder.
    pub(super) fn portable(&self, text: &str) -> String {
        text.replace(&self.out_dir.replace(',', "\\,"), OUT_DIR).replace(self.out_dir, OUT_DIR)
    }

    /// The path that a portable name has in this build.
    fn locate(&self, name: &str) -> PathBuf {
        self.crate_dir.join(name.replacen(OUT_DIR, self.out_dir, 1))
    }

    /// When the file was last written, and what it holds now.
    pub(super) fn content(&self, name: &str) -> Option<(SystemTime, Digest)> {
        let path = self.locate(name);
        let modified = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.modified().ok()?;
        if let Some(&known) = self.known.borrow().get(&path).filter(|known| known.0 == modified) {
            return Some(known);
        }
        let content = (modified, digest(fs::read(&path).ok()?));
        self.known.borrow_mut().insert(path, content);
        Some(content)
    }

    /// Whether compiling now would read exactly what `fingerprint` lists.
    pub(super) fn are_as_in(&self, fingerprint: &Fingerprint, include_dirs: &[PathBuf]) -> bool {
        let is_same = |(name, digest): &(String, Digest)| {
            self.content(name).is_some_and(|content| content.1 == *digest)
        };
        fingerprint.files.iter().all(is_same)
            && self.rivals(&fingerprint.files, include_dirs) == fingerprint.rivals
    }

    /// The receipt for a compilation that began at `start` and read `names`. `None` if one of them
    /// has been written since: then nobody knows which content was compiled.
    pub(super) fn fingerprint(
        &self,
        key: Digest,
        output: Digest,
        names: &[String],
        include_dirs: &[PathBuf],
        start: SystemTime,
    ) -> Option<Fingerprint> {
        let names: BTreeSet<String> =
            names.iter().map(|name| self.portable(self.in_crate(name))).collect();
        let file = |name: String| {
            let (modified, digest) = self.content(&name)?;
            (modified <= start || modified > SystemTime::now()).then_some((name, digest))
        };
        let files: Vec<_> = names.into_iter().map(file).collect::<Option<_>>()?;
        Some(Fingerprint { key, rivals: self.rivals(&files, include_dirs), output, files })
    }

    /// Some compilers report absolute paths for files that they were given relative ones for.
    fn in_crate<'n>(&self, name: &'n str) -> &'n str {
        let inside = Path::new(name)
            .strip_prefix(self.crate_dir)
            .ok()
            .filter(|_| !name.starts_with(self.out_dir));
        inside.and_then(Path::to_str).unwrap_or(name)
    }

    /// The folders of the crate's own that an `#include` searches: those given, and the includer's.
    fn own_dirs(&self, files: &[(String, Digest)], include_dirs: &[PathBuf]) -> BTreeSet<String> {
        let beside = files
            .iter()
            .map(|file| Path::new(&file.0))
            .filter(|path| path.is_relative())
            .filter_map(Path::parent);
        beside
            .chain(include_dirs.iter().map(PathBuf::as_path))
            .map(|dir| self.portable(&dir.to_string_lossy()))
            .collect()
    }

    /// A dependency file says what was read, not what was looked for first. So this sums up which
    /// files in the crate's own folders have the name of an included one, and could take its place.
    fn rivals(&self, files: &[(String, Digest)], include_dirs: &[PathBuf]) -> Digest {
        let mut found = BTreeSet::new();
        for dir in self.own_dirs(files, include_dirs) {
            let full = self.locate(&dir);
            let listed = self.host.list(&full);
            for tail in files.iter().flat_map(|file| tails(&file.0)) {
                let first = tail.split('/').next().unwrap_or(tail);
                if listed.binary_search_by(|name| name.as_str().cmp(first)).is_ok()
                    && self.host.is_file(&full.join(tail))
                {
                    found.insert(format!("{dir}/{tail}\n"));
                }
            }
        }
        digest(String::from_iter(found))
    }

    /// Reruns the build script when one of `names` changes, or a header of the crate gains a rival.
    /// Files in `OUT_DIR` are the script's own work, and would rerun it for ever.
    pub(super) fn watch<'n>(&self, names: impl Iterator<Item = &'n str>, include_dirs: &[PathBuf]) {
        let files = names
            .map(|name| (self.portable(self.in_crate(name)), 0))
            .filter(|file| !file.0.starts_with(OUT_DIR))
            .collect::<Vec<_>>();
        files.iter().for_each(|file| self.host.watch(&self.locate(&file.0)));
        let is_own = |name: &&String| {
            Path::new(name).is_relative()
                || include_dirs.iter().any(|dir| Path::new(name).starts_with(dir))
        };
        for dir in
            self.own_dirs(&files, include_dirs).iter().filter(|dir| !dir.starts_with(OUT_DIR))
        {
            for name in files
                .iter()
                .map(|file| &file.0)
                .filter(is_own)
                .filter(|name| !name.ends_with(".cu"))
            {
                tails(name)
                    .take(2)
                    .for_each(|tail| drop(self.host.entry(&self.locate(dir).join(tail))));
            }
        }
    }
}

/// The ways in which an `#include` may have spelt `path`: its last one, two or three components.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    let starts = path.rmatch_indices(['/', '\\']).map(|(at, _)| at + 1).chain([0]);
    starts.map(|start| &path[start..]).take_while(|tail| !tail.starts_with(['/', '.'])).take(3)
}
