//! `blas`: which library stands for it.

use super::{Decision, Decisions, Resolver, openmp};
use crate::Library;
use crate::catalog::Role;
use crate::config::BLAS_PROVIDERS;
use crate::discover::roots::Priority;

/// Decides the CPU family, and names the library that provides `blas`, if one does.
pub(super) fn decide(resolver: &Resolver) -> (Decisions, Option<Library>) {
    let mut members = resolver.asked(&[Role::Plain]);
    let wants_blas = members.contains(&Library::BLAS);
    members.retain(|&library| library != Library::BLAS);
    let without = openmp::decide(resolver, &members, None);
    if !wants_blas {
        return (without, None);
    }
    let required = resolver.requirement(Library::BLAS).required.is_some();
    let mut refused = without.clone();
    for provider in providers(resolver) {
        let mut members = members.clone();
        crate::text::push_new(&mut members, provider);
        members.sort();
        let mut decisions = openmp::decide(resolver, &members, required.then_some(provider));
        let generic = provider == Library::BLAS;
        if decisions[&provider].pick.is_some()
            && (generic
                || resolver.required_missing(&decisions) <= resolver.required_missing(&without))
        {
            if !generic {
                let verdicts = resolver.judge(Library::BLAS, |_| {
                    Err(format!("{provider} ranks above a generic CBLAS").into())
                });
                decisions.insert(Library::BLAS, Decision { verdicts, ..Decision::default() });
            }
            return (decisions, Some(provider));
        }
        let verdicts = decisions[&provider].verdicts.clone();
        refused.entry(provider).or_insert(Decision { verdicts, ..Decision::default() });
    }
    let by = resolver.settings.cpu.provider.as_ref().map_or("", |provider| &provider.by);
    let verdicts =
        resolver.judge(Library::BLAS, |_| Err(format!("{by} asks for another BLAS").into()));
    refused.entry(Library::BLAS).or_insert(Decision { verdicts, ..Decision::default() });
    (refused, None)
}

/// The libraries to try, best first: one that is asked for anyway, so that the program has a
/// single BLAS; then by how explicit the place is; then by merit; and a generic CBLAS last.
fn providers(resolver: &Resolver) -> Vec<Library> {
    if let Some(chosen) = &resolver.settings.cpu.provider {
        return vec![chosen.value];
    }
    if resolver.searches[&Library::BLAS].pin.is_some() {
        return vec![Library::BLAS];
    }
    let priority = |library| {
        resolver.usable(library).next().map(|(_, best)| best.priority.min(Priority::InstallerLink))
    };
    let mut providers = BLAS_PROVIDERS.to_vec();
    providers.sort_by_key(|&library| {
        (
            resolver.requirement(library).required.is_none(),
            priority(library).unwrap_or(Priority::LastResort),
        )
    });
    providers.push(Library::BLAS);
    providers
}
