//! Windows: the DLLs behind a library, which lie apart from the import libraries that a plan names.

use std::path::{Path, PathBuf};

use crate::host::target::is_dll;
use crate::text::{file_name, push_new};

use super::loads::{Load, Loads};
use crate::Library;
use crate::catalog::Record;
use crate::discover::layouts::dll_dirs;
use crate::discover::roots::SearchContext;
use crate::discover::shared_files;
use crate::plan::Found;

/// Adds the DLL that has the functions of `found`, after those that go with it.
pub(super) fn add(context: &SearchContext, found: &Found, loads: &mut Loads) {
    let (library, record) = (found.library, found.library.record());
    let mut dirs = found.files.first().and_then(|file| file.parent()).map_or(vec![], dirs_near);
    dirs.extend(dll_dirs(&found.root));
    dirs.extend(context.host.paths_var("PATH"));
    // Of several, the one with the library's major version in its name: `cudart64_12.dll`.
    let major = found.version.map(|version| format!("_{}", version.major())).unwrap_or_default();
    let called = |name: &&str| {
        let files = dirs.iter().flat_map(|dir| shared_files(context, dir, name));
        files.filter(|file| is_dll(file)).min_by_key(|dll| !file_name(dll).contains(&major))
    };
    for dll in record.companions.iter().filter_map(called) {
        add_file(loads, dll, None);
    }
    // MKL's interface layer is a static library there. Only `mkl_rt` exports its functions.
    let names = if library == Library::MKL { &["mkl_rt"] } else { record.libraries };
    match names.iter().find_map(called) {
        Some(own) => {
            add_plugins(context, record, &own, loads);
            add_file(loads, own, Some(library));
        }
        // The driver's is in the system's folder, under another name.
        None if library == Library::CUDA_DRIVER => {}
        None => loads.warnings.push(format!(
            "no DLL of {library} is with it or on PATH, so the program may not start"
        )),
    }
}

fn add_file(loads: &mut Loads, path: PathBuf, owner: Option<Library>) {
    match loads.files.iter_mut().find(|load| load.path == path) {
        Some(known) => known.owner = known.owner.or(owner),
        None => loads.files.push(Load {
            soname: file_name(&path).to_owned(),
            path,
            owner,
            ..Load::default()
        }),
    }
}

/// The DLLs beside `own` that it opens by name. For `mkl_rt`, the layers and the core are among them.
fn add_plugins(context: &SearchContext, record: &Record, own: &Path, loads: &mut Loads) {
    let Some(dir) = own.parent().filter(|_| !record.plugins.is_empty()) else { return };
    let prefixes = record.plugins.iter().chain(record.layers).chain(record.libraries);
    let files =
        prefixes.flat_map(|prefix| context.host.list_from(dir, prefix)).map(|name| dir.join(name));
    for dll in files.filter(|file| is_dll(file) && file != own) {
        push_new(&mut loads.plugins, dll);
    }
}

/// `dir` itself, and what mirrors it under `bin`: cuDNN has `lib\12.9\x64` and `bin\12.9`.
fn dirs_near(dir: &Path) -> Vec<PathBuf> {
    let mut dirs = vec![dir.to_owned()];
    if let Some(lib) = dir.ancestors().take(3).find(|dir| dir.ends_with("lib")) {
        let inner = dir.strip_prefix(lib).unwrap_or(dir).ancestors();
        dirs.extend(
            inner.map(|inner| lib.with_file_name("bin").join(inner).components().collect()),
        );
    }
    dirs
}
