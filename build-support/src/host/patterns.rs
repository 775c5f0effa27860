//! Expands patterns for versioned folders, such as `usr/local/cuda-*`.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::Host;
use crate::version::Version;

impl Host {
    /// The existing folders under `base` that match `pattern`, newest version first.
    ///
    /// Each component of the pattern may have one `*`, which never spans a `/`. A `*` at the end
    /// of a component matches only text with a number in it.
    pub(crate) fn matching_dirs(&self, base: &Path, pattern: &str) -> Vec<PathBuf> {
        let mut dirs = vec![base.to_owned()];
        for component in pattern.split('/').filter(|component| !component.is_empty()) {
            dirs = dirs.iter().flat_map(|dir| self.matching_children(dir, component)).collect();
        }
        dirs.retain(|dir| self.is_dir(dir));
        dirs
    }

    fn matching_children(&self, dir: &Path, component: &str) -> Vec<PathBuf> {
        if component == ".." {
            return Vec::from_iter(self.real_path(dir).parent().map(Path::to_owned));
        }
        let Some((prefix, suffix)) = component.split_once('*') else {
            return vec![dir.join(component)];
        };
        let mut names = self.list_from(dir, prefix);
        names.retain(|name| {
            let middle = name[prefix.len()..].strip_suffix(suffix);
            middle.is_some_and(|middle| !suffix.is_empty() || Version::find_in(middle).is_some())
        });
        names.sort_by_key(|name| Reverse(Version::find_in(&name[prefix.len()..])));
        names.iter().map(|name| dir.join(name)).collect()
    }
}
