//! Finds out which libraries a file opens by name while it runs.
//!
//! A vendor's library holds those names as strings, and the catalog says which strings to believe.
//! A program that uses `load` holds a record of each file that it opens.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::tables;
use crate::catalog::{Library, Opens};
use crate::host::Host;

/// A library that a vendor's library opens.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Plugin {
    pub(super) name: String,
    /// Whether the library does its usual work without it.
    pub(super) is_optional: bool,
    /// Whether the library looks in its own folder before it asks the loader.
    pub(super) is_beside: bool,
}

/// What the library at `path` opens, if the catalog knows it, in a process that has `loaded`.
pub(super) fn plugins(host: &Host, path: &Path, soname: &str, loaded: &[&str]) -> BTreeSet<Plugin> {
    let is_opener = |opens: &&Opens| soname.starts_with(&format!("lib{}", opens.by));
    let rules: Vec<&Opens> =
        Library::all().flat_map(|library| library.record().opens).filter(is_opener).collect();
    if rules.is_empty() {
        return BTreeSet::new();
    }
    let own_version = soname.split_once(".so").map_or("", |(_, version)| version);
    let mut plugins = BTreeSet::new();
    for name in library_names(&tables::constants(host, path).unwrap_or_default()) {
        let is_in =
            |starts: &[&str]| starts.iter().any(|start| name["lib".len()..].starts_with(start));
        for &&Opens { always, sometimes, picks, is_beside, .. } in &rules {
            if is_in(always) {
                // cuDNN adds its own major version to these names.
                let version = if name.ends_with(".so") { own_version } else { "" };
                plugins.insert(Plugin {
                    name: format!("{name}{version}"),
                    is_optional: false,
                    is_beside,
                });
            } else if is_in(sometimes) {
                let is_optional = !picks.is_some_and(|picks| is_in(&picks(host, loaded)));
                plugins.insert(Plugin { name: name.to_owned(), is_optional, is_beside });
            }
        }
    }
    plugins.retain(|plugin| plugin.name != soname);
    plugins
}

/// Every word in `bytes` that looks like the file name of a shared library.
fn library_names(bytes: &[u8]) -> BTreeSet<&str> {
    let word_at = |at: usize| {
        let is_of_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.+-".contains(byte);
        let word =
            str::from_utf8(&bytes[at..][..bytes[at..].iter().take_while(is_of_name).count()]);
        let word = word.ok()?.trim_end_matches('.');
        let (_, version) = word.split_once(".so")?;
        version.chars().all(|c| c == '.' || c.is_ascii_digit()).then_some(word)
    };
    memmem::find_iter(bytes, "lib").filter_map(word_at).collect()
}

/// A file that the `load` module of a -sys crate opens.
pub struct LoadRecord {
    /// The name by which it is opened if it is not at `path`.
    pub soname: String,
    /// Where the build found it.
    pub path: PathBuf,
}

/// The records in the constants of a program. `load_record` writes them.
pub fn load_records(bytes: &[u8]) -> Vec<LoadRecord> {
    let record_at = |at: usize| {
        let mut fields = bytes[at + super::LOAD_MARKER.len()..].splitn(3, |&byte| byte == 0);
        let [soname, path] =
            [fields.next()?, fields.next()?].map(|field| str::from_utf8(field).ok());
        let (soname, path) = soname.zip(path)?;
        // The rigup command holds the marker too, with other text after it.
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_.+-".contains(c);
        let is_whole =
            soname.contains('.') && soname.chars().all(is_name) && path.contains(['/', '\\']);
        is_whole.then(|| LoadRecord { soname: soname.to_owned(), path: path.into() })
    };
    memmem::find_iter(bytes, super::LOAD_MARKER).filter_map(record_at).collect()
}
