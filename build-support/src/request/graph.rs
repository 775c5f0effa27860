//! The build script of `rigup-plan`.

use super::excuse_if_skipped;
use crate::cargo::{directives, metadata, watch};
use crate::catalog::Library;
use crate::config::Request;
use crate::error::Error;
use crate::host::Host;
use crate::plan::Plan;

/// Resolves once for every library that a feature asks for, and passes the plan on.
///
/// A missing library is left for its -sys crate to report, so that Cargo names that crate.
pub fn resolve_graph() {
    if let Err(error) = try_resolve(&Host::real()) {
        error.exit();
    }
}

fn try_resolve(host: &Host) -> Result<(), Error> {
    let mut request = Request::new();
    for library in Library::all() {
        let has_feature = |prefix: &str| {
            host.cargo_var(&format!("CARGO_FEATURE_{prefix}{}", library.upper())).is_some()
        };
        if has_feature("") {
            request = request.require_for(library, format!("feature `{library}`"));
        } else if has_feature("TRY_") {
            request = request.optional(library);
        } else if has_feature("OPT_IN_") {
            request = request.opt_in(library);
        }
    }
    let plan = request.plan(host).or_else(|error| excuse_if_skipped(host, error))?;
    directives::write(&directives::out_dir(host)?.join("summary.rs"), summary(&plan))?;
    plan.warnings().for_each(directives::warn);
    metadata::pass_on(&plan)?;
    watch::watch(host)
}

/// The plan as a Rust expression, for a program that wants to say what it was built with.
fn summary(plan: &Plan) -> String {
    let found = plan.found().map(|found| {
        let (name, origin, root) =
            (found.library.name(), found.origin(), found.root.to_string_lossy());
        let version = found.version.map(|version| version.to_string());
        format!(
            "Entry {{ name: {name:?}, version: {version:?}, place: Ok(({origin:?}, {root:?})) }},\n"
        )
    });
    let missing = plan.missing().map(|(library, reason)| {
        format!("Entry {{ name: {:?}, version: None, place: Err({reason:?}) }},\n", library.name())
    });
    format!("&[\n{}]\n", found.chain(missing).collect::<String>())
}
