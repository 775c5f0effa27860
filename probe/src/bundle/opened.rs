//! Works out from a binary's strings which libraries it opens by its own means.
//!
//! A program may put a library's file name together while it runs, but it has to name the functions that it
//! then asks for.

use std::path::Path;

use memchr::memmem;
use rigup::Library;
use rigup::host::Host;
use rigup::host::loader::LOAD_MARKER;

use crate::loader::by_name::library_names;
use crate::loader::tables;

/// How the names of each library's functions begin.
const PREFIXES: &[(Library, &str)] = &[
    (Library::CUBLAS, "cublas"),
    (Library::CUBLASLT, "cublasLt"),
    (Library::CUDA, "cuda"),
    (Library::CUDNN, "cudnn"),
    (Library::CUFFT, "cufft"),
    (Library::CUPTI, "cupti"),
    (Library::CURAND, "curand"),
    (Library::CUSOLVER, "cusolver"),
    (Library::CUSPARSE, "cusparse"),
    (Library::CUSPARSELT, "cusparseLt"),
    (Library::HIPBLAS, "hipblas"),
    (Library::NCCL, "nccl"),
    (Library::NVJITLINK, "nvJitLink"),
    (Library::NVRTC, "nvrtc"),
    (Library::ONNXRUNTIME, "Ort"),
];

/// How the names go on of the functions that a caller of those libraries begins with.
const VERBS: &[&str] = &[
    "CommInit",
    "Create",
    "DnCreate",
    "Get",
    "Init",
    "Malloc",
    "Plan",
    "SetDevice",
    "SpCreate",
    "Subscribe",
    "Version",
];

/// Only CUDA's runtime itself has this text, so a binary with it has that library built in.
const STATIC_RUNTIME: &str = "CUDA driver version is insufficient for CUDA runtime version";

pub(super) struct Strings {
    constants: Vec<u8>,
    can_open: bool,
    functions: Vec<String>,
}

impl Strings {
    pub(super) fn of(binary: &Path) -> Self {
        let host = Host::real();
        let needed = tables::read(&host, binary).unwrap_or_default().needed_symbols;
        Self {
            constants: tables::constants(&host, binary).unwrap_or_default(),
            can_open: needed.iter().any(|name| name == "dlopen"),
            functions: tables::own_functions(&host, binary).unwrap_or_default(),
        }
    }

    pub(super) fn has(&self, text: &str) -> bool {
        memmem::find(&self.constants, text.as_bytes()).is_some()
    }

    /// The libraries of the catalog that the binary names, and does not have built in.
    pub(super) fn libraries(&self) -> Vec<Library> {
        let files = library_names(&self.constants);
        let names_file = |library: Library| files.iter().any(|file| is_file_of(library, file));
        let mut libraries: Vec<Library> = Library::all().filter(|_| self.can_open).collect();
        libraries.retain(|&library| {
            let record = library.record();
            // The system has its own threading runtimes, and the driver is never bundled.
            let is_left_to_machine =
                record.is_driver || [Library::OPENMP, Library::TBB].contains(&library);
            !is_left_to_machine
                && !self.does_without(library)
                && (names_file(library) || self.names_function(library))
                && !self.has_built_in(library)
        });
        libraries
    }

    /// Whether a -sys crate was built without `library`, and opens it only if the machine has one. The
    /// crate's record of such a file has its name in the place of a path.
    pub(super) fn does_without(&self, library: Library) -> bool {
        !library.record().is_driver
            && self.file_names().any(|file| {
                is_file_of(library, file) && self.has(&format!("{LOAD_MARKER}{file}\0{file}\0"))
            })
    }

    /// The file names of libraries in its strings, if it can open any.
    pub(super) fn file_names(&self) -> impl Iterator<Item = &str> {
        library_names(&self.constants).into_iter().filter(|_| self.can_open)
    }

    /// Whether the binary could call anything of `library` after it has opened it.
    pub(super) fn may_call(&self, library: Library) -> bool {
        prefix_of(library).is_none() || self.names_function(library)
    }

    fn names_function(&self, library: Library) -> bool {
        first_functions(library).any(|name| self.has(&name))
    }

    fn has_built_in(&self, library: Library) -> bool {
        library == Library::CUDA && self.has(STATIC_RUNTIME)
            || first_functions(library)
                .any(|start| self.functions.iter().any(|own| own.starts_with(&start)))
    }
}

fn prefix_of(library: Library) -> Option<&'static str> {
    PREFIXES.iter().find(|(own, _)| *own == library).map(|(_, prefix)| *prefix)
}

fn first_functions(library: Library) -> impl Iterator<Item = String> {
    prefix_of(library)
        .into_iter()
        .flat_map(|prefix| VERBS.iter().map(move |verb| format!("{prefix}{verb}")))
}

/// The names, as `-l` takes them, under which a program opens `library`.
pub(super) fn entry_names(library: Library) -> &'static [&'static str] {
    let binary = &library.record().binary;
    if binary.entries.is_empty() { binary.names } else { binary.entries }
}

/// Whether `file` is a name under which a program opens `library`.
pub(super) fn is_file_of(library: Library, file: &str) -> bool {
    let stem =
        file.strip_prefix("lib").and_then(|name| name.split_once(".so")).map(|(stem, _)| stem);
    stem.is_some_and(|stem| entry_names(library).contains(&stem))
}
