//! `Headers`: what a -sys crate binds.

/// The C headers of a -sys crate, and the declarations in them that get bindings.
///
/// ```no_run
/// use rigup::{Headers, Library, SysCrate};
///
/// let headers = Headers::new()
///     .include("curand.h")
///     .statuses("curandStatus")
///     .types_from("rigup_cuda_sys");
/// SysCrate::new(Library::CURAND).run(|_plan| Ok(headers));
/// ```
///
/// By default, rigup binds the functions, types and constants that the included headers themselves
/// declare, and the types that those use. If you call [`files`](Self::files) or
/// [`items`](Self::items), your patterns replace that default. Global variables are never bound.
///
/// Each pattern is a regular expression that has to match a whole name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Headers {
    pub(super) includes: Vec<String>,
    pub(super) fallback_dirs: Vec<String>,
    pub(super) selection: Selection,
    pub(crate) additions: Additions,
}

/// What the build script has added to the headers. It is stored with their declarations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Additions {
    pub(super) defines: Vec<String>,
    /// The crates whose types it shares, with underscores in their names.
    pub(super) types_from: Vec<String>,
    pub(super) rust: String,
    /// The symbol of `cblas_sgemm`, by which `load` checks the width of the integers.
    pub(crate) sgemm: Option<String>,
}

impl Additions {
    /// The Rust source that goes before the bindings.
    pub(crate) fn source(&self) -> String {
        let shared = self.types_from.iter().map(|name| format!("pub use {name}::*;\n"));
        format!("use ::std::ffi as ctypes;\n{}{}", shared.collect::<String>(), self.rust)
    }
}

/// Patterns that say which declarations become Rust, and how.
#[derive(Clone, Debug, Default)]
pub(super) struct Selection {
    pub(super) files: Vec<String>,
    pub(super) items: Vec<String>,
    pub(super) skipped_functions: Vec<String>,
    pub(super) statuses: Vec<String>,
    /// The files whose declarations another crate has bound.
    #[cfg(feature = "bindgen")]
    pub(super) shared_files: Vec<String>,
}

impl Headers {
    /// Creates an empty list of headers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a header. rigup looks for it in the plan's include folders, as `#include <NAME>` would.
    pub fn include(mut self, name: impl Into<String>) -> Self {
        self.includes.push(name.into());
        self
    }

    /// Defines a macro before the headers are read. Write it as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.additions.defines.push(definition.into());
        self
    }

    /// Adds an include folder that is searched after all the others.
    pub fn fallback_dir(mut self, dir: impl Into<String>) -> Self {
        self.fallback_dirs.push(dir.into());
        self
    }

    /// Binds the declarations of every header whose file name matches `pattern`. The pattern is
    /// matched against the name without its folder.
    pub fn files(mut self, pattern: impl Into<String>) -> Self {
        self.selection.files.push(pattern.into());
        self
    }

    /// Binds the functions, types and constants whose names match `pattern`.
    pub fn items(mut self, pattern: impl Into<String>) -> Self {
        self.selection.items.push(pattern.into());
        self
    }

    /// Leaves out the functions whose names match `pattern`.
    pub fn skip_functions(mut self, pattern: impl Into<String>) -> Self {
        self.selection.skipped_functions.push(pattern.into());
        self
    }

    /// Turns each enum whose name matches `pattern` into a newtype, which suits status codes. Other
    /// enums become plain integers.
    pub fn statuses(mut self, pattern: impl Into<String>) -> Self {
        self.selection.statuses.push(pattern.into());
        self
    }

    /// Uses the types of another -sys crate, such as `rigup_cuda_sys`, instead of generating them
    /// again. The bindings also re-export everything in that crate.
    ///
    /// The other crate must be built with [`SysCrate`](crate::SysCrate), have a `links` key, and be
    /// a direct dependency that you have not renamed. Only the types of headers that it binds whole
    /// are shared, and not those that it selects with [`items`](Self::items).
    pub fn types_from(mut self, crate_name: impl Into<String>) -> Self {
        self.additions.types_from.push(crate_name.into().replace('-', "_"));
        self
    }

    /// Adds Rust source code to the bindings, for example a type that C defines only as a macro.
    pub fn rust(mut self, source: impl AsRef<str>) -> Self {
        self.additions.rust += source.as_ref();
        self.additions.rust.push('\n');
        self
    }
}
