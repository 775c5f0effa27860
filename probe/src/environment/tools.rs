//! The tools that a build runs or loads. They are wheels, in an environment of their own.

use anyhow::Result;
use rigup::catalog::Platform;
use rigup::host::Host;
use rigup::plan::Origin;
use rigup::tools::for_build;
use rigup::tools::libclang::{self, LIBCLANG};
use rigup::{Library, Record, Version};

use super::Spec;
use super::wish::{Wish, Wishes};
use crate::names::{self, PATCHELF};

/// The tools that rigup itself needs, which every project locks.
pub(crate) fn own() -> impl Iterator<Item = Library> {
    names::all().filter(|tool| [LIBCLANG.name, PATCHELF.name].contains(&tool.name()))
}

/// Whether the system has `tool`, so that it is found with nothing activated.
pub(crate) fn is_in_system(tool: &Record) -> bool {
    for_build::find(&Host::real(), tool).iter().any(|(_, origin)| *origin == Origin::StandardRoot)
}

/// Whether a build that is started here would get a copy of `tool` that suits `wish`.
pub(crate) fn is_at_hand(tool: Library, wish: &Wish) -> bool {
    let host = Host::real();
    if tool.name() == LIBCLANG.name {
        return host.var(libclang::VARIABLE).is_some() || !libclang::copies(&host).is_empty();
    }
    let answer = host.which(tool.name()).and_then(|path| host.run(&path, &["--version"]).ok());
    let Some(version) = answer.and_then(|text| Version::find_in(&text)) else { return false };
    wish.bounds().is_none_or(|bounds| version.matches(bounds).unwrap_or(false))
}

/// The wheel of each tool among `wishes` that has one for the target.
pub(crate) fn specs(wishes: &Wishes) -> Result<Vec<(Library, Spec)>> {
    let platform = Platform::of(&crate::target::current());
    let mut specs = Vec::new();
    for (&tool, wish) in wishes {
        let wheel = tool.record().packages.pip;
        if names::is_tool(tool) && platform.is_some_and(|own| wheel.platforms.contains(&own)) {
            specs.push((tool, Spec::new(wheel.names, &wish.range()?)));
        }
    }
    Ok(specs)
}
