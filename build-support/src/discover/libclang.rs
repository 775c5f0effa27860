//! libclang is found as any other library is, but for the host, and outside any plan.

use std::path::PathBuf;

use crate::host::Host;
use crate::host::target::Target;

use super::search_library;
use crate::catalog::{Record, packages};
use crate::discover::roots::SearchContext;

pub(crate) const LIBCLANG: Record = Record {
    libraries: &["clang"],
    standard: &["usr/lib/llvm-*", "usr/lib/llvm*", "usr/lib64/llvm*"],
    more_lib: &["native"],
    wheel_dirs: &["clang"],
    packages: packages("libclang", "libclang", "libclang-dev"),
    ..Record::new("libclang")
};

/// Its usable copies, best first.
pub(crate) fn copies(host: &Host) -> Vec<PathBuf> {
    let mut context = SearchContext::new(host, Target::host(host));
    context.sysroot = None;
    let candidates = search_library(&context, LIBCLANG.into(), &[], &[]).candidates;
    candidates
        .iter()
        .filter(|candidate| candidate.fault.is_none())
        .filter_map(|candidate| Some(candidate.shared()?.path.clone()))
        .collect::<Vec<_>>()
}
