//! Compiles CUDA sources with the plan's nvcc.
//!
//! A [`Batch`] turns each [`Kernels`] into jobs: `source` lists the files, `targets` chooses the
//! architectures and `variants` adds those that a source has code of its own for. `toolchain` chooses the
//! compilers, and `command` the arguments. `jobs` reuses or compiles each output, by the key that
//! `fingerprint` works out. `archive` and `constants` hand the results to Cargo. `prebuilt`
//! takes the place of all that if the crate has fatbins that serve the build.

pub mod arch;
mod archive;
pub(crate) mod batch;
pub mod command;
mod compile_commands;
mod condition;
mod constants;
mod cxxflags;
mod diagnose;
mod files;
pub mod fingerprint;
mod headers;
pub mod host_compiler;
pub mod job;
mod jobs;
pub(crate) mod mode;
mod part;
mod prebuilt;
pub mod quote;
mod report;
#[cfg(feature = "signatures")]
mod signatures;
mod source;
pub mod targets;
pub mod toolchain;
mod variants;
mod visual_studio;

use std::path::PathBuf;

use crate::catalog::Library;
pub use arch::Arch;
pub use batch::Batch;
pub use source::Source;

/// What applies to a whole builder, or to one of its sources.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    defines: Vec<(String, Option<String>)>,
    includes: Vec<PathBuf>,
    flags: Vec<String>,
    host_flags: Vec<String>,
    archs: Option<String>,
    conditions: Vec<String>,
    cfgs: Vec<String>,
}

/// The setters that [`Kernels`] and [`Source`] share.
macro_rules! option_setters {
    () => {
        /// Defines a macro, as in `define("STAGES", "4")` or `define("NDEBUG", None)`. rigup quotes
        /// the value for you, so the compiler gets it unchanged.
        pub fn define<'a>(mut self, name: &str, value: impl Into<Option<&'a str>>) -> Self {
            self.options.defines.push((name.to_owned(), value.into().map(str::to_owned)));
            self
        }

        /// Adds an include folder.
        pub fn include(mut self, dir: impl Into<std::path::PathBuf>) -> Self {
            self.options.includes.push(dir.into());
            self
        }

        /// Adds one argument for nvcc, such as `--use_fast_math`.
        pub fn flag(mut self, flag: impl Into<String>) -> Self {
            self.options.flags.push(flag.into());
            self
        }

        /// Adds several arguments for nvcc.
        pub fn flags(self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
            flags.into_iter().fold(self, Self::flag)
        }

        /// Adds one argument for the host compiler, such as `-Wall`.
        pub fn host_flag(mut self, flag: impl Into<String>) -> Self {
            self.options.host_flags.push(flag.into());
            self
        }

        /// Sets the architectures to compile for, such as `"80;90a"`, `"8.0 9.0+PTX"`, `"Ampere"`,
        /// `"native"` or `"all-major"`.
        ///
        /// The list overrides the environment variables and the GPUs of this machine. A list on a
        /// [`Source`] overrides the list of its builder.
        pub fn archs(mut self, list: impl ToString) -> Self {
            self.options.archs = Some(list.to_string());
            self
        }

        /// Compiles only for those of the build's architectures that meet a condition, such as
        /// `">=80"`, `">=80, <100"` or `"90a"`. If none meets it, the source is left out. With the
        /// default list of architectures, every GPU that meets the condition gets the kernel.
        ///
        /// A condition can also select a variant of an architecture. For example, if the build is
        /// for sm_90, a source with the condition `"90a"` is compiled for sm_90a.
        pub fn only_for(mut self, condition: impl ToString) -> Self {
            self.options.conditions.push(condition.to_string());
            self
        }

        /// Sets the cfg `name` for your crate, so that Rust code can test whether a kernel was
        /// compiled.
        ///
        /// The cfg is not set if [`only_for`](Self::only_for) leaves out the source. On a
        /// [`Kernels`], it is set if at least one source remains.
        pub fn cfg(mut self, name: impl Into<String>) -> Self {
            self.options.cfgs.push(name.into());
            self
        }
    };
}
use option_setters;

/// A builder that compiles CUDA sources.
///
/// ```no_run
/// // build.rs
/// rigup::Kernels::new()
///     .dir("cuda")
///     .include("cuda/include")
///     .define("BLOCK_SIZE", "256")
///     .flag("--use_fast_math")
///     .archive("kernels");
/// ```
///
/// Finish with [`archive`](Self::archive) to link the code, or with [`fatbin`](Self::fatbin),
/// [`cubin`](Self::cubin) or [`ptx`](Self::ptx) to embed it. On failure, these four methods print a
/// report and end the build script. Use [`Batch::try_run`] to get an error instead.
///
/// Relative paths start at the folder of the crate's `Cargo.toml`. On docs.rs, nothing is compiled
/// and the generated constants are empty.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is compiled until `archive`, `ptx`, `fatbin` or `cubin` is called"]
pub struct Kernels {
    sources: Vec<Source>,
    globs: Vec<String>,
    excludes: Vec<String>,
    options: Options,
    pub(crate) libraries: Vec<Library>,
    pub(crate) versions: Vec<(Library, String)>,
    device_link: bool,
    archs_file: Option<String>,
    #[cfg(feature = "signatures")]
    signatures: signatures::Settings,
}

impl Kernels {
    /// Creates a builder with no sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source file.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.source(Source { is_plain_file: true, ..Source::new(path) })
    }

    /// Adds source files.
    pub fn files(self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        paths.into_iter().fold(self, Self::file)
    }

    /// Adds every `.cu` file in a folder and its subfolders.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        self.glob(format!("{}/**/*.cu", crate::nvcc::files::escape(&dir.into())))
    }

    /// Adds the files that match a pattern such as `src/moe/*.cu` or `src/**/gemm_*.cu`.
    pub fn glob(mut self, pattern: impl Into<String>) -> Self {
        self.globs.push(pattern.into());
        self
    }

    /// Leaves out the sources that match `pattern`, which can be a file name such as `moe_*.cu`, a
    /// path, or a folder such as `src/old`.
    pub fn exclude(mut self, pattern: impl Into<String>) -> Self {
        self.excludes.push(pattern.into());
        self
    }

    /// Adds a source that has options of its own. If [`dir`](Self::dir) or [`glob`](Self::glob)
    /// also finds the file, this source takes its place.
    pub fn source(mut self, source: Source) -> Self {
        self.sources.push(source);
        self
    }

    option_setters!();

    /// Requires a library that the sources use, such as [`Library::CUTLASS`] or
    /// [`Library::CUBLAS`].
    ///
    /// rigup adds the library's headers to the include path. If you build an archive, it also links
    /// the library.
    pub fn library(mut self, library: Library) -> Self {
        self.libraries.push(library);
        self
    }

    /// Accepts only copies of `library` whose version is within bounds such as `"3.5"` or
    /// `">=12.4, <13"`.
    ///
    /// ```no_run
    /// use rigup::{Kernels, Library};
    ///
    /// Kernels::new()
    ///     .dir("cuda")
    ///     .library(Library::CUTLASS)
    ///     .version(Library::CUTLASS, "3.5")
    ///     .version(Library::CUDA, ">=12.4")
    ///     .archive("attention");
    /// ```
    ///
    /// Bounds on [`Library::CUDA`] select the toolkit, and therefore nvcc. For any other library,
    /// call [`library`](Self::library) too, because this method does not ask for it.
    pub fn version(mut self, library: Library, requirement: impl Into<String>) -> Self {
        self.versions.push((library, requirement.into()));
        self
    }

    /// Sets whether device code in one source may call device code in another. This works only for
    /// an archive, and any other output fails if it is on.
    pub fn device_link(mut self, on: bool) -> Self {
        self.device_link = on;
        self
    }

    /// Also writes a Rust file called `file` into `OUT_DIR`, with a constant for each source that
    /// records the architectures it was compiled for.
    ///
    /// Include the file in a module of your crate. For the source `marlin.cu`, the program can then
    /// call `MARLIN.runs_on((8, 6))` to learn whether a GPU of compute capability 8.6 can run it.
    pub fn archs_file(mut self, file: impl Into<String>) -> Self {
        self.archs_file = Some(file.into());
        self
    }

    fn wants_signatures(&self) -> bool {
        #[cfg(feature = "signatures")]
        return self.signatures.is_on;
        #[cfg(not(feature = "signatures"))]
        false
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests;
