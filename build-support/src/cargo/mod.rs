//! Tells Cargo about a plan: link lines, cfgs, rerun triggers and metadata.

mod alias;
pub(crate) mod directives;
mod dlls;
mod force_link;
mod import_stub;
pub(crate) mod link;
pub(crate) mod loads;
pub(crate) mod rpath;
mod symbols;
pub(crate) mod watch;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::host::Host;

use crate::plan::format;
use crate::{Error, Library, Plan};

/// The `links` metadata key under which a build script passes its plan on.
const PLAN_KEY: &str = "rigup_plan";

/// All that [`Request::run`](crate::Request::run) prints.
pub(crate) fn everything(host: &Host, plan: &Plan) -> Result<(), Error> {
    let libraries = plan.found().map(|found| found.library).collect::<Vec<_>>();
    link::link(host, plan, &libraries)?;
    cfgs(plan)?;
    publish(host, plan)
}

/// Sets `rigup_NAME` for each library of the plan, and declares it for every other.
pub(crate) fn cfgs(plan: &Plan) -> Result<(), Error> {
    let found = || plan.found().map(|found| found.library);
    for library in Library::all().chain(found()).chain(plan.missing().map(|missing| missing.0)) {
        directives::emit("rustc-check-cfg", &format!("cfg({})", library.cfg()))?;
    }
    found().try_for_each(|library| directives::emit("rustc-cfg", &library.cfg()))
}

/// Shows the plan's warnings, passes it to direct dependents, and watches what it came from.
pub(crate) fn publish(host: &Host, plan: &Plan) -> Result<(), Error> {
    plan.warnings().for_each(directives::warn);
    pass_on(plan)?;
    watch::watch(host)
}

pub(crate) fn pass_on(plan: &Plan) -> Result<(), Error> {
    plans().push(plan.clone());
    directives::emit("metadata", &format!("{PLAN_KEY}={}", format::write_line(plan)))
}

/// The plans that direct dependencies passed on, of those whose `links` name begins with `prefix`.
pub(crate) fn passed_on(host: &Host, prefix: &str) -> Result<Vec<Plan>, Error> {
    let (prefix, suffix) = (format!("DEP_{prefix}"), format!("_{}", PLAN_KEY.to_ascii_uppercase()));
    let names = host
        .var_names()
        .into_iter()
        .filter(|name| name.starts_with(&prefix) && name.ends_with(&suffix));
    let read = |name: String| {
        let text = host.cargo_var(&name).unwrap_or_default();
        format::read(&text)
            .map_err(|reason| Error::input(format!("cannot read the plan in {name}: {reason}")))
    };
    names.map(read).collect()
}

impl Plan {
    /// The plan that `rigup-plan` made for the whole dependency graph.
    ///
    /// Cargo passes it only to direct dependents, so the crate must depend on `rigup-plan` or on
    /// a `rigup-NAME-sys` crate.
    ///
    /// # Errors
    ///
    /// The crate has no such dependency.
    pub fn inherited() -> Result<Self, Error> {
        passed_on(&Host::real(), "RIGUP_")?.into_iter().next().ok_or_else(|| {
            Error::input(
                "no plan was passed to this build script; add `rigup-plan` to [dependencies]",
            )
        })
    }
}

/// The plans that this run of the script has acted on.
pub(crate) fn plans() -> MutexGuard<'static, Vec<Plan>> {
    static PLANS: Mutex<Vec<Plan>> = Mutex::new(Vec::new());
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A `cc::Build` that works in `dir` and leaves the link lines to its caller.
pub(crate) fn quiet_cc(dir: &Path) -> cc::Build {
    let mut build = cc::Build::new();
    build.out_dir(dir).cargo_metadata(false).warnings(false);
    build
}
