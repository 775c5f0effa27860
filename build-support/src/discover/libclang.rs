//! libclang is found as any other library is, but for the host, and outside any plan.

use std::path::PathBuf;

use crate::host::Door;
use crate::host::target::Target;

use super::gather;
use crate::catalog::{Record, packages};
use crate::discover::roots::Ground;

pub(crate) const LIBCLANG: Record = Record {
    libraries: &["clang"],
    standard: &["usr/lib/llvm-*", "usr/lib/llvm*", "usr/lib64/llvm*"],
    more_lib: &["native"],
    wheel_dirs: &["clang"],
    packages: packages("libclang", "libclang", "libclang-dev"),
    ..Record::new("libclang")
};

/// Its usable copies, best first.
pub(crate) fn copies(door: &Door) -> Vec<PathBuf> {
    let mut ground = Ground::new(door, Target::host(door));
    ground.sysroot = None;
    let candidates = gather(&ground, LIBCLANG.into(), &[], &[]).candidates;
    candidates
        .iter()
        .filter(|candidate| candidate.fault.is_none())
        .filter_map(|candidate| Some(candidate.shared()?.path.clone()))
        .collect::<Vec<_>>()
}
