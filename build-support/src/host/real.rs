//! This machine, as the door sees it.
#![expect(clippy::disallowed_methods, reason = "this is the far side of the door")]

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::{Entry, PackageDirs, System};
use crate::loader::elf::{self, Elf, Export};

/// How long a host tool may take to answer a question.
const TOOL_TIME_LIMIT: Duration = Duration::from_secs(5);
/// How much of its answer is read.
const TOOL_OUTPUT_LIMIT: u64 = 1 << 20;

pub(super) struct RealSystem;

impl System for RealSystem {
    fn var(&self, name: &str) -> Option<OsString> {
        env::var_os(name)
    }

    fn var_names(&self) -> Vec<String> {
        env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect::<Vec<_>>()
    }

    fn current_dir(&self) -> io::Result<PathBuf> {
        env::current_dir()
    }

    fn entry(&self, path: &Path) -> io::Result<Entry> {
        let metadata = fs::metadata(path)?;
        #[cfg(unix)]
        let executable = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 != 0;
        #[cfg(not(unix))]
        let executable = true;
        Ok(if metadata.is_file() {
            Entry::File { len: metadata.len(), executable }
        } else if metadata.is_dir() {
            Entry::Dir
        } else {
            Entry::Special
        })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let real = fs::canonicalize(path)?;
        // Compilers on Windows do not take the `\\?\` form.
        let short = real.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
        Ok(short
            .filter(|text| !text.starts_with("UNC"))
            .map_or_else(|| real.clone(), PathBuf::from))
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn elf(&self, path: &Path) -> Result<Elf, String> {
        elf::read(&mut File::open(path).map_err(|error| error.to_string())?)
    }

    fn exports(&self, path: &Path) -> Result<Vec<Export>, String> {
        elf::exports(&mut File::open(path).map_err(|error| error.to_string())?)
    }

    fn archive_machine(&self, path: &Path) -> Result<Option<u16>, String> {
        elf::archive_machine(File::open(path).map_err(|error| error.to_string())?)
    }

    fn run(&self, program: &Path, args: &[&str]) -> Result<String, String> {
        let deadline = Instant::now() + TOOL_TIME_LIMIT;
        let mut child = Command::new(program)
            .args(args)
            .env("LC_ALL", "C")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| format!("it cannot be run: {error}"))?;
        let streams = [
            drain(child.stdout.take().map(|pipe| Box::new(pipe) as _)),
            drain(child.stderr.take().map(|pipe| Box::new(pipe) as _)),
        ];
        let output: Option<String> = streams
            .iter()
            .map(|stream| {
                stream.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
            })
            .collect();
        let mut pause = Duration::from_micros(20);
        while let (Some(output), true) = (&output, Instant::now() < deadline) {
            match child.try_wait().map_err(|error| error.to_string())? {
                Some(status) if status.success() => return Ok(output.clone()),
                Some(status) => {
                    let error = output.lines().find(|line| line.contains("error"));
                    let words =
                        error.or_else(|| output.lines().find(|line| !line.trim().is_empty()));
                    return Err(format!("it failed ({status}): {}", words.unwrap_or("no output")));
                }
                None => thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_millis(50));
        }
        // A process stuck in a driver call may never die, so it is not waited for.
        let _ = child.kill();
        Err(timed_out())
    }

    fn pkg_config(&self, package: &str) -> Result<Option<PackageDirs>, String> {
        let package = package.to_owned();
        let answer = spawn(move || {
            let mut config = pkg_config::Config::new();
            let library = config.cargo_metadata(false).env_metadata(false).probe(&package).ok()?;
            Some(PackageDirs { include: library.include_paths, lib: library.link_paths })
        });
        answer.recv_timeout(TOOL_TIME_LIMIT).map_err(|_| timed_out())
    }
}

/// Whether this is the reason that is given for a tool that ran out of time.
pub(crate) fn is_timeout(reason: &str) -> bool {
    reason == timed_out()
}

fn timed_out() -> String {
    format!("it gave no answer in {} s", TOOL_TIME_LIMIT.as_secs())
}

fn drain(stream: Option<Box<dyn Read + Send>>) -> Receiver<String> {
    spawn(move || {
        let mut bytes = Vec::new();
        if let Some(stream) = stream {
            // What was read before an error is still the tool's answer.
            let _ = stream.take(TOOL_OUTPUT_LIMIT).read_to_end(&mut bytes);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver
}
