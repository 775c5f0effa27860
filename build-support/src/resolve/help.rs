//! The advice that a user gets when a library is missing.

use std::path::Path;

use super::Resolver;
use crate::catalog::packages::{USUAL_CUDA_MAJOR, Wanted};
use crate::catalog::{Library, Role, WheelKind, blas};
use crate::config::{Chooser, Config, LinkMode};
use crate::discover::{Defect, Installer, Origin};
use crate::plan::Missing;
use crate::plan::rejection::Rejection;
use crate::text::show;
use crate::version::Version;

pub(super) const ONE_RUNTIME: &str = "two runtimes can give wrong results; use builds for the same one, or leave MKL's threading unset";

/// Adds the advice to `missing`. `toolkit` is the version of the plan's CUDA toolkit, if it has one.
pub(super) fn advise(resolver: &Resolver, missing: &mut Missing, toolkit: Option<Version>) {
    let library = missing.library;
    if let Some(advice) = to_activate(resolver, library) {
        return missing.fixes.push(advice);
    }
    // If the user has named a provider, installing another one would not help.
    let named = resolver.config.blas.provider.as_ref().filter(|provider| {
        library == Library::BLAS
            || library == Library::LAPACK && provider.value.record().maths.has_lapack
    });
    let library = named.map_or(library, |provider| provider.value);
    let record = library.record();
    let toolkit = toolkit.map(Version::release).or_else(|| newest_allowed_toolkit(resolver.config));
    let command = resolver.discovery.install_command.as_deref();
    let bounds = resolver.requirement(library).versions.iter();
    let last_cuda = bounds.filter_map(|bounds| record.packages.last_cuda(&bounds.value)).min();
    let toolkit = toolkit.or_else(|| Version::from_parts(last_cuda));
    if let Some(last) = last_cuda
        && toolkit.is_some_and(|toolkit| toolkit.major() > last)
    {
        return missing.fixes.push(format!(
            "no such release of {library} is built for a CUDA after {last}; allow a newer release, or use CUDA {last}, as with `{} cuda@{last}`",
 command.unwrap_or("rigup install")
        ));
    }
    let wanted = Wanted {
        target: &resolver.config.target,
        cuda_major: toolkit.map_or(USUAL_CUDA_MAJOR, Version::major),
        is_static: resolver.requirement(library).link() == LinkMode::Static,
    };
    let own = format!("RIGUP_{}_ROOT", library.upper());
    let fix = match resolver.pin(library).map(|pin| &pin.variable) {
        Some(Origin::Project) => format!("set {own} to use a copy from outside the project"),
        Some(variable) => match below_pin(resolver, library) {
            Some(root) => format!("set {variable} to {}", show(root)),
            None => format!("point {variable} at a folder that holds {library}, or unset it"),
        },
        None => {
            let is_in_toolkit = record.role == Role::ToolkitPart && record.program.is_none();
            let vendors =
                if is_in_toolkit { Library::CUDA.record().places.pins } else { record.places.pins };
            let install = install_command(resolver, library, &wanted, toolkit);
            let install = install.map(|command| format!("{command}, or ")).unwrap_or_default();
            format!("{install}set {}", vendors.first().copied().unwrap_or(&own))
        }
    };
    let arguments = rigup_install(resolver, library, &wanted, toolkit);
    missing.install =
        command.zip(arguments).map(|(command, arguments)| format!("{command} {arguments}"));
    missing.fixes.push(fix);
    missing.fixes.extend(about_fixed_copy(resolver, library));
}

/// How to use an environment in the project that has `library`, if that is not active.
pub(super) fn to_activate(resolver: &Resolver, library: Library) -> Option<String> {
    let providers = blas::PROVIDERS.into_iter().filter(|_| blas::STANDARDS.contains(&library));
    let unpinned = providers.chain([library]).filter(|&own| resolver.pin(own).is_none());
    unpinned.flat_map(|own| resolver.candidates(own)).find_map(|copy| match &copy.defect {
        Some(Defect::Inactive(environment)) => Some(environment.advice()),
        _ => None,
    })
}

/// The root of a usable copy somewhere under the folder that pins `library`.
fn below_pin<'a>(resolver: &'a Resolver, library: Library) -> Option<&'a Path> {
    let mut copies = resolver.candidates(library).iter().zip(resolver.screened.get(&library)?);
    copies.find_map(|(copy, verdict)| match verdict {
        Err(Rejection::OutsidePin { pin, .. }) if copy.root.starts_with(&pin.path) => {
            Some(&*copy.root)
        }
        _ => None,
    })
}

/// The arguments with which `rigup install` would supply `library`, if it can.
fn rigup_install(
    resolver: &Resolver,
    library: Library,
    wanted: &Wanted,
    toolkit: Option<Version>,
) -> Option<String> {
    let record = library.record();
    let pinned_by = |library| resolver.pin(library).map(|pin| &pin.variable);
    let is_overridden = pinned_by(library).is_some_and(|origin| *origin != Origin::Project);
    if is_overridden || !record.is_installable(wanted) {
        return None;
    }
    let is_in_toolkit = record.packages.wheel_kind == WheelKind::Toolkit;
    let bounds = resolver.requirement(library).versions.iter().filter(|_| !is_in_toolkit);
    let bounds = Vec::from_iter(bounds.map(|bounds| bounds.value.to_string().replace(' ', "")));
    // The project's own toolkit stays as it is, unless that is what does not fit.
    let keeps_toolkit =
        library != Library::CUDA && pinned_by(Library::CUDA) == Some(&Origin::Project);
    let toolkit = toolkit.filter(|_| record.role.is_cuda() && !keeps_toolkit);

    let mut words = Vec::from_iter(wanted.is_static.then(|| "--static".to_owned()));
    if !bounds.is_empty() {
        words.push(quoted(format!("{library}@{}", bounds.join(","))));
    } else if library != Library::CUDA || toolkit.is_none() {
        words.push(library.to_string());
    }
    words.extend(toolkit.map(|release| format!("cuda@{release}")));
    let words = words.join(" ");
    // The bare name would bring the copy that the project has already, or perhaps a wrong version.
    let is_futile =
        pinned_by(library).is_some() || !resolver.requirement(library).versions.is_empty();
    Some(words).filter(|words| words != library.name() || !is_futile)
}

/// Double quotes are the only kind that every shell takes, cmd.exe included.
fn quoted(word: String) -> String {
    if word.contains(['[', '<', '>', '*', ',']) { format!("\"{word}\"") } else { word }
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
    wanted: &Wanted,
    toolkit: Option<Version>,
) -> Option<String> {
    let (record, target) = (library.record(), wanted.target);
    let (packages, installers) = (record.packages, &resolver.discovery.installers);
    // The release of a part of the toolkit follows from the toolkit's.
    let is_in_toolkit = packages.wheel_kind == WheelKind::Toolkit;
    let bounds = resolver.requirement(library).versions.iter().filter(|_| !is_in_toolkit);
    let range = Vec::from_iter(bounds.map(|bounds| bounds.value.as_range())).join(",");
    let words = |names: Vec<String>, version: &str| {
        Vec::from_iter(names.into_iter().map(|name| quoted(name + version))).join(" ")
    };
    installers.order.iter().find_map(|installer| match installer {
        Installer::Pip if packages.wheel_kind == WheelKind::OwnVersions && !range.is_empty() => {
            None
        }
        Installer::Pip => {
            let release = toolkit.filter(|_| is_in_toolkit).map(|version| format!("=={version}.*"));
            let wheels = words(record.wheels(wanted).ok()?, release.as_ref().unwrap_or(&range));
            Some(format!("{} {wheels}", installers.pip))
        }
        Installer::Conda => {
            let cuda = toolkit.filter(|_| record.role.is_cuda());
            let cuda = cuda.map(|version| format!(" cuda-version={version}")).unwrap_or_default();
            let names = words(record.conda_packages(wanted).ok()?, &range);
            Some(format!("{} {names}{cuda}", installers.conda))
        }
        // Debian has only one release of each.
        Installer::Apt if !range.is_empty() => None,
        Installer::Apt => {
            let arch = installers.debian_arch.map(|arch| format!(":{arch}")).unwrap_or_default();
            Some(format!("apt install {}{arch}", packages.apt(target)?))
        }
    })
}

/// The newest major version that the bounds on `cuda` and `nvcc` allow. If they allow only some of its minor
/// versions, the newest of those is given too.
fn newest_allowed_toolkit(config: &Config) -> Option<Version> {
    let numbered = [Library::CUDA, Library::NVCC].map(|own| config.requirements.get(&own));
    let bounded = numbered.iter().flatten().filter(|own| !own.versions.is_empty());
    bounded.clone().next()?;
    let allows = |major, minor| {
        bounded.clone().all(|own| own.unmet_bounds(Some(Version::new(major, minor, 0))).is_none())
    };
    (11..=USUAL_CUDA_MAJOR).rev().find_map(|major| {
        match (0..10).rfind(|&minor| allows(major, minor))? {
            _ if allows(major, u32::MAX) => Version::from_parts([major]),
            minor => Version::from_parts([major, minor]),
        }
    })
}
