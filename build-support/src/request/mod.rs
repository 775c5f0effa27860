//! `Request`: what a build script asks for, and the way from there to a [`Plan`].

pub(crate) mod graph;

use std::collections::BTreeMap;

use crate::host::Host;
use crate::host::target::Target;

use crate::catalog::Role;
use crate::config::Settings;
use crate::discover::roots::{SearchContext, SearchRoot};
use crate::discover::{Search, runtime_places, search_library};
use crate::{Error, Library, Plan, resolve};

/// The libraries that a crate wants. The order of the calls never changes the answer.
///
/// ```no_run
/// use rigup::{Library, Request};
///
/// let plan = Request::new().require(Library::CUBLAS).optional(Library::MKL).run();
/// if let Some(mkl) = plan.get(Library::MKL) {
///     println!("MKL's headers are in {:?}", mkl.include_dirs());
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a request does nothing until it is run or resolved"]
pub struct Request {
    pub(crate) levels: Vec<(Library, Level)>,
    pub(crate) versions: Vec<(Library, String)>,
    pub(crate) symbols: Vec<(Library, String)>,
    target: Option<String>,
}

/// How much a library is wanted. The strongest of several asks counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    OptIn,
    Optional,
    /// With who requires it, if that was said.
    Required(Option<String>),
}

impl Request {
    /// A request for nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The build fails without `library`.
    pub fn require(self, library: Library) -> Self {
        self.level(library, Level::Required(None))
    }

    /// Like [`require`](Self::require), with the reason for error messages: ``"feature `gpu`"``.
    pub fn require_for(self, library: Library, reason: impl Into<String>) -> Self {
        self.level(library, Level::Required(Some(reason.into())))
    }

    /// Uses `library` if it is there. `USE_<LIB>=1` makes it required, and `=0` turns it off.
    pub fn optional(self, library: Library) -> Self {
        self.level(library, Level::Optional)
    }

    /// Leaves `library` off unless `USE_<LIB>=1` requires it.
    pub fn opt_in(self, library: Library) -> Self {
        self.level(library, Level::OptIn)
    }

    /// Accepts only copies of `library` within bounds such as `"12.9"` or `">=12.4, <13"`.
    /// This does not ask for the library.
    pub fn version(mut self, library: Library, requirement: impl Into<String>) -> Self {
        self.versions.push((library, requirement.into()));
        self
    }

    /// Accepts only copies of `library` that export `symbol`. This does not ask for the library.
    pub fn symbol(mut self, library: Library, symbol: impl Into<String>) -> Self {
        self.symbols.push((library, symbol.into()));
        self
    }

    /// Looks for the libraries of another target than the one that is being built.
    pub fn target(mut self, triple: impl Into<String>) -> Self {
        self.target = Some(triple.into());
        self
    }

    fn level(mut self, library: Library, level: Level) -> Self {
        self.levels.push((library, level));
        self
    }

    /// Resolves, then tells Cargo how to link, which cfgs to set and when to run again.
    ///
    /// A missing required library ends the build script with a report, except on docs.rs.
    pub fn run(self) -> Plan {
        let host = Host::real();
        let plan = self.plan(&host).and_then(|plan| plan.complete_unless_docs(&host));
        let plan = plan.and_then(|plan| crate::tools::onednn::build_from_source(&host, plan));
        plan.and_then(|plan| crate::cargo::everything(&host, &plan).map(|()| plan))
            .unwrap_or_else(|error| error.exit())
    }

    /// Finds and chooses the libraries, and prints nothing.
    ///
    /// # Errors
    ///
    /// A required library is missing, or a variable or an argument makes no sense.
    pub fn resolve(self) -> Result<Plan, Error> {
        self.plan(&Host::real())?.complete()
    }

    /// The plan, in which required libraries may be missing.
    pub(crate) fn plan(&self, host: &Host) -> Result<Plan, Error> {
        let target =
            self.target.as_deref().map_or_else(|| Ok(Target::current(host)), Target::parse)?;
        let context = SearchContext::new(host, target);
        let settings = Settings::read(&context, self)?;
        let mut plan = match host.path_var("RIGUP_PLAN") {
            Some(file) => crate::plan::saved::load(host, &file, &settings)?,
            None => resolve::resolve(&settings, &search_all(&context, &settings)),
        };
        plan.warnings.extend(host.take_warnings());
        if let Some(conda) = host.path_var("CONDA_PREFIX") {
            // conda installs files with their dates of packaging, which Cargo takes for no change.
            host.watch(&conda.join("conda-meta/history"));
        }
        Ok(plan)
    }
}

/// Searches for each library alone. OpenMP comes last, to see the runtimes that others brought.
fn search_all(context: &SearchContext, settings: &Settings) -> BTreeMap<Library, Search> {
    let search = |library, more: &[SearchRoot]| {
        search_library(context, library, more, &settings.requirements[&library].symbols)
    };
    let libraries = || {
        settings
            .requirements
            .iter()
            .filter(|(_, requirement)| requirement.off.is_none())
            .map(|(&library, _)| library)
    };
    let others = libraries().filter(|library| library.record().role != Role::OpenMp);
    let mut searches: BTreeMap<_, _> =
        others.map(|library| (library, search(library, &[]))).collect();
    if libraries().any(|library| library == Library::OPENMP) {
        let brought = searches
            .iter()
            .flat_map(|(&library, found)| runtime_places(library, found))
            .collect::<Vec<_>>();
        searches.insert(Library::OPENMP, search(Library::OPENMP, &brought));
    }
    searches
}
