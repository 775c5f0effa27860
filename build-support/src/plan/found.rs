//! `Found`: the chosen copy of one library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::LinkMode;
use crate::{Library, Version};

/// The chosen copy of one library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub(crate) library: Library,
    pub(crate) version: Option<Version>,
    pub(crate) origin: String,
    pub(crate) root: PathBuf,
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) link: LinkMode,
    /// The libraries of the plan that go with it.
    pub(crate) needs: Vec<Library>,
    /// The SONAMEs of language runtimes that its static archives need.
    pub(crate) system_libs: Vec<String>,
    /// Macros that code compiled against it must define.
    pub(crate) defines: Vec<String>,
    pub(crate) details: BTreeMap<String, String>,
    /// In a saved plan, what each of these files was like.
    pub(crate) stamps: Vec<(String, PathBuf)>,
}

impl Found {
    pub(crate) fn blank(library: Library) -> Self {
        Self {
            library,
            version: None,
            origin: String::new(),
            root: PathBuf::new(),
            include_dirs: Vec::new(),
            files: Vec::new(),
            link: LinkMode::Shared,
            needs: Vec::new(),
            system_libs: Vec::new(),
            defines: Vec::new(),
            details: BTreeMap::new(),
            stamps: Vec::new(),
        }
    }

    /// The library that this is a copy of.
    pub fn library(&self) -> Library {
        self.library
    }

    /// The version that its files state, which is not always that of its package.
    pub fn version(&self) -> Option<Version> {
        self.version
    }

    /// What led to it, such as `CUDA_HOME`, `VIRTUAL_ENV` or `standard place`.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The folder that it is installed under.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its own include folders. Those of the libraries that it needs are not among them.
    pub fn include_dirs(&self) -> &[PathBuf] {
        &self.include_dirs
    }

    /// The libraries to link, in order; for `nvcc`, the program. Empty if it is headers alone.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// One of the facts that only some libraries have.
    ///
    /// | key | of | values |
    /// |---|---|---|
    /// | `threading` | `mkl` | `sequential`, `gnu`, `intel`, `tbb` |
    /// | `interface` | any BLAS | `lp64`, `ilp64` |
    /// | `provider` | `blas` | `mkl`, `openblas`, `blis`, `accelerate`, `generic` |
    /// | `symbol_prefix`, `symbol_suffix` | `openblas` | `scipy_`; `64_` |
    /// | `runtime` | `openmp` | `gomp`, `iomp5`, `omp` |
    /// | `source` | `onednn` | the tree that `RIGUP_ONEDNN_SOURCE` names |
    /// | `stub` | `cuda-driver` | `true` where no driver is installed |
    pub fn detail(&self, key: &str) -> Option<&str> {
        self.details.get(key).map(String::as_str)
    }

    /// Every key and value that [`detail`](Self::detail) has for this copy.
    pub fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        self.details.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether it has files of its own to link. `blas` borrows those of its provider.
    pub(crate) fn is_linked(&self) -> bool {
        let borrowed = self.detail("provider").is_some_and(|provider| provider != "generic");
        !self.files.is_empty() && self.library.record().program.is_none() && !borrowed
    }
}
