//! Brings a set of outputs up to date: from the last build, from the cache, or from nvcc.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use super::cache::{Cache, Claim};
use super::inputs::{Fingerprint, Inputs};
use super::schedule::Pool;
use super::{Nvcc, depfile, diagnose, quote};
use crate::cargo::directives;
use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;
use crate::text::show;

/// How often to look whether another build has finished a source that this one wants too.
const POLL: Duration = Duration::from_millis(100);
/// How long an otherwise idle build waits for that. The other build may have been suspended.
const PATIENCE: Duration = Duration::from_secs(120);

/// One source to compile in one way.
pub(crate) struct Job<'a> {
    pub(crate) nvcc: &'a Nvcc,
    /// From the crate's folder, where it is inside it.
    pub(crate) source: String,
    pub(crate) args: Vec<String>,
    /// The script's own include folders.
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) output: PathBuf,
    /// A guess at how long it takes, in no unit.
    pub(crate) weight: u64,
}

/// What travels with a running command.
struct Ticket {
    index: usize,
    start: SystemTime,
    command_line: String,
    claim: Option<Claim>,
}

pub(crate) struct Work<'a> {
    host: &'a Host,
    crate_dir: &'a Path,
    inputs: Inputs<'a>,
    cache: Option<Cache>,
    /// Where nvcc writes. It is this process's alone, so an nvcc left over from a killed build
    /// cannot write into a finished object.
    scratch: &'a Path,
    jobs: &'a [Job<'a>],
    keys: Vec<Digest>,
}

impl<'a> Work<'a> {
    pub(crate) fn new(
        host: &'a Host,
        crate_dir: &'a Path,
        out_dir: &'a str,
        scratch: &'a Path,
        jobs: &'a [Job<'a>],
    ) -> Result<Self, Error> {
        let inputs = Inputs::new(host, crate_dir, out_dir);
        let key = |job: &Job| {
            let command = inputs.portable(&format!("{}\0{}", job.args.join("\0"), job.source));
            // Debug information holds absolute paths, so such objects belong to one checkout.
            let has_paths = |text: &str| {
                text.split(['\0', ' ', '=', '"']).any(|word| {
                    word.starts_with("-g") && !word.starts_with("-gen")
                        || ["-G", "-lineinfo", "--debug", "--device-debug", "--generate-line-info"]
                            .contains(&word)
                })
            };
            let place = (has_paths(&command)
                || job
                    .nvcc
                    .identity
                    .lines()
                    .any(|line| line.starts_with("NVCC_") && has_paths(line)))
            .then_some(crate_dir);
            let content = inputs.content(&job.source).map(|content| content.1);
            digest(format!("{command}\0{content:?}\0{place:?}\0{}", job.nvcc.identity))
        };
        let keys = jobs.iter().map(key).collect::<Vec<_>>();
        Ok(Self { host, crate_dir, inputs, cache: Cache::open(host)?, scratch, jobs, keys })
    }

    pub(crate) fn run(&self) -> Result<(), Error> {
        let mut stale = Vec::new();
        for index in 0..self.jobs.len() {
            if !self.is_fresh(index) && !self.restore(index)? {
                stale.push(index);
            }
        }
        if stale.is_empty() {
            return Ok(());
        }
        // A long job that starts last would finish alone.
        stale.sort_by_key(|&index| std::cmp::Reverse(self.jobs[index].weight));
        let outcome = self.compile(stale.into());
        self.cache.iter().for_each(Cache::trim);
        outcome
    }

    fn fingerprint_path(&self, index: usize) -> PathBuf {
        self.jobs[index].output.with_extension("receipt")
    }

    fn is_current(&self, index: usize, fingerprint: &Fingerprint) -> bool {
        fingerprint.key == self.keys[index]
            && self.inputs.are_as_in(fingerprint, &self.jobs[index].include_dirs)
    }

    fn watch(&self, index: usize, fingerprint: &Fingerprint) {
        self.inputs.watch(
            fingerprint.files.iter().map(|file| file.0.as_str()),
            &self.jobs[index].include_dirs,
        );
    }

    /// Whether the last build left this output, from the same inputs.
    fn is_fresh(&self, index: usize) -> bool {
        let fingerprint = fs::read_to_string(self.fingerprint_path(index))
            .ok()
            .and_then(|text| Fingerprint::read(&text));
        let is_whole = |fingerprint: &Fingerprint| {
            fs::read(&self.jobs[index].output)
                .is_ok_and(|bytes| digest(bytes) == fingerprint.output)
        };
        fingerprint
            .filter(|fingerprint| self.is_current(index, fingerprint) && is_whole(fingerprint))
            .inspect(|fingerprint| self.watch(index, fingerprint))
            .is_some()
    }

    fn restore(&self, index: usize) -> Result<bool, Error> {
        let fetch = |cache: &Cache| {
            cache.fetch(self.keys[index], |fingerprint| self.is_current(index, fingerprint))
        };
        let Some((fingerprint, bytes)) = self.cache.as_ref().and_then(fetch) else {
            return Ok(false);
        };
        directives::write(&self.jobs[index].output, bytes)?;
        directives::write(&self.fingerprint_path(index), fingerprint.write())?;
        self.watch(index, &fingerprint);
        Ok(true)
    }

    /// After a failure no job starts, and those that are running finish and are kept.
    fn compile(&self, mut waiting: VecDeque<usize>) -> Result<(), Error> {
        let mut pool = Pool::new(self.host)?;
        let (mut failure, mut last_news) = (None, Instant::now());
        while !pool.is_idle() || !waiting.is_empty() {
            let mut elsewhere = Vec::new();
            while !waiting.is_empty() && pool.has_room() {
                let Some(index) = waiting.pop_front() else { break };
                let claim = self.cache.as_ref().map(|cache| cache.claim(self.keys[index]));
                if matches!(claim, Some(None)) && last_news.elapsed() < PATIENCE {
                    elsewhere.push(index);
                } else if self.restore(index)? {
                    last_news = Instant::now();
                } else {
                    self.start(&mut pool, index, claim.flatten())?;
                }
            }
            elsewhere.into_iter().rev().for_each(|index| waiting.push_front(index));
            if let Some((ticket, outcome)) = pool.wait(POLL) {
                last_news = Instant::now();
                if let Err(error) = self.finish(ticket, outcome) {
                    failure.get_or_insert(error);
                    waiting.clear();
                }
            }
        }
        failure.map_or(Ok(()), Err)
    }

    fn scratch_files(&self, index: usize) -> (PathBuf, PathBuf) {
        let output = self.scratch.join(index.to_string());
        (
            output.with_extension(self.jobs[index].output.extension().unwrap_or_default()),
            output.with_extension("d"),
        )
    }

    fn start(
        &self,
        pool: &mut Pool<Ticket>,
        index: usize,
        claim: Option<Claim>,
    ) -> Result<(), Error> {
        let (job, (output, dependencies)) = (&self.jobs[index], self.scratch_files(index));
        let mut command = job.nvcc.command();
        command.current_dir(self.crate_dir).args(&job.args).arg(&job.source);
        // The report leaves out these arguments, so that its command can be tried as it stands.
        let command_line = diagnose::command_line(&command);
        command.args([
            "-o",
            quote::path(&output)?,
            "-MD",
            "-MF",
            quote::path(&dependencies)?,
            "-MT",
            depfile::TARGET,
        ]);
        // nvcc leaves its temporary files behind when it is killed. It cannot cope with every path
        // here, though, and a launcher's server would outlive this folder.
        if job.nvcc.launcher.is_empty() && quote::is_inert(quote::path(self.scratch)?) {
            command.env("TMPDIR", self.scratch);
        }
        eprintln!("compiling {}", job.source);
        pool.start(command, Ticket { index, start: SystemTime::now(), command_line, claim });
        Ok(())
    }

    fn finish(&self, ticket: Ticket, outcome: io::Result<Output>) -> Result<(), Error> {
        let Ticket { index, start, command_line, claim } = ticket;
        let (job, (output, dependencies)) = (&self.jobs[index], self.scratch_files(index));
        diagnose::check(&format!("compile {}", job.source), &command_line, outcome)?;
        let bytes = fs::read(&output).map_err(Error::io("read nvcc's output", &output))?;
        fs::rename(&output, &job.output).map_err(Error::io("write", &job.output))?;

        let text = fs::read_to_string(&dependencies)
            .map_err(Error::io("read nvcc's dependency file", &dependencies))?;
        let mut names = depfile::parse(&text)
            .ok_or_else(|| Error::build(format!("{} has no rule in it", show(&dependencies))))?;
        names.push(job.source.clone());
        self.inputs.watch(names.iter().map(String::as_str), &job.include_dirs);
        // With no receipt, this output serves once, and the edit that spoilt it reruns the script.
        if let Some(fingerprint) = self.inputs.fingerprint(
            self.keys[index],
            digest(&bytes),
            &names,
            &job.include_dirs,
            start,
        ) {
            directives::write(&self.fingerprint_path(index), fingerprint.write())?;
            if let Some((cache, Err(error))) =
                self.cache.as_ref().map(|cache| (cache, cache.store(&fingerprint, &bytes)))
            {
                directives::warn(&format!(
                    "kernels are not cached, because {} cannot be written: {}; set RIGUP_CACHE_DIR, or RIGUP_CACHE=0",
                    show(cache.dir()),
                    error.kind()
                ));
            }
        }
        drop(claim);
        Ok(())
    }
}
