//! Runs nvcc on the sources that could not be reused, the longest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::cost::{self, Cost};
use super::outputs::Outputs;
use super::pool::{Needs, Pool, WorkId};
use super::ptxas_options::PtxasOptions;
use super::{POLL, Task, memory, threads};
use crate::cache::{Claim, ClaimError};
use crate::cargo::{directives, watch};
use crate::digest::Digest;
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::fingerprint::{Context, Fingerprint};
use crate::nvcc::{diagnose, quote};

/// The least time for which a build waits for another one that is compiling the same source.
const PATIENCE: Duration = Duration::from_secs(60);

/// ptxas gains little from more threads.
const MOST_PTXAS_THREADS: usize = 16;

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

/// A task whose nvcc is running.
struct Running {
    id: WorkId,
    claim: Option<Claim>,
    /// This is present for as long as its ptxas could still be given more threads.
    ptxas_options: Option<PtxasOptions>,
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
    /// The running tasks, by their numbers.
    running: BTreeMap<usize, Running>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(
        host: &'a Host,
        context: &'a Context<'a>,
        scratch: &'a Path,
        outputs: &'a mut Outputs,
    ) -> Self {
        Self { host, context, scratch, outputs, running: BTreeMap::new() }
    }

    /// After a failure no task starts. Those that are running finish, and their outputs are kept.
    pub(super) fn run(mut self, tasks: Vec<&'a Task<'a>>) -> Result<(), Error> {
        let mut queue = self.queue(tasks)?;
        if queue.is_empty() {
            return Ok(());
        }
        thread::scope(move |scope| {
            let mut pool = Pool::new(self.host, scope)?;
            let mut outcome = Ok(());
            while !pool.is_idle() || outcome.is_ok() && !queue.is_empty() {
                outcome = outcome.and_then(|()| self.start_what_fits(&mut queue, &mut pool));
                self.running.values().flat_map(|running| &running.claim).for_each(Claim::renew);
                self.share_spare_cores(queue.len(), &mut pool);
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
                self.start(queued, claim, queue.len(), pool)?;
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
        &mut self,
        queued: Queued<'a>,
        claim: Option<Claim>,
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

        // Each architecture that runs at once takes a core, and memory of its own.
        let unused = pool.unused();
        let needs = |cores| Needs { cores, memory: queued.memory.saturating_mul(cores as u64) };
        let most = threads::parallel_architectures(self.host, task)
            .min(unused.cores.saturating_sub(behind));
        let wanted = (2..=most).rfind(|&cores| needs(cores).memory <= unused.memory);
        let needs = needs(wanted.map_or(1, |cores| pool.take_free_cores(cores)));
        let mut ptxas_options = None;
        if needs.cores > 1 {
            command.arg(format!("--threads={}", needs.cores));
        } else if threads::can_split_ptxas(self.host, task) {
            ptxas_options = PtxasOptions::add_to(
                &mut command,
                self.scratch_file(&queued).with_extension("options"),
            );
        }

        eprintln!("compiling {}", job.source);
        let number = queued.number;
        let id = pool.start(needs, move || {
            let outcome = cost::measure(command);
            let is_verified = outcome.as_ref().is_ok_and(|(output, _)| output.status.success())
                && task.fingerprint.as_ref().is_ok_and(|before| {
                    Fingerprint::take(job, context)
                        .is_ok_and(|after| after.is_unchanged_since(before))
                });
            Finished { queued, command_line, outcome, is_verified }
        });
        self.running.insert(number, Running { id, claim, ptxas_options });
        Ok(())
    }

    /// Gives each ptxas that is about to start its share of the cores that `queued` tasks leave over.
    fn share_spare_cores<'scope>(
        &mut self,
        queued: usize,
        pool: &mut Pool<'scope, '_, Finished<'a>>,
    ) where
        'a: 'scope,
    {
        let options = self.running.values().flat_map(|running| &running.ptxas_options);
        let long_tasks = options.filter(|options| options.is_long()).count().max(1);
        for running in self.running.values_mut() {
            let Some(ptxas) = running.ptxas_options.as_mut().and_then(PtxasOptions::poll) else {
                continue;
            };
            let share = pool.unused().cores.saturating_sub(queued).div_ceil(long_tasks);
            let more = pool.grow(running.id, share.min(MOST_PTXAS_THREADS - 1));
            if let Some(options) = running.ptxas_options.take_if(|_| more > 0) {
                options.answer(ptxas, 1 + more);
            }
        }
    }

    fn finish(&mut self, finished: Finished) -> Result<(), Error> {
        let Finished { queued, command_line, outcome, is_verified } = finished;
        // The claim is held until the output has been stored.
        let (job, _running) = (queued.task.job, self.running.remove(&queued.number));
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
