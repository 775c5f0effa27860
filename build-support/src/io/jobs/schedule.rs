//! Runs commands side by side, within Cargo's jobserver and the memory limit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::Error;
use crate::io::door::Door;
use crate::io::light::Mailbox;

/// Slots for commands. The build script holds one job token by running; each further command needs
/// one from the jobserver. A `T` travels with each command.
pub(super) struct Pool<T> {
    limit: usize,
    running: usize,
    /// Without one, `limit` alone decides.
    jobserver: Option<Jobserver>,
    ended: Mailbox<(T, io::Result<Output>)>,
}

impl<T: Send + 'static> Pool<T> {
    pub(super) fn new(door: &Door) -> Result<Self, Error> {
        let jobs = door.cargo_var("NUM_JOBS").and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
        let limit = super::memory::job_limit(door)?.min(jobs).max(1);
        let jobserver =
            door.cargo_var("CARGO_MAKEFLAGS").and_then(|flags| Jobserver::connect(&flags));
        Ok(Self { limit, running: 0, jobserver, ended: Mailbox::default() })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running == 0
    }

    /// Whether a command may start now. This takes a token if one is needed and free.
    pub(super) fn has_room(&mut self) -> bool {
        self.running < self.limit
            && self.jobserver.as_mut().is_none_or(|jobserver| jobserver.hold(self.running))
    }

    pub(super) fn start(&mut self, mut command: Command, ticket: T) {
        self.running += 1;
        self.ended.expect(move || (ticket, command.stdin(Stdio::null()).output()));
    }

    /// Gives back the tokens that are not in use, then waits for a command to end.
    pub(super) fn wait(&mut self, patience: Duration) -> Option<(T, io::Result<Output>)> {
        if let Some(jobserver) = &mut self.jobserver {
            jobserver.hold(self.running.saturating_sub(1));
        }
        self.ended.take(patience).inspect(|_| self.running -= 1)
    }
}

/// GNU Make's protocol: a token is a byte that is read from a pipe, and written back when done.
///
/// The `jobserver` crate would bring in `libc`, which alone adds a third to this crate's build time.
struct Jobserver {
    pipe: File,
    tokens: Vec<u8>,
}

impl Jobserver {
    /// Linux can open a pipe anew, so that reading it without blocking affects no other process.
    #[cfg(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "powerpc64")
    ))]
    fn connect(flags: &str) -> Option<Self> {
        use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
        const O_NONBLOCK: i32 = 0o4000;
        let address = flags.rsplit_once("--jobserver-auth=")?.1.split(' ').next()?;
        let path = match address.strip_prefix("fifo:") {
            Some(path) => path.to_owned(),
            None => format!("/proc/self/fd/{}", address.split_once(',')?.0),
        };
        std::fs::metadata(&path).ok().filter(|metadata| metadata.file_type().is_fifo())?;
        let pipe =
            File::options().read(true).write(true).custom_flags(O_NONBLOCK).open(path).ok()?;
        Some(Self { pipe, tokens: Vec::new() })
    }

    #[cfg(not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "powerpc64")
    )))]
    fn connect(_: &str) -> Option<Self> {
        None
    }

    /// Takes or returns tokens so as to hold `count`. False if there are not that many.
    fn hold(&mut self, count: usize) -> bool {
        if self.tokens.len() > count {
            // The pipe has room for every token that came out of it.
            let _ = self.pipe.write_all(&self.tokens.split_off(count));
        }
        let mut token = [0];
        while self.tokens.len() < count && self.pipe.read_exact(&mut token).is_ok() {
            self.tokens.push(token[0]);
        }
        self.tokens.len() == count
    }
}

impl Drop for Jobserver {
    fn drop(&mut self) {
        self.hold(0);
    }
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn tokens_are_shared_and_given_back() {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"||").unwrap();
        let flags = format!("-j --jobserver-auth={},{}", reader.as_raw_fd(), writer.as_raw_fd());
        let [mut first, mut second] = [(); 2].map(|()| Jobserver::connect(&flags).unwrap());
        assert!(first.hold(2) && !second.hold(1));
        assert!(first.hold(1) && second.hold(1) && !second.hold(2));
        drop(first);
        assert!(second.hold(2));
        assert!(Jobserver::connect("--jobserver-auth=fifo:/dev/null").is_none());
    }
}
