//! `rpath()`: decides which plans a program's run path has to serve.

use crate::cargo::{self, metadata, watch};
use crate::catalog::{Library, Role};
use crate::config::Request;
use crate::error::Error;
use crate::host::Host;
use crate::host::target::{Os, Target};
use crate::plan::Plan;

/// Makes the programs of this crate find their libraries when they are run outside Cargo.
///
/// Call it in the build script of the final crate, after any request that the script runs. A
/// linker argument from a dependency never reaches the binary, so a library cannot do this for you.
///
/// The run path begins with the folders of this script's plans, and of the plans that direct
/// dependencies passed on. Cargo tells a build script nothing about deeper dependencies, so rigup
/// searches for all other libraries too, and adds their folders at the end. On Windows, which has
/// no run path, this does nothing.
pub fn rpath() {
    try_rpath(&Host::real()).unwrap_or_else(|error| error.exit());
}

fn try_rpath(host: &Host) -> Result<(), Error> {
    let target = Target::current(host);
    if target.os() == Os::Windows || !target.has_shared_libraries() {
        return Ok(());
    }
    let mut plans = metadata::own_plans().clone();
    plans.extend(metadata::passed_on(host, "")?);
    let is_unknown = |library: &Library| !plans.iter().any(|plan| plan.has(*library));
    let guesses: Vec<Plan> =
        Library::all().filter(is_unknown).filter_map(|library| guess(host, library)).collect();
    cargo::rpath::emit(&target, &[plans, guesses].concat())?;
    watch::watch(host)
}

/// The plan that a deeper dependency would make if it asked for `library`.
fn guess(host: &Host, library: Library) -> Option<Plan> {
    let record = library.record();
    if record.libraries.is_empty() || record.is_driver {
        return None;
    }
    // Whether a CUDA library is required can decide the toolkit, so it is asked for as a dependency would.
    let request = if record.role.is_cuda() {
        Request::new().require(library)
    } else {
        Request::new().optional(library)
    };
    // A variable that makes no sense is left for the dependency to report, if there is one.
    let plan = request.plan(host).ok()?;
    // Every conda environment has an OpenMP runtime. That is no reason to put all its libraries first.
    let own = plan.get(library)?.run_time.objects.last();
    let system_has_runtime =
        record.role == Role::OpenMp && own.is_some_and(|runtime| runtime.namesake_dir.is_some());
    (!system_has_runtime).then_some(plan)
}
