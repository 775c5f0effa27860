//! The names that the command takes beside those of the catalog: tools, and any package of a registry.
//!
//! Each gets a record, so that it is asked for, locked and updated as a library is.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use rigup::catalog::{Package, Packages, Places, Platform, Program, Role};
use rigup::tools::libclang::LIBCLANG;
use rigup::{Library, Record};

pub(crate) const PYPI: &str = "pypi:";
pub(crate) const CONDA: &str = "conda:";

/// These bring many other libraries, so they are used only where they are asked for.
pub(crate) const FRAMEWORKS: [Library; 2] = [Library::ONNXRUNTIME, Library::LIBTORCH];

/// It edits the files of a bundle.
pub(crate) const PATCHELF: Record = program("patchelf", "patchelf", Platform::LINUX);

const fn program(
    name: &'static str,
    wheel: &'static str,
    platforms: &'static [Platform],
) -> Record {
    Record {
        program: Some(Program::USUAL),
        packages: Packages::new(Package::new(wheel, platforms), Package::NONE, ""),
        ..Record::new(name)
    }
}

/// The toolkit's compiler of tile kernels, which programs run.
fn tileiras() -> Record {
    let nvcc = Library::NVCC.record();
    let mut packages = nvcc.packages;
    packages.pip.names = "cuda-toolkit[tileiras]";
    packages.conda.names = "cuda-tileiras";
    Record { name: "tileiras", places: Places::NONE, packages, ..nvcc.clone() }
}

static OTHERS: LazyLock<[Library; 6]> = LazyLock::new(|| {
    let records = [
        program("cmake", "cmake", Platform::ALL),
        program("ninja", "ninja", Platform::ALL),
        program("pkg-config", "pkgconf", Platform::ALL),
        LIBCLANG,
        PATCHELF,
        tileiras(),
    ];
    records.map(Library::from)
});

/// Every name that has a record of rigup's own.
pub(crate) fn all() -> impl Iterator<Item = Library> {
    Library::all().chain(*OTHERS)
}

/// The libraries that a command is about if none is named. A framework counts if the project has it.
pub(crate) fn usual() -> impl Iterator<Item = Library> {
    let installs = crate::target::installs();
    Library::all().filter(move |library| {
        !FRAMEWORKS.contains(library) || installs.prefix_of(library.name()).is_some()
    })
}

/// Whether `library` only serves the build, and goes into no program.
pub(crate) fn is_tool(library: Library) -> bool {
    OTHERS.contains(&library) && library.record().role == Role::Plain
}

/// Whether `library` stands for a package that rigup knows nothing about.
pub(crate) fn is_package(library: Library) -> bool {
    library.name().contains(':')
}

/// Reads the name of a library or of a tool.
pub(crate) fn known(name: &str) -> Result<Library, rigup::Error> {
    let spelling = name.trim().to_ascii_lowercase().replace('_', "-");
    match OTHERS.iter().find(|other| other.name() == spelling) {
        Some(&other) => Ok(other),
        None => name.parse(),
    }
}

/// Reads a name that may also be that of a package, such as `conda:fftw`.
pub(crate) fn any(name: &str) -> Result<Library> {
    let name = name.trim().to_ascii_lowercase();
    let (full_name, packages) = if let Some(wheel) = name.strip_prefix(PYPI) {
        let wheel = wheel.replace(['_', '.'], "-");
        let (bare, extras) = match wheel.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((bare, extras)) => (bare, extras.split(',').collect()),
            None => (wheel.as_str(), Vec::new()),
        };
        ensure!(is_plain(bare) && extras.into_iter().all(is_plain), not_a_package(&name));
        (format!("{PYPI}{wheel}"), Packages::new(everywhere(&wheel), Package::NONE, ""))
    } else if let Some(package) = name.strip_prefix(CONDA) {
        ensure!(is_plain(package), not_a_package(&name));
        (name.clone(), Packages::new(Package::NONE, everywhere(package), ""))
    } else {
        ensure!(!name.contains(':'), not_a_package(&name));
        return Ok(known(&name)?);
    };
    Ok(Record { packages, ..Record::new(full_name.leak()) }.into())
}

fn everywhere(package: &str) -> Package {
    Package::new(package.to_owned().leak(), Platform::ALL)
}

/// Whether a client can take `word` for nothing but a name.
fn is_plain(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn not_a_package(name: &str) -> String {
    format!(
        "{name:?} is not the name of a package; write one like `{PYPI}nvidia-npp` or `{CONDA}fftw`"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_has_one_spelling_and_is_only_a_name() {
        for (typed, name) in [
            ("PyPI:Nvidia_NPP", "pypi:nvidia-npp"),
            ("pypi:cuda-toolkit[npp,nvjpeg]", "pypi:cuda-toolkit[npp,nvjpeg]"),
            ("conda:gxx_linux-64", "conda:gxx_linux-64"),
            ("pkg_config", "pkg-config"),
        ] {
            assert_eq!(any(typed).unwrap().name(), name);
        }
        for typed in ["pypi:", "pypi:-r", "pypi:a b", "pypi:a[", "conda:other::a", "apt:cmake"] {
            assert!(any(typed).unwrap_err().to_string().contains("not the name of a package"));
        }
    }
}
