//! Runs nvcc on the sources that could not be reused, the longest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::cost::{self, Cost};
use super::outputs::Outputs;
use super::pool::{Needs, Pool};
use super::threads::Threading;
use super::{POLL, Task, memory};
use crate::cache::{Claim, ClaimError};
use crate::cargo::{directives, watch};
use crate::digest::Digest;
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::fingerprint::{Context, Fingerprint};
use crate::nvcc::{diagnose, quote};

/// The least time for which a build waits for another one that is compiling the same source.
const PATIENCE: Duration = Duration::from_secs(60);

/// A task that has not started yet.
struct Queued<'a> {
    task: &'a Task<'a>,
    /// It tells this task's files in the scratch folder from the others'.
    number: usize,
    cost_key: Digest,
    last_cost: Option<Cost>,
    /// The memory to set aside for each compiler that it runs.
    memory: u64,
    /// When this build first found that another one was compiling the source.
    blocked_since: Option<Instant>,
}

/// A task whose nvcc has ended.
struct Finished<'a> {
    queued: Queued<'a>,
    command_line: String,
    outcome: io::Result<(Output, Cost)>,
    /// Whether the inputs were the same, and untouched, from before nvcc started until it had ended.
    is_verified: bool,
}

/// What to do about a queued task.
enum Turn {
    Compile(Option<Claim>),
    Wait,
}

pub(super) struct Compiler<'a> {
    host: &'a Host,
    context: &'a Context<'a>,
    scratch: &'a Path,
    outputs: &'a mut Outputs,
    /// The claims of the running tasks, by their numbers.
    claims: BTreeMap<usize, Claim>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(
        host: &'a Host,
        context: &'a Context<'a>,
        scratch: &'a Path,
        outputs: &'a mut Outputs,
    ) -> Self {
        Self { host, context, scratch, outputs, claims: BTreeMap::new() }
    }

    /// After a failure no task starts. Those that are running finish, and their outputs are kept.
    pub(super) fn run(mut self, tasks: Vec<&'a Task<'a>>) -> Result<(), Error> {
        let mut queue = self.queue(tasks)?;
        if queue.is_empty() {
            return Ok(());
        }
        thread::scope(|scope| {
            let mut pool = Pool::new(self.host, scope)?;
            let mut outcome = Ok(());
            while !pool.is_idle() || outcome.is_ok() && !queue.is_empty() {
                outcome = outcome.and_then(|()| self.start_what_fits(&mut queue, &mut pool));
                self.claims.values().for_each(Claim::renew);
                if let Some(finished) = pool.wait(POLL) {
                    outcome = outcome.and(self.finish(finished));
                }
            }
            outcome
        })
    }

    /// A long task that started last would finish alone, so the longest come first. A task that has
    /// never been measured might be the longest of all.
    fn queue(&self, tasks: Vec<&'a Task<'a>>) -> Result<Vec<Queued<'a>>, Error> {
        let mut queue = Vec::new();
        for (number, task) in tasks.into_iter().enumerate() {
            let cost_key = Cost::key(self.host, task);
            let last_cost = Cost::load(self.outputs.notes(), cost_key);
            let memory = memory::budget(self.host, last_cost.and_then(|cost| cost.peak))?;
            queue.push(Queued { task, number, cost_key, last_cost, memory, blocked_since: None });
        }
        queue.sort_by_cached_key(|queued| {
            let time = queued.last_cost.map_or(Duration::MAX, |cost| cost.time);
            Reverse((time, cost::guess(queued.task, self.context.crate_dir)))
        });
        Ok(queue)
    }

    fn start_what_fits<'scope>(
        &mut self,
        queue: &mut Vec<Queued<'a>>,
        pool: &mut Pool<'scope, '_, Finished<'a>>,
    ) -> Result<(), Error>
    where
        'a: 'scope,
    {
        let mut index = 0;
        while let Some(queued) = queue.get_mut(index)
            && pool.has_room(Needs { cores: 1, memory: queued.memory })
        {
            let Turn::Compile(claim) = self.turn(queued) else {
                index += 1;
                continue;
            };
            let queued = queue.remove(index);
            // Another build may have stored the output since this one last looked.
            if !self.outputs.reuse(queued.task)? {
                self.claims.extend(claim.map(|claim| (queued.number, claim)));
                self.start(queued, queue.len(), pool)?;
            }
        }
        Ok(())
    }

    fn turn(&self, queued: &mut Queued) -> Turn {
        let source = &queued.task.job.source;
        let reason = match self.outputs.claim(queued.task) {
            Ok(claim) => return Turn::Compile(Some(claim)),
            Err(ClaimError::Unsupported) => return Turn::Compile(None),
            Err(ClaimError::Stalled) => "seems to be suspended",
            Err(ClaimError::Busy) => {
                let since = queued.blocked_since.get_or_insert_with(|| {
                    eprintln!("waiting for another build, which is compiling {source}");
                    Instant::now()
                });
                let expected = queued.last_cost.map(|cost| cost.time).unwrap_or_default();
                if since.elapsed() < PATIENCE.max(2 * expected) {
                    return Turn::Wait;
                }
                "is taking too long"
            }
        };
        directives::warn(&format!(
            "another build is compiling {source} and {reason}, so this one stopped waiting for it"
        ));
        Turn::Compile(None)
    }

    fn scratch_file(&self, queued: &Queued) -> PathBuf {
        let extension = queued.task.job.output.extension().unwrap_or_default();
        self.scratch.join(queued.number.to_string()).with_extension(extension)
    }

    /// `behind` tasks are still queued. Each of them will need a core, and the rest are spare.
    fn start<'scope>(
        &self,
        queued: Queued<'a>,
        behind: usize,
        pool: &mut Pool<'scope, '_, Finished<'a>>,
    ) -> Result<(), Error>
    where
        'a: 'scope,
    {
        let (task, job, context) = (queued.task, queued.task.job, self.context);
        let mut command = job.nvcc.command();
        command.current_dir(context.crate_dir).args(&job.args).arg(&job.source);
        // The report leaves out the further arguments, so that its command can be tried as it stands.
        let command_line = diagnose::command_line(&command);
        command.args(["-o", quote::path(&self.scratch_file(&queued))?]);
        // nvcc leaves its temporary files behind when it is killed, so they go into OUT_DIR. But it
        // fails if TMPDIR has odd characters, and a launcher's server would outlive this folder.
        if job.nvcc.launcher.is_empty() && quote::is_inert(quote::path(self.scratch)?) {
            command.env("TMPDIR", self.scratch);
        }

        let (threading, unused) = (Threading::of(self.host, task, queued.last_cost), pool.unused());
        let needs = |cores| Needs {
            cores,
            memory: queued.memory.saturating_mul(threading.processes(cores) as u64),
        };
        let most = threading.useful_cores().min(unused.cores.saturating_sub(behind));
        let wanted = (2..=most).rfind(|&cores| needs(cores).memory <= unused.memory);
        let needs = needs(wanted.map_or(1, |cores| pool.take_free_cores(cores)));
        threading.apply(&mut command, needs.cores, pool.jobserver());

        eprintln!("compiling {}", job.source);
        pool.start(needs, move || {
            let outcome = cost::measure(command);
            let is_verified = outcome.as_ref().is_ok_and(|(output, _)| output.status.success())
                && task.fingerprint.as_ref().is_ok_and(|before| {
                    Fingerprint::take(job, context)
                        .is_ok_and(|after| after.is_unchanged_since(before))
                });
            Finished { queued, command_line, outcome, is_verified }
        });
        Ok(())
    }

    fn finish(&mut self, finished: Finished) -> Result<(), Error> {
        let Finished { queued, command_line, outcome, is_verified } = finished;
        let (job, _claim) = (queued.task.job, self.claims.remove(&queued.number));
        if let Ok((output, cost)) = &outcome {
            self.save_cost(&queued, *cost, output);
        }
        let output = outcome.map(|(output, _)| output);
        let warnings = diagnose::check(&format!("compile {}", job.source), &command_line, output)?;
        let file = self.scratch_file(&queued);
        let bytes = fs::read(&file).map_err(Error::io("read nvcc's output", &file))?;
        fs::rename(&file, &job.output).map_err(Error::io("write", &job.output))?;

        let reason = match &queued.task.fingerprint {
            Ok(fingerprint) if is_verified => {
                self.outputs.store(job, fingerprint, &warnings, &bytes);
                return Ok(());
            }
            Ok(_) => "one of its inputs changed during this build",
            Err(reason) => reason,
        };
        directives::warn(&format!(
            "{} is not cached, and the next build will compile it again, because {reason}",
            job.source
        ));
        watch::always_rerun(self.host)
    }

    fn save_cost(&self, queued: &Queued, cost: Cost, output: &Output) {
        // A launcher may leave the work to a server, whose memory is not counted.
        let peak = cost.peak.filter(|_| queued.task.job.nvcc.launcher.is_empty());
        let cost = match queued.last_cost {
            _ if output.status.success() => Cost { peak, ..cost },
            // A compiler that failed may have been killed for needing more than it did last time.
            Some(last) => Cost { peak: last.peak.max(peak), ..last },
            None => return,
        };
        cost.save(self.outputs.notes(), queued.cost_key);
    }
}
