//! Chooses one CUDA toolkit, and for each other library of that family a copy that fits it.

use super::{Coverage, Decision, Decisions, Resolver, drop_unsatisfied};
use crate::catalog::{Library, Role};
use crate::discover::{Candidate, Priority};
use crate::plan::rejection::Rejection;
use crate::version::Version;

pub(super) fn decide(resolver: &Resolver) -> Decisions {
    resolver.best_family(Library::CUDA, with_toolkit)
}

/// The decisions that follow from taking the toolkit of this rank, or no toolkit.
fn with_toolkit(resolver: &Resolver, rank: Option<usize>) -> Decisions {
    let toolkit = rank.map(|rank| &resolver.candidates(Library::CUDA)[rank]);
    let mut decisions = Decisions::new();
    for library in resolver.asked(Role::is_cuda) {
        let fit = |candidate: &Candidate| {
            toolkit.map_or(Ok(()), |toolkit| check_fit(resolver, library, candidate, toolkit))
        };
        let mut decision = Decision::first_of(resolver.judge(library, fit));
        match (library.record().role, toolkit) {
            (Role::Toolkit, _) => decision.pick = rank,
            (Role::ToolkitPart | Role::BesideToolkit, Some(toolkit)) => {
                // A real library is better than a stub, and the toolkit's own copy than another.
                let candidates = resolver.candidates(library);
                let fitting = (0..candidates.len()).filter(|&rank| decision.verdicts[rank].is_ok());
                decision.pick = fitting.min_by_key(|&rank| {
                    (candidates[rank].is_stub, candidates[rank].install != toolkit.install)
                });
            }
            _ => {}
        }
        decisions.insert(library, decision);
    }
    if resolver.config.requirements.get(&Library::CUDA).is_some_and(|cuda| cuda.disabled.is_some())
    {
        decisions.insert(Library::CUDA, Decision::default());
    }
    drop_unsatisfied(&mut decisions, Coverage::OneFamily);
    decisions
}

fn check_fit(
    resolver: &Resolver,
    library: Library,
    candidate: &Candidate,
    toolkit: &Candidate,
) -> Result<(), Rejection> {
    let record = library.record();
    if matches!(record.role, Role::Toolkit | Role::BesideToolkit) {
        return Ok(());
    }
    let version = toolkit.version.unwrap_or(Version::new(0, 0, 0));
    if record.program.is_some() {
        // A wrapper script or a cross compiler is installed apart from the toolkit. rigup accepts
        // it if it is of the same release.
        return match candidate.version.map(Version::release) {
            Some(release) if release == version.release() => Ok(()),
            release => Err(Rejection::OtherRelease {
                release: release.unwrap_or(version),
                toolkit: version,
            }),
        };
    }
    let mut toolkits = resolver.candidates(Library::CUDA).iter();
    let own_toolkit =
        toolkits.find(|other| other.install == candidate.install && other.version.is_some());
    let major = candidate.cuda_major.or_else(|| own_toolkit?.cuda_major);
    if let Some(major) = major.filter(|&major| major != version.major()) {
        return Err(Rejection::OtherMajor { major, toolkit: version });
    }
    if record.role == Role::AddOn
        || candidate.install == toolkit.install
        || candidate.priority == Priority::Pin
    {
        return Ok(());
    }
    // This is a part of a toolkit, and it is installed somewhere else. Nix gives each part a folder
    // of its own, so rigup accepts it unless it belongs to another toolkit.
    match (resolver.pin(Library::CUDA), own_toolkit) {
        (Some(pin), _) => Err(Rejection::OutsideToolkitPin(pin.clone())),
        (None, Some(own)) => {
            Err(Rejection::OtherToolkit { own: own.root.clone(), chosen: toolkit.root.clone() })
        }
        (None, None) => Ok(()),
    }
}
