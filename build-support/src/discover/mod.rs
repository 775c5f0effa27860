//! Gathers the candidates for one library: what is there, usable or not, in ranked order.
//!
//! Nothing here knows which other libraries are wanted, or what was found for them.

mod binaries;
mod examine;
mod headers;
pub(crate) mod layouts;
#[cfg(any(feature = "bindgen", feature = "probe"))]
pub(crate) mod libclang;
pub(crate) mod macros;
mod openmp;
pub(crate) mod roots;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::catalog::Role;
use crate::{Library, Version};
use layouts::layouts;
use roots::{Pin, Priority, SearchContext, SearchRoot};

#[cfg(feature = "probe")]
pub(crate) use binaries::expand_origin;
pub(crate) use binaries::{Component, Shared, resolve_needed, shared_files};
pub(crate) use openmp::{C_LIBRARY, COMPILER_RUNTIMES, Runtime, is_openmp, runtime_places};

/// One copy of a library.
#[derive(Clone, Debug, Default)]
pub(crate) struct Candidate {
    pub(crate) priority: Priority,
    pub(crate) origin: String,
    pub(crate) root: PathBuf,
    /// Equal for the parts of one toolkit or environment.
    pub(crate) install: PathBuf,
    /// The file that stands for this copy in messages.
    pub(crate) path: PathBuf,
    pub(crate) version: Option<Version>,
    pub(crate) include_dirs: Vec<PathBuf>,
    /// The library itself, then its companions and layers.
    pub(crate) components: Vec<Component>,
    /// The CUDA major version that it was built for, where its files say.
    pub(crate) cuda_major: Option<u32>,
    pub(crate) runtime: Runtime,
    /// Its headers declare 64-bit BLAS integers.
    pub(crate) ilp64: bool,
    /// A toolkit's stand-in for the driver, good for linking only.
    pub(crate) stub: bool,
    /// It is a source tree, to be built on whichever OpenMP runtime is chosen.
    pub(crate) is_source: bool,
    /// Headers that it includes and does not have, each with the fix.
    pub(crate) lacks: Vec<(&'static str, &'static str)>,
    /// Headers that it has, and that other libraries may lack.
    pub(crate) offers: Vec<&'static str>,
    /// Why it cannot be used, whatever else is chosen.
    pub(crate) fault: Option<String>,
}

impl Candidate {
    pub(crate) fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.name == name)
    }

    pub(crate) fn shared(&self) -> Option<&Shared> {
        self.components.first()?.shared.as_ref()
    }
}

/// The outcome of looking for one library.
#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    /// Best first.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) pin: Option<Pin>,
    /// Each place, with its origin and how many candidates it gave.
    pub(crate) tried: Vec<(PathBuf, String, usize)>,
}

/// `more` are places to try after the usual ones. A candidate must export all of `symbols`.
pub(crate) fn search_library(
    context: &SearchContext,
    library: Library,
    more: &[SearchRoot],
    symbols: &[String],
) -> Search {
    let record = library.record();
    let (places, pin) = context.places(library);
    let mut search = Search { pin, ..Search::default() };
    if let Some(tree) = (library == Library::ONEDNN)
        .then(|| context.host.path_var(examine::ONEDNN_SOURCE))
        .flatten()
    {
        let pin = Pin {
            variable: examine::ONEDNN_SOURCE.to_owned(),
            path: tree.clone(),
            disagreements: Vec::new(),
        };
        return Search {
            candidates: vec![examine::source_tree(context, &tree)],
            pin: Some(pin),
            tried: Vec::new(),
        };
    }
    let mut ranked = Vec::new();
    for (index, place) in places.iter().chain(more).enumerate() {
        let before = ranked.len();
        for layout in layouts(context, record, place) {
            for candidate in examine::examine(context, record, place, &layout, symbols) {
                let order = if place.priority == Priority::Standard { 0 } else { index };
                // The versions of different OpenMP runtimes say nothing about each other.
                let version = candidate.version.filter(|_| record.role != Role::OpenMp);
                ranked.push(((candidate.stub, place.priority, order, Reverse(version)), candidate));
            }
        }
        search.tried.push((place.path().to_owned(), place.origin.clone(), ranked.len() - before));
    }
    // The sort is stable, and places and listings are in a fixed order, so this order is total.
    ranked.sort_by_key(|entry| entry.0);
    search.candidates =
        distinct(context, ranked.into_iter().map(|entry| entry.1).collect::<Vec<_>>());
    search
}

/// Keeps one candidate for each file, however many places lead to it: the first usable one.
fn distinct(context: &SearchContext, candidates: Vec<Candidate>) -> Vec<Candidate> {
    let real = |path: &Path| context.host.real_path(path);
    let key = |candidate: &Candidate| {
        (real(&candidate.path), candidate.components.first().map(|component| component.name))
    };
    let keys = candidates.iter().map(key).collect::<Vec<_>>();
    let keeper = |index: usize| {
        let same = || (0..keys.len()).filter(|&other| keys[other] == keys[index]);
        same().find(|&other| candidates[other].fault.is_none()).or_else(|| same().next())
    };
    let keep = (0..keys.len()).map(|index| keeper(index) == Some(index)).collect::<Vec<_>>();
    candidates
        .into_iter()
        .zip(keep)
        .filter_map(|(candidate, keep)| keep.then_some(candidate))
        .collect::<Vec<_>>()
}
