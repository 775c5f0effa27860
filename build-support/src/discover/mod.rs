//! Finds every copy of each wanted library, usable or not, and ranks the copies.
//!
//! `pins` and `ambient` list the search roots, `layouts` turns each root into sets of folders, and
//! `examine` says what copy such a set holds. The search for one library knows nothing of the
//! others. Choosing among the copies is the job of the `resolve` module.

mod ambient;
mod binaries;
mod candidate;
mod context;
mod defect;
mod environments;
mod examine;
mod headers;
mod installer;
mod layouts;
pub(crate) mod macros;
mod openmp;
mod origin;
mod pins;
mod python;
mod roots;
pub(crate) mod run_time;
mod split;
mod wheels;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use crate::catalog::{Library, Role, SourceTree};
use crate::config::{Config, Requirement};
use crate::host::compiler::Family;
use crate::host::project;
pub(crate) use candidate::{Candidate, Component};
pub(crate) use context::{SearchContext, SystemHeaders};
pub(crate) use defect::Defect;
pub(crate) use installer::{Installer, Installers};
pub use origin::Origin;
pub(crate) use pins::Pin;
pub(crate) use roots::Priority;
pub(crate) use roots::SearchRoot;

/// Everything that the machine has to offer for one request.
pub(crate) struct Discovery {
    pub(crate) searches: BTreeMap<Library, Search>,
    pub(crate) installers: Installers,
    /// The start of a `rigup install` whose libraries this build would use, if it would use any.
    pub(crate) install_command: Option<String>,
    /// The kind of C compiler, if an OpenMP runtime was searched for and the compiler answered.
    pub(crate) compiler: Option<Family>,
}

/// The outcome of looking for one library.
#[derive(Clone, Debug, Default)]
pub(crate) struct Search {
    /// The best-ranked copy comes first.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) pin: Option<Pin>,
    pub(crate) roots: Vec<SearchedRoot>,
}

/// A place that was searched.
#[derive(Clone, Debug)]
pub(crate) struct SearchedRoot {
    pub(crate) path: PathBuf,
    pub(crate) origin: Origin,
    pub(crate) has_copy: bool,
}

/// Searches for each library that `config` wants. OpenMP comes last, because the runtimes that
/// were installed with other libraries are further places to look for it.
pub(crate) fn discover(context: &SearchContext, config: &Config) -> Discovery {
    let lapack = config.requirements.get(&Library::LAPACK).filter(|own| own.disabled.is_none());
    let search = |library, extra_roots: &[SearchRoot]| {
        let mut search =
            search_library(context, library, extra_roots, &config.requirements[&library]);
        if let Some(lapack) = lapack.filter(|_| library.record().maths.has_lapack) {
            for copy in search.candidates.iter_mut().filter(|copy| copy.defect.is_none()) {
                copy.has_lapack = binaries::has_lapack(context, copy, lapack);
            }
        }
        (library, search)
    };
    let (runtimes, others): (Vec<Library>, Vec<Library>) =
        config.enabled().partition(|library| library.record().role == Role::OpenMp);
    let mut searches: BTreeMap<_, _> =
        others.into_iter().map(|library| search(library, &[])).collect();
    let bundled: Vec<SearchRoot> = searches
        .iter()
        .flat_map(|(&library, search)| openmp::bundled_roots(library, search))
        .chain(openmp::fixed_root(config))
        .collect();
    let compiler = runtimes.first().and_then(|_| Some(context.compiler_dirs()?.family));
    searches.extend(runtimes.into_iter().map(|library| search(library, &bundled)));
    if let Some(conda) = context.host.path_var("CONDA_PREFIX") {
        // conda gives files the dates on which they were packaged, so Cargo sees no change in them.
        context.host.watch(&conda.join("conda-meta/history"));
    }
    let (host, target) = (context.host, &context.target);
    let takes_installs = target.takes_installs(host)
        && target.own_sysroot(host).is_none()
        && !project::is_turned_off(host);
    let install_command = takes_installs.then(|| target.install_command(host));
    Discovery { searches, installers: Installers::find(context), install_command, compiler }
}

/// Searches the usual roots and then `extra_roots`.
pub(crate) fn search_library(
    context: &SearchContext,
    library: Library,
    extra_roots: &[SearchRoot],
    requirement: &Requirement,
) -> Search {
    let record = library.record();
    if let Some(search) =
        record.places.source_tree.and_then(|tree| named_source_tree(context, tree))
    {
        return search;
    }
    let (mut roots, pin) = pins::search_roots(context, library);
    roots.extend(ambient::search_roots(context, record));
    roots.sort_by_key(|root| root.priority);
    let mut seen = HashSet::new();
    roots.retain(|root| seen.insert(root.kind.clone()));

    let separate_includes = layouts::SeparateIncludes::find(context, record);
    let (mut copies, mut searched, mut halves) = (Vec::new(), Vec::new(), split::Halves::default());
    for (index, root) in roots.iter().chain(extra_roots).enumerate() {
        let before = copies.len();
        for mut layout in layouts::layouts(context, record, root) {
            separate_includes.complete(&mut layout);
            let found = examine::examine(context, record, root, &layout, requirement);
            halves.note((index, root), layout, &found);
            copies.extend(found.into_iter().map(|copy| (index, copy)));
        }
        let (path, origin) = (root.path().to_owned(), root.origin.clone());
        searched.push(SearchedRoot { path, origin, has_copy: copies.len() > before });
    }
    // A joined copy stands for its library's half, so it goes first.
    copies.splice(0..0, halves.join(context, record, requirement));
    // The sort is stable, and roots and listings come in a fixed order, so the result is repeatable.
    copies.sort_by_key(|(index, copy)| {
        let order = if copy.priority == Priority::Standard { 0 } else { *index };
        // The versions of different OpenMP runtimes cannot be compared.
        let version = copy.version.filter(|_| record.role != Role::OpenMp);
        (copy.is_stub, copy.priority, order, Reverse(version))
    });
    let candidates = distinct(context, copies.into_iter().map(|(_, copy)| copy).collect());
    Search { candidates, pin, roots: searched }
}

/// If the user names a source tree, it is the only candidate.
fn named_source_tree(context: &SearchContext, tree: SourceTree) -> Option<Search> {
    let path = context.host.path_var(tree.variable)?;
    let candidates = vec![examine::source_tree(context, tree, &path)];
    let pin = Pin { variable: Origin::variable(tree.variable), path, disagreements: Vec::new() };
    Some(Search { candidates, pin: Some(pin), roots: Vec::new() })
}

/// Keeps one candidate for each file, however many roots lead to it. That is the first usable one,
/// or the very first if none is usable.
fn distinct(context: &SearchContext, candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut best = HashMap::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let key = (context.host.real_path(&candidate.path), candidate.main().map(|main| main.name));
        let rank = (candidate.defect.is_some(), index);
        best.entry(key).and_modify(|best| *best = rank.min(*best)).or_insert(rank);
    }
    let kept: HashSet<usize> = best.into_values().map(|(_, index)| index).collect();
    let indexed = candidates.into_iter().enumerate();
    indexed.filter_map(|(index, candidate)| kept.contains(&index).then_some(candidate)).collect()
}
