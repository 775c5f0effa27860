//! Runs nvcc on one source, and keeps the output if its inputs stayed the same meanwhile.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fs, io};

use super::cost::{self, Cost};
use super::outputs::{Outputs, Remarks};
use super::{Outcome, Task, declarations, resources, tuning};
use crate::cargo::{directives, watch};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::fingerprint::{Context, Fingerprint, assembler};
use crate::nvcc::{diagnose, quote};

/// A run of nvcc that has not started yet.
pub(super) struct Compilation<'a> {
    task: &'a Task<'a>,
    command: Command,
    /// The command for a report. It leaves out rigup's own files, so it can be tried as it stands.
    command_line: String,
    /// Where nvcc writes the output.
    file: PathBuf,
}

/// A run of nvcc that has ended.
pub(super) struct Compiled<'a> {
    pub(super) task: &'a Task<'a>,
    command_line: String,
    file: PathBuf,
    outcome: io::Result<(Output, Cost)>,
    /// Whether the inputs were the same, and untouched, from before nvcc started until it had ended.
    is_verified: bool,
}

impl<'a> Compilation<'a> {
    pub(super) fn new(
        host: &Host,
        task: &'a Task<'a>,
        context: &Context,
        scratch: &Path,
        cores: usize,
    ) -> Result<Self, Error> {
        let job = task.job;
        // The file has its final name already, since an object holds that name.
        let dir = scratch.join(task.number.to_string());
        fs::create_dir_all(&dir).map_err(Error::io("create", &dir))?;
        let file = dir.join(job.output.file_name().unwrap_or_default());
        // A launcher that had the output already would leave no declarations.
        let mut command = match job.wants_declarations {
            true => job.nvcc.command_without_launcher(),
            false => job.nvcc.command(),
        };
        command.current_dir(context.crate_dir).args(&job.args).arg(&job.source);
        let command_line = diagnose::command_line(&command);
        command.args(["-o", quote::path(&file)?]);
        command.args(tuning::flags(host, task, quote::path(&dir)?, cores)?);
        if let Ok(fingerprint) = &task.fingerprint {
            if fingerprint.ptxas.is_some() && !fingerprint.prints_resources {
                command.arg(resources::FLAG);
            }
            if fingerprint.assembler_reads_files && fingerprint.uses_gnu_assembler {
                command.args(assembler::listing_flag(&file.with_extension("d")));
            }
        }
        if job.wants_declarations {
            command.args(declarations::arguments(&file.with_extension("kept"))?);
        }
        // nvcc leaves its temporary files behind when it is killed, so they go into OUT_DIR. But it
        // fails if TMPDIR has odd characters, and a launcher's server would outlive this folder.
        if job.nvcc.launcher.is_empty() && quote::is_inert(quote::path(scratch)?) {
            command.env("TMPDIR", scratch);
        }
        Ok(Self { task, command, command_line, file })
    }

    pub(super) fn run(self, context: &Context) -> Compiled<'a> {
        let Self { task, command, command_line, file } = self;
        eprintln!("compiling {}", task.job.source);
        let outcome = cost::measure(command);
        let is_verified = outcome.as_ref().is_ok_and(|(output, _)| output.status.success())
            && task.fingerprint.as_ref().is_ok_and(|before| {
                Fingerprint::take(task.job, context)
                    .is_ok_and(|after| after.is_unchanged_since(before))
            });
        Compiled { task, command_line, file, outcome, is_verified }
    }
}

impl Compiled<'_> {
    /// Reports a failure, or else puts the output in place.
    pub(super) fn finish(self, host: &Host, outputs: &mut Outputs) -> Result<Outcome, Error> {
        if let Some(cost) = self.cost() {
            cost.save(host, outputs.notes(), self.task.job);
        }
        let Self { task, command_line, file, outcome, is_verified } = self;
        let (job, time) = (task.job, outcome.as_ref().ok().map(|(_, cost)| cost.time));
        let output = outcome.map(|(output, _)| output);
        let log = diagnose::check(&format!("compile {}", job.source), &command_line, output)?;
        task.show_warnings(&log);
        let declarations = match job.wants_declarations {
            true => declarations::read(&file.with_extension("kept"), &file)?,
            false => String::new(),
        };
        let outcome =
            Outcome { remarks: Remarks { log, declarations }, time, ..Outcome::default() };
        let bytes = fs::read(&file).map_err(Error::io("read nvcc's output", &file))?;
        fs::rename(&file, &job.output).map_err(Error::io("write", &job.output))?;

        let reason = match &task.fingerprint {
            Ok(fingerprint) if is_verified && fingerprint.assembler_reads_files => {
                let rule = fs::read_to_string(file.with_extension("d")).unwrap_or_default();
                if let Some(files) = assembler::listed_files(&rule) {
                    for file in files {
                        host.watch(&host.absolute(&file));
                    }
                    return Ok(outcome);
                }
                "its assembler does not say which files `.incbin` or `.include` read"
            }
            Ok(fingerprint) if is_verified => {
                outputs.store(job, fingerprint, &outcome.remarks, &bytes);
                return Ok(outcome);
            }
            Ok(_) => "one of its inputs changed during this build",
            Err(reason) => reason,
        };
        directives::warn(&format!(
            "{} is not cached, and the next build will compile it again, because {reason}",
            job.source
        ));
        watch::always_rerun(host).map(|()| outcome)
    }

    /// What to expect of the source next time.
    fn cost(&self) -> Option<Cost> {
        let (output, cost) = self.outcome.as_ref().ok()?;
        // A launcher may leave the work to a server, whose memory is not counted.
        let peak = cost.peak.filter(|_| self.task.job.nvcc.launcher.is_empty());
        if output.status.success() {
            return Some(Cost { peak, ..*cost });
        }
        // A compiler that failed may have been killed for needing more than it did last time.
        self.task.last_cost.map(|last| Cost { peak: last.peak.max(peak), ..last })
    }
}
