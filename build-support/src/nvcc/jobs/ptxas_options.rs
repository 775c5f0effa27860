//! Tells ptxas how many threads to use, at the moment when it starts.
//!
//! ptxas starts long after nvcc, when other cores are free than were then. So nvcc is given a file
//! of options for ptxas, which is empty at first. For a long source the file is replaced by a named
//! pipe. ptxas then waits in opening it, which tells rigup to look for free cores and to answer.
//!
//! The `--jobserver` option of CUDA 13.0's ptxas does not serve. It takes every token, and then runs
//! two threads.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::nvcc::quote;

/// A source that reaches ptxas sooner has little to gain. It keeps one thread, and so its output is
/// the same to the byte in every build: ptxas records its options in a note.
const LONG: Duration = Duration::from_secs(3);

pub(super) struct PtxasOptions {
    path: PathBuf,
    start: Instant,
    is_pipe: bool,
    has_started: bool,
}

/// A ptxas that is waiting for its options. Dropping this lets it go on with one thread.
pub(super) struct WaitingPtxas(File);

impl PtxasOptions {
    /// Creates the file, and adds it to `nvcc`. `None` if that is not possible here.
    pub(super) fn add_to(nvcc: &mut Command, path: PathBuf) -> Option<Self> {
        let text =
            path.to_str().filter(|text| cfg!(target_os = "linux") && quote::is_inert(text))?;
        fs::write(&path, "").ok()?;
        nvcc.arg(format!("-Xptxas=--options-file={text}"));
        system::end_with_parent(nvcc);
        Some(Self { path, start: Instant::now(), is_pipe: false, has_started: false })
    }

    /// Whether this is a long source whose ptxas has yet to start.
    pub(super) fn will_want_cores(&self) -> bool {
        self.is_pipe && !self.has_started
    }

    /// Call this often. It returns the source's ptxas, if that is waiting.
    pub(super) fn poll(&mut self) -> Option<WaitingPtxas> {
        if !self.is_pipe && self.start.elapsed() > LONG {
            let new = self.path.with_extension("new");
            self.is_pipe =
                system::make_pipe(&new).and_then(|()| fs::rename(new, &self.path)).is_ok();
        }
        let pipe = self.is_pipe.then(|| system::open_if_read(&self.path))?.ok()?;
        self.has_started = true;
        Some(WaitingPtxas(pipe))
    }

    /// Gives `ptxas` its threads. A later ptxas of the same nvcc gets as many, from a plain file.
    pub(super) fn answer(mut self, mut ptxas: WaitingPtxas, threads: usize) {
        let option = format!("--split-compile={threads}\n");
        self.replace_pipe(&option);
        // If this fails, ptxas has gone on without the option.
        let _ = ptxas.0.write_all(option.as_bytes());
    }

    fn replace_pipe(&mut self, text: &str) {
        let new = self.path.with_extension("new");
        if std::mem::take(&mut self.is_pipe)
            && fs::write(&new, text).and_then(|()| fs::rename(new, &self.path)).is_err()
        {
            // An error from ptxas is better than a ptxas that waits for ever.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for PtxasOptions {
    fn drop(&mut self) {
        let _released = self.is_pipe.then(|| system::open_if_read(&self.path));
        self.replace_pipe("");
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::os::unix::process::CommandExt;
    use std::path::Path;

    use super::{Command, File, io};

    pub(super) fn make_pipe(path: &Path) -> io::Result<()> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: `path` is a C string that outlives the call.
        match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Opens the pipe for writing. That fails if nobody is opening it for reading.
    pub(super) fn open_if_read(path: &Path) -> io::Result<File> {
        File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)
    }

    /// If the build script is killed, nvcc must not go on to start a ptxas that nobody answers.
    pub(super) fn end_with_parent(nvcc: &mut Command) {
        // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
        unsafe {
            nvcc.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
                Ok(())
            });
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    use super::{Command, File, io};

    pub(super) fn make_pipe(_: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn open_if_read(_: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn end_with_parent(_: &mut Command) {}
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn only_a_long_source_waits_for_its_answer() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("options");
        let mut options = PtxasOptions::add_to(&mut Command::new("nvcc"), path.clone()).unwrap();
        let read = || fs::read_to_string(&path).unwrap();
        assert!(options.poll().is_none() && read().is_empty());

        options.start -= 2 * LONG;
        assert!(options.poll().is_none() && options.will_want_cores());
        thread::scope(|scope| {
            let ptxas = scope.spawn(read);
            let waiting = std::iter::repeat_with(|| options.poll()).flatten().next().unwrap();
            assert!(!options.will_want_cores());
            options.answer(waiting, 5);
            assert_eq!(ptxas.join().unwrap(), "--split-compile=5\n");
        });
        assert_eq!(read(), "--split-compile=5\n");
    }
}
