//! Keeps entries in whichever store sccache is set up for, so that a team shares them.
//!
//! sccache can run nvcc itself, but its keys and its outputs then hold the checkout's path. So it is given a
//! C source that has only rigup's key, and a compiler whose output for that source is rigup's entry.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use crate::digest::Digest;
use crate::error::Error;
use crate::host::Host;
use crate::host::process::{self, ToolError};
use crate::host::setting::choice;

const VARIABLE: &str = "RIGUP_COMPILER_CACHE";
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The script's text is a part of sccache's keys. Where there is no entry to store, it prints [`MISS`].
const COMPILER: &str = r#"#!/bin/sh
case " $* " in *" -E "*) exec cc "$@" ;; esac
cp entry output 2>/dev/null || { echo "rigup has no entry" >&2; exit 1; }
"#;
const MISS: &str = "rigup has no entry";

/// The program that caches C and C++ under `rigup run`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompilerCache {
    Ccache,
    /// Its store also gets rigup's own kernels.
    Sccache,
    Off,
}

impl CompilerCache {
    /// The user's choice, if there is one.
    pub fn chosen(host: &Host) -> Result<Option<Self>, Error> {
        let words = [("ccache", Self::Ccache), ("sccache", Self::Sccache), ("off", Self::Off)];
        Ok(choice(host, VARIABLE, &words)?.map(|setting| setting.value))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Team {
    /// A folder for the script, and for the files of each call.
    dir: PathBuf,
}

impl Team {
    pub(super) fn chosen(dir: PathBuf) -> Result<Option<Self>, Error> {
        // The store never changes a result, so its variables are no reason to run a script again.
        let host = Host::real();
        if CompilerCache::chosen(&host)? != Some(CompilerCache::Sccache) || !cfg!(unix) {
            return Ok(None);
        }
        Ok(Some(Self { dir }))
    }

    /// Returns what the store has for `key`. If it has nothing, it takes `entry`.
    pub(super) fn exchange(
        &self,
        key: Digest,
        entry: Option<&[u8]>,
    ) -> io::Result<Option<Vec<u8>>> {
        let work = self.dir.join(format!("{:x}", RandomState::new().hash_one(key)));
        fs::create_dir_all(&work)?;
        let outcome = self.compile(&work, key, entry);
        let _ = fs::remove_dir_all(&work);
        outcome
    }

    fn compile(
        &self,
        work: &Path,
        key: Digest,
        entry: Option<&[u8]>,
    ) -> io::Result<Option<Vec<u8>>> {
        let compiler = self.dir.join("compiler");
        if !fs::read(&compiler).is_ok_and(|text| text == COMPILER.as_bytes()) {
            let partial = work.join("compiler");
            fs::write(&partial, COMPILER)?;
            #[cfg(unix)]
            fs::set_permissions(&partial, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            fs::rename(partial, &compiler)?;
        }
        fs::write(work.join("key.c"), format!("int rigup_{key:032x};\n"))?;
        if let Some(entry) = entry {
            fs::write(work.join("entry"), entry)?;
        }
        let mut sccache = Command::new("sccache");
        sccache.current_dir(work).arg(compiler).args(["-c", "key.c", "-o", "output"]);
        match process::run(&mut sccache, TIME_LIMIT) {
            Ok(_) => fs::read(work.join("output")).map(Some),
            Err(ToolError::Failed { output, .. }) if output.contains(MISS) => Ok(None),
            Err(error) => Err(io::Error::other(format!("sccache: {error}"))),
        }
    }
}
