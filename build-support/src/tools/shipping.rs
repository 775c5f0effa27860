//! What `rigup bundle` and `rigup requirements` need to know of a plan, and of a file.

use std::path::{Path, PathBuf};

use crate::catalog::Library;
use crate::catalog::cuda::toolkit;
use crate::config::Request;
use crate::discover::run_time::Location;
use crate::error::Error;
use crate::host::Host;
use crate::loader::elf;
use crate::loader::inspect::Installed;
use crate::plan::Plan;
use crate::text::{push_new, show};

/// A request that chooses `libraries` as the build of a Python extension would.
pub fn extension_request(libraries: &[Library]) -> Request {
    let mut request = libraries.iter().copied().fold(Request::new(), Request::require);
    request.is_for_extension = true;
    request
}

/// The shared files of one library. One that is linked statically has none of its own.
#[derive(Default)]
pub struct LibraryFiles {
    /// Those that are loaded at the start, each after those that it needs. Its own come last.
    pub loaded: Vec<PathBuf>,
    /// Those that it opens by name.
    pub plugins: Vec<PathBuf>,
    /// Those that a program opens by name in order to call it.
    pub entries: Vec<PathBuf>,
}

impl LibraryFiles {
    /// The files of `library` in `plan`.
    pub fn of(plan: &Plan, library: Library) -> Self {
        let Some(found) = plan.get(library).and_then(|found| plan.get(found.implementation()))
        else {
            return Self::default();
        };
        let [loaded, plugins] = [&found.run_time.objects, &found.run_time.plugins].map(|objects| {
            let real = objects.iter().filter(|object| object.location != Location::Stub);
            Vec::from_iter(real.map(|object| object.path.clone()))
        });
        let host = Host::real();
        let beside = |name: &&str| {
            let dir = loaded.last()?.parent()?;
            Some(dir.join(host.list_from(dir, &format!("lib{name}.so")).pop()?))
        };
        let special =
            Vec::from_iter(found.library().record().entry_libraries.iter().filter_map(beside));
        let entries = if special.is_empty() { loaded.clone() } else { special };
        Self { loaded, plugins, entries }
    }

    /// Those that are loaded, and then the plugins.
    pub fn all(self) -> impl Iterator<Item = PathBuf> {
        self.loaded.into_iter().chain(self.plugins)
    }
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
