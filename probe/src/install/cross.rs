//! Installs what a cross build needs on this machine: the compilers, and the libraries of build scripts.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use rigup::{Found, Library};

use super::lock::Locked;
use super::setup::{Installed, Setup, from_names};
use super::supply::Supply;
use crate::environment::store::{Prefix, Store};
use crate::environment::wish::{ANY, Wish};
use crate::environment::{Order, Registry};
use crate::graph::invocation::Invocation;
use crate::log::Terminal;
use crate::needs::Needs;
use crate::needs::machine::is_named_by_user;
use crate::target;

/// The environment of the compiler and the C library that `packages` are.
pub(super) fn toolchain(packages: &Locked, store: &Store) -> Result<Prefix> {
    let prefix = target::on_host(|| {
        store.get(&Order::exact(Registry::Conda, &packages.conda, &[]), &Terminal)
    })?;
    prefix.context("conda-forge has no compiler for this machine")
}

/// Completes what is `installed` for the target. `needs` are those of the crates that run on this machine.
/// [`Supply::for_host`] describes the other arguments.
pub(super) fn add_host_side(
    installed: &mut Installed,
    toolchain: Prefix,
    mut needs: Needs,
    invocation: &Invocation,
    workspace: Option<PathBuf>,
    is_recorded: bool,
) -> Result<()> {
    let has_cuda = installed.setup.asked().into_keys().any(|own| own.record().role.is_cuda())
        || installed.installs.prefix_of(Library::CUDA.name()).is_some();
    let plan = if has_cuda { installed.find(Library::CUDA)? } else { None };
    let toolkit = plan.and_then(|plan| plan.get(Library::CUDA).and_then(Found::version));
    if let Some(version) = toolkit.filter(|_| !is_named_by_user(Library::NVCC)) {
        let wish = Wish::of_version(&version.release().to_string());
        needs.add_other("the target's toolkit", Library::NVCC, wish);
    }
    let for_host = target::on_host(|| {
        // The project has one record for this machine, which plain Cargo reads too.
        let earlier =
            workspace.as_deref().and_then(|root| Setup::read(root).demand).unwrap_or_default();
        for (library, wish) in from_names(&earlier.installed) {
            needs.add_other(
                "an earlier install",
                library,
                Wish { version: ANY.to_owned(), ..wish },
            );
        }
        Supply::for_host(invocation, needs, workspace, is_recorded)?.install_own()
    })?;

    let nvcc = Library::NVCC.name();
    for (_, libraries) in &mut installed.installs.prefixes {
        libraries.retain(|name| name != nvcc);
    }
    let of_host =
        for_host.installs.prefix_of(nvcc).map(|dir| (dir.to_owned(), vec![nvcc.to_owned()]));
    installed.installs.prefixes.extend(of_host.filter(|_| toolkit.is_some()));
    installed.installs.left_out.retain(|name| name != nvcc);
    installed.installs.compiler = Some(toolchain.dir.clone());
    installed.prefixes.push(toolchain);
    installed.for_host = Some(Box::new(for_host));
    Ok(())
}
