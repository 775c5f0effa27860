//! What to type when a library is missing.

use crate::host::target::Os;

use crate::catalog::Role;
use crate::config::{Installer, LinkMode, Settings};
use crate::discover::roots::Pin;
use crate::{Library, Version};

/// The major version for add-ons' wheels when there is no toolkit to go by.
const USUAL_CUDA_MAJOR: u32 = 13;

pub(super) const ONE_RUNTIME: &str = "two runtimes can give wrong results; use builds for the same one, or leave MKL's threading unset";

pub(super) fn fixes(
    settings: &Settings,
    library: Library,
    toolkit: Option<Version>,
    pin: Option<&Pin>,
) -> Vec<String> {
    let record = library.record();
    let mut fixes = Vec::new();
    if let Some(pin) = pin {
        fixes.push(format!("point {} at a folder that holds {library}, or unset it", pin.variable));
    } else {
        let own = format!("RIGUP_{}_ROOT", library.upper());
        let is_part = record.role == Role::ToolkitPart && record.program.is_none();
        let variable =
            is_part.then_some("CUDA_HOME").or(record.pins.first().copied()).unwrap_or(&own);
        let install =
            install_command(settings, library, toolkit).map(|command| format!("{command}, or "));
        fixes.push(format!("{}set {variable}", install.unwrap_or_default()));
    }
    if Library::all().any(|listed| listed == library) {
        fixes.push(format!("`rigup explain {library}` lists every place that was searched"));
    }
    fixes
}

/// The command that fits the user's environment, or else any that would work.
fn install_command(
    settings: &Settings,
    library: Library,
    toolkit: Option<Version>,
) -> Option<String> {
    let packages = library.record().packages;
    let toolkit = toolkit.map(Version::release).or_else(|| asked_toolkit(settings));
    let major = toolkit.map_or(USUAL_CUDA_MAJOR, Version::major);
    let is_static = settings.requirements[&library].link() == LinkMode::Static;
    let static_mkl = if is_static && library == Library::MKL { " mkl-static" } else { "" };
    // The wheels of CUDA 12 have no nvcc, and those for Windows no import libraries for these parts.
    let wheels_lack_it = match library == Library::NVCC {
        true => major < 13,
        false => settings.target.is_msvc() && library.record().role == Role::ToolkitPart,
    };
    let command = |installer| match installer {
        Installer::Pip if packages.pip.is_empty() || wheels_lack_it => None,
        Installer::Pip => {
            let release = toolkit.map(|version| format!("=={version}.*")).unwrap_or_default();
            let package =
                packages.pip.replace("{major}", &major.to_string()).replace("{==}", &release);
            let quote = if package.contains('[') { "\"" } else { "" };
            Some(format!("pip install {quote}{package}{quote}{static_mkl}"))
        }
        Installer::Conda => (!packages.conda.is_empty()).then(|| {
            let cuda = toolkit.filter(|_| library.record().role.is_cuda());
            let cuda = cuda.map(|version| format!(" cuda-version={version}")).unwrap_or_default();
            format!("conda install -c conda-forge {}{cuda}{static_mkl}", packages.conda)
        }),
        Installer::Apt(suffix) => (!packages.apt.is_empty() && settings.target.os() == Os::Elf)
            .then(|| format!("apt install {}{suffix}", packages.apt)),
    };
    // A distribution's CUDA would not match a toolkit that is already there.
    let preferred = Some(settings.installer).filter(|installer| {
        !matches!(installer, Installer::Apt(_)) || !library.record().role.is_cuda()
    });
    preferred
        .into_iter()
        .chain([Installer::Pip, Installer::Conda, Installer::Apt("")])
        .find_map(command)
}

/// The newest major version that the bounds on `cuda` allow, with a minor one if they need that.
fn asked_toolkit(settings: &Settings) -> Option<Version> {
    let bounds = &settings
        .requirements
        .get(&Library::CUDA)
        .filter(|requirement| !requirement.versions.is_empty())?
        .versions;
    let allows = |major, minor| {
        bounds.iter().all(|bound| bound.value.accepts(Version::new(major, minor, 0)))
    };
    (11..=USUAL_CUDA_MAJOR).rev().find_map(|major| {
        match (0..10).rfind(|&minor| allows(major, minor))? {
            _ if allows(major, u32::MAX) => Version::from_parts([major]),
            minor => Version::from_parts([major, minor]),
        }
    })
}
