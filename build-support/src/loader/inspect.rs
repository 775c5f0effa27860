//! Works out what the loader would do with a program, without running it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::{COMPILER_RUNTIMES, expand_origin};
use crate::catalog::openmp::Runtime;
use crate::error::Error;
use crate::host::Host;
use crate::host::target::Target;
use crate::loader::elf::{self, Elf};
use crate::loader::is_stub;
use crate::text::{file_name, list, one_line, push_new, show};

/// One library that a program needs, directly or through another.
pub struct Needed {
    /// The name in the NEEDED entry.
    pub name: String,
    /// The name of the file that first asks for it.
    pub by: String,
    /// The file that would be loaded, and what leads to it.
    pub found: Option<(PathBuf, &'static str)>,
}

/// What would happen at a program's start.
pub struct Inspection {
    /// In the loader's order.
    pub libraries: Vec<Needed>,
    /// What would go wrong, each with its fix.
    pub problems: Vec<String>,
}

/// A file that has been loaded, with the `DT_RPATH` folders that it inherits and adds.
struct Object {
    path: PathBuf,
    elf: Elf,
    rpath: Vec<PathBuf>,
}

struct Loader<'a> {
    host: &'a Host,
    machine: u16,
    /// What `ldconfig -p` prints.
    cache: String,
    /// The folders of `LD_LIBRARY_PATH`.
    path: Vec<PathBuf>,
    /// A message for each damaged file. The loader gives up at such a file, and searches no further.
    damaged: RefCell<Vec<String>>,
}

/// Follows the NEEDED entries of `program` as glibc's loader would in this environment.
///
/// # Errors
///
/// `program` is not an ELF file.
pub fn inspect(program: &Path) -> Result<Inspection, Error> {
    inspect_through(&Host::real(), program)
}

pub(crate) fn inspect_through(host: &Host, program: &Path) -> Result<Inspection, Error> {
    let path = host.real_path(&host.absolute(program));
    let mut elf = elf::read(host, &path)
        .map_err(|reason| Error::input(format!("cannot inspect {}: {reason}", show(program))))?;
    let ldconfig = ["/sbin/ldconfig", "/usr/sbin/ldconfig"]
        .into_iter()
        .map(Path::new)
        .find(|tool| host.is_file(tool));
    let listed = |name, separators: [char; 2]| {
        let text = host.var(name).map(|text| text.to_string_lossy().into_owned());
        Vec::from_iter(text.iter().flat_map(|text| text.split(separators)).map(str::to_owned))
    };
    elf.needed
        .splice(0..0, listed("LD_PRELOAD", [':', ' ']).into_iter().filter(|name| !name.is_empty()));
    // An empty entry is the current folder.
    let dirs = expand(&listed("LD_LIBRARY_PATH", [':', ';']), &path);
    let loader = Loader {
        host,
        path: dirs.iter().map(|dir| host.absolute(dir)).collect(),
        damaged: RefCell::default(),
        machine: elf.machine,
        cache: ldconfig.and_then(|tool| host.run(tool, &["-p"]).ok()).unwrap_or_default(),
    };

    let mut objects = vec![object(path, elf, &[])];
    let (mut libraries, mut next) = (Vec::<Needed>::new(), 0);
    while next < objects.len() {
        for name in objects[next].elf.needed.clone() {
            let is_loaded = objects.iter().any(|object| object.elf.soname.as_ref() == Some(&name));
            if is_loaded || libraries.iter().any(|known| known.name == one_line(&name)) {
                continue;
            }
            let (found, by) =
                (loader.find(&name, &objects[next]), one_line(file_name(&objects[next].path)));
            libraries.push(Needed {
                name: one_line(&name),
                by,
                found: found.as_ref().map(|(path, _, how)| (path.clone(), *how)),
            });
            if let Some((path, elf, _)) = found.filter(|found| {
                !objects
                    .iter()
                    .any(|object| host.real_path(&object.path) == host.real_path(&found.0))
            }) {
                let inherited = objects[next].rpath.clone();
                objects.push(object(path, elf, &inherited));
            }
        }
        next += 1;
    }
    Ok(Inspection { problems: loader.problems(&libraries, &objects), libraries })
}

fn object(path: PathBuf, elf: Elf, inherited: &[PathBuf]) -> Object {
    let own = if elf.runpath.is_empty() { expand(&elf.rpath, &path) } else { Vec::new() };
    Object { rpath: [&own[..], inherited].concat(), path, elf }
}

fn expand(entries: &[String], file: &Path) -> Vec<PathBuf> {
    // What `$LIB` stands for is built into the loader, and differs between distributions.
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let spellings = |entry: &String| {
        [&*multiarch, "lib64", "lib"].map(|lib| entry.replace("${LIB}", lib).replace("$LIB", lib))
    };
    entries.iter().flat_map(spellings).map(|entry| expand_origin(&entry, file)).collect()
}

impl Loader<'_> {
    fn find(&self, name: &str, requester: &Object) -> Option<(PathBuf, Elf, &'static str)> {
        if name.contains('/') {
            return self.first_usable([PathBuf::from(name)], "its full path");
        }
        let in_dirs =
            |dirs: &[PathBuf], how| self.first_usable(dirs.iter().map(|dir| dir.join(name)), how);
        let rpath = if requester.elf.runpath.is_empty() { &requester.rpath[..] } else { &[] };
        in_dirs(rpath, "RPATH")
            .or_else(|| in_dirs(&self.path, "LD_LIBRARY_PATH"))
            .or_else(|| in_dirs(&expand(&requester.elf.runpath, &requester.path), "RUNPATH"))
            .or_else(|| self.in_system(name))
    }

    fn in_system(&self, name: &str) -> Option<(PathBuf, Elf, &'static str)> {
        // "	libz.so.1 (libc6,x86-64) => /lib/x86_64-linux-gnu/libz.so.1"
        let cached = self.cache.lines().filter(|line| line.split_whitespace().next() == Some(name));
        let cached = cached.filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.1)));
        let usual = Target::host(self.host)
            .system_lib_dirs()
            .into_iter()
            .map(|dir| Path::new(&dir).join(name));
        self.first_usable(cached.chain(usual), "system")
    }

    fn first_usable(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
        how: &'static str,
    ) -> Option<(PathBuf, Elf, &'static str)> {
        let open = |file: PathBuf| {
            let elf = elf::read(self.host, &file).inspect_err(|reason| {
                if self.host.is_file(&file) {
                    let problem = format!(
                        "the loader would stop at {}: {reason}; install it again, or remove it",
                        show(&file)
                    );
                    push_new(&mut self.damaged.borrow_mut(), problem);
                }
            });
            Some((elf.ok().filter(|elf| elf.machine == self.machine)?, file))
        };
        files.into_iter().find_map(open).map(|(elf, file)| (file, elf, how))
    }

    fn problems(&self, libraries: &[Needed], objects: &[Object]) -> Vec<String> {
        let mut problems = self.damaged.take();
        for Needed { name, by, .. } in libraries.iter().filter(|library| library.found.is_none()) {
            problems.push(format!("{name}, which {by} needs, is missing; call `rigup::rpath()` in the final crate's build script, or build with RIGUP_LINK=pinned"));
        }
        let mut runtimes = Vec::new();
        for Object { path, elf, .. } in &objects[1..] {
            let soname = elf.soname.as_deref().unwrap_or(file_name(path));
            if is_stub(self.host, path) {
                problems.push(format!("{} is a stub, which links and does not run; take its folder off the loader's path", show(path)));
            }
            let system =
                COMPILER_RUNTIMES.contains(&soname).then(|| self.in_system(soname)).flatten();
            if let Some((newer, ..)) =
                system.filter(|system| system.1.version_count > elf.version_count)
            {
                problems.push(format!(
                    "{} shadows the system's newer {}; update it, or build with RIGUP_LINK=pinned",
                    show(path),
                    show(&newer)
                ));
            }
            runtimes.extend(Runtime::from_soname(soname).map(|_| show(path)));
        }
        if runtimes.len() > 1 {
            problems.push(format!("two OpenMP runtimes would be loaded, which can give wrong results: {}; ask for their libraries in one request", list(&runtimes, "and")));
        }
        problems
    }
}
