//! Decides which libraries provide `blas` and `lapack`.

use super::{Decision, Decisions, Resolver, openmp};
use crate::catalog::{Library, Role, blas};
use crate::discover::Priority;
use crate::plan::rejection::Rejection;
use crate::text::push_new;

/// The decisions on all the CPU libraries.
pub(super) struct Outcome {
    pub(super) decisions: Decisions,
    /// The library that provides `blas`, if any does.
    pub(super) provider: Option<Library>,
    /// That library provides `lapack` as well.
    pub(super) provides_lapack: bool,
}

pub(super) fn decide(resolver: &Resolver) -> Outcome {
    let mut members = resolver.asked(|role| role == Role::Plain);
    let [wants_blas, wants_lapack] = blas::STANDARDS.map(|library| members.contains(&library));
    members.retain(|library| !blas::STANDARDS.contains(library));
    let mut without_blas = openmp::decide(resolver, &members, None);
    let missing_anyway = resolver.required_missing(&without_blas);
    let mut without_lapack = None;
    for provider in if wants_blas { providers(resolver) } else { Vec::new() } {
        let mut members = members.clone();
        push_new(&mut members, provider);
        let decisions = decide_with(resolver, members.clone(), provider);
        // A provider must not cost the plan a required library, as by needing another OpenMP runtime.
        let is_harmless =
            provider == Library::BLAS || resolver.required_missing(&decisions) <= missing_anyway;
        if decisions[&provider].pick.is_none() || !is_harmless {
            let verdicts = decisions[&provider].verdicts.clone();
            without_blas.entry(provider).or_insert(Decision::none_of(verdicts));
            continue;
        }
        let mut outcome = Outcome { decisions, provider: Some(provider), provides_lapack: false };
        let has_lapack = wants_lapack && add_lapack(resolver, members, provider, &mut outcome);
        if provider != Library::BLAS {
            let rejection = Rejection::BetterProvider(provider);
            outcome.decisions.insert(Library::BLAS, reject(resolver, Library::BLAS, &rejection));
        }
        if has_lapack || !wants_lapack || !resolver.is_required(Library::LAPACK) {
            return outcome;
        }
        without_lapack.get_or_insert(outcome);
    }
    without_lapack.unwrap_or_else(|| {
        if wants_blas {
            let setting = resolver.config.blas.provider.as_ref().map(|own| own.source.clone());
            let rejection = Rejection::OtherProviderAsked { setting: setting.unwrap_or_default() };
            without_blas.entry(Library::BLAS).or_insert(reject(
                resolver,
                Library::BLAS,
                &rejection,
            ));
        }
        if wants_lapack {
            let verdicts = resolver.judge(Library::LAPACK, |_| Ok(()));
            without_blas.insert(Library::LAPACK, Decision::none_of(verdicts));
        }
        Outcome { decisions: without_blas, provider: None, provides_lapack: false }
    })
}

fn decide_with(resolver: &Resolver, mut members: Vec<Library>, provider: Library) -> Decisions {
    members.sort();
    openmp::decide(resolver, &members, resolver.is_required(Library::BLAS).then_some(provider))
}

fn reject(resolver: &Resolver, library: Library, rejection: &Rejection) -> Decision {
    Decision::none_of(resolver.judge(library, |_| Err(rejection.clone())))
}

/// Takes the LAPACK of `provider`, or else a generic one. Returns whether there is either.
fn add_lapack(
    resolver: &Resolver,
    mut members: Vec<Library>,
    provider: Library,
    outcome: &mut Outcome,
) -> bool {
    let lapack = Library::LAPACK;
    let copy = resolver.chosen(&outcome.decisions, provider);
    if copy.is_some_and(|copy| copy.has_lapack) && resolver.pin(lapack).is_none() {
        let rejection = Rejection::BetterProvider(provider);
        outcome.decisions.insert(lapack, reject(resolver, lapack, &rejection));
        outcome.provides_lapack = true;
        return true;
    }
    members.push(lapack);
    let decisions = decide_with(resolver, members, provider);
    let has_both = [provider, lapack].iter().all(|library| decisions[library].pick.is_some());
    if has_both {
        outcome.decisions = decisions;
    } else {
        outcome.decisions.insert(lapack, Decision::none_of(decisions[&lapack].verdicts.clone()));
    }
    has_both
}

/// The libraries to try, best first.
///
/// One that is required anyway comes first, so that the program has a single BLAS. The others are
/// ordered by how explicitly the user pointed at them, and then by merit. A generic CBLAS is last.
fn providers(resolver: &Resolver) -> Vec<Library> {
    if let Some(provider) = &resolver.config.blas.provider {
        return vec![provider.value];
    }
    if resolver.pin(Library::BLAS).is_some() {
        return vec![Library::BLAS];
    }
    let priority = |library| match resolver.usable(library).next() {
        Some((_, best)) => best.priority.min(Priority::InstallerLink),
        None => Priority::LastResort,
    };
    let mut providers = blas::PROVIDERS.to_vec();
    providers.sort_by_key(|&library| (!resolver.is_required(library), priority(library)));
    providers.push(Library::BLAS);
    providers
}
