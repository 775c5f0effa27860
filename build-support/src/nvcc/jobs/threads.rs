//! Lets one source use several cores, in the ways that leave its machine code as it is.
//!
//! nvcc can compile for several architectures at once, and ptxas can assemble several kernels at
//! once. nvcc's own `--split-compile` is faster still, but it changes the code.

use super::Task;
use crate::host::Host;
use crate::nvcc::fingerprint::Fingerprint;

/// How many architectures nvcc can work on at once for `task`, with `--threads`.
pub(super) fn parallel_architectures(host: &Host, task: &Task) -> usize {
    let several =
        adjustable(task).map(|fingerprint| fingerprint.architectures).filter(|&count| count > 1);
    several.filter(|_| host.help_lists(&task.job.nvcc.path, "--threads")).unwrap_or(1)
}

/// Whether `task` runs a ptxas that can be given several threads.
pub(super) fn can_split_ptxas(host: &Host, task: &Task) -> bool {
    let ptxas = adjustable(task).and_then(|fingerprint| fingerprint.ptxas.as_deref());
    ptxas.is_some_and(|ptxas| host.help_lists(ptxas, "--split-compile"))
}

/// The task's fingerprint, if rigup may add flags for threads. It may not if the user has passed
/// some, or if there is a launcher such as sccache, which would make them a part of its key.
fn adjustable<'a>(task: &'a Task) -> Option<&'a Fingerprint> {
    let fingerprint = task.fingerprint.as_ref().ok()?;
    (task.job.nvcc.launcher.is_empty() && !fingerprint.sets_threads).then_some(fingerprint)
}
