//! Keeps compiled sources: in `OUT_DIR` for the next run of this script, and in the user's cache.

use std::fs;
use std::path::Path;

use super::Task;
use crate::cache::{Cache, Claim, ClaimError, Counts, Kind};
use crate::cargo::directives;
use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::fingerprint::Fingerprint;
use crate::nvcc::job::Job;
use crate::text::show;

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
    pub(super) fn reuse(&mut self, task: &Task) -> Result<bool, Error> {
        let Ok(fingerprint) = &task.fingerprint else { return Ok(false) };
        let warnings = match self.warnings_if_fresh(task.job, fingerprint.key) {
            Some(warnings) => warnings,
            None => {
                let entry =
                    self.shared.as_ref().and_then(|cache| cache.get(Kind::Kernel, fingerprint.key));
                let Some((warnings, output)) = entry.as_deref().and_then(unpack) else {
                    return Ok(false);
                };
                directives::write(&task.job.output, output)?;
                self.note(task.job, fingerprint.key, warnings, output);
                self.counts.hits += 1;
                warnings.to_owned()
            }
        };
        if !warnings.is_empty() {
            directives::warn_verbatim(&fingerprint.sources.show_paths(&warnings));
        }
        Ok(true)
    }

    /// If the file in `OUT_DIR` is whole and was compiled from `key`, nvcc's warnings about it.
    fn warnings_if_fresh(&self, job: &Job, key: Digest) -> Option<String> {
        let note = self.local.get(Kind::Note, note_key(job))?;
        let (warnings, recorded) = unpack(&note)?;
        (recorded == identity(key, &fs::read(&job.output).ok()?)).then(|| warnings.to_owned())
    }

    fn note(&self, job: &Job, key: Digest, warnings: &str, output: &[u8]) {
        // Without the note, the next run only has more to do.
        let _ = self.local.put(Kind::Note, note_key(job), &pack(warnings, &identity(key, output)));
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
        warnings: &str,
        output: &[u8],
    ) {
        let warnings = fingerprint.sources.hide_paths(warnings);
        self.note(job, fingerprint.key, &warnings, output);
        self.counts.misses += 1;
        if let Some(cache) = &self.shared
            && let Err(error) = cache.put(Kind::Kernel, fingerprint.key, &pack(&warnings, output))
        {
            directives::warn(&format!(
                "kernels are not cached, because {} cannot be written: {}; set RIGUP_CACHE_DIR, or RIGUP_CACHE=0",
                show(cache.dir()),
                error.kind()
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

/// An entry is the length of the warnings, the warnings, and then the rest.
pub(in crate::nvcc) fn pack(warnings: &str, rest: &[u8]) -> Vec<u8> {
    [&(warnings.len() as u64).to_le_bytes(), warnings.as_bytes(), rest].concat()
}

pub(in crate::nvcc) fn unpack(entry: &[u8]) -> Option<(&str, &[u8])> {
    let (len, entry) = entry.split_first_chunk()?;
    let (warnings, rest) = entry.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
    Some((str::from_utf8(warnings).ok()?, rest))
}
