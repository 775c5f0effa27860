//! Decides which library provides `blas`.

use super::{Decision, Decisions, Resolver, openmp};
use crate::catalog::{Library, Role, blas};
use crate::discover::Priority;
use crate::plan::rejection::Rejection;
use crate::text::push_new;

/// Decides all the CPU libraries, and also returns the one that provides `blas`, if any does.
pub(super) fn decide(resolver: &Resolver) -> (Decisions, Option<Library>) {
    let mut members = resolver.asked(|role| role == Role::Plain);
    let wants_blas = members.contains(&Library::BLAS);
    members.retain(|&library| library != Library::BLAS);
    let mut without_blas = openmp::decide(resolver, &members, None);
    if !wants_blas {
        return (without_blas, None);
    }
    let is_required = resolver.requirement(Library::BLAS).required.is_some();
    let missing_anyway = resolver.required_missing(&without_blas);
    let reject_generic = |rejection: Rejection| {
        Decision::none_of(resolver.judge(Library::BLAS, |_| Err(rejection.clone())))
    };
    for provider in providers(resolver) {
        let mut members = members.clone();
        push_new(&mut members, provider);
        members.sort();
        let mut decisions = openmp::decide(resolver, &members, is_required.then_some(provider));
        let is_generic = provider == Library::BLAS;
        // A provider must not cost the plan a required library, as by needing another OpenMP runtime.
        if decisions[&provider].pick.is_some()
            && (is_generic || resolver.required_missing(&decisions) <= missing_anyway)
        {
            if !is_generic {
                decisions
                    .insert(Library::BLAS, reject_generic(Rejection::BetterProvider(provider)));
            }
            return (decisions, Some(provider));
        }
        without_blas
            .entry(provider)
            .or_insert(Decision::none_of(decisions[&provider].verdicts.clone()));
    }
    let setting = resolver
        .config
        .blas
        .provider
        .as_ref()
        .map(|provider| provider.source.clone())
        .unwrap_or_default();
    without_blas
        .entry(Library::BLAS)
        .or_insert(reject_generic(Rejection::OtherProviderAsked { setting }));
    (without_blas, None)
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
    providers.sort_by_key(|&library| {
        (resolver.requirement(library).required.is_none(), priority(library))
    });
    providers.push(Library::BLAS);
    providers
}
