//! Picks MKL's layers: an interface, a threading layer that suits the runtime, and the core.

use super::{Objection, Resolver};
use crate::Library;
use crate::config::{LinkMode, Threading};
use crate::discover::{Candidate, Component};

pub(super) fn is_ilp64(resolver: &Resolver) -> bool {
    resolver.settings.cpu.mkl_ilp64.as_ref().is_some_and(|width| width.value)
}

fn interface(resolver: &Resolver) -> &'static str {
    if is_ilp64(resolver) { "mkl_intel_ilp64" } else { "mkl_intel_lp64" }
}

/// The layer, if `mkl` has it in the form that is to be linked.
fn layer<'a>(resolver: &Resolver, mkl: &'a Candidate, name: &str) -> Result<&'a Component, String> {
    let target = &resolver.settings.target;
    match (mkl.component(name), resolver.requirement(Library::MKL).link() == LinkMode::Static) {
        (Some(component), true) if component.archive.is_some() => Ok(component),
        (Some(component), false) if component.shared.is_some() => Ok(component),
        (_, true) => Err(format!("no static archive of {name} with it")),
        (_, false) => Err(format!("no {} with it", target.shared_name(name))),
    }
}

/// How `mkl` would thread beside `runtime`, or why it cannot be used there.
pub(super) fn threading(
    resolver: &Resolver,
    mkl: &Candidate,
    runtime: Option<&Candidate>,
) -> Result<Threading, Objection> {
    layer(resolver, mkl, interface(resolver))?;
    let name =
        runtime.and_then(|runtime| runtime.components.first()).map(|component| component.name);
    // LLVM's runtime is Intel's under another name.
    let suited = name.map(|name| if name == "gomp" { Threading::Gnu } else { Threading::Intel });
    let Some(asked) = &resolver.settings.cpu.threading else {
        let threaded = suited.filter(|suited| layer(resolver, mkl, suited.layer()).is_ok());
        return threaded.map_or_else(
            || Ok(layer(resolver, mkl, "mkl_sequential").map(|_| Threading::Sequential)?),
            Ok,
        );
    };
    layer(resolver, mkl, asked.value.layer())
        .map_err(|reason| format!("{reason}, which {} needs", asked.by))?;
    let needs = match asked.value {
        Threading::Sequential => return Ok(asked.value),
        Threading::Tbb if resolver.usable(Library::TBB).next().is_some() => return Ok(asked.value),
        Threading::Tbb => {
            return Err(
                format!("{} needs tbb, and no usable copy of that was found", asked.by).into()
            );
        }
        _ if suited == Some(asked.value) => return Ok(asked.value),
        Threading::Gnu => "gomp",
        Threading::Intel => "iomp5",
    };
    let exists =
        resolver.usable(Library::OPENMP).any(|(_, other)| other.component(needs).is_some());
    match runtime.filter(|_| exists) {
        Some(runtime) => {
            Err(Objection::other_runtime(&format!("{} needs lib{needs}", asked.by), runtime))
        }
        None => {
            Err(format!("{} needs lib{needs}, and no usable copy of that was found", asked.by)
                .into())
        }
    }
}

/// The three layers in link order.
pub(super) fn layers<'a>(
    resolver: &Resolver,
    mkl: &'a Candidate,
    threading: Threading,
) -> Vec<&'a Component> {
    [interface(resolver), threading.layer(), "mkl_core"]
        .iter()
        .filter_map(|name| mkl.component(name))
        .collect::<Vec<_>>()
}
