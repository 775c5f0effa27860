//! Brings a set of outputs up to date: from the last build, from the cache, or from nvcc.
//!
//! Each job's fingerprint is taken first. `schedule` then asks `outputs` for a stored result, and has
//! `compile` run nvcc if there is none. Last, `inputs` tells Cargo what to watch.

mod compile;
mod cost;
pub(super) mod declarations;
mod inputs;
pub(super) mod memory;
pub(super) mod outputs;
mod pool;
pub(super) mod resources;
mod schedule;
mod status;
mod structs;
mod tuning;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::fingerprint::{Context, Fingerprint};
use super::headers;
use super::job::Job;
use crate::cargo::directives;
use crate::error::Error;
use crate::host::Host;
use cost::Cost;
use outputs::{Outputs, Remarks};
use pool::{Needs, Pool};
use status::Status;

/// A job, with what is known of it before it is compiled.
struct Task<'a> {
    job: &'a Job<'a>,
    /// Its place among the jobs.
    number: usize,
    last_cost: Option<Cost>,
    /// Its inputs, or the reason why they could not be worked out.
    fingerprint: Result<Fingerprint, String>,
}

impl Task<'_> {
    /// Whether the user has asked to see what ptxas says about each kernel.
    fn prints_resources(&self) -> bool {
        self.fingerprint.as_ref().is_ok_and(|fingerprint| fingerprint.prints_resources)
    }

    /// Shows what nvcc printed, without the part that only rigup asked for.
    fn show_warnings(&self, log: &str) {
        match self.prints_resources() {
            true => directives::warn_verbatim(log),
            false => directives::warn_verbatim(&resources::remove(log)),
        }
    }
}

/// What is known about a job whose output is in place.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) remarks: Remarks,
    /// How long the source took when it was last compiled, if that is known.
    pub(super) time: Option<Duration>,
    pub(super) is_reused: bool,
    /// The source, its headers and the other files that went into it, as the compiler spells them.
    pub(super) inputs: Vec<PathBuf>,
}

/// Returns an outcome for each job, in order.
///
/// `scratch` is where nvcc writes. It must belong to this process alone, so that an nvcc left over
/// from a killed build cannot write into a finished output.
pub(super) fn run(
    host: &Host,
    crate_dir: &Path,
    scratch: &Path,
    jobs: &[Job],
) -> Result<Vec<Outcome>, Error> {
    let out_dir = directives::out_dir(host)?;
    let mut outputs = Outputs::open(host, &out_dir)?;
    let context = Context::new(crate_dir, outputs.notes().clone());
    let last_run = inputs::last_run(&out_dir);
    let mut status = Status::new(host, jobs.len())?;
    let take = |job| Fingerprint::take(job, &context);
    let fingerprints = in_parallel(host, jobs, take, || status.update(Vec::new(), 0))?;
    let mut tasks = Vec::new();
    for (number, (job, fingerprint)) in jobs.iter().zip(fingerprints).enumerate() {
        if let (Ok(fingerprint), Some(release)) = (&fingerprint, job.nvcc.header_release) {
            headers::check(host, release, &job.source, fingerprint.source_paths())?;
        }
        let last_cost = Cost::load(host, outputs.notes(), job);
        tasks.push(Task { job, number, last_cost, fingerprint });
    }
    let outcomes = schedule::run(host, &context, scratch, &mut outputs, &mut status, &tasks);
    outputs.close();
    let mut outcomes = outcomes?;
    for (task, outcome) in tasks.iter().zip(outcomes.values_mut()) {
        if let Ok(fingerprint) = &task.fingerprint {
            outcome.inputs = [fingerprint.source_paths(), &fingerprint.other_files].concat();
        }
    }
    let fingerprints = tasks.iter().flat_map(|task| &task.fingerprint);
    inputs::watch(host, &context, &out_dir, last_run, fingerprints);
    Ok(outcomes.into_values().collect())
}

/// Does light `work` on each item, on as many cores as Cargo allows, and returns the results in order.
/// `meanwhile` is called at least once a second.
pub(super) fn in_parallel<Item: Send, Done: Send>(
    host: &Host,
    items: impl IntoIterator<Item = Item>,
    work: impl Fn(Item) -> Done + Sync,
    mut meanwhile: impl FnMut(),
) -> Result<Vec<Done>, Error> {
    let (work, mut items) = (&work, items.into_iter().enumerate().peekable());
    let mut results = BTreeMap::new();
    thread::scope(|scope| {
        let mut pool = Pool::new(host, scope)?;
        while items.peek().is_some() || !pool.is_idle() {
            while let Some((index, item)) = items.next_if(|_| pool.has_room(Needs::LIGHT)) {
                pool.start(Needs::LIGHT, move || (index, work(item)));
            }
            results.extend(pool.wait(Duration::from_secs(1)));
            meanwhile();
        }
        Ok(results.into_values().collect())
    })
}
