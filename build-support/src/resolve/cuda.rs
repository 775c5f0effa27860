//! The CUDA family: one toolkit, and for each other library a copy that fits it.

use crate::text::show;

use super::{Decision, Decisions, Resolver};
use crate::catalog::Role;
use crate::discover::Candidate;
use crate::discover::roots::Priority;
use crate::{Library, Version};

/// Takes the best-ranked toolkit among those that leave the fewest required libraries missing.
pub(super) fn decide(resolver: &Resolver) -> Decisions {
    let ranks = resolver.usable(Library::CUDA).map(|(rank, _)| rank).collect::<Vec<_>>();
    let options =
        ranks.into_iter().map(|rank| (rank, around(resolver, Some(rank)))).collect::<Vec<_>>();
    let Some((best, decisions)) =
        options.iter().min_by_key(|(_, decisions)| resolver.required_missing(decisions))
    else {
        return around(resolver, None);
    };
    let mut decisions = decisions.clone();
    for (rank, option) in options.iter().take_while(|(rank, _)| rank != best) {
        let served =
            |library: &Library| decisions[library].pick.is_some() && option[library].pick.is_none();
        let lacking = option
            .keys()
            .copied()
            .filter(served)
            .find(|&library| resolver.requirement(library).required.is_some());
        if let (Some(library), Some(toolkit)) = (lacking, decisions.get_mut(&Library::CUDA)) {
            toolkit.verdicts[*rank] = Err(format!("no {library} fits it").into());
        }
    }
    decisions
}

/// The decisions that follow from taking the toolkit of this rank, or none.
fn around(resolver: &Resolver, rank: Option<usize>) -> Decisions {
    let toolkit = rank.map(|rank| &resolver.candidates(Library::CUDA)[rank]);
    let mut decisions = Decisions::new();
    for library in
        resolver.asked(&[Role::Toolkit, Role::ToolkitPart, Role::AddOn, Role::BesideToolkit])
    {
        let fit = |candidate: &Candidate| {
            toolkit.map_or(Ok(()), |toolkit| Ok(fits(resolver, library, candidate, toolkit)?))
        };
        let mut decision = Decision::first_of(resolver.judge(library, fit));
        let role = library.record().role;
        if role == Role::Toolkit {
            decision.pick = rank;
        } else if let Some(toolkit) = toolkit.filter(|_| role != Role::AddOn) {
            let candidates = resolver.candidates(library);
            let fitting = (0..candidates.len()).filter(|&rank| decision.verdicts[rank].is_ok());
            decision.pick = fitting.min_by_key(|&rank| {
                (candidates[rank].stub, candidates[rank].install != toolkit.install)
            });
        }
        decisions.insert(library, decision);
    }
    if resolver
        .settings
        .requirements
        .get(&Library::CUDA)
        .is_some_and(|requirement| requirement.off.is_some())
    {
        decisions.insert(Library::CUDA, Decision::default());
    }
    resolver.drop_unsatisfied(&mut decisions, false);
    decisions
}

fn fits(
    resolver: &Resolver,
    library: Library,
    candidate: &Candidate,
    toolkit: &Candidate,
) -> Result<(), String> {
    let role = library.record().role;
    if matches!(role, Role::Toolkit | Role::BesideToolkit) {
        return Ok(());
    }
    let version = toolkit.version.unwrap_or(Version::new(0, 0, 0));
    if library == Library::NVCC {
        // A wrapper, or a compiler packaged apart from the target's files, joins if it agrees.
        return match candidate.version.map(Version::release) {
            Some(release) if release == version.release() => Ok(()),
            release => Err(format!(
                "it is of CUDA {}; the toolkit is {version}",
                release.unwrap_or(version)
            )),
        };
    }
    let toolkits = || resolver.candidates(Library::CUDA).iter();
    let home =
        toolkits().find(|other| other.install == candidate.install && other.version.is_some());
    match candidate.cuda_major.or_else(|| home?.cuda_major) {
        Some(major) if major != version.major() => {
            return Err(format!("for CUDA {major}; the toolkit is {version}"));
        }
        _ if role == Role::AddOn
            || candidate.install == toolkit.install
            || candidate.priority == Priority::Pin =>
        {
            return Ok(());
        }
        _ => {}
    }
    // What is left is a part from elsewhere. Nix packages each part on its own.
    match (&resolver.searches[&Library::CUDA].pin, home) {
        (Some(pin), _) => Err(format!(
            "it is usable, but {} pins the toolkit to {}",
            pin.variable,
            show(&pin.path)
        )),
        (None, Some(home)) => Err(format!(
            "it belongs to the toolkit in {}, not to {}",
            show(&home.root),
            show(&toolkit.root)
        )),
        (None, None) => Ok(()),
    }
}
