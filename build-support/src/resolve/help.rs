//! The advice that a user gets when a library is missing.

use super::Resolver;
use crate::catalog::{Library, Role};
use crate::config::{Chooser, Config, LinkMode};
use crate::discover::Installer;
use crate::host::target::Os;
use crate::plan::Help;
use crate::plan::rejection::Rejection;
use crate::version::Version;

/// The major version of CUDA to suggest packages for when nothing else decides it.
const USUAL_CUDA_MAJOR: u32 = 13;
/// The first major version whose wheels have nvcc.
const FIRST_NVCC_WHEEL: u32 = 13;

pub(super) const ONE_RUNTIME: &str = "two runtimes can give wrong results; use builds for the same one, or leave MKL's threading unset";

/// `toolkit` is the version of the plan's CUDA toolkit, if it has one.
pub(super) fn for_missing(
    resolver: &Resolver,
    library: Library,
    toolkit: Option<Version>,
) -> Vec<Help> {
    let record = library.record();
    let fix = if let Some(pin) = resolver.pin(library) {
        format!("point {} at a folder that holds {library}, or unset it", pin.variable)
    } else {
        let is_in_toolkit = record.role == Role::ToolkitPart && record.program.is_none();
        let vendors = if is_in_toolkit { Library::CUDA.record().pins } else { record.pins };
        let own = format!("RIGUP_{}_ROOT", library.upper());
        let install =
            install_command(resolver, library, toolkit).map(|command| format!("{command}, or "));
        format!("{}set {}", install.unwrap_or_default(), vendors.first().copied().unwrap_or(&own))
    };
    let explain = Library::named(library.name()).map(Help::Explain);
    [fix]
        .into_iter()
        .chain(about_fixed_copy(resolver, library))
        .map(Help::Fix)
        .chain(explain)
        .collect()
}

/// Advice for when an earlier choice has ruled out a usable copy of `library`, or of what it must fit.
fn about_fixed_copy(resolver: &Resolver, library: Library) -> Option<String> {
    let shared = if library.record().role.is_cuda() { Library::CUDA } else { Library::OPENMP };
    let fixed = [library, shared].into_iter().find_map(|library| {
        resolver.screened.get(&library)?.iter().find_map(|verdict| match verdict {
            Err(Rejection::NotTheFixedCopy(fixed)) => Some(fixed),
            _ => None,
        })
    })?;
    Some(match fixed.by {
        Chooser::EarlierCall => format!(
            "{fixed}; run one `Request` for both before any other call, so that they are chosen together"
        ),
        Chooser::Dependency => format!(
            "{fixed}; set RIGUP_{}_ROOT to choose for the whole program",
            fixed.library.upper()
        ),
    })
}

/// The command that fits the user's environment, or else any command that would work.
fn install_command(
    resolver: &Resolver,
    library: Library,
    toolkit: Option<Version>,
) -> Option<String> {
    let (record, target) = (library.record(), &resolver.config.target);
    let packages = record.packages;
    let toolkit = toolkit.map(Version::release).or_else(|| newest_allowed_toolkit(resolver.config));
    let major = toolkit.map_or(USUAL_CUDA_MAJOR, Version::major);
    let archives = match (resolver.requirement(library).link(), packages.static_libraries) {
        (LinkMode::Static, package) if !package.is_empty() => format!(" {package}"),
        _ => String::new(),
    };
    let wheels_lack_it = match record.program {
        Some(_) => major < FIRST_NVCC_WHEEL,
        // NVIDIA's wheels for Windows have no import libraries for the toolkit's parts.
        None => target.is_msvc() && record.role == Role::ToolkitPart,
    };
    let command = |installer| match installer {
        Installer::Pip if !packages.pip.is_empty() && !wheels_lack_it => {
            let release = toolkit.map(|version| format!("=={version}.*")).unwrap_or_default();
            let package =
                packages.pip.replace("{major}", &major.to_string()).replace("{==}", &release);
            // Double quotes are the only kind that every shell takes, cmd.exe included.
            let quote = if package.contains('[') { "\"" } else { "" };
            Some(format!("pip install {quote}{package}{quote}{archives}"))
        }
        Installer::Conda if !packages.conda.is_empty() => {
            let cuda = toolkit.filter(|_| record.role.is_cuda());
            let cuda = cuda.map(|version| format!(" cuda-version={version}")).unwrap_or_default();
            Some(format!("conda install -c conda-forge {}{cuda}{archives}", packages.conda))
        }
        Installer::Apt(arch) if !packages.apt.is_empty() && target.os() == Os::Elf => {
            Some(format!(
                "apt install {}{}",
                packages.apt,
                arch.map(|arch| format!(":{arch}")).unwrap_or_default()
            ))
        }
        _ => None,
    };
    // A distribution's CUDA packages would not match a toolkit that is already installed.
    let preferred = Some(resolver.discovery.installer)
        .filter(|installer| !(matches!(installer, Installer::Apt(_)) && record.role.is_cuda()));
    preferred
        .into_iter()
        .chain([Installer::Pip, Installer::Conda, Installer::Apt(None)])
        .find_map(command)
}

/// The newest major version that the bounds on `cuda` allow. If they allow only some of its minor
/// versions, the newest of those is given too.
fn newest_allowed_toolkit(config: &Config) -> Option<Version> {
    let cuda = config.requirements.get(&Library::CUDA).filter(|cuda| !cuda.versions.is_empty())?;
    let allows = |major, minor| cuda.unmet_bounds(Some(Version::new(major, minor, 0))).is_none();
    (11..=USUAL_CUDA_MAJOR).rev().find_map(|major| {
        match (0..10).rfind(|&minor| allows(major, minor))? {
            _ if allows(major, u32::MAX) => Version::from_parts([major]),
            minor => Version::from_parts([major, minor]),
        }
    })
}
