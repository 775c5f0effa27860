//! Where to look for a library, best place first.
//!
//! A [`SearchRoot`] is somewhere a variable, an environment, a tool or a convention points.
//! [`layouts`] turns it into the folders that could hold one installation.

mod ambient;
mod pins;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::host::compiler;
use crate::host::target::Target;
use crate::text::file_name;

use crate::{Library, Version};
pub(crate) use pins::{Pin, nvcc_words};

/// The origin of the OpenMP runtime that belongs to the C compiler.
pub(crate) const COMPILER_ORIGIN: &str = "C compiler";

/// The steps of the search order. Inside one, places keep their order, except that
/// [`Priority::Standard`] goes by version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) enum Priority {
    #[default]
    Pin,
    Variable,
    ActiveEnvironment,
    Tool,
    InstallerLink,
    Standard,
    LastResort,
}

#[derive(Clone, Debug)]
pub(crate) struct SearchRoot {
    pub(crate) priority: Priority,
    /// What pointed here, as the user knows it: `CUDA_HOME`, `nvcc on PATH`.
    pub(crate) origin: String,
    pub(crate) kind: RootKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RootKind {
    /// A folder with `include`, `lib` or `layout-packages` under it.
    Prefix(PathBuf),
    /// Exactly these folders. With `names`, only those libraries of the record count.
    Folders { include: Vec<PathBuf>, lib: Vec<PathBuf>, names: Option<&'static [&'static str]> },
    /// Exactly this library or program, with its headers in `include` or else under its prefix.
    File { file: PathBuf, include: Option<PathBuf> },
}

impl SearchRoot {
    pub(crate) fn new(priority: Priority, origin: &str, kind: RootKind) -> Self {
        Self { priority, origin: origin.to_owned(), kind }
    }

    /// The path to show for this place.
    pub(crate) fn path(&self) -> &Path {
        match &self.kind {
            RootKind::Prefix(path) | RootKind::File { file: path, .. } => path,
            RootKind::Folders { include, lib, .. } => {
                lib.iter().chain(include).next().map_or(Path::new(""), PathBuf::as_path)
            }
        }
    }
}

/// One search: the door, the target, and what is the same for every library.
pub(crate) struct SearchContext<'a> {
    pub(crate) host: &'a Host,
    pub(crate) target: Target,
    /// `RIGUP_SYSROOT`, under which the standard places then lie.
    pub(crate) sysroot: Option<PathBuf>,
    compiler: OnceCell<Option<compiler::Dirs>>,
}

impl<'a> SearchContext<'a> {
    pub(crate) fn new(host: &'a Host, target: Target) -> Self {
        let sysroot = target.spellings("RIGUP_SYSROOT").iter().find_map(|name| host.path_var(name));
        Self { host, target, sysroot, compiler: OnceCell::new() }
    }

    pub(crate) fn compiler_dirs(&self) -> Option<&compiler::Dirs> {
        self.compiler.get_or_init(|| compiler::dirs(self.host, &self.target)).as_ref()
    }

    /// The folder that standard places are relative to.
    pub(crate) fn root(&self) -> PathBuf {
        let drive = || self.host.text_var("SystemDrive").unwrap_or_else(|| "C:".to_owned());
        self.sysroot
            .clone()
            .unwrap_or_else(|| if cfg!(windows) { drive() + "\\" } else { "/".into() }.into())
    }

    /// The folders in which the target's loader looks without being told.
    pub(crate) fn system_lib_dirs(&self) -> Vec<PathBuf> {
        let root = self.root();
        self.target.system_lib_dirs().iter().map(|dir| root.join(&dir[1..])).collect::<Vec<_>>()
    }

    /// The places for `library`, and the variable that pins it, if one does.
    pub(crate) fn places(&self, library: Library) -> (Vec<SearchRoot>, Option<Pin>) {
        let (mut places, pin) = pins::places(self, library);
        places.extend(ambient::places(self, library));
        places.sort_by_key(|place| place.priority);
        let mut seen = Vec::new();
        places.retain(|place| {
            let new = !seen.contains(&place.kind);
            seen.push(place.kind.clone());
            new
        });
        (places, pin)
    }

    /// The existing folders under `base` that match `pattern`, newest first. A component may have
    /// one `*`; it never matches a name with no number in it, nor more than one level.
    pub(crate) fn expand(&self, base: &Path, pattern: &str) -> Vec<PathBuf> {
        let mut dirs = vec![base.to_owned()];
        for component in pattern.split('/').filter(|component| !component.is_empty()) {
            dirs = dirs.iter().flat_map(|dir| self.children(dir, component)).collect::<Vec<_>>();
        }
        dirs.retain(|dir| self.host.is_dir(dir));
        dirs
    }

    fn children(&self, dir: &Path, component: &str) -> Vec<PathBuf> {
        if component == ".." {
            return self
                .host
                .real_path(dir)
                .parent()
                .map(Path::to_owned)
                .into_iter()
                .collect::<Vec<_>>();
        }
        let Some((prefix, suffix)) = component.split_once('*') else {
            return vec![dir.join(component)];
        };
        let mut names = self.host.list_from(dir, prefix);
        names.retain(|name| {
            let middle = name[prefix.len()..].strip_suffix(suffix);
            middle.is_some_and(|middle| !suffix.is_empty() || Version::find_in(middle).is_some())
        });
        names.sort_by_key(|name| std::cmp::Reverse(Version::find_in(&name[prefix.len()..])));
        names.iter().map(|name| dir.join(name)).collect::<Vec<_>>()
    }

    /// The root that a user means by `dir`, who may have named its `bin`, `lib` or `include`.
    pub(crate) fn root_of(&self, dir: &Path) -> PathBuf {
        const INNER: &[&str] = &["bin", "include", "lib", "lib64"];
        let is_inner = |dir: &Path| INNER.contains(&file_name(dir));
        let nested =
            ["stubs", "intel64", "x64", &self.target.multiarch()].contains(&file_name(dir));
        let mut root = dir.parent().filter(|parent| nested && is_inner(parent)).unwrap_or(dir);
        if is_inner(root) && !self.host.is_dir(&root.join("include")) {
            root = root.parent().unwrap_or(root);
        }
        match root.parent() {
            Some(targets) if file_name(targets) == "targets" => targets.parent().unwrap_or(root),
            _ => root,
        }
        .to_owned()
    }

    /// nvcc finds its tools from the folder that it was called in, so a lone link to it is followed.
    pub(crate) fn working_nvcc(&self, nvcc: &Path) -> PathBuf {
        let has_profile = |nvcc: &Path| self.host.is_file(&nvcc.with_file_name("nvcc.profile"));
        let real = self.host.real_path(nvcc);
        let follow = !has_profile(nvcc) && (has_profile(&real) || real.ends_with("bin/nvcc"));
        let is_link = nvcc.parent().map(|dir| self.host.real_path(dir)).as_deref() != real.parent();
        if follow && is_link { real } else { nvcc.to_owned() }
    }

    /// The places that an nvcc stands for: itself, or the toolkit around it.
    fn around_nvcc(&self, library: Library, nvcc: &Path) -> Vec<RootKind> {
        let nvcc = self.working_nvcc(nvcc);
        let root = self.root_of(nvcc.parent().unwrap_or(&nvcc));
        // The HPC SDK's `compilers/bin/nvcc` stands apart from the toolkits that it drives.
        let sdk =
            if file_name(&root) == "compilers" { self.expand(&root, "../cuda/*") } else { vec![] };
        let own = if library == Library::NVCC {
            RootKind::File { file: nvcc, include: None }
        } else {
            RootKind::Prefix(root)
        };
        std::iter::once(own).chain(sdk.into_iter().map(RootKind::Prefix)).collect::<Vec<_>>()
    }
}
