//! `Headers`: what a -sys crate binds.

/// The C headers of a -sys crate, and which of their declarations to bind.
///
/// By default, the functions, types and constants that the named headers themselves declare are bound,
/// with the types that they use. Global variables are left out. Each pattern is a regular expression that has to match a whole name.
///
/// ```
/// let headers = rigup::Headers::new().include("fftw3.h").items("(fftw|FFTW)_.*");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Headers {
    pub(super) includes: Vec<String>,
    pub(super) defines: Vec<String>,
    pub(super) fallback_dirs: Vec<String>,
    pub(super) selection: Selection,
    pub(super) types_from: Vec<String>,
    pub(super) rust: String,
}

/// Patterns that say which declarations become Rust, and how.
#[derive(Clone, Debug, Default)]
pub(super) struct Selection {
    pub(super) files: Vec<String>,
    pub(super) items: Vec<String>,
    pub(super) skipped_functions: Vec<String>,
    pub(super) statuses: Vec<String>,
    /// The files whose declarations another crate has bound.
    pub(super) shared_files: Vec<String>,
}

impl Headers {
    /// No headers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a header, as `#include <NAME>` would with the plan's include folders.
    pub fn include(mut self, name: impl Into<String>) -> Self {
        self.includes.push(name.into());
        self
    }

    /// Defines a macro, as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.defines.push(definition.into());
        self
    }

    /// Looks in `dir` for a header that is nowhere else.
    pub fn fallback_dir(mut self, dir: impl Into<String>) -> Self {
        self.fallback_dirs.push(dir.into());
        self
    }

    /// Binds all that is declared in the files whose names, without their folders, match `pattern`.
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

    /// Makes newtypes of the enums whose names match `pattern`. Other enums become integers.
    pub fn statuses(mut self, pattern: impl Into<String>) -> Self {
        self.selection.statuses.push(pattern.into());
        self
    }

    /// Uses the types of another crate that [`SysCrate`](crate::SysCrate) builds, such as
    /// `rigup_cuda_sys`, and re-exports all of that crate. It must be a direct dependency under its
    /// package's name, and must have bound those types by file.
    pub fn types_from(mut self, crate_name: impl Into<String>) -> Self {
        self.types_from.push(crate_name.into());
        self
    }

    /// Adds Rust source to the bindings, such as a type that C has only as a macro.
    pub fn rust(mut self, source: impl AsRef<str>) -> Self {
        self.rust += source.as_ref();
        self.rust.push('\n');
        self
    }
}
