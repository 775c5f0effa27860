//! Finds libclang. It is searched for like any other library, but for the build machine, and it
//! is no part of a plan.

use std::path::PathBuf;

use super::{Candidate, ProjectInstalls, SearchContext, search_library};
use crate::catalog::{Package, Packages, Platform, Record};
use crate::config::Requirement;
use crate::host::Host;
use crate::host::target::Target;

pub(crate) const VARIABLE: &str = "LIBCLANG_PATH";

pub(crate) const LIBCLANG: Record = Record {
    libraries: &["clang"],
    standard_roots: &["usr/lib/llvm-*", "usr/lib/llvm*", "usr/lib64/llvm*"],
    extra_lib_dirs: &["native"],
    wheel_dirs: &["clang"],
    packages: Packages::new(
        Package::new("libclang", Platform::ALL),
        Package::new("libclang", Platform::ALL),
        "libclang-dev",
    ),
    ..Record::new("libclang")
};

/// The usable copies, best first.
pub(crate) fn copies(host: &Host) -> Vec<PathBuf> {
    // A project that is not installed is reported when its plan is made.
    let usable = search(host, ProjectInstalls::current(host).unwrap_or_default());
    usable.iter().filter_map(|candidate| Some(candidate.shared()?.path.clone())).collect()
}

/// Whether a build finds a copy with no environment active and no variable set.
#[cfg(feature = "probe")]
pub(crate) fn is_in_system(host: &Host) -> bool {
    let usable = search(host, ProjectInstalls::default());
    usable.iter().any(|candidate| candidate.origin == super::Origin::StandardRoot)
}

fn search(host: &Host, project: ProjectInstalls) -> Vec<Candidate> {
    let mut context = SearchContext::new(host, Target::host(host)).in_project(project);
    context.sysroot = None;
    let mut candidates =
        search_library(&context, LIBCLANG.into(), &[], &Requirement::default()).candidates;
    candidates.retain(|candidate| candidate.defect.is_none());
    candidates
}

/// Whether `path`, the value of [`VARIABLE`], is a file or a folder with a libclang in it.
pub(crate) fn is_at(host: &Host, path: &std::path::Path) -> bool {
    host.is_file(path) || host.list(path).iter().any(|name| name.contains("clang"))
}
