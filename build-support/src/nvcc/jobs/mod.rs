//! Brings a set of outputs up to date: from the last build, from the cache, or from nvcc.
//!
//! `schedule` takes each job's fingerprint, asks `outputs` for a stored result, and has `compile` run
//! nvcc if there is none. Then `triggers` tells Cargo what to watch.

mod compile;
mod cost;
pub(super) mod memory;
pub(super) mod outputs;
mod pool;
mod ptxas_options;
mod schedule;
mod threads;
mod triggers;

use std::path::Path;
use std::time::SystemTime;

use super::fingerprint::{Context, Fingerprint};
use super::job::Job;
use crate::cache::FileDigests;
use crate::cargo::directives;
use crate::error::Error;
use crate::host::Host;
use cost::Cost;
use outputs::Outputs;

/// A job, with what is known of it before it is compiled.
struct Task<'a> {
    job: &'a Job<'a>,
    /// Its place among the jobs.
    number: usize,
    last_cost: Option<Cost>,
    /// Its inputs, or the reason why they could not be worked out.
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
    let tasks = schedule::run(host, &context, scratch, &mut outputs, jobs);
    outputs.close();
    let tasks = tasks?;
    triggers::watch(host, &context, &out_dir, tasks.iter().flat_map(|task| &task.fingerprint));
    Ok(())
}
