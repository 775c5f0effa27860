//! Divides the needs of a cross build between the target and the build machine.

use anyhow::Result;
use rigup::Library;

use super::{Needs, Rules};
use crate::graph::Crate;
use crate::names;
use crate::target;

impl Needs {
    /// The needs of the target, and those of this machine if that is another.
    pub(crate) fn of_each_side(crates: &[Crate], rules: &Rules) -> Result<(Self, Option<Self>)> {
        if !target::is_cross() {
            return Ok((Self::of(crates, rules)?, None));
        }
        let of_side = |is_on_side: fn(&&Crate) -> bool| {
            Self::of(&Vec::from_iter(crates.iter().filter(is_on_side).cloned()), rules)
        };
        let (mut for_target, mut for_host) =
            (of_side(|own| own.is_for_target)?, of_side(|own| own.is_for_host)?);
        // A build-dependency that runs nvcc compiles kernels for the target.
        if for_host.libraries.contains_key(&Library::NVCC) {
            for_target.copy_from(&for_host, |own| [Library::NVCC, Library::CUDA].contains(&own));
        }
        for_host.copy_from(&for_target, names::is_tool);
        for_target.notes.append(&mut for_host.notes);
        Ok((for_target, Some(for_host)))
    }

    fn copy_from(&mut self, other: &Self, is_wanted: fn(Library) -> bool) {
        for (&library, asks) in other.libraries.iter().filter(|(own, _)| is_wanted(**own)) {
            self.libraries.entry(library).or_default().extend_from_slice(asks);
        }
    }
}
