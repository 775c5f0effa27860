//! Picks MKL's layers: an interface, a threading layer that suits the runtime, and the core.

use super::{Field, Objection};
use crate::Library;
use crate::config::{Link, Threading};
use crate::discover::{Candidate, Part};

pub(super) fn is_ilp64(field: &Field) -> bool {
    field.settings.cpu.mkl_ilp64.as_ref().is_some_and(|width| width.value)
}

fn interface(field: &Field) -> &'static str {
    if is_ilp64(field) { "mkl_intel_ilp64" } else { "mkl_intel_lp64" }
}

/// The layer, if `mkl` has it in the form that is to be linked.
fn layer<'a>(field: &Field, mkl: &'a Candidate, name: &str) -> Result<&'a Part, String> {
    let target = &field.settings.target;
    match (mkl.part(name), field.want(Library::MKL).link() == Link::Static) {
        (Some(part), true) if part.archive.is_some() => Ok(part),
        (Some(part), false) if part.shared.is_some() => Ok(part),
        (_, true) => Err(format!("no static archive of {name} with it")),
        (_, false) => Err(format!("no {} with it", target.shared_name(name))),
    }
}

/// How `mkl` would thread beside `runtime`, or why it cannot be used there.
pub(super) fn threading(
    field: &Field,
    mkl: &Candidate,
    runtime: Option<&Candidate>,
) -> Result<Threading, Objection> {
    layer(field, mkl, interface(field))?;
    let name = runtime.and_then(|runtime| runtime.parts.first()).map(|part| part.name);
    // LLVM's runtime is Intel's under another name.
    let suited = name.map(|name| if name == "gomp" { Threading::Gnu } else { Threading::Intel });
    let Some(asked) = &field.settings.cpu.threading else {
        let threaded = suited.filter(|suited| layer(field, mkl, suited.layer()).is_ok());
        return threaded.map_or_else(
            || Ok(layer(field, mkl, "mkl_sequential").map(|_| Threading::Sequential)?),
            Ok,
        );
    };
    layer(field, mkl, asked.value.layer())
        .map_err(|reason| format!("{reason}, which {} needs", asked.by))?;
    let needs = match asked.value {
        Threading::Sequential => return Ok(asked.value),
        Threading::Tbb if field.usable(Library::TBB).next().is_some() => return Ok(asked.value),
        Threading::Tbb => {
            return Err(
                format!("{} needs tbb, and no usable copy of that was found", asked.by).into()
            );
        }
        _ if suited == Some(asked.value) => return Ok(asked.value),
        Threading::Gnu => "gomp",
        Threading::Intel => "iomp5",
    };
    let exists = field.usable(Library::OPENMP).any(|(_, other)| other.part(needs).is_some());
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
pub(super) fn layers<'a>(field: &Field, mkl: &'a Candidate, threading: Threading) -> Vec<&'a Part> {
    [interface(field), threading.layer(), "mkl_core"]
        .iter()
        .filter_map(|name| mkl.part(name))
        .collect::<Vec<_>>()
}
