//! What the dynamic loader makes of a library's name and of its run path.

use std::path::{Path, PathBuf};

use super::Host;
use super::elf::Elf;

/// A process has one copy of each of these, which must be the newest that anything in it needs.
pub const COMPILER_RUNTIMES: &[&str] = &["libstdc++.so.6", "libgcc_s.so.1"];

/// This text begins each record of a file that a program opens through `load`. Later releases must
/// read it in programs that are already built, so it must not change.
pub const LOAD_MARKER: &str = "rigup-load-1\0";

/// The text by which `rigup inspect` and `rigup bundle` learn that a program opens this file.
pub(crate) fn load_record(soname: &str, path: &Path) -> String {
    format!("{LOAD_MARKER}{soname}\0{}\0", path.to_string_lossy())
}

/// Whether `soname` is a part of the C library. Those come with the loader, never from an install.
pub fn is_c_library(soname: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "libc.",
        "libm.",
        "libdl.",
        "libpthread.",
        "librt.",
        "libutil.",
        "libmvec.",
        "libanl.",
        "libresolv.",
        "libnss_",
        "ld-",
        "ld64.",
    ];
    PREFIXES.iter().any(|prefix| soname.starts_with(prefix))
}

/// Whether `file` is, or links to, a stub: a library that can be linked against and cannot run.
/// Vendors keep those in a folder called `stubs`.
pub fn is_stub(host: &Host, file: &Path) -> bool {
    let is_in_stubs = |file: &Path| file.parent().is_some_and(|dir| dir.ends_with("stubs"));
    is_in_stubs(file) || is_in_stubs(&host.real_path(file))
}

/// A dependency that was installed with the library that needs it.
pub(crate) struct Bundled {
    pub(crate) path: PathBuf,
    /// The library's own run path leads to it, so the loader finds it with no help.
    pub(crate) on_run_path: bool,
}

/// Looks for `needed` on the run path of the library at `path`, and then in that library's folder.
pub(crate) fn find_bundled(host: &Host, path: &Path, elf: &Elf, needed: &str) -> Option<Bundled> {
    if needed.contains('/') {
        return None;
    }
    let entries = if elf.runpath.is_empty() { &elf.rpath } else { &elf.runpath };
    let run_path =
        entries.iter().map(|entry| expand_origin(entry, path)).filter(|dir| dir.is_absolute());
    let dirs = run_path.map(|dir| (dir, true)).chain([(path.parent()?.to_owned(), false)]);
    dirs.map(|(dir, on_run_path)| Bundled { path: dir.join(needed), on_run_path })
        .find(|bundled| host.is_file(&bundled.path))
}

/// One folder of the run path of `file`, with `$ORIGIN` replaced.
pub fn expand_origin(entry: &str, file: &Path) -> PathBuf {
    let origin = file.parent().unwrap_or(file).to_string_lossy();
    Path::new(&entry.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))
        .components()
        .collect()
}
