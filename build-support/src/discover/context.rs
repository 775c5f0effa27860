//! `SearchContext`: what all the searches for one plan have in common.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::environments::Environments;
use crate::host::project::ProjectInstalls;
use crate::host::target::Target;
use crate::host::{Host, compiler};
use crate::text::file_name;

pub(crate) struct SearchContext<'a> {
    pub(crate) host: &'a Host,
    pub(crate) target: Target,
    /// `RIGUP_SYSROOT`. If it is set, the standard roots are under it.
    pub(crate) sysroot: Option<PathBuf>,
    pub(super) project: ProjectInstalls,
    compiler: OnceCell<Option<compiler::Dirs>>,
    environments: OnceCell<Environments>,
}

/// Include folders that belong to the C compiler or the C library, and not to a library of the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SystemHeaders {
    /// The folder of the compiler's own headers, such as `stddef.h`.
    pub compiler: Option<PathBuf>,
    /// The folder in which a cross compiler for the target has its C library's headers.
    pub(crate) target: Option<PathBuf>,
}

impl SystemHeaders {
    /// The folders of the compiler's own headers. Up to release 12, GCC keeps `limits.h` in a second one.
    pub fn compiler_dirs(&self) -> Vec<PathBuf> {
        self.compiler
            .iter()
            .flat_map(|dir| [dir.clone(), dir.with_file_name("include-fixed")])
            .collect()
    }
}

impl<'a> SearchContext<'a> {
    pub(crate) fn new(host: &'a Host, target: Target) -> Self {
        let sysroot = target.spellings("RIGUP_SYSROOT").iter().find_map(|name| host.path_var(name));
        Self {
            host,
            target,
            sysroot,
            project: ProjectInstalls::default(),
            compiler: OnceCell::new(),
            environments: OnceCell::new(),
        }
    }

    pub(crate) fn in_project(self, project: ProjectInstalls) -> Self {
        Self { project, ..self }
    }

    pub(super) fn compiler_dirs(&self) -> Option<&compiler::Dirs> {
        self.compiler.get_or_init(|| compiler::dirs(self.host, &self.target)).as_ref()
    }

    pub(super) fn environments(&self) -> &Environments {
        self.environments.get_or_init(|| Environments::find(self))
    }

    pub(crate) fn system_headers(&self) -> SystemHeaders {
        let target = self.system_root().join("usr").join(self.target.multiarch()).join("include");
        SystemHeaders {
            compiler: self.compiler_dirs().and_then(|own| own.include.clone()),
            target: Some(target).filter(|dir| self.host.is_dir(dir)),
        }
    }

    /// The folder that the standard roots start from: the sysroot, or else the file system's root.
    pub(super) fn system_root(&self) -> PathBuf {
        let drive = || self.host.text_var("SystemDrive").unwrap_or_else(|| "C:".to_owned());
        let root = || if cfg!(windows) { drive() + "\\" } else { "/".to_owned() };
        self.sysroot.clone().unwrap_or_else(|| root().into())
    }

    /// The target's system library folders, under the sysroot if there is one.
    pub(super) fn system_lib_dirs(&self) -> Vec<PathBuf> {
        let root = self.system_root();
        self.target.system_lib_dirs().iter().map(|dir| root.join(&dir[1..])).collect()
    }

    /// The root of the install that `dir` belongs to. Users often name its `bin`, `lib` or `include`.
    pub(super) fn install_root(&self, dir: &Path) -> PathBuf {
        const INNER: &[&str] = &["bin", "include", "lib", "lib64"];
        let is_inner = |dir: &Path| INNER.contains(&file_name(dir));
        let is_nested =
            ["stubs", "intel64", "x64", &self.target.multiarch()].contains(&file_name(dir));
        let mut root = dir.parent().filter(|parent| is_nested && is_inner(parent)).unwrap_or(dir);
        if is_inner(root) && !self.host.is_dir(&root.join("include")) {
            root = root.parent().unwrap_or(root);
        }
        let targets = root.parent().filter(|parent| file_name(parent) == "targets");
        targets.and_then(Path::parent).unwrap_or(root).to_owned()
    }
}
