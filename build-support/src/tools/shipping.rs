//! What `rigup bundle` and `rigup requirements` need to know of a plan, and of a file.

use std::path::{Path, PathBuf};

use crate::catalog::Library;
use crate::catalog::cuda::toolkit;
use crate::discover::run_time::Location;
use crate::error::Error;
use crate::host::Host;
use crate::loader::elf;
use crate::loader::inspect::Installed;
use crate::plan::Plan;
use crate::text::{push_new, show};

/// The files that `library` itself loads, in the order in which it needs them. Its own come last of
/// those that are loaded at the start, and then those that it opens by name.
pub fn run_time_files(plan: &Plan, library: Library) -> [Vec<PathBuf>; 2] {
    let found = plan.get(library).and_then(|found| plan.get(found.implementation()));
    let Some(files) = found.map(|found| &found.run_time) else { return Default::default() };
    [&files.objects, &files.plugins].map(|objects| {
        let real = objects.iter().filter(|object| object.location != Location::Stub);
        real.map(|object| object.path.clone()).collect()
    })
}

/// The libraries of `plan`, and the folders of every copy that its search saw.
pub fn installed(plan: &Plan) -> Installed {
    let mut installed = Installed::default();
    let files = plan.found().flat_map(|found| [&found.run_time.objects, &found.run_time.plugins]);
    for object in files.flatten().filter(|object| object.location != Location::Stub) {
        for name in [&object.soname].into_iter().chain(&object.aliases) {
            push_new(&mut installed.files, (name.clone(), object.path.clone()));
        }
    }
    // A copy without headers is refused for a build, and serves a program that is already built.
    let copies = plan.search_logs.values().flat_map(|log| &log.copies).map(|copy| &copy.path);
    let paths = installed.files.iter().map(|file| &file.1).chain(copies);
    for dir in paths.filter_map(|path| path.parent()).filter(|dir| !dir.ends_with("stubs")) {
        push_new(&mut installed.dirs, dir.to_owned());
    }
    installed
}

/// What an ELF file tells the loader.
pub struct Dynamic {
    /// The name by which programs that were linked against it ask for it.
    pub soname: Option<String>,
    /// Its NEEDED entries.
    pub needed: Vec<String>,
    /// The entries of `DT_RPATH`.
    pub rpath: Vec<String>,
    /// The entries of `DT_RUNPATH`.
    pub runpath: Vec<String>,
}

/// Reads the dynamic section of an ELF file.
///
/// # Errors
///
/// The file cannot be read, or is not an ELF file.
pub fn dynamic(path: &Path) -> Result<Dynamic, Error> {
    let elf::Elf { soname, needed, rpath, runpath, .. } = elf::read(&Host::real(), path)
        .map_err(|reason| Error::input(format!("cannot read {}: {reason}", show(path))))?;
    Ok(Dynamic { soname, needed, rpath, runpath })
}

/// The major version of CUDA, if the library's name gives it.
pub fn cuda_major(soname: &str) -> Option<u32> {
    toolkit::major_in_soname(soname)
}
