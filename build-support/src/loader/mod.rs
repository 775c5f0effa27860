//! ELF facts, and how the dynamic loader resolves them.

pub(crate) mod elf;
#[cfg(feature = "probe")]
pub(crate) mod inspect;

use std::path::Path;

use crate::host::Host;

/// Whether `file` is, or links to, a stub: a library that can be linked against and cannot run.
/// Vendors keep those in a folder called `stubs`.
pub(crate) fn is_stub(host: &Host, file: &Path) -> bool {
    let is_in_stubs = |file: &Path| file.parent().is_some_and(|dir| dir.ends_with("stubs"));
    is_in_stubs(file) || is_in_stubs(&host.real_path(file))
}
