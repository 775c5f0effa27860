//! `Request`: what a build script asks for, and the way from there to a [`Plan`].

pub(crate) mod graph;

use std::collections::BTreeMap;

use crate::host::Door;
use crate::host::target::Target;

use crate::catalog::Role;
use crate::config::Settings;
use crate::discover::roots::{Ground, Place};
use crate::discover::{Search, gather, runtime_places};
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
    pub(crate) asks: Vec<(Library, Ask)>,
    pub(crate) versions: Vec<(Library, String)>,
    pub(crate) symbols: Vec<(Library, String)>,
    target: Option<String>,
}

/// How much a library is wanted. The strongest of several asks counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ask {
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
        self.ask(library, Ask::Required(None))
    }

    /// Like [`require`](Self::require), with the reason for error messages: ``"feature `gpu`"``.
    pub fn require_for(self, library: Library, reason: impl Into<String>) -> Self {
        self.ask(library, Ask::Required(Some(reason.into())))
    }

    /// Uses `library` if it is there. `USE_<LIB>=1` makes it required, and `=0` turns it off.
    pub fn optional(self, library: Library) -> Self {
        self.ask(library, Ask::Optional)
    }

    /// Leaves `library` off unless `USE_<LIB>=1` requires it.
    pub fn opt_in(self, library: Library) -> Self {
        self.ask(library, Ask::OptIn)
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

    fn ask(mut self, library: Library, ask: Ask) -> Self {
        self.asks.push((library, ask));
        self
    }

    /// Resolves, then tells Cargo how to link, which cfgs to set and when to run again.
    ///
    /// A missing required library ends the build script with a report, except on docs.rs.
    pub fn run(self) -> Plan {
        let door = Door::open();
        let plan = self.plan(&door).and_then(|plan| plan.complete_unless_docs(&door));
        let plan = plan.and_then(|plan| crate::tools::onednn::build_from_source(&door, plan));
        plan.and_then(|plan| crate::cargo::everything(&door, &plan).map(|()| plan))
            .unwrap_or_else(|error| error.exit())
    }

    /// Finds and chooses the libraries, and prints nothing.
    ///
    /// # Errors
    ///
    /// A required library is missing, or a variable or an argument makes no sense.
    pub fn resolve(self) -> Result<Plan, Error> {
        self.plan(&Door::open())?.complete()
    }

    /// The plan, in which required libraries may be missing.
    pub(crate) fn plan(&self, door: &Door) -> Result<Plan, Error> {
        let target =
            self.target.as_deref().map_or_else(|| Ok(Target::current(door)), Target::parse)?;
        let ground = Ground::new(door, target);
        let settings = Settings::read(&ground, self)?;
        let mut plan = match door.path_var("RIGUP_PLAN") {
            Some(file) => crate::plan::saved::load(door, &file, &settings)?,
            None => resolve::resolve(&settings, &search_all(&ground, &settings)),
        };
        plan.warnings.extend(door.take_troubles());
        if let Some(conda) = door.path_var("CONDA_PREFIX") {
            // conda installs files with their dates of packaging, which Cargo takes for no change.
            door.watch(&conda.join("conda-meta/history"));
        }
        Ok(plan)
    }
}

/// Searches for each library alone. OpenMP comes last, to see the runtimes that others brought.
fn search_all(ground: &Ground, settings: &Settings) -> BTreeMap<Library, Search> {
    let search =
        |library, more: &[Place]| gather(ground, library, more, &settings.wants[&library].symbols);
    let libraries = || {
        settings.wants.iter().filter(|(_, want)| want.off.is_none()).map(|(&library, _)| library)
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
