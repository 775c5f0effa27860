//! Finds libclang. It is searched for like any other library, but for the build machine, and it
//! is no part of a plan.

use std::path::PathBuf;

use super::{SearchContext, search_library};
use crate::catalog::{Record, packages};
use crate::host::Host;
use crate::host::target::Target;

pub(crate) const VARIABLE: &str = "LIBCLANG_PATH";

pub(crate) const LIBCLANG: Record = Record {
    libraries: &["clang"],
    standard_roots: &["usr/lib/llvm-*", "usr/lib/llvm*", "usr/lib64/llvm*"],
    extra_lib_dirs: &["native"],
    wheel_dirs: &["clang"],
    packages: packages("libclang", "libclang", "libclang-dev"),
    ..Record::new("libclang")
};

/// The usable copies, best first.
pub(crate) fn copies(host: &Host) -> Vec<PathBuf> {
    let mut context = SearchContext::new(host, Target::host(host));
    context.sysroot = None;
    let candidates = search_library(&context, LIBCLANG.into(), &[], &[]).candidates;
    let usable = candidates.iter().filter(|candidate| candidate.defect.is_none());
    usable.filter_map(|candidate| Some(candidate.shared()?.path.clone())).collect()
}

/// Whether `path`, the value of [`VARIABLE`], is a file or a folder with a libclang in it.
pub(crate) fn is_at(host: &Host, path: &std::path::Path) -> bool {
    host.is_file(path) || host.list(path).iter().any(|name| name.contains("clang"))
}
