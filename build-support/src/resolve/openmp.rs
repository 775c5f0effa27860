//! The CPU family: one OpenMP runtime, and for each library a copy that runs on it.

use crate::text::{list, show};

use super::{Decision, Decisions, Objection, Resolver, mkl};
use crate::Library;
use crate::config::Threading;
use crate::discover::Candidate;
use crate::discover::roots::COMPILER_ORIGIN;

/// Tries each runtime, and none, for `members`, and keeps the best outcome.
///
/// `firm` is a member that is as good as required: the BLAS that stands for a required `blas`.
pub(super) fn decide(resolver: &Resolver, members: &[Library], firm: Option<Library>) -> Decisions {
    let runtimes = resolver.usable(Library::OPENMP).map(|(rank, _)| Some(rank));
    let options = runtimes.chain([None]).map(|rank| (rank, around(resolver, members, rank)));
    let best =
        options.min_by_key(|(rank, decisions)| cost(resolver, members, firm, *rank, decisions));
    let mut decisions = best.map(|(_, decisions)| decisions).unwrap_or_default();
    explain_runtime(resolver, members, &mut decisions);
    decisions
}

fn around(resolver: &Resolver, members: &[Library], rank: Option<usize>) -> Decisions {
    let runtime = rank.map(|rank| &resolver.candidates(Library::OPENMP)[rank]);
    let mut decisions = Decisions::new();
    if resolver.settings.requirements.contains_key(&Library::TBB) {
        decisions
            .insert(Library::TBB, Decision::first_of(resolver.judge(Library::TBB, |_| Ok(()))));
    }
    for &library in members.iter().filter(|&&library| library != Library::TBB) {
        let verdicts = resolver.judge(library, |candidate| match library == Library::MKL {
            true => mkl::threading(resolver, candidate, runtime).map(drop),
            false => runs_on(resolver, candidate, runtime),
        });
        decisions.insert(library, Decision::first_of(verdicts));
    }
    if resolver.settings.requirements.contains_key(&Library::OPENMP) {
        let verdicts = resolver.judge(Library::OPENMP, |_| Ok(()));
        decisions.insert(Library::OPENMP, Decision { pick: rank, verdicts, lacks: None });
    }
    resolver.drop_unsatisfied(&mut decisions, false);
    decisions
}

/// A library gets `runtime` if it asks for that SONAME, or if its own run path leads to that file.
/// Names alone would not do: conda's `libgomp.so.1` can be a link to `libomp.so`.
fn runs_on(
    resolver: &Resolver,
    candidate: &Candidate,
    runtime: Option<&Candidate>,
) -> Result<(), Objection> {
    let Some(needed) = &candidate.runtime.needed else { return Ok(()) };
    let serves = |runtime: &Candidate| {
        let reaches = candidate.runtime.by_run_path && is_own(candidate, Some(runtime));
        reaches || runtime.shared().is_some_and(|shared| shared.soname == *needed)
    };
    match runtime {
        Some(runtime) if serves(runtime) => Ok(()),
        Some(runtime) if resolver.usable(Library::OPENMP).any(|(_, other)| serves(other)) => {
            Err(Objection::other_runtime(&format!("it needs {needed}"), runtime))
        }
        _ => {
            let off = resolver
                .requirement(Library::OPENMP)
                .off
                .clone()
                .map(|off| format!("for openmp, {off}"));
            let pin =
                resolver.searches.get(&Library::OPENMP).and_then(|search| search.pin.as_ref());
            let pinned =
                pin.map(|pin| format!("{} pins openmp to {}", pin.variable, show(&pin.path)));
            let cause =
                off.or(pinned).unwrap_or_else(|| "no usable copy of that was found".to_owned());
            Err(format!("it needs {needed}, and {cause}").into())
        }
    }
}

/// Whether `runtime` is the file that was installed with `candidate`.
fn is_own(candidate: &Candidate, runtime: Option<&Candidate>) -> bool {
    let runtime = runtime.and_then(Candidate::shared);
    candidate.runtime.own.as_ref().zip(runtime).is_some_and(|(own, runtime)| own.1 == runtime.real)
}

/// Lower is better. The fields are in order of weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    required_missing: usize,
    optional_missing: usize,
    /// The rank of each member's copy. A better copy outweighs a better runtime.
    ranks: Vec<usize>,
    mkl_unthreaded: bool,
    /// Prebuilt libraries that do not get the runtime they came with, and were tested on.
    strangers: usize,
    /// A runtime under another name than the one that a prebuilt library asks for.
    renamed: bool,
    /// For MKL: Intel's runtime that came with it, then the C compiler's, then any.
    mkl_distance: u8,
    runtime_rank: usize,
}

fn cost(
    resolver: &Resolver,
    members: &[Library],
    firm: Option<Library>,
    rank: Option<usize>,
    decisions: &Decisions,
) -> Cost {
    let runtime = rank.map(|rank| &resolver.candidates(Library::OPENMP)[rank]);
    let name = runtime
        .and_then(|runtime| runtime.components.first())
        .map_or("", |component| component.name);
    let chosen = || members.iter().filter_map(|&library| resolver.chosen(decisions, library));
    let prebuilt = || chosen().filter(|candidate| candidate.runtime.needed.is_some());
    let mkl = resolver.chosen(decisions, Library::MKL);
    let is_missing =
        |library: &Library| decisions.get(library).is_some_and(|decision| decision.pick.is_none());
    Cost {
        required_missing: resolver.required_missing(decisions)
            + firm.iter().filter(|library| is_missing(library)).count(),
        optional_missing: resolver
            .settings
            .requirements
            .iter()
            .filter(|(library, requirement)| requirement.asked && is_missing(library))
            .count(),
        ranks: members
            .iter()
            .map(|library| decisions[library].pick.unwrap_or(usize::MAX))
            .collect::<Vec<_>>(),
        mkl_unthreaded: mkl
            .is_some_and(|mkl| mkl::threading(resolver, mkl, runtime) == Ok(Threading::Sequential)),
        strangers: prebuilt()
            .filter(|library| library.runtime.own.is_some() && !is_own(library, runtime))
            .count(),
        renamed: prebuilt()
            .flat_map(|library| &library.runtime.needed)
            .any(|needed| !needed.contains(&format!("lib{name}"))),
        mkl_distance: match (mkl, runtime) {
            (None, _) => 0,
            (Some(mkl), _) if name == "iomp5" && is_own(mkl, runtime) => 0,
            (_, Some(runtime)) if runtime.origin == COMPILER_ORIGIN => 1,
            _ => 2,
        },
        runtime_rank: rank.unwrap_or(usize::MAX),
    }
}

/// The members whose chosen copies run on the OpenMP runtime.
pub(super) fn users(resolver: &Resolver, decisions: &Decisions) -> Vec<Library> {
    let runtime = resolver.chosen(decisions, Library::OPENMP);
    let uses = |&library: &Library| {
        resolver.chosen(decisions, library).is_some_and(|candidate| match library == Library::MKL {
            true => matches!(
                mkl::threading(resolver, candidate, runtime),
                Ok(Threading::Gnu | Threading::Intel)
            ),
            false => {
                library != Library::OPENMP
                    && (candidate.runtime.needed.is_some()
                        || candidate.runtime.takes_any && runtime.is_some())
            }
        })
    };
    decisions.keys().copied().filter(uses).collect::<Vec<_>>()
}

/// Names, wherever the runtime decided something, the libraries that the runtime was chosen for.
fn explain_runtime(resolver: &Resolver, members: &[Library], decisions: &mut Decisions) {
    let Some(runtime) = resolver.chosen(decisions, Library::OPENMP) else { return };
    let claim = |&library: &Library| {
        let needed =
            resolver.chosen(decisions, library).and_then(|copy| copy.runtime.needed.as_ref());
        let threading = resolver.settings.cpu.threading.as_ref();
        needed
            .map(|needed| format!("{library} needs {needed}"))
            .or(threading.map(|asked| format!("{library} has {}", asked.by)))
    };
    let claims = users(resolver, decisions).iter().filter_map(claim).collect::<Vec<_>>();
    let because = if claims.is_empty() { "it suits mkl".to_owned() } else { list(&claims, "and") };
    for library in members {
        let verdicts =
            decisions.get_mut(library).into_iter().flat_map(|decision| &mut decision.verdicts);
        for objection in verdicts
            .filter_map(|verdict| verdict.as_mut().err())
            .filter(|objection| objection.over_runtime)
        {
            objection.reason += &format!(", because {because}");
        }
    }
    if let Some(Decision { pick: Some(pick), verdicts, .. }) = decisions.get_mut(&Library::OPENMP) {
        for verdict in verdicts[..*pick].iter_mut().filter(|verdict| verdict.is_ok()) {
            *verdict = Err(format!(
                "a process gets one runtime, and that is {}, because {because}",
                show(&runtime.path)
            )
            .into());
        }
    }
}
