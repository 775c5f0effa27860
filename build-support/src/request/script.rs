//! What the calls of one build script have decided so far.
//!
//! A build script has one plan. A later `Request` or `Kernels` may add libraries to it, and gets the
//! same copy of each library that is in it already.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::catalog::Library;
use crate::config::{Chooser, FixedCopy, Request};
use crate::host::Host;
use crate::host::target::Target;
use crate::plan::{Found, Plan};

#[derive(Clone, Default)]
pub(crate) struct Script {
    fixed: Vec<FixedCopy>,
    /// Version bounds that were given for libraries that have not been asked for yet.
    versions: Vec<(Library, String)>,
}

impl Script {
    /// The state of the running build script.
    pub(super) fn current() -> MutexGuard<'static, Self> {
        static SCRIPT: Mutex<Script> =
            Mutex::new(Script { fixed: Vec::new(), versions: Vec::new() });
        SCRIPT.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `request`, limited to what agrees with the earlier calls.
    pub(crate) fn constrain(&self, host: &Host, mut request: Request) -> Request {
        if is_for_this_build(host, &request) {
            request.fixed.extend(self.fixed.iter().cloned());
            request.versions.extend(self.versions.iter().cloned());
        }
        request
    }

    /// Makes `plan`, which `request` led to, binding for later calls.
    pub(crate) fn record(&mut self, host: &Host, request: &Request, plan: &Plan) {
        if !is_for_this_build(host, request) {
            return;
        }
        for copy in fixed_copies(plan, Chooser::EarlierCall) {
            if !self.fixed.iter().any(|fixed| fixed.library == copy.library) {
                self.fixed.push(copy);
            }
        }
        // If a library is missing within some bounds, the script is free to try others.
        let was_not_asked_for = |(library, _): &&(Library, String)| {
            !plan.has(*library) && plan.why_missing(*library).is_none()
        };
        self.versions.extend(request.versions.iter().filter(was_not_asked_for).cloned());
    }
}

fn is_for_this_build(host: &Host, request: &Request) -> bool {
    request.target.as_deref().is_none_or(|triple| triple == Target::current(host).triple())
}

/// `blas` and `lapack` may be only other names for their provider, which is in the plan too.
pub(super) fn fixed_copies(plan: &Plan, by: Chooser) -> impl Iterator<Item = FixedCopy> {
    let own = plan.found().filter(|found| found.implementation() == found.library);
    own.map(move |found| fix(found, by))
}

pub(super) fn fix(found: &Found, by: Chooser) -> FixedCopy {
    FixedCopy {
        library: found.library,
        root: found.root.clone(),
        file: found.files.first().cloned(),
        version: found.version,
        by,
    }
}

/// Whether the libraries of `plan` are within the bounds of `request`, and are its fixed copies.
pub(super) fn satisfies(plan: &Plan, request: &Request) -> bool {
    let is_within = |(library, bounds): &(Library, String)| {
        plan.get(*library).is_none_or(|found| {
            found.version.is_some_and(|version| version.matches(bounds).unwrap_or(false))
        })
    };
    let is_kept = |fixed: &FixedCopy| {
        plan.get(fixed.library).is_none_or(|found| {
            found.root == fixed.root && found.files.first() == fixed.file.as_ref()
        })
    };
    request.versions.iter().all(is_within) && request.fixed.iter().all(is_kept)
}
