//! What a library's files say about the OpenMP runtime.

use std::path::{Path, PathBuf};

use crate::loader::elf;
use crate::text::file_name;

use super::{Search, Shared, resolve_needed};
use crate::catalog::cpu::MKL_RUNTIME_DIRS;
use crate::discover::roots::{Priority, RootKind, SearchContext, SearchRoot};
use crate::{Library, Version};

/// The C library comes with the loader, and never from an environment.
pub(crate) const C_LIBRARY: &[&str] =
    &["libc.", "libm.", "libdl.", "libpthread.", "librt.", "libutil.", "libmvec.", "ld-", "ld64."];
/// The process has one copy of these, which must be the newest that anything in it needs.
pub(crate) const COMPILER_RUNTIMES: &[&str] = &["libstdc++.so.6", "libgcc_s.so.1"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Runtime {
    /// The NEEDED entry that fixes the runtime, such as `libgomp.so.1`.
    pub(crate) needed: Option<String>,
    /// The runtime that is installed with the library: its path, then its real file.
    pub(crate) own: Option<(PathBuf, PathBuf)>,
    /// The library reaches `own` by its run path, under whatever SONAME that file has.
    pub(crate) by_run_path: bool,
    /// It has OpenMP code that is not linked yet, and so runs on whichever runtime is chosen.
    pub(crate) takes_any: bool,
}

/// Whether a SONAME is that of an OpenMP runtime. Wheels rename theirs: `libgomp-a34b3233.so.1`.
pub(crate) fn is_openmp(soname: &str) -> bool {
    let stem = soname.split(['.', '-']).next().unwrap_or(soname);
    ["libgomp", "libiomp5", "libomp"].contains(&stem)
}

/// The runtime that the library needs, itself or through others that are installed with it.
pub(super) fn needed_by(context: &SearchContext, shared: &Shared) -> Runtime {
    const MOST_FILES: usize = 32;
    let host = context.host;
    let (mut files, mut next) = (vec![(shared.path.clone(), shared.elf.clone())], 0);
    while let Some((path, elf)) = files.get(next).filter(|_| next < MOST_FILES).cloned() {
        if let Some(needed) = elf.needed.iter().find(|name| is_openmp(name)) {
            let own = resolve_needed(host, &path, &elf, needed);
            let by_run_path = own.as_ref().is_some_and(|own| own.1);
            let own = own.map(|(path, _)| (path.clone(), host.real_path(&path)));
            return Runtime { needed: Some(needed.clone()), own, by_run_path, takes_any: false };
        }
        let is_basic = |name: &&String| {
            C_LIBRARY.iter().chain(COMPILER_RUNTIMES).any(|basic| name.starts_with(basic))
        };
        for (file, _) in elf
            .needed
            .iter()
            .filter(|name| !is_basic(name))
            .filter_map(|name| resolve_needed(host, &path, &elf, name))
        {
            if !files.iter().any(|known| known.0 == file) {
                files.extend(elf::read(host, &file).ok().map(|elf| (file, elf)));
            }
        }
        next += 1;
    }
    Runtime::default()
}

/// Intel's runtime in MKL's own folder, or in the compiler of the same oneAPI release.
pub(super) fn beside_mkl(
    context: &SearchContext,
    dir: &Path,
    root: &Path,
    version: Option<Version>,
) -> Runtime {
    let host = context.host;
    let mut dirs = MKL_RUNTIME_DIRS
        .iter()
        .flat_map(|pattern| context.expand(root, pattern))
        .collect::<Vec<_>>();
    let real_root = host.real_path(root);
    let release = Version::find_in(file_name(&real_root)).or(version).map(Version::release);
    let release_of = |dir: &Path| {
        let named = dir
            .ancestors()
            .find(|dir| dir.parent().is_some_and(|parent| parent.ends_with("compiler")));
        Version::find_in(file_name(named?)).map(Version::release)
    };
    // Newest first as they are, with the matching release moved to the front.
    dirs.sort_by_key(|dir| release_of(dir) != release);
    let names = [context.target.shared_name("iomp5"), "libiomp5md.lib".to_owned()];
    let files = std::iter::once(dir).chain(dirs.iter().map(PathBuf::as_path));
    let own = files
        .flat_map(|dir| names.iter().map(|name| dir.join(name)))
        .find(|file| host.is_file(file));
    Runtime { own: own.map(|path| (path.clone(), host.real_path(&path))), ..Runtime::default() }
}

/// The runtimes that came with the candidates of `library`, as places for the OpenMP search.
pub(crate) fn runtime_places(
    library: Library,
    search: &Search,
) -> impl Iterator<Item = SearchRoot> {
    let usable = search.candidates.iter().filter(|candidate| candidate.fault.is_none());
    usable.filter_map(move |candidate| {
        let kind = RootKind::File { file: candidate.runtime.own.clone()?.0, include: None };
        Some(SearchRoot::new(Priority::LastResort, &format!("installed with {library}"), kind))
    })
}
