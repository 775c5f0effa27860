//! A made-up machine in memory, for layouts that cannot be installed where the tests run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::host::{Entry, PackageDirs, System};
use crate::loader::elf::{Elf, Export};

#[derive(Clone)]
enum Node {
    Dir,
    /// A folder that can be entered and not listed.
    Unreadable,
    Text(String),
    Library(Elf, Vec<String>),
    Link(PathBuf),
    /// What the program prints when one of its arguments is the key.
    Program(Vec<(String, Result<String, String>)>),
}

const SCRIPT: &str = "#!";

#[derive(Clone, Default)]
pub(crate) struct Fake {
    vars: BTreeMap<String, String>,
    nodes: BTreeMap<PathBuf, Node>,
    packages: BTreeMap<String, PackageDirs>,
    /// Decides the order in which folders are listed.
    pub(crate) seed: u64,
}

impl Fake {
    pub(crate) fn var(mut self, name: &str, value: &str) -> Self {
        self.vars.insert(name.to_owned(), value.to_owned());
        self
    }

    fn put(mut self, path: &str, node: Node) -> Self {
        self.nodes
            .extend(Path::new(path).ancestors().skip(1).map(|dir| (dir.to_owned(), Node::Dir)));
        self.nodes.insert(path.into(), node);
        self
    }

    pub(crate) fn dir(self, path: &str) -> Self {
        self.put(path, Node::Dir)
    }

    pub(crate) fn unreadable(self, path: &str) -> Self {
        self.put(path, Node::Unreadable)
    }

    pub(crate) fn text(self, path: &str, text: &str) -> Self {
        self.put(path, Node::Text(text.to_owned()))
    }

    pub(crate) fn link(self, path: &str, to: &str) -> Self {
        self.put(path, Node::Link(to.into()))
    }

    pub(crate) fn without(mut self, path: &str) -> Self {
        self.nodes.retain(|other, _| !other.starts_with(path));
        self
    }

    /// An x86-64 library whose SONAME is its file name.
    pub(crate) fn library(self, path: &str) -> Self {
        self.library_with(path, |_| {})
    }

    pub(crate) fn library_with(self, path: &str, change: impl FnOnce(&mut Elf)) -> Self {
        let soname = path.rsplit('/').next().map(str::to_owned);
        let mut elf = Elf { machine: 62, soname, ..Elf::default() };
        change(&mut elf);
        self.put(path, Node::Library(elf, Vec::new()))
    }

    pub(crate) fn export(mut self, path: &str, symbol: &str) -> Self {
        if let Some(Node::Library(_, symbols)) = self.nodes.get_mut(Path::new(path)) {
            symbols.push(symbol.to_owned());
        }
        self
    }

    pub(crate) fn program(
        mut self,
        path: &str,
        argument: &str,
        answer: Result<&str, &str>,
    ) -> Self {
        let mut answers = match self.nodes.remove(Path::new(path)) {
            Some(Node::Program(answers)) => answers,
            _ => Vec::new(),
        };
        answers.insert(0, (argument.to_owned(), answer.map(str::to_owned).map_err(str::to_owned)));
        self.put(path, Node::Program(answers))
    }

    /// Gives a program the text of a script.
    pub(crate) fn script(self, path: &str, text: &str) -> Self {
        self.program(path, SCRIPT, Ok(text))
    }

    pub(crate) fn package(mut self, name: &str, include: &str, lib: &str) -> Self {
        self.packages.insert(
            name.to_owned(),
            PackageDirs { include: vec![include.into()], lib: vec![lib.into()] },
        );
        self
    }

    fn resolve(&self, path: &Path, depth: u32) -> io::Result<PathBuf> {
        let mut real = PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir => drop(real.pop()),
                other => real.push(other),
            }
            match self.nodes.get(&real) {
                None => return Err(ErrorKind::NotFound.into()),
                Some(Node::Link(_)) if depth > 20 => {
                    return Err(io::Error::other("too many levels of links"));
                }
                Some(Node::Link(to)) => real = self.resolve(&real.with_file_name(to), depth + 1)?,
                Some(_) => {}
            }
        }
        Ok(real)
    }

    fn node(&self, path: &Path) -> io::Result<&Node> {
        self.nodes.get(&self.resolve(path, 0)?).ok_or(ErrorKind::NotFound.into())
    }
}

impl System for Fake {
    fn var(&self, name: &str) -> Option<OsString> {
        // Tests describe Linux on x86-64 unless they say otherwise, wherever they run.
        let usual = match name {
            "TARGET" | "HOST" => Some("x86_64-unknown-linux-gnu"),
            "CARGO_CFG_TARGET_ARCH" => Some("x86_64"),
            "PATH" => Some("/usr/bin"),
            _ => None,
        };
        self.vars.get(name).map(String::as_str).or(usual).map(OsString::from)
    }

    fn var_names(&self) -> Vec<String> {
        self.vars.keys().cloned().collect()
    }

    fn current_dir(&self) -> io::Result<PathBuf> {
        Ok("/crate".into())
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        Ok(match self.node(path)? {
            Node::Dir | Node::Unreadable => Entry::Dir,
            Node::Text(text) => Entry::File { len: text.len() as u64, executable: false },
            _ => Entry::File {
                len: self.resolve(path, 0)?.as_os_str().len() as u64,
                executable: true,
            },
        })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        if let Node::Unreadable = self.node(dir)? {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let dir = self.resolve(dir, 0)?;
        let children = self.nodes.keys().filter(|path| path.parent() == Some(&dir));
        let mut names: Vec<OsString> =
            children.filter_map(|path| Some(path.file_name()?.to_owned())).collect();
        names.sort_by_key(|name| {
            BuildHasherDefault::<DefaultHasher>::default().hash_one((self.seed, name))
        });
        Ok(names)
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.resolve(path, 0)
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        match self.node(path)? {
            Node::Text(text) => Ok(text.bytes().take(limit as usize).collect()),
            _ => Ok(self.run(path, &[SCRIPT]).unwrap_or_default().into_bytes()),
        }
    }

    fn elf(&self, path: &Path) -> Result<Elf, String> {
        match self.node(path) {
            Ok(Node::Library(elf, _)) => Ok(elf.clone()),
            _ => Err("it is not an ELF file".to_owned()),
        }
    }

    fn exports(&self, path: &Path) -> Result<Vec<Export>, String> {
        let Ok(Node::Library(_, names)) = self.node(path) else { return Ok(Vec::new()) };
        Ok(names
            .iter()
            .map(|name| Export { name: name.clone(), size: None, version: None })
            .collect())
    }

    fn archive_machine(&self, path: &Path) -> Result<Option<u16>, String> {
        Ok(self.elf(path).ok().map(|elf| elf.machine))
    }

    fn run(&self, program: &Path, args: &[&str]) -> Result<String, String> {
        let Ok(Node::Program(answers)) = self.node(program) else {
            return Err("it cannot be run".to_owned());
        };
        let answer = answers.iter().find(|(key, _)| args.contains(&key.as_str()));
        answer.map_or(Err("it failed".to_owned()), |(_, answer)| answer.clone())
    }

    fn pkg_config(&self, package: &str) -> Result<Option<PackageDirs>, String> {
        Ok(self.packages.get(package).cloned())
    }
}
