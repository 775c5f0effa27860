//! `Record`: the description of one library.

use std::path::{Path, PathBuf};

use super::{Binary, Contents, Header, Library, Linking, Maths, Packages, Places, VersionIn};
use crate::host::Host;
use crate::version::Version;

/// A description of a library, which says what its files are called and where they may be.
///
/// Write a record to use a library that rigup does not know:
///
/// ```no_run
/// use rigup::{Library, Record, Request};
///
/// let fftw = Record::new("fftw").headers(&["fftw3.h"]).libraries(&["fftw3"]).pkg_config("fftw3");
/// Request::new().require(Library::from(fftw)).run();
/// ```
///
/// rigup searches for your library in the same places as for its own, and reads variables such as
/// `RIGUP_FFTW_ROOT` and `USE_FFTW`. If the library uses OpenMP, it has to use the same runtime as
/// the rest of the plan.
///
/// A request fails if a record names neither a header nor a library, or if a different library has
/// the same name.
#[derive(Clone, Debug)]
pub struct Record {
    #[doc(hidden)]
    pub name: &'static str,
    /// Other names that people use for it. Each one also gives a `USE_` variable.
    #[doc(hidden)]
    pub aliases: Names,
    #[doc(hidden)]
    pub role: Role,
    #[doc(hidden)]
    pub needs: &'static [Library],
    /// It is installed with the GPU's driver, which also tells the loader where it is. A program
    /// never brings its own copy, so a stub is enough to link against.
    #[doc(hidden)]
    pub is_driver: bool,
    /// Files that only some outputs need, each with the names that it can have.
    #[doc(hidden)]
    pub extra_files: &'static [(ExtraFile, Names)],
    /// It is a program and not a library.
    #[doc(hidden)]
    pub program: Option<Program>,
    /// What a conventional install of it holds.
    #[doc(hidden)]
    pub contents: Contents,
    #[doc(hidden)]
    pub packages: Packages,
    #[doc(hidden)]
    pub places: Places,
    #[doc(hidden)]
    pub header: Header,
    #[doc(hidden)]
    pub binary: Binary,
    #[doc(hidden)]
    pub maths: Maths,
    #[doc(hidden)]
    pub linking: Linking,
}

type Names = &'static [&'static str];

/// How a library has to agree with the others in a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the CUDA toolkit. A plan has one.
    Toolkit,
    /// It ships in the toolkit, and must come from the plan's.
    ToolkitPart,
    /// It is released separately, and must be built for the toolkit's major version.
    AddOn,
    /// It works without a toolkit, but the toolkit's own copy is preferred.
    BesideToolkit,
    /// It is HIP, or a library on it. All those of a plan are of one release of ROCm.
    Rocm,
    /// It is the OpenMP runtime. A plan has one. Each of the record's `libraries` is a candidate
    /// of its own, and can be used without a header.
    OpenMp,
    /// It is any other library. If it needs an OpenMP runtime, that must be the plan's.
    Plain,
}

impl Role {
    pub fn is_cuda(self) -> bool {
        !matches!(self, Self::Rocm | Self::OpenMp | Self::Plain)
    }
}

/// A file that is installed with a library, and that only some outputs need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExtraFile {
    /// The header that declares the CBLAS functions.
    CblasHeader,
    /// The header that declares the LAPACKE functions.
    LapackeHeader,
    /// The archive that separately compiled device code is linked with.
    DeviceRuntime,
}

/// How to find and run a program, for a record that describes one.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// Reads the output of `--version`.
    pub parse_version: fn(&str) -> Option<Version>,
    /// Gives the path by which to run the program that was found at a path.
    pub runnable_path: fn(&Host, &Path) -> PathBuf,
    /// How the names begin of other programs that its variables may name, and that rigup cannot use.
    pub rivals: Names,
}

impl Program {
    pub const USUAL: Self = Self {
        parse_version: Version::find_in,
        runnable_path: |_, path| path.to_owned(),
        rivals: &[],
    };
}

impl Record {
    /// Creates a record that names no files yet. `name` must consist of lower-case letters, digits
    /// and hyphens, and must not begin with a hyphen.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            aliases: &[],
            role: Role::Plain,
            needs: &[],
            is_driver: false,
            extra_files: &[],
            program: None,
            contents: Contents::USUAL,
            packages: Packages::NONE,
            places: Places::NONE,
            header: Header::NONE,
            binary: Binary::NONE,
            maths: Maths::NONE,
            linking: Linking::NONE,
        }
    }

    /// Sets the name of the library's main header. If you give several names, only one of them has
    /// to exist.
    #[must_use]
    pub fn headers(mut self, headers: &'static [&'static str]) -> Self {
        self.header.names = headers;
        self
    }

    /// Sets the library's name as the linker's `-l` takes it, such as `fftw3` for `libfftw3.so`. If
    /// you give several names, rigup links the first that exists.
    #[must_use]
    pub fn libraries(mut self, libraries: &'static [&'static str]) -> Self {
        self.binary.names = libraries;
        self
    }

    /// Reads the library's version from macros in `header`. Give one macro for each part of the
    /// version, beginning with the major one.
    ///
    /// ```
    /// let zstd = rigup::Record::new("zstd")
    ///     .headers(&["zstd.h"])
    ///     .libraries(&["zstd"])
    ///     .version_macros("zstd.h", &["ZSTD_VERSION_MAJOR", "ZSTD_VERSION_MINOR"]);
    /// assert_eq!(rigup::Library::from(zstd).name(), "zstd");
    /// ```
    ///
    /// By default, rigup takes the version from the end of the library's file name.
    #[must_use]
    pub fn version_macros(mut self, header: &'static str, macros: &'static [&'static str]) -> Self {
        self.header.version = Box::leak(Box::new([VersionIn::Macros(header, macros)]));
        self
    }

    /// Sets the environment variables that can name the library's folder, in addition to
    /// `RIGUP_<NAME>_ROOT`. If one of them is set, rigup looks nowhere else.
    #[must_use]
    pub fn variables(mut self, variables: &'static [&'static str]) -> Self {
        self.places.pins = variables;
        self
    }

    /// Sets the folders under `include` and `lib` that may also hold the library's files.
    #[must_use]
    pub fn subfolders(mut self, subfolders: &'static [&'static str]) -> Self {
        self.places.subfolders = subfolders;
        self
    }

    /// Sets the folders under `site-packages` in which a wheel keeps the library's `include` and
    /// `lib`.
    #[must_use]
    pub fn wheel_folders(mut self, folders: &'static [&'static str]) -> Self {
        self.places.wheel_dirs = folders;
        self
    }

    /// Sets the name under which pkg-config knows the library.
    #[must_use]
    pub fn pkg_config(mut self, package: &'static str) -> Self {
        self.places.pkg_config = Some(package);
        self
    }

    /// Sets the libraries that this one depends on. rigup finds and links them together with it.
    ///
    /// A library that needs [`Library::CUDA`] must be built for the toolkit's major version.
    #[must_use]
    pub fn needs(self, needs: impl IntoIterator<Item = Library>) -> Self {
        let needs: &[Library] = Vec::from_iter(needs).leak();
        let role = if needs.contains(&Library::CUDA) { Role::AddOn } else { Role::Plain };
        Self { needs, role, ..self }
    }

    /// Whether a program links only some of its files, as it does with MKL.
    #[doc(hidden)]
    pub fn has_layers(&self) -> bool {
        !self.binary.layers.is_empty()
    }

    /// Checks a record that a user wrote. The error says what is wrong with it.
    pub(crate) fn check(&self) -> Result<(), String> {
        let made_of = |text: &str, extra: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let name = self.name;
        if !made_of(name, "-") || name != name.to_ascii_lowercase() {
            return Err(format!("the record {name:?} needs a name of a-z, 0-9 and hyphens"));
        }
        if self.header.names.is_empty() && self.binary.names.is_empty() && self.program.is_none() {
            return Err(format!(
                "the record `{name}` names no file; call `headers` or `libraries`"
            ));
        }
        let words =
            [(self.binary.names, "_+-."), (self.header.names, "_+-./"), (self.places.pins, "_")];
        for (words, extra) in words {
            if let Some(word) = words.iter().find(|word| !made_of(word, extra)) {
                return Err(format!("the record `{name}` has {word:?}, which is not a plain name"));
            }
        }
        Ok(())
    }
}
