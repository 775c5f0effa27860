//! Checks that a platform's part of the lock is whole, and has what `rigup.toml` asks for.

use anyhow::{Result, bail};
use rigup::host::project::LOCK_FILE;

use super::lock::Locked;
use crate::driver::Driver;
use crate::environment::choice;
use crate::environment::wish::{Wish, Wishes};
use crate::environment::{MEND_LOCK, Package, Registry, Spec, tools};

/// Says which package is missing, or has a version that `wishes` do not allow. If none is,
/// it returns the wheels that `wishes` ask for. The rest of its wheels are their dependencies.
pub(super) fn check_wishes(locked: &Locked, wishes: &Wishes) -> Result<Vec<Spec>> {
    let choice = choice::choose(wishes, &locked.settled(), Driver::default)?;
    let mut wheels = Vec::new();
    for (library, source) in &choice.libraries {
        match locked.source.get(library.name()) {
            Some(registry) if *registry == source.registry => {}
            None if !wishes.contains_key(library) => continue,
            _ => bail!("it lacks {library}"),
        }
        for spec in source.specs.iter().filter(|spec| !spec.is_extra) {
            check_spec(locked.packages(source.registry), spec)?;
            wheels.extend((source.registry == Registry::Pip).then(|| spec.clone()));
        }
    }
    for (_, spec) in tools::specs(wishes)? {
        check_spec(&locked.tools, &spec)?;
    }
    Ok(wheels)
}

/// Whether `locked` has all that `wishes` ask for, and all that those need.
pub(super) fn covers(locked: &Locked, wishes: &Wishes) -> bool {
    check_wishes(locked, &choice::with_needs(wishes)).is_ok()
}

/// Does what [`check_wishes`] does, for a part that was locked for exactly `wishes`.
pub(super) fn check_part(locked: &Locked, wishes: &Wishes) -> Result<()> {
    check_wishes(locked, wishes)?;
    for (library, &registry) in &locked.source {
        if locked.packages(registry).is_empty() {
            bail!("it lacks the packages of {library}");
        }
    }
    let own_tools = tools::own().filter(|_| !locked.source.is_empty());
    for (_, spec) in tools::specs(&own_tools.map(|tool| (tool, Wish::default())).collect())? {
        check_spec(&locked.tools, &spec)?;
    }
    Ok(())
}

fn check_spec(packages: &[Package], spec: &Spec) -> Result<()> {
    match packages.iter().find(|package| spec.names(package)) {
        Some(package) if spec.allows(package) => Ok(()),
        Some(package) => bail!("it has {} {}, and not {spec}", package.name, package.version),
        None => bail!("it lacks {}", spec.name),
    }
}

/// A client would accept any file for a package that has no hash.
pub(super) fn check_hashes(locked: &Locked) -> Result<()> {
    let toolchains = locked.toolchain.as_deref().into_iter().chain(locked.cross.values());
    for package in locked.parts().chain(toolchains).flat_map(Locked::all_packages) {
        let are_hashes = package.sha256.iter().all(|hash| is_sha256(&hash.0));
        if package.sha256.is_empty() || !are_hashes {
            bail!(
                "{LOCK_FILE} has no valid SHA-256 hash for {}\n  help: {MEND_LOCK}",
                package.name
            );
        }
    }
    Ok(())
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
