//! `rpath()`: decides which plans a program's run path has to serve.

use crate::cargo::rpath::{RunPath, run_path};
use crate::cargo::{self, directives, metadata, relocate, watch};
use crate::catalog::{Library, Role};
use crate::config::{Request, Rpath};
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
///
/// For a run path that holds on other machines, see [`Rpath`].
pub fn rpath() {
    Rpath::absolute().emit();
}

impl Rpath {
    /// Gives this run path to the programs and shared libraries of this crate.
    ///
    /// Call it in the build script of the final crate, as you would [`rpath`]. A failure ends the
    /// script with a report.
    pub fn emit(self) {
        try_rpath(&Host::real(), self).unwrap_or_else(|error| error.exit());
    }
}

fn try_rpath(host: &Host, asked: Rpath) -> Result<(), Error> {
    let rpath = Rpath::from_variable(host)?.unwrap_or(asked);
    let target = Target::current(host);
    if target.os() == Os::Windows || !target.has_shared_libraries() {
        return Ok(());
    }
    let mut plans = metadata::own_plans().clone();
    plans.extend(metadata::passed_on(host, "")?);
    let is_unknown = |library: &Library| !plans.iter().any(|plan| plan.has(*library));
    let guesses: Vec<Plan> =
        Library::all().filter(is_unknown).filter_map(|library| guess(host, library)).collect();
    let known = run_path(&plans)?.dirs;
    let RunPath { dirs, warning } = run_path(&[plans, guesses].concat())?;
    let warning = warning.filter(|_| rpath == Rpath::absolute());
    relocate::warnings(host, &rpath, &known)
        .iter()
        .chain(&warning)
        .for_each(|text| directives::warn(text));
    cargo::rpath::emit(&target, &relocate::entries(host, &target, &rpath, &dirs)?)?;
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
