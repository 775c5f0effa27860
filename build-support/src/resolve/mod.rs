//! Chooses one consistent set from the candidates. Pure: nothing here can reach the door.

mod blas;
mod cuda;
mod describe;
mod help;
mod mkl;
mod openmp;

use std::collections::BTreeMap;

use crate::host::target::is_dll;
use crate::text::show;

use crate::catalog::Role;
use crate::config::{LinkMode, Requirement, Settings};
use crate::discover::roots::Priority;
use crate::discover::{Candidate, Search};
use crate::{Library, Plan};

/// For each candidate of a library, in rank order: nothing against it, or the reason.
type Verdicts = Vec<Result<(), Objection>>;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Objection {
    reason: String,
    /// The candidate would do, were it not for the OpenMP runtime that other libraries need.
    over_runtime: bool,
}

impl Objection {
    /// The candidate wants what `need` says, and would get `runtime`.
    fn other_runtime(need: &str, runtime: &Candidate) -> Self {
        Self {
            reason: format!("{need}, and the OpenMP runtime is {}", show(&runtime.path)),
            over_runtime: true,
        }
    }
}

impl From<String> for Objection {
    fn from(reason: String) -> Self {
        Self { reason, over_runtime: false }
    }
}

/// What was decided for one library.
#[derive(Clone, Debug, Default)]
struct Decision {
    /// The index of the chosen candidate.
    pick: Option<usize>,
    verdicts: Verdicts,
    /// A library without which this one is of no use, and which is missing.
    lacks: Option<Library>,
}

impl Decision {
    /// Picks the first candidate with nothing against it.
    fn first_of(verdicts: Verdicts) -> Self {
        Self { pick: verdicts.iter().position(Result::is_ok), verdicts, lacks: None }
    }
}

type Decisions = BTreeMap<Library, Decision>;

/// The inputs of selection, with each candidate already judged on its own.
struct Resolver<'a> {
    settings: &'a Settings,
    searches: &'a BTreeMap<Library, Search>,
    screened: BTreeMap<Library, Verdicts>,
}

pub(crate) fn resolve(settings: &Settings, searches: &BTreeMap<Library, Search>) -> Plan {
    let judge = |(&library, search): (&Library, &Search)| {
        (
            library,
            search
                .candidates
                .iter()
                .map(|candidate| Ok(screen(settings, library, search, candidate)?))
                .collect::<Vec<_>>(),
        )
    };
    let resolver = Resolver { settings, searches, screened: searches.iter().map(judge).collect() };
    let mut decisions = cuda::decide(&resolver);
    let (cpu, provider) = blas::decide(&resolver);
    decisions.extend(cpu);
    resolver.drop_unsatisfied(&mut decisions, true);
    describe::plan(&resolver, &decisions, provider)
}

impl Resolver<'_> {
    fn requirement(&self, library: Library) -> &Requirement {
        &self.settings.requirements[&library]
    }

    fn candidates(&self, library: Library) -> &[Candidate] {
        self.searches.get(&library).map_or(&[], |search| &search.candidates)
    }

    /// The candidates that passed screening, with their ranks.
    fn usable(&self, library: Library) -> impl Iterator<Item = (usize, &Candidate)> {
        self.candidates(library)
            .iter()
            .enumerate()
            .filter(move |(rank, _)| self.screened[&library][*rank].is_ok())
    }

    /// The libraries that were asked for, are not turned off, and have one of `roles`.
    fn asked(&self, roles: &[Role]) -> Vec<Library> {
        let has_role = |library: &Library| roles.contains(&library.record().role);
        self.searches
            .keys()
            .copied()
            .filter(|&library| has_role(&library) && self.requirement(library).asked)
            .collect::<Vec<_>>()
    }

    /// Adds a further test to the screening of `library`.
    fn judge(
        &self,
        library: Library,
        test: impl Fn(&Candidate) -> Result<(), Objection>,
    ) -> Verdicts {
        let screened = self.screened.get(&library).into_iter().flatten();
        self.candidates(library)
            .iter()
            .zip(screened)
            .map(|(candidate, ok)| ok.clone().and_then(|()| test(candidate)))
            .collect::<Vec<_>>()
    }

    fn chosen(&self, decisions: &Decisions, library: Library) -> Option<&Candidate> {
        Some(&self.candidates(library)[decisions.get(&library)?.pick?])
    }

    /// Unpicks each library that needs a missing one. While `decisions` covers only one family,
    /// `whole` is false, and a need from outside it is taken as met.
    fn drop_unsatisfied(&self, decisions: &mut Decisions, whole: bool) {
        let mut libraries = decisions.keys().copied().collect::<Vec<_>>();
        libraries.sort_by_key(|library| library.position());
        for library in libraries {
            let is_missing =
                |need: &&Library| decisions.get(need).map_or(whole, |need| need.pick.is_none());
            if let Some(&need) = library.record().needs.iter().find(is_missing) {
                let decision = decisions.entry(library).or_default();
                (decision.pick, decision.lacks) = (None, Some(need));
            }
        }
    }

    /// How many required libraries `decisions` leaves missing.
    fn required_missing(&self, decisions: &Decisions) -> usize {
        let lost = |(library, decision): &(&Library, &Decision)| {
            decision.pick.is_none() && self.requirement(**library).required.is_some()
        };
        decisions.iter().filter(lost).count()
    }
}

/// What can be said against a candidate without looking at any other library.
fn screen(
    settings: &Settings,
    library: Library,
    search: &Search,
    candidate: &Candidate,
) -> Result<(), String> {
    let requirement = &settings.requirements[&library];
    if let Some(fault) = &candidate.fault {
        return Err(fault.clone());
    }
    for bound in &requirement.versions {
        if !candidate.version.is_some_and(|version| bound.value.accepts(version)) {
            let version = candidate
                .version
                .map_or("of no known version".to_owned(), |version| format!("version {version}"));
            return Err(format!("it is {version}, and {} asks for {}", bound.by, bound.value));
        }
    }
    screen_link(library, requirement, candidate)?;
    if settings.target.is_msvc() && is_dll(&candidate.path) {
        return Err("no import library with it, so it is loadable but not buildable".to_owned());
    }
    screen_width(settings, library, candidate)?;
    match &search.pin {
        Some(pin) if candidate.priority != Priority::Pin => {
            Err(format!("it is usable, but {} pins {library} to {}", pin.variable, show(&pin.path)))
        }
        _ => Ok(()),
    }
}

fn screen_link(
    library: Library,
    requirement: &Requirement,
    candidate: &Candidate,
) -> Result<(), String> {
    let Some(main) = candidate.components.first() else { return Ok(()) };
    let record = library.record();
    let variable = format!("RIGUP_{}_LINK", library.upper());
    let may_stay_shared = record.never_static || record.role == Role::OpenMp;
    match &requirement.link {
        Some(link)
            if link.value == LinkMode::Static && main.archive.is_none() && !may_stay_shared =>
        {
            Err(format!(
                "{} asks for a static archive, and it has none; {variable}=pinned would use it",
                link.by
            ))
        }
        _ if requirement.link() != LinkMode::Static && main.shared.is_none() => {
            Err(format!("it has only a static archive; {variable}=static would use it"))
        }
        _ => Ok(()),
    }
}

/// MKL has both widths. Any other BLAS is built for one.
fn screen_width(
    settings: &Settings,
    library: Library,
    candidate: &Candidate,
) -> Result<(), String> {
    let is_blas = library == Library::BLAS || crate::config::BLAS_PROVIDERS.contains(&library);
    match (&settings.cpu.ilp64, candidate.ilp64) {
        _ if !is_blas || library == Library::MKL => Ok(()),
        (Some(width), false) if width.value => {
            Err(format!("it has 32-bit integers, and {} asks for 64", width.by))
        }
        (Some(width), true) if width.value => Ok(()),
        (_, true) => {
            Err("it has 64-bit integers; RIGUP_BLAS_INTERFACE=ilp64 would use it".to_owned())
        }
        _ => Ok(()),
    }
}
