//! Brings a set of outputs up to date: from the last build, from the cache, or from nvcc.

mod compile;
mod cost;
pub(super) mod memory;
mod outputs;
mod pool;
mod ptxas_options;
mod threads;
mod triggers;

use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use super::fingerprint::{Context, Fingerprint};
use super::job::Job;
use crate::cache::FileDigests;
use crate::cargo::directives;
use crate::error::Error;
use crate::host::Host;
use compile::Compiler;
use outputs::Outputs;
use pool::{Needs, Pool};

/// How often a waiting build looks for news.
const POLL: Duration = Duration::from_millis(100);

/// A job with its inputs, or with the reason why they could not be worked out.
struct Task<'a> {
    job: &'a Job<'a>,
    fingerprint: Result<Fingerprint, String>,
}

/// `scratch` is where nvcc writes. It must belong to this process alone, so that an nvcc left over
/// from a killed build cannot write into a finished output.
pub(super) fn run(
    host: &Host,
    crate_dir: &Path,
    scratch: &Path,
    jobs: &[Job],
) -> Result<(), Error> {
    let out_dir = directives::out_dir(host)?;
    let mut outputs = Outputs::open(host, &out_dir)?;
    let digests = FileDigests::new(outputs.notes().clone());
    let context = Context { crate_dir, digests, start: SystemTime::now() };
    let tasks = take_fingerprints(host, &context, jobs)?;

    let mut stale = Vec::new();
    for task in &tasks {
        if !outputs.reuse(task)? {
            stale.push(task);
        }
    }
    let outcome = Compiler::new(host, &context, scratch, &mut outputs).run(stale);
    outputs.close();
    let fingerprints = tasks.iter().filter_map(|task| task.fingerprint.as_ref().ok());
    triggers::watch(host, &context, &out_dir, fingerprints);
    outcome
}

fn take_fingerprints<'a>(
    host: &Host,
    context: &Context,
    jobs: &'a [Job<'a>],
) -> Result<Vec<Task<'a>>, Error> {
    thread::scope(|scope| {
        let mut pool = Pool::new(host, scope)?;
        let mut waiting = jobs.iter().enumerate().peekable();
        let mut finished = Vec::new();
        while finished.len() < jobs.len() {
            while let Some((index, job)) = waiting.next_if(|_| pool.has_room(Needs::LIGHT)) {
                pool.start(Needs::LIGHT, move || {
                    (index, Task { job, fingerprint: Fingerprint::take(job, context) })
                });
            }
            finished.extend(pool.wait(POLL));
        }
        finished.sort_by_key(|(index, _)| *index);
        Ok(finished.into_iter().map(|(_, task)| task).collect())
    })
}
