//! Tells Cargo about every change that could alter a fingerprint, as far as Cargo can notice it.
//!
//! Cargo compares dates. For a file, that misses a replacement with an older date, and a new header
//! that hides the file. For a folder, it looks at the folder's own date and at everything inside,
//! which catches both. So rigup watches whole folders where it can.
#![expect(clippy::disallowed_methods, reason = "what is read here only decides what to watch")]

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::host::Host;
use crate::nvcc::fingerprint::{Context, Fingerprint};

/// Cargo looks at each entry of a watched folder in every build, so a larger one would slow it down.
const MOST_ENTRIES: usize = 4000;

pub(super) fn watch<'a>(
    host: &Host,
    context: &Context,
    out_dir: &Path,
    fingerprints: impl Iterator<Item = &'a Fingerprint>,
) {
    let [mut sources, mut other_files, mut search_dirs, mut toolkit_dirs] = Default::default();
    let add = |set: &mut BTreeSet<PathBuf>, paths: &[PathBuf]| {
        set.extend(paths.iter().map(|path| context.crate_dir.join(path)));
    };
    for fingerprint in fingerprints {
        add(&mut sources, fingerprint.source_paths());
        add(&mut other_files, &fingerprint.other_files);
        add(&mut search_dirs, &fingerprint.search_dirs);
        add(&mut toolkit_dirs, &fingerprint.toolkit_dirs);
    }
    sources.iter().chain(&other_files).for_each(|file| host.watch(file));

    // An `#include` in quotes searches the includer's folder first.
    let mut header_dirs = search_dirs.clone();
    header_dirs.extend(sources.iter().filter_map(|file| file.parent().map(Path::to_owned)));
    let link_targets =
        sources.iter().filter(|file| file.is_symlink()).map(|file| host.real_path(file));
    let mut dirs = &header_dirs | &toolkit_dirs;
    dirs.extend(link_targets.filter_map(|file| file.parent().map(Path::to_owned)));
    let is_own = |file: &&PathBuf| file.starts_with(context.crate_dir);
    dirs.extend(
        other_files.iter().filter(is_own).filter_map(|file| file.parent().map(Path::to_owned)),
    );

    let runs = ScriptRuns::read(out_dir, context.start);
    let is_scripts_work = |path: &Path, metadata: &fs::Metadata| {
        let Ok(modified) = metadata.modified() else { return true };
        // The script may write a file after this call. That shows only in the next run.
        modified > runs.start
            || runs.previous.contains(&modified) && metadata.is_file() && !sources.contains(path)
    };

    // The set is sorted, so each folder comes before those inside it.
    let mut whole = vec![out_dir.to_owned()];
    let mut by_name = BTreeSet::new();
    for dir in dirs {
        if whole.iter().any(|outer| is_inside(&dir, outer)) {
            continue;
        }
        let mut entries_left = MOST_ENTRIES;
        if can_watch_whole(&dir, &is_scripts_work, &mut entries_left) {
            host.watch(&dir);
            whole.push(dir);
        } else if header_dirs.contains(&dir) {
            by_name.insert(dir);
        }
    }
    // In the other folders, the script reruns when a file appears under a name that was looked up.
    host.watch_for_headers(&sources, &search_dirs, &by_name);
}

/// When the build script ran, by the dates of the files that Cargo keeps beside `OUT_DIR`.
struct ScriptRuns {
    start: SystemTime,
    previous: Range<SystemTime>,
}

impl ScriptRuns {
    fn read(out_dir: &Path, now: SystemTime) -> Self {
        let date =
            |name| fs::metadata(out_dir.with_file_name(name)).and_then(|file| file.modified()).ok();
        let previous = date("output")
            .zip(date("stderr"))
            .map_or(now..now, |(start, end)| start..end + Duration::from_nanos(1));
        Self { start: date("invoked.timestamp").unwrap_or(now), previous }
    }
}

fn is_inside(dir: &Path, outer: &Path) -> bool {
    dir.strip_prefix(outer)
        .is_ok_and(|rest| rest.components().all(|part| part != Component::ParentDir))
}

/// Whether `dir` is small, and would rerun the script only for a reason. A folder of Rust code would
/// rerun it at every edit, and one that the script writes to would rerun it for ever.
fn can_watch_whole(
    dir: &Path,
    is_scripts_work: &impl Fn(&Path, &fs::Metadata) -> bool,
    entries_left: &mut usize,
) -> bool {
    fs::read_dir(dir).into_iter().flatten().flatten().all(|entry| {
        let path = entry.path();
        let is_rust = path.extension().is_some_and(|extension| extension == "rs")
            || ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|name| entry.file_name() == *name);
        if is_rust || *entries_left == 0 {
            return false;
        }
        *entries_left -= 1;
        // Cargo ignores a link that leads nowhere.
        let Ok(metadata) = fs::metadata(&path) else { return true };
        !is_scripts_work(&path, &metadata)
            && (!metadata.is_dir() || can_watch_whole(&path, is_scripts_work, entries_left))
    })
}
