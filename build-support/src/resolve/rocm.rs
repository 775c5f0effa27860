//! Chooses one HIP, and for each other library of ROCm a copy of the same release.
//!
//! Each library has version numbers of its own, so the release shows only in where a copy is installed and
//! in the SONAMEs that it asks for.

use super::{Coverage, Decision, Decisions, Resolver, drop_unsatisfied};
use crate::catalog::{Library, Role};
use crate::discover::{Candidate, Priority};
use crate::plan::rejection::Rejection;

pub(super) fn decide(resolver: &Resolver) -> Decisions {
    resolver.best_family(Library::HIP, with_hip)
}

/// The decisions that follow from taking the HIP of this rank, or none.
fn with_hip(resolver: &Resolver, rank: Option<usize>) -> Decisions {
    let hip = rank.map(|rank| &resolver.candidates(Library::HIP)[rank]);
    let mut libraries = resolver.asked(|role| role == Role::Rocm);
    libraries.sort_by_key(|library| library.position());
    let (mut decisions, mut chosen) = (Decisions::new(), Vec::<&Candidate>::new());
    for library in libraries {
        let candidates = resolver.candidates(library);
        let decision = match hip.filter(|_| library != Library::HIP) {
            Some(hip) => {
                let verdicts = resolver.judge(library, |copy| {
                    check_install(resolver, copy, hip)?;
                    chosen.iter().try_for_each(|other| check_soname(copy, other))
                });
                let fitting = (0..candidates.len()).filter(|&rank| verdicts[rank].is_ok());
                let pick = fitting.min_by_key(|&rank| candidates[rank].install != hip.install);
                Decision { pick, verdicts, lacks: None }
            }
            None => {
                Decision { pick: rank, verdicts: resolver.judge(library, |_| Ok(())), lacks: None }
            }
        };
        chosen.extend(decision.pick.map(|rank| &candidates[rank]));
        decisions.insert(library, decision);
    }
    drop_unsatisfied(&mut decisions, Coverage::OneFamily);
    decisions
}

/// Spack and Nix give each library a folder of its own, so a copy elsewhere fits unless it came with another HIP.
fn check_install(resolver: &Resolver, copy: &Candidate, hip: &Candidate) -> Result<(), Rejection> {
    let mut others =
        resolver.candidates(Library::HIP).iter().filter(|other| other.install != hip.install);
    match others.find(|other| other.install == copy.install && other.shared().is_some()) {
        Some(own) if copy.priority != Priority::Pin => {
            Err(Rejection::OtherRocm { own: own.root.clone(), chosen: hip.root.clone() })
        }
        _ => Ok(()),
    }
}

/// `copy` must not load another release of a library that is `chosen` already.
fn check_soname(copy: &Candidate, chosen: &Candidate) -> Result<(), Rejection> {
    let Some((own, chosen)) = copy.shared().zip(chosen.shared()) else { return Ok(()) };
    let is_other_release = |needed: &&String| {
        needed.split(".so").next() == chosen.soname.split(".so").next() && **needed != chosen.soname
    };
    match own.elf.needed.iter().find(is_other_release) {
        Some(needed) => {
            Err(Rejection::OtherSoname { needed: needed.clone(), chosen: chosen.soname.clone() })
        }
        None => Ok(()),
    }
}
