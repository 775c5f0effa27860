//! `blas`: which library stands for it.

use super::{Decision, Decisions, Field, openmp};
use crate::Library;
use crate::catalog::Role;
use crate::config::BLAS_PROVIDERS;
use crate::discover::roots::Tier;

/// Decides the CPU family, and names the library that provides `blas`, if one does.
pub(super) fn decide(field: &Field) -> (Decisions, Option<Library>) {
    let mut members = field.asked(&[Role::Plain]);
    let wants_blas = members.contains(&Library::BLAS);
    members.retain(|&library| library != Library::BLAS);
    let without = openmp::decide(field, &members, None);
    if !wants_blas {
        return (without, None);
    }
    let required = field.want(Library::BLAS).required.is_some();
    let mut refused = without.clone();
    for provider in providers(field) {
        let mut members = members.clone();
        crate::text::push_new(&mut members, provider);
        members.sort();
        let mut decisions = openmp::decide(field, &members, required.then_some(provider));
        let generic = provider == Library::BLAS;
        if decisions[&provider].pick.is_some()
            && (generic || field.required_missing(&decisions) <= field.required_missing(&without))
        {
            if !generic {
                let verdicts = field.judge(Library::BLAS, |_| {
                    Err(format!("{provider} ranks above a generic CBLAS").into())
                });
                decisions.insert(Library::BLAS, Decision { verdicts, ..Decision::default() });
            }
            return (decisions, Some(provider));
        }
        let verdicts = decisions[&provider].verdicts.clone();
        refused.entry(provider).or_insert(Decision { verdicts, ..Decision::default() });
    }
    let by = field.settings.cpu.provider.as_ref().map_or("", |provider| &provider.by);
    let verdicts =
        field.judge(Library::BLAS, |_| Err(format!("{by} asks for another BLAS").into()));
    refused.entry(Library::BLAS).or_insert(Decision { verdicts, ..Decision::default() });
    (refused, None)
}

/// The libraries to try, best first: one that is asked for anyway, so that the program has a
/// single BLAS; then by how explicit the place is; then by merit; and a generic CBLAS last.
fn providers(field: &Field) -> Vec<Library> {
    if let Some(chosen) = &field.settings.cpu.provider {
        return vec![chosen.value];
    }
    if field.searches[&Library::BLAS].pin.is_some() {
        return vec![Library::BLAS];
    }
    let tier =
        |library| field.usable(library).next().map(|(_, best)| best.tier.min(Tier::InstallerLink));
    let mut providers = BLAS_PROVIDERS.to_vec();
    providers.sort_by_key(|&library| {
        (field.want(library).required.is_none(), tier(library).unwrap_or(Tier::LastResort))
    });
    providers.push(Library::BLAS);
    providers
}
