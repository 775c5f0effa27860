//! Waits for a new header that would change what a compiler reads.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::Host;

impl Host {
    /// Reruns the script when a file appears in one of `dirs` under a name that the compiler looked up.
    /// The compiler read `sources`, and its include path was `search_dirs`.
    pub(crate) fn watch_for_headers(
        &self,
        sources: &BTreeSet<PathBuf>,
        search_dirs: &BTreeSet<PathBuf>,
        dirs: &BTreeSet<PathBuf>,
    ) {
        for name in header_names(sources, search_dirs) {
            dirs.iter().for_each(|dir| watch_first_missing(self, dir, &name));
        }
    }
}

/// The names by which `sources` may have been included, and those that they test for.
fn header_names(sources: &BTreeSet<PathBuf>, search_dirs: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let mut names = BTreeSet::new();
    for file in sources {
        let dirs = file.ancestors().filter(|dir| search_dirs.contains(*dir));
        names.extend(dirs.filter_map(|dir| file.strip_prefix(dir).ok()).map(Path::to_owned));
        names.extend(tested_names(&fs::read(file).unwrap_or_default()).map(PathBuf::from));
    }
    names
}

/// The names in `__has_include("name")` and `__has_include_next(<name>)`.
fn tested_names(text: &[u8]) -> impl Iterator<Item = &str> {
    memmem::find_iter(text, "__has_include").filter_map(|at| {
        let line = text[at..].split(|&byte| byte == b'\n').next()?;
        let test = line
            .utf8_chunks()
            .next()?
            .valid()
            .trim_start_matches(|c: char| c == '_' || c.is_alphabetic());
        let operand = test.trim_start().strip_prefix('(')?;
        operand.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()
    })
}

/// Waits for the first part of `dir/name` that does not exist yet.
fn watch_first_missing(host: &Host, dir: &Path, name: &Path) {
    let mut path = dir.to_owned();
    for part in name {
        path.push(part);
        // Asking is what makes it a trigger.
        if !host.exists(&path) {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn tests_for_headers_are_read() {
        let text = b"#if defined(__has_include) && __has_include( \"a b.h\" ) // \xff\n\
            #if __has_include_next(<c/d.h>) || __has_include(MACRO)\n#ifdef __has_include\n(\"no\")";
        assert_eq!(Vec::from_iter(super::tested_names(text)), ["a b.h", "c/d.h"]);
    }
}
