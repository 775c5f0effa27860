//! Keeps compiled sources: in `OUT_DIR` for the next run of this script, and in the user's cache.

use std::fs;
use std::path::Path;

use super::{Outcome, Task};
use crate::cache::{Cache, Claim, ClaimError, Counts, Kind, pack, unpack};
use crate::cargo::directives;
use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::fingerprint::Fingerprint;
use crate::nvcc::job::Job;
use crate::text::show;

/// What the compiler said while it made an output.
#[derive(Default)]
pub(in crate::nvcc) struct Remarks {
    /// All that it printed.
    pub(in crate::nvcc) log: String,
    /// The lines of the module `declarations`, if the job wants them.
    pub(in crate::nvcc) declarations: String,
}

impl Remarks {
    fn pack(&self, rest: &[u8]) -> Vec<u8> {
        pack(&self.log, &pack(&self.declarations, rest))
    }

    fn unpack(entry: &[u8]) -> Option<(Self, &[u8])> {
        let (log, rest) = unpack(entry)?;
        let (declarations, rest) = unpack(rest)?;
        Some((Self { log: log.to_owned(), declarations: declarations.to_owned() }, rest))
    }
}

pub(super) struct Outputs {
    /// It has a note on each output in `OUT_DIR`, so that those are reused even with no cache.
    local: Cache,
    shared: Option<Cache>,
    counts: Counts,
}

impl Outputs {
    pub(super) fn open(host: &Host, out_dir: &Path) -> Result<Self, Error> {
        let local = Cache::at(out_dir.join("rigup-notes"));
        Ok(Self { local, shared: Cache::open(host)?, counts: Counts::default() })
    }

    /// Where to keep facts that would also help a build in another folder.
    pub(super) fn notes(&self) -> &Cache {
        self.shared.as_ref().unwrap_or(&self.local)
    }

    /// Puts the task's output in place without compiling, if that is possible, and shows its warnings.
    pub(super) fn reuse(&mut self, task: &Task) -> Result<Option<Outcome>, Error> {
        let Ok(fingerprint) = &task.fingerprint else { return Ok(None) };
        let remarks = match self.remarks_if_fresh(task.job, fingerprint.key) {
            Some(remarks) => remarks,
            None => {
                let entry =
                    self.shared.as_ref().and_then(|cache| cache.get(Kind::Kernel, fingerprint.key));
                let Some((remarks, output)) = entry.as_deref().and_then(Remarks::unpack) else {
                    return Ok(None);
                };
                directives::write(&task.job.output, output)?;
                self.note(task.job, fingerprint.key, &remarks, output);
                self.counts.hits += 1;
                remarks
            }
        };
        task.show_warnings(&fingerprint.sources.show_paths(&remarks.log));
        let time = task.last_cost.map(|cost| cost.time);
        Ok(Some(Outcome { remarks, time, is_reused: true, ..Outcome::default() }))
    }

    /// `None` unless the file in `OUT_DIR` is whole and was compiled from `key`.
    fn remarks_if_fresh(&self, job: &Job, key: Digest) -> Option<Remarks> {
        let note = self.local.get(Kind::Note, note_key(job))?;
        let (remarks, recorded) = Remarks::unpack(&note)?;
        (recorded == identity(key, &fs::read(&job.output).ok()?)).then_some(remarks)
    }

    fn note(&self, job: &Job, key: Digest, remarks: &Remarks, output: &[u8]) {
        // Without the note, the next run only has more to do.
        let _ = self.local.put(Kind::Note, note_key(job), &remarks.pack(&identity(key, output)));
    }

    pub(super) fn claim(&self, task: &Task) -> Result<Claim, ClaimError> {
        match (&self.shared, &task.fingerprint) {
            (Some(cache), Ok(fingerprint)) => cache.claim(Kind::Kernel, fingerprint.key),
            _ => Err(ClaimError::Unsupported),
        }
    }

    /// Keeps what nvcc made from the inputs of `fingerprint`.
    pub(super) fn store(
        &mut self,
        job: &Job,
        fingerprint: &Fingerprint,
        remarks: &Remarks,
        output: &[u8],
    ) {
        let log = fingerprint.sources.hide_paths(&remarks.log);
        let remarks = Remarks { log, declarations: remarks.declarations.clone() };
        self.note(job, fingerprint.key, &remarks, output);
        self.counts.misses += 1;
        if let Some(cache) = &self.shared
            && let Err(error) = cache.put(Kind::Kernel, fingerprint.key, &remarks.pack(output))
        {
            directives::warn(&format!(
                "kernels are not cached, because {} or the store behind it cannot be written: {error}; set RIGUP_CACHE_DIR, or RIGUP_CACHE=0",
                show(cache.dir())
            ));
        }
    }

    /// Records the hits and the misses, and trims the cache if it has grown.
    pub(super) fn close(self) {
        let Some(cache) = self.shared.filter(|_| self.counts != Counts::default()) else { return };
        // A cache that is only read keeps no counts.
        let _ = cache.count(Kind::Kernel, self.counts);
        if self.counts.misses > 0 {
            cache.trim();
        }
    }
}

fn note_key(job: &Job) -> Digest {
    digest(format!("output {:?}", job.output))
}

fn identity(key: Digest, output: &[u8]) -> Vec<u8> {
    [key, digest(output)].map(Digest::to_le_bytes).concat()
}
