//! `Plan`: the outcome of a request, as plain data.

pub(crate) mod format;
mod found;
#[cfg(feature = "serde")]
mod json;
mod report;
pub(crate) mod saved;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::host::Host;
use crate::host::target::Target;

use crate::{Error, Library, Version};
pub use found::Found;

/// One consistent set of libraries, and the reasons for it.
///
/// It holds what was asked for and found, and whatever those libraries need.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) target: Target,
    /// Each after those that it needs.
    pub(crate) found: Vec<Found>,
    pub(crate) absent: Vec<Missing>,
    pub(crate) warnings: Vec<String>,
    pub(crate) search_logs: BTreeMap<Library, SearchLog>,
}

/// A library that was asked for and is not in the plan.
#[derive(Clone, Debug)]
pub(crate) struct Missing {
    pub(crate) library: Library,
    /// The reasons, perhaps none, if it is required.
    pub(crate) required: Option<Vec<String>>,
    pub(crate) reason: String,
    /// The missing library that it needs, if that is the reason.
    pub(crate) lacks: Option<Library>,
    pub(crate) help: Vec<String>,
}

impl Missing {
    fn blank(library: Library) -> Self {
        Self { library, required: None, reason: String::new(), lacks: None, help: Vec::new() }
    }
}

/// How the search for one library went.
#[derive(Clone, Debug, Default)]
pub(crate) struct SearchLog {
    /// Each place, with its origin and how many candidates it gave.
    pub(crate) tried: Vec<(PathBuf, String, usize)>,
    pub(crate) considered: Vec<Considered>,
}

/// A candidate, and why it won or lost.
#[derive(Clone, Debug, Default)]
pub(crate) struct Considered {
    pub(crate) path: PathBuf,
    pub(crate) origin: String,
    pub(crate) version: Option<Version>,
    pub(crate) chosen: bool,
    pub(crate) reason: String,
}

impl Error {
    /// For [`ErrorKind::Missing`](crate::ErrorKind::Missing), everything that was decided about
    /// the rest of the request.
    pub fn plan(&self) -> Option<&Plan> {
        self.partial_result()
    }
}

impl Plan {
    pub(crate) fn empty(target: Target) -> Self {
        Self {
            target,
            found: Vec::new(),
            absent: Vec::new(),
            warnings: Vec::new(),
            search_logs: BTreeMap::new(),
        }
    }

    /// The chosen copy of `library`.
    pub fn get(&self, library: Library) -> Option<&Found> {
        self.found.iter().find(|found| found.library == library)
    }

    /// Whether `library` is in the plan.
    pub fn has(&self, library: Library) -> bool {
        self.get(library).is_some()
    }

    /// The libraries of the plan, each after those that it needs.
    pub fn found(&self) -> impl Iterator<Item = &Found> {
        self.found.iter()
    }

    /// The libraries that were asked for and are not in the plan, each with the reason in a line.
    pub fn missing(&self) -> impl Iterator<Item = (Library, &str)> {
        self.absent.iter().map(|absent| (absent.library, absent.reason.as_str()))
    }

    /// What the user should know, such as variables that disagree.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// The triple of the target that the libraries are for.
    pub fn target(&self) -> &str {
        self.target.triple()
    }

    pub(crate) fn absent(&self, library: Library) -> Option<&Missing> {
        self.absent.iter().find(|absent| absent.library == library)
    }

    /// The candidates that lost. Those of `blas` include the libraries that could have stood for it.
    pub(crate) fn rejections(&self, library: Library) -> impl Iterator<Item = &Considered> {
        let providers =
            crate::config::BLAS_PROVIDERS.into_iter().filter(move |_| library == Library::BLAS);
        let search_logs =
            providers.chain([library]).filter_map(|library| self.search_logs.get(&library));
        search_logs
            .flat_map(|search_log| &search_log.considered)
            .filter(|considered| !considered.chosen)
    }

    /// `libraries` and all that they need, each after those that it needs.
    pub(crate) fn with_needs(&self, libraries: &[Library]) -> Vec<&Found> {
        let mut wanted = libraries.to_vec();
        for found in self.found.iter().rev() {
            if wanted.contains(&found.library) {
                wanted.extend(&found.needs);
            }
        }
        self.found.iter().filter(|found| wanted.contains(&found.library)).collect::<Vec<_>>()
    }

    /// The plan, or the report on each required library that it lacks.
    pub(crate) fn complete(self) -> Result<Self, Error> {
        match self.failure_report() {
            Some(report) => Err(Error::missing(report).with_partial_result(self)),
            None => Ok(self),
        }
    }

    /// docs.rs has none of these libraries, and links nothing.
    pub(crate) fn complete_unless_docs(self, host: &Host) -> Result<Self, Error> {
        if host.var("DOCS_RS").is_some() { Ok(self) } else { self.complete() }
    }
}
