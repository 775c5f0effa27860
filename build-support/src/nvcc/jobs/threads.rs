//! Lets one source use several cores, in the ways that leave its machine code as it is.
//!
//! nvcc can compile for several architectures at once, and ptxas can assemble several kernels at
//! once. nvcc's own `--split-compile` is faster still, but it changes the code.

use std::process::Command;
use std::time::Duration;

use jobserver::Client;

use super::Task;
use super::cost::Cost;
use crate::host::Host;

/// ptxas gains little from more. The number is fixed, because ptxas records it in its output.
const PTXAS_THREADS: usize = 16;
/// An older ptxas needs its cores reserved while the front end runs. Only a long source is worth that.
const LONG: Duration = Duration::from_secs(10);

/// How a source can use more than one core.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Threading {
    /// How many architectures nvcc can work on at once.
    architectures: usize,
    ptxas: Ptxas,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Ptxas {
    #[default]
    OneThread,
    /// It runs as many threads as it is told to.
    Reserved,
    /// When it starts, it takes the jobserver's free tokens. That came with CUDA 13.
    TakesTokens,
}

impl Threading {
    pub(super) fn of(host: &Host, task: &Task, cost: Option<Cost>) -> Self {
        // A launcher such as sccache would make these flags a part of its key.
        let (Ok(fingerprint), []) = (&task.fingerprint, &task.job.nvcc.launcher[..]) else {
            return Self::default();
        };
        if fingerprint.is_split {
            return Self::default();
        }
        let offers =
            |tool, option| host.run(tool, &["--help"]).is_ok_and(|help| help.contains(option));
        let ptxas =
            match fingerprint.ptxas.as_deref().filter(|ptxas| offers(ptxas, "--split-compile")) {
                // The help does not list this option, so rigup tries it.
                Some(ptxas)
                    if cfg!(unix) && host.run(ptxas, &["--jobserver", "--version"]).is_ok() =>
                {
                    Ptxas::TakesTokens
                }
                Some(_) if cost.is_some_and(|cost| cost.time > LONG) => Ptxas::Reserved,
                _ => Ptxas::OneThread,
            };
        let is_threaded = fingerprint.architectures > 1 && offers(&task.job.nvcc.path, "--threads");
        Self { architectures: if is_threaded { fingerprint.architectures } else { 1 }, ptxas }
    }

    /// The most cores that are worth reserving for the source.
    pub(super) fn useful_cores(self) -> usize {
        match (self.architectures, self.ptxas) {
            (0..=1, Ptxas::Reserved) => PTXAS_THREADS / 2,
            (architectures, _) => architectures.max(1),
        }
    }

    /// How many compilers run at once with that many cores. Each needs its own memory.
    pub(super) fn processes(self, cores: usize) -> usize {
        cores.min(self.architectures).max(1)
    }

    /// Adds the flags for `cores` reserved cores to nvcc's command.
    pub(super) fn apply(self, nvcc: &mut Command, cores: usize, jobserver: &Client) {
        if self.processes(cores) > 1 {
            nvcc.arg(format!("--threads={cores}"));
        } else if cores > 1 {
            nvcc.arg(format!("-Xptxas=--split-compile={cores}"));
        }
        if self.ptxas == Ptxas::TakesTokens {
            nvcc.arg(format!("-Xptxas=--split-compile={PTXAS_THREADS},--jobserver"));
            jobserver.configure_make(nvcc);
        }
    }
}
