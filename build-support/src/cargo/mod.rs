//! Tells Cargo about a plan: link lines, cfgs, run paths, metadata and rerun triggers.

mod agreement;
mod alias;
mod deferred;
pub(crate) mod directives;
mod force_link;
mod import_library;
mod import_stub;
pub(crate) mod layout;
pub(crate) mod link;
pub(crate) mod metadata;
pub(crate) mod starting;
pub(crate) mod static_program;
pub mod store;
pub(crate) mod watch;

use std::path::Path;

use crate::catalog::Library;
use crate::error::Error;
use crate::plan::Plan;

/// Declares `cfg(rigup_NAME)` for each of `libraries`.
pub(crate) fn declare_cfgs(libraries: impl IntoIterator<Item = Library>) -> Result<(), Error> {
    libraries.into_iter().try_for_each(|library| {
        directives::emit_at_end("rustc-check-cfg", &format!("cfg({})", library.cfg()))
    })
}

/// Sets `cfg(rigup_NAME)` for each library of the plan.
pub(crate) fn set_cfgs(plan: &Plan) -> Result<(), Error> {
    plan.found().try_for_each(|found| directives::emit("rustc-cfg", &found.library.cfg()))
}

/// A `cc::Build` that writes into `dir` and prints nothing to Cargo.
pub(crate) fn quiet_cc(dir: &Path) -> cc::Build {
    let mut build = cc::Build::new();
    build.out_dir(dir).cargo_metadata(false).warnings(false);
    build
}
