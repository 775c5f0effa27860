//! The one door to the outside: variables, files and commands, each look-up recorded.
//!
//! Rerun triggers come from the record, so nothing can influence a plan without being watched.

pub(crate) mod compiler;
mod real;
pub(crate) mod target;
mod variables;
mod which;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::loader::elf::{Elf, Export};
pub(crate) use real::is_timeout;

/// What is at a path, once links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    File {
        len: u64,
        executable: bool,
    },
    Dir,
    /// A FIFO, socket or device. Opening one can block for ever.
    Special,
}

/// The folders that pkg-config gives for a package.
#[derive(Clone, Debug, Default)]
pub(crate) struct PackageDirs {
    pub(crate) include: Vec<PathBuf>,
    pub(crate) lib: Vec<PathBuf>,
}

/// The machine behind the door. Tests put a made-up one there.
pub(crate) trait System {
    fn var(&self, name: &str) -> Option<OsString>;
    fn var_names(&self) -> Vec<String>;
    fn current_dir(&self) -> io::Result<PathBuf>;
    fn entry(&self, path: &Path) -> io::Result<Entry>;
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    fn real_path(&self, path: &Path) -> io::Result<PathBuf>;
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>>;
    fn elf(&self, path: &Path) -> Result<Elf, String>;
    fn exports(&self, path: &Path) -> Result<Vec<Export>, String>;
    fn archive_machine(&self, path: &Path) -> Result<Option<u16>, String>;
    /// Runs a tool under a time limit, and returns its standard output followed by its errors.
    fn run(&self, program: &Path, args: &[&str]) -> Result<String, String>;
    /// `Ok(None)` if pkg-config is absent or does not know the package.
    fn pkg_config(&self, package: &str) -> Result<Option<PackageDirs>, String>;
}

/// Everything that was looked at.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookups {
    pub(crate) vars: BTreeSet<String>,
    /// Paths whose content mattered.
    pub(crate) present: BTreeSet<PathBuf>,
    /// Paths that were not there.
    pub(crate) absent: BTreeSet<PathBuf>,
}

type Memo<K, V> = RefCell<BTreeMap<K, V>>;

pub(crate) struct Host {
    system: Box<dyn System>,
    lookups: RefCell<Lookups>,
    /// Trouble that did not stop the search, such as a folder that could not be read.
    warnings: RefCell<BTreeSet<String>>,
    entries: Memo<OsString, Result<Entry, String>>,
    listings: Memo<OsString, Rc<[String]>>,
    answers: Memo<(PathBuf, Vec<String>), Result<String, String>>,
}

const NOT_THERE: &str = "it does not exist";

impl Host {
    /// A door to this machine.
    pub(crate) fn real() -> Self {
        Self::new(real::RealSystem)
    }

    pub(crate) fn new(system: impl System + 'static) -> Self {
        Self {
            system: Box::new(system),
            lookups: RefCell::default(),
            warnings: RefCell::default(),
            entries: RefCell::default(),
            listings: RefCell::default(),
            answers: RefCell::default(),
        }
    }

    pub(crate) fn lookups(&self) -> Lookups {
        self.lookups.borrow().clone()
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        self.warnings.take().into_iter().collect()
    }

    pub(crate) fn warn(&self, warning: String) {
        self.warnings.borrow_mut().insert(warning);
    }

    /// What is at `path`, or why nothing can be seen there.
    pub(crate) fn entry(&self, path: &Path) -> Result<Entry, String> {
        if let Some(known) = self.entries.borrow().get(path.as_os_str()) {
            return known.clone();
        }
        let entry = self.system.entry(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                self.lookups.borrow_mut().absent.insert(path.to_owned());
                NOT_THERE.to_owned()
            }
            _ => error.to_string(),
        });
        self.entries.borrow_mut().insert(path.into(), entry.clone());
        entry
    }

    /// Whether anything is in the way at `path`, usable or not.
    pub(crate) fn exists(&self, path: &Path) -> bool {
        !matches!(self.entry(path), Err(reason) if reason == NOT_THERE)
    }

    pub(crate) fn is_dir(&self, path: &Path) -> bool {
        self.entry(path) == Ok(Entry::Dir)
    }

    pub(crate) fn is_file(&self, path: &Path) -> bool {
        matches!(self.entry(path), Ok(Entry::File { .. }))
    }

    /// The names in a folder, sorted. A missing folder is an empty one.
    pub(crate) fn list(&self, dir: &Path) -> Rc<[String]> {
        if let Some(known) = self.listings.borrow().get(dir.as_os_str()) {
            return known.clone();
        }
        let listed = if self.is_dir(dir) { self.system.list(dir) } else { Ok(Vec::new()) };
        let listed = listed.unwrap_or_else(|error| {
            self.warn(format!("cannot list {}: {error}", crate::text::show(dir)));
            Vec::new()
        });
        let mut names = listed.into_iter().flat_map(OsString::into_string).collect::<Vec<_>>();
        names.sort();
        let names: Rc<[String]> = names.into();
        self.listings.borrow_mut().insert(dir.into(), names.clone());
        names
    }

    /// The names in a folder that begin with `prefix`, sorted.
    pub(crate) fn list_from(&self, dir: &Path, prefix: &str) -> Vec<String> {
        let names = self.list(dir);
        let first = names.partition_point(|name| name.as_str() < prefix);
        names[first..]
            .iter()
            .take_while(|name| name.starts_with(prefix))
            .cloned()
            .collect::<Vec<_>>()
    }

    /// `path` with its links resolved, or as it is if that fails.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        self.system.real_path(path).unwrap_or_else(|_| path.to_owned())
    }

    /// Makes a change at `path` rerun the build script. A folder is watched with all it holds.
    pub(crate) fn watch(&self, path: &Path) {
        if self.entry(path).is_ok() {
            self.lookups.borrow_mut().present.insert(path.to_owned());
        }
    }

    /// The length of the regular file at `path`, which is watched from now on.
    pub(crate) fn file_len(&self, path: &Path) -> Result<u64, String> {
        match self.entry(path)? {
            Entry::File { len, .. } => {
                self.watch(path);
                Ok(len)
            }
            Entry::Dir => Err("it is a folder".to_owned()),
            Entry::Special => Err("it is not a regular file".to_owned()),
        }
    }

    /// The first `limit` bytes of a text file.
    pub(crate) fn read_text(&self, path: &Path, limit: u64) -> Result<String, String> {
        self.file_len(path)?;
        let bytes = self.system.read(path, limit).map_err(|error| error.to_string())?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A text file that changes how a build goes and not what it makes, and so is not watched.
    pub(crate) fn read_state(&self, path: &Path) -> Option<String> {
        self.system.entry(path).ok().filter(|entry| matches!(entry, Entry::File { .. }))?;
        Some(String::from_utf8_lossy(&self.system.read(path, 16 << 20).ok()?).into_owned())
    }

    pub(crate) fn elf(&self, path: &Path) -> Result<Elf, String> {
        self.file_len(path)?;
        self.system.elf(path)
    }

    pub(crate) fn archive_machine(&self, path: &Path) -> Result<Option<u16>, String> {
        self.file_len(path)?;
        self.system.archive_machine(path)
    }

    /// Whether `file` is, or leads to, one of a toolkit's stubs.
    pub(crate) fn is_stub(&self, file: &Path) -> bool {
        [file, &self.real_path(file)]
            .iter()
            .any(|file| file.parent().is_some_and(|dir| dir.ends_with("stubs")))
    }

    pub(crate) fn exports(&self, path: &Path) -> Result<Vec<Export>, String> {
        self.file_len(path)?;
        self.system.exports(path)
    }

    /// Asks a host tool, once for each set of arguments.
    pub(crate) fn run(&self, program: &Path, args: &[&str]) -> Result<String, String> {
        self.watch(program);
        let question =
            (program.to_owned(), args.iter().map(|&arg| arg.to_owned()).collect::<Vec<_>>());
        let known = self.answers.borrow().get(&question).cloned();
        known.unwrap_or_else(|| {
            self.answers
                .borrow_mut()
                .entry(question)
                .or_insert(self.system.run(program, args))
                .clone()
        })
    }

    pub(crate) fn pkg_config(&self, package: &str) -> Option<PackageDirs> {
        for name in ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"]
        {
            self.var(name);
        }
        // A pkg-config that hung once is not asked again.
        if self.warnings.borrow().iter().any(|warning| warning.starts_with("pkg-config ")) {
            return None;
        }
        self.system.pkg_config(package).unwrap_or_else(|reason| {
            self.warn(format!("pkg-config was passed over: {reason}"));
            None
        })
    }
}
