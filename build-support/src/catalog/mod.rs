//! The catalogue: one plain record for each library, and no search code.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod library;

pub use library::Library;

/// Describes a library: what its files are called, and where else they may be.
///
/// A record of your own is searched for in the same places as those of the catalogue, obeys
/// `RIGUP_<NAME>_ROOT` and `USE_<NAME>`, and shares the plan's OpenMP runtime.
///
/// ```no_run
/// use rigup::{Library, Record, Request};
///
/// let fftw = Library::from(Record::new("fftw").headers(&["fftw3.h"]).libraries(&["fftw3"]));
/// Request::new().require(fftw).run();
/// ```
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) name: &'static str,
    /// Other names that people use. Each also gives a `USE_` variable.
    pub(crate) aliases: &'static [&'static str],
    pub(crate) role: Role,
    pub(crate) needs: &'static [Library],

    /// Any one of these marks the include folder.
    pub(crate) headers: &'static [&'static str],
    /// Headers from another package without which the first one does not compile, if it names them.
    pub(crate) vital_includes: &'static [&'static str],
    /// The same, but their absence is only worth a warning, with the fix.
    pub(crate) wanted_includes: &'static [(&'static str, &'static str)],
    /// Folders under the include folder that also go on the include path, where they exist.
    pub(crate) nested_includes: &'static [&'static str],
    /// Headers that Nix packages apart. The compiler's search path then says where they are.
    pub(crate) apart_includes: &'static [&'static str],
    pub(crate) defines: &'static [&'static str],
    pub(crate) version: &'static [VersionIn],

    /// Names for the library, as `-l` takes them. The first that exists is used.
    pub(crate) libraries: &'static [&'static str],
    /// Libraries beside it that are linked with it, where they exist.
    pub(crate) companions: &'static [&'static str],
    /// Libraries beside it of which selection picks some.
    pub(crate) layers: &'static [&'static str],
    /// Prefixes of libraries beside it that it opens by name while it runs.
    pub(crate) plugins: &'static [&'static str],
    /// The number in the SONAME is the headers' major version.
    pub(crate) soname_is_major: bool,
    /// Kept in the program even if nothing linked so far calls it.
    pub(crate) force_link: bool,
    /// The vendor ships no static archive, so a static build keeps it shared.
    pub(crate) never_static: bool,
    /// Its static archive needs the C++ runtime.
    pub(crate) static_needs_cxx: bool,
    /// It is an Apple framework, and `libraries` holds its name.
    pub(crate) framework: bool,
    pub(crate) program: Option<&'static str>,

    /// Variables that name its root. The first that is set is a pin.
    pub(crate) pins: &'static [&'static str],
    /// Variables that name its include folder, and its library file or folder. They pin too.
    pub(crate) include_pins: &'static [&'static str],
    pub(crate) library_pins: &'static [&'static str],
    /// Variables that may lead to it, each with patterns under the variable's folder.
    pub(crate) hints: &'static [(&'static str, &'static [&'static str])],
    /// Patterns for where installers put it. One without `*` is the link that the installer keeps.
    pub(crate) standard: &'static [&'static str],
    /// Folders under `include` and `lib` that may hold it. A final `*` is a CUDA major version.
    pub(crate) subfolders: &'static [&'static str],
    /// Include and library folders under a root, besides the usual ones.
    pub(crate) more_include: &'static [&'static str],
    pub(crate) more_lib: &'static [&'static str],
    /// Its folders in `layout-packages`, and those of other wheels that complete its headers.
    pub(crate) wheel_dirs: &'static [&'static str],
    pub(crate) wheel_includes: &'static [&'static str],
    /// How the names of its wheels' `.dist-info` folders begin.
    pub(crate) wheel_name: Option<&'static str>,
    pub(crate) pkg_config: Option<&'static str>,
    pub(crate) packages: Packages,
}

/// Which rule of selection applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The CUDA toolkit, which the next three must fit.
    Toolkit,
    /// Ships in the toolkit, and comes from the same one.
    ToolkitPart,
    /// Released apart from the toolkit, for one major version of it.
    AddOn,
    /// Works without a toolkit, but the toolkit's copy is preferred.
    BesideToolkit,
    /// The OpenMP runtime, which the next must fit.
    OpenMp,
    /// Anything else. Its NEEDED entries may fix the OpenMP runtime.
    Plain,
}

impl Role {
    pub(crate) fn is_cuda(self) -> bool {
        !matches!(self, Self::OpenMp | Self::Plain)
    }
}

/// Where a version is written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum VersionIn {
    /// A header, and a macro for each part.
    Macros(&'static str, &'static [&'static str]),
    /// A header, and one macro that holds `major * 1000 + minor * 10`.
    CudaMacro(&'static str, &'static str),
    /// A header, and one macro whose text holds the version.
    Text(&'static str, &'static str),
    /// The end of the library's real file name.
    FileName,
}

impl VersionIn {
    pub(crate) fn header(self) -> Option<&'static str> {
        match self {
            Self::Macros(header, _) | Self::CudaMacro(header, _) | Self::Text(header, _) => {
                Some(header)
            }
            Self::FileName => None,
        }
    }
}

/// What to install. In `pip`, `{major}` is the toolkit's major version and `{==}` pins its release.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Packages {
    pub(crate) pip: &'static str,
    pub(crate) conda: &'static str,
    pub(crate) apt: &'static str,
}

pub(crate) const fn packages(
    pip: &'static str,
    conda: &'static str,
    apt: &'static str,
) -> Packages {
    Packages { pip, conda, apt }
}

impl Record {
    /// A record with no files yet. `name` is lower-case letters, digits and hyphens.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            aliases: &[],
            role: Role::Plain,
            needs: &[],
            headers: &[],
            vital_includes: &[],
            wanted_includes: &[],
            nested_includes: &[],
            apart_includes: &[],
            defines: &[],
            version: &[VersionIn::FileName],
            libraries: &[],
            companions: &[],
            layers: &[],
            plugins: &[],
            soname_is_major: false,
            force_link: false,
            never_static: false,
            static_needs_cxx: false,
            framework: false,
            program: None,
            pins: &[],
            include_pins: &[],
            library_pins: &[],
            hints: &[],
            standard: &[],
            subfolders: &[],
            more_include: &[],
            more_lib: &[],
            wheel_dirs: &[],
            wheel_includes: &[],
            wheel_name: None,
            pkg_config: None,
            packages: packages("", "", ""),
        }
    }

    /// The library's main header. Of several, any one will do.
    #[must_use]
    pub fn headers(self, headers: &'static [&'static str]) -> Self {
        Self { headers, ..self }
    }

    /// The library's name as `-l` takes it. Of several, the first that exists is linked.
    #[must_use]
    pub fn libraries(self, libraries: &'static [&'static str]) -> Self {
        Self { libraries, ..self }
    }

    /// The header that holds the version, and the macro for each part of it, major first.
    /// Without this, the version is the end of the library's file name.
    #[must_use]
    pub fn version_macros(self, header: &'static str, macros: &'static [&'static str]) -> Self {
        Self { version: Box::leak(Box::new([VersionIn::Macros(header, macros)])), ..self }
    }

    /// Variables that name the library's root, besides `RIGUP_<NAME>_ROOT`.
    #[must_use]
    pub fn variables(self, variables: &'static [&'static str]) -> Self {
        Self { pins: variables, ..self }
    }

    /// Folders under `include` and `lib` that may hold the library.
    #[must_use]
    pub fn subfolders(self, subfolders: &'static [&'static str]) -> Self {
        Self { subfolders, ..self }
    }

    /// Folders under `layout-packages` in which a wheel keeps the library's `include` and `lib`.
    #[must_use]
    pub fn wheel_folders(self, folders: &'static [&'static str]) -> Self {
        Self { wheel_dirs: folders, ..self }
    }

    /// The library's name for pkg-config.
    #[must_use]
    pub fn pkg_config(self, package: &'static str) -> Self {
        Self { pkg_config: Some(package), ..self }
    }

    /// Libraries without which this one is of no use. They are found and linked with it.
    /// A library that needs [`Library::CUDA`] must be built for the toolkit's major version.
    #[must_use]
    pub fn needs(self, needs: impl IntoIterator<Item = Library>) -> Self {
        let needs: &[Library] = Vec::from_iter(needs).leak();
        let role = if needs.contains(&Library::CUDA) { Role::AddOn } else { Role::Plain };
        Self { needs, role, ..self }
    }

    /// `Err` says what is wrong with a record that a user wrote.
    pub(crate) fn check(&self) -> Result<(), String> {
        let made_of = |text: &str, extra: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let name = self.name;
        if !made_of(name, "-") || name != name.to_ascii_lowercase() {
            return Err(format!("the record {name:?} needs a name of a-z, 0-9 and hyphens"));
        }
        if self.headers.is_empty() && self.libraries.is_empty() && self.program.is_none() {
            return Err(format!(
                "the record `{name}` names no file; call `headers` or `libraries`"
            ));
        }
        let words = [(self.libraries, "_+-."), (self.headers, "_+-./"), (self.pins, "_")];
        for (words, extra) in words {
            if let Some(word) = words.iter().find(|word| !made_of(word, extra)) {
                return Err(format!("the record `{name}` has {word:?}, which is not a plain name"));
            }
        }
        Ok(())
    }
}
