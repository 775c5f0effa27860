//! Says which needs this machine meets without an install.

use std::collections::BTreeSet;

use anyhow::Result;
use rigup::host::Host;
use rigup::plan::SharedObject;
use rigup::{Found, Library, Plan, Request, Version};

use super::Needs;
use crate::environment::choice::{is_cuda, with_needs};
use crate::environment::wish::{Wish, Wishes};
use crate::environment::{OLDEST_TOOLKIT, frameworks, tools};
use crate::loader::names::is_compiler_runtime;
use crate::loader::tables;
use crate::names;

/// The libraries and tools of which the machine has a copy that fits.
#[derive(Default)]
pub(crate) struct Provided {
    pub(crate) libraries: BTreeSet<Library>,
    /// The release of the toolkit, if that is among them.
    pub(crate) release: Option<Version>,
}

/// Asks for each of `wishes` that can be part of a plan.
pub(crate) fn require(mut request: Request, wishes: &Wishes) -> Request {
    for (&library, wish) in wishes {
        if !names::is_tool(library) && !names::is_package(library) {
            request = request.require_for(library, "a crate needs it");
            if let Some(bounds) = wish.bounds() {
                request = request.version(library, bounds);
            }
        }
    }
    request
}

/// Looks for `wishes`, and for what they need. No project may be in use. A copy that needs a later glibc
/// than `glibc` does not count.
pub(crate) fn provided(wishes: &Wishes, needs: &Needs, glibc: Option<Version>) -> Result<Provided> {
    let wishes = with_needs(wishes);
    let plan = &match require(crate::target::request(), &wishes).resolve() {
        Ok(plan) => plan,
        Err(error) => error.plan().cloned().ok_or(error)?,
    };
    let mut libraries = BTreeSet::new();
    for (&library, wish) in &wishes {
        let has_it = match plan.get(library) {
            _ if is_named_by_user(library) => true,
            _ if names::is_tool(library) => tools::is_at_hand(library, wish),
            Some(found) => {
                fits(plan, found, wish, needs) && glibc.is_none_or(|own| runs_on(found, own))
            }
            None => false,
        };
        libraries.extend(has_it.then_some(library));
    }
    let release = plan.get(Library::CUDA).and_then(Found::version).map(Version::release);
    let mut provided = Provided { libraries, release };
    if !provided.can_be_completed(&wishes, needs) {
        provided.forget_cuda(&wishes);
    } else if provided.libraries.contains(&Library::CUDA) {
        // A toolkit that is installed always gets its compiler, but this one serves without.
        provided.libraries.insert(Library::NVCC);
    }
    Ok(provided)
}

impl Provided {
    /// Whether packages can be added to the machine's toolkit for all of CUDA that it lacks.
    fn can_be_completed(&self, wishes: &Wishes, needs: &Needs) -> bool {
        let lacking: Vec<_> =
            wishes.iter().filter(|(own, _)| !self.libraries.contains(own)).collect();
        let lacks = |library| lacking.iter().any(|(own, _)| **own == library);
        let has_compiler =
            !lacks(Library::NVCC) || !needs.libraries().any(|own| own == Library::NVCC);
        // libtorch's wheel brings a toolkit of its own.
        !lacks(Library::CUDA)
            && has_compiler
            && !lacks(Library::LIBTORCH)
            && lacking.iter().all(|(library, wish)| {
                **library == Library::NVCC
                    || !uses_cuda(**library, wish)
                    || !wish.is_static && self.release >= Some(OLDEST_TOOLKIT)
            })
    }

    /// Gives up the machine's toolkit, and all that goes with it.
    pub(crate) fn forget_cuda(&mut self, wishes: &Wishes) {
        let wishes = with_needs(wishes);
        self.libraries.retain(|&own| is_named_by_user(own) || !uses_cuda(own, &wishes[&own]));
        self.release = None;
    }
}

/// Whether the copy that `wish` asks for has to fit the toolkit.
pub(crate) fn uses_cuda(library: Library, wish: &Wish) -> bool {
    is_cuda(library) || wish.cuda == Some(true)
}

/// Such a copy would be used in place of any that rigup installs.
pub(crate) fn is_named_by_user(library: Library) -> bool {
    let name = library.name().to_uppercase().replace('-', "_");
    let variables = crate::target::current().spellings(&format!("RIGUP_{name}_ROOT"));
    !names::is_package(library) && variables.iter().any(|own| Host::real().var(own).is_some())
}

fn runs_on(found: &Found, glibc: Version) -> bool {
    let is_needed =
        |object: &&SharedObject| !object.is_link_only() && !is_compiler_runtime(&object.soname);
    found
        .run_time
        .objects
        .iter()
        .filter(is_needed)
        .all(|object| tables::glibc(&object.path) <= Some(glibc))
}

fn fits(plan: &Plan, found: &Found, wish: &Wish, needs: &Needs) -> bool {
    let record = found.record();
    let lib_dir = found.files().first().and_then(|file| file.parent());
    let dirs: Vec<_> = found.include_dirs().iter().map(AsRef::as_ref).chain(lib_dir).collect();
    let has_file = |name: &String| dirs.iter().any(|dir| dir.join(name).exists());
    let mut archives =
        record.binary.names.iter().flat_map(|name| record.archive_names(&plan.target, name));
    let has_archive =
        !found.is_linked() || record.linking.never_static || archives.any(|name| has_file(&name));
    let toolkit = plan.get(Library::CUDA).and_then(Found::version).map(Version::major);
    let is_for_toolkit = || {
        frameworks::cuda_file(found).is_some()
            && frameworks::cuda_major(found)
                .zip(toolkit)
                .is_none_or(|(own, toolkit)| own == toolkit)
    };
    needs.files(found.library()).all(has_file)
        && (has_archive || !wish.is_static)
        && (wish.cuda != Some(true) || is_for_toolkit())
}
