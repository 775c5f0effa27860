//! Chooses one consistent set of libraries from the copies that were discovered.
//!
//! Each copy is first screened on its own. Then `cuda` chooses a toolkit and what fits it, `rocm` does
//! the same for AMD's libraries, and `blas` and `openmp` for the CPU's. Nothing here touches the machine.

mod blas;
mod cuda;
mod help;
mod layers;
mod openmp;
mod report;
mod rocm;
mod screen;

use std::collections::BTreeMap;

use crate::catalog::{Library, Role};
use crate::config::{Config, Requirement};
use crate::discover::{Candidate, Discovery, Pin};
use crate::plan::Plan;
use crate::plan::rejection::Rejection;

/// The verdict on each candidate of a library, in the order of their ranks.
type Verdicts = Vec<Result<(), Rejection>>;

/// What was decided for one library.
#[derive(Clone, Debug, Default)]
struct Decision {
    /// The rank of the chosen candidate.
    pick: Option<usize>,
    verdicts: Verdicts,
    /// A library that this one needs, and that is missing.
    lacks: Option<Library>,
}

impl Decision {
    /// Picks the first candidate that was not rejected.
    fn first_of(verdicts: Verdicts) -> Self {
        Self { pick: verdicts.iter().position(Result::is_ok), verdicts, lacks: None }
    }

    fn none_of(verdicts: Verdicts) -> Self {
        Self { pick: None, verdicts, lacks: None }
    }
}

type Decisions = BTreeMap<Library, Decision>;

/// Which libraries a set of decisions covers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    OneFamily,
    /// It holds the library that provides `blas`.
    All(Option<Library>),
}

struct Resolver<'a> {
    config: &'a Config,
    discovery: &'a Discovery,
    /// The verdicts on the candidates, each judged on its own.
    screened: BTreeMap<Library, Verdicts>,
}

/// The plan for `config`, without its supporting files.
pub(crate) fn resolve(config: &Config, discovery: &Discovery) -> Plan {
    let searches = discovery.searches.iter();
    let screened = searches
        .map(|(&library, search)| (library, screen::screen(config, library, search)))
        .collect();
    let resolver = Resolver { config, discovery, screened };
    let mut decisions = cuda::decide(&resolver);
    decisions.extend(rocm::decide(&resolver));
    let cpu = blas::decide(&resolver);
    decisions.extend(cpu.decisions);
    drop_unsatisfied(&mut decisions, Coverage::All(cpu.provider));
    report::plan(&resolver, &decisions, cpu.provider, cpu.provides_lapack)
}

/// Takes back the choice of each library that needs a missing one. If `decisions` covers only one
/// family, a need from outside that family is assumed to be met.
fn drop_unsatisfied(decisions: &mut Decisions, coverage: Coverage) {
    let mut libraries: Vec<Library> = decisions.keys().copied().collect();
    libraries.sort_by_key(|library| library.position());
    for library in libraries {
        let is_missing = |need: &&Library| match coverage {
            Coverage::All(Some(_)) if **need == Library::BLAS => false,
            Coverage::All(_) => decisions.get(need).is_none_or(|need| need.pick.is_none()),
            Coverage::OneFamily => decisions.get(need).is_some_and(|need| need.pick.is_none()),
        };
        if let Some(&need) = library.record().needs.iter().find(is_missing) {
            let decision = decisions.entry(library).or_default();
            (decision.pick, decision.lacks) = (None, Some(need));
        }
    }
}

impl Resolver<'_> {
    fn requirement(&self, library: Library) -> &Requirement {
        &self.config.requirements[&library]
    }

    fn is_required(&self, library: Library) -> bool {
        self.requirement(library).required.is_some()
    }

    fn candidates(&self, library: Library) -> &[Candidate] {
        self.discovery.searches.get(&library).map_or(&[], |search| &search.candidates)
    }

    fn pin(&self, library: Library) -> Option<&Pin> {
        self.discovery.searches.get(&library)?.pin.as_ref()
    }

    /// The candidates that passed screening, with their ranks.
    fn usable(&self, library: Library) -> impl Iterator<Item = (usize, &Candidate)> {
        let ranked = self.candidates(library).iter().enumerate();
        ranked.filter(move |(rank, _)| self.screened[&library][*rank].is_ok())
    }

    /// The libraries that were asked for, are not turned off, and have a role that passes `test`.
    fn asked(&self, test: impl Fn(Role) -> bool) -> Vec<Library> {
        let is_wanted =
            |&library: &Library| test(library.record().role) && self.requirement(library).asked;
        self.config.enabled().filter(is_wanted).collect()
    }

    /// The verdicts of screening, with a further test for the candidates that passed it.
    fn judge(
        &self,
        library: Library,
        test: impl Fn(&Candidate) -> Result<(), Rejection>,
    ) -> Verdicts {
        let screened = self.screened.get(&library).into_iter().flatten();
        let pairs = self.candidates(library).iter().zip(screened);
        pairs.map(|(candidate, verdict)| verdict.clone().and_then(|()| test(candidate))).collect()
    }

    fn chosen(&self, decisions: &Decisions, library: Library) -> Option<&Candidate> {
        Some(&self.candidates(library)[decisions.get(&library)?.pick?])
    }

    /// Takes the best-ranked copy of `leader` among those that leave the fewest required libraries missing.
    /// `with_copy` gives the decisions that follow from the copy of a rank, or from none.
    fn best_family(
        &self,
        leader: Library,
        with_copy: fn(&Self, Option<usize>) -> Decisions,
    ) -> Decisions {
        let ranks = self.usable(leader).map(|(rank, _)| rank);
        let options: Vec<_> = ranks.map(|rank| (rank, with_copy(self, Some(rank)))).collect();
        let Some((best, decisions)) =
            options.iter().min_by_key(|(_, decisions)| self.required_missing(decisions))
        else {
            return with_copy(self, None);
        };
        let mut decisions = decisions.clone();
        // Each copy that ranks higher was passed over for the sake of some required library.
        for (rank, option) in options.iter().take_while(|(rank, _)| rank != best) {
            let was_gained = |&library: &Library| {
                decisions[&library].pick.is_some()
                    && option[&library].pick.is_none()
                    && self.is_required(library)
            };
            let gained = option.keys().copied().find(was_gained);
            if let (Some(library), Some(decision)) = (gained, decisions.get_mut(&leader)) {
                decision.verdicts[*rank] = Err(Rejection::NothingFits(library));
            }
        }
        decisions
    }

    /// How many required libraries `decisions` leaves missing.
    fn required_missing(&self, decisions: &Decisions) -> usize {
        let missing = decisions.iter().filter(|(_, decision)| decision.pick.is_none());
        missing.filter(|&(&library, _)| self.is_required(library)).count()
    }
}
