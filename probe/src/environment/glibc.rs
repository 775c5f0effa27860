//! The version of the C library that a lock must suit.

use std::process::Command;
use std::time::Duration;

use rigup::Version;

use crate::process::run_tool;

/// RHEL 8 has this, and current releases of CUDA and MKL need it.
pub(crate) const BASELINE: Version = Version::new(2, 28, 0);

/// The version to choose packages for. It is `None` if they can be chosen for this machine itself,
/// because that has no glibc or an even older one.
pub(super) fn for_lock() -> Option<Version> {
    let is_older = !crate::target::is_cross() && here().is_some_and(|own| own < BASELINE);
    (super::is_for_linux() && !is_older).then_some(BASELINE)
}

/// The version of this machine's glibc, if it has one.
pub(crate) fn here() -> Option<Version> {
    let answer = run_tool(Command::new("getconf").arg("GNU_LIBC_VERSION"), Duration::from_secs(10));
    Version::find_in(&answer.ok()?)
}
