//! Measures how long a source takes to compile and how much memory it needs, and remembers that.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use super::Task;
use crate::cache::{Cache, Kind, Stamp};
use crate::digest::{Digest, digest};
use crate::host::Host;
use crate::nvcc::job::Job;

/// What one compilation took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cost {
    pub(super) time: Duration,
    /// The most memory that any one of its processes used, in bytes, if that is known.
    pub(super) peak: Option<u64>,
}

impl Cost {
    /// Names a source's cost. The name stays the same when the source is edited or the checkout moves.
    fn key(host: &Host, job: &Job) -> Digest {
        let package = host.cargo_var("CARGO_PKG_NAME");
        let output: Vec<_> = job.output.iter().rev().take(2).collect();
        let flags =
            Vec::from_iter(job.args.iter().filter(|arg| !arg.contains(std::path::is_separator)));
        digest(format!("cost {package:?} {output:?} {flags:?}"))
    }

    pub(super) fn load(host: &Host, notes: &Cache, job: &Job) -> Option<Self> {
        let text = String::from_utf8(notes.get(Kind::Note, Self::key(host, job))?).ok()?;
        let mut numbers = text.split(' ').map(|number| number.parse().ok());
        Some(Self { time: Duration::from_millis(numbers.next()??), peak: numbers.next().flatten() })
    }

    pub(super) fn save(self, host: &Host, notes: &Cache, job: &Job) {
        let peak = self.peak.map(|peak| peak.to_string()).unwrap_or_default();
        // Without the note, the next build guesses.
        let _ = notes.put(
            Kind::Note,
            Self::key(host, job),
            format!("{} {peak}", self.time.as_millis()).as_bytes(),
        );
    }
}

/// A guess at how long a source takes, in no unit, for when it has never been measured.
///
/// It is the size of the source and of the script's own headers that it includes, since a file of a
/// few lines that instantiates a large header's templates is among the slowest.
pub(super) fn guess(task: &Task, crate_dir: &Path) -> u64 {
    let Ok(fingerprint) = &task.fingerprint else { return u64::MAX };
    let source_dir = Path::new(&task.job.source).parent().filter(|dir| dir.is_absolute());
    let is_own = |path: &Path| {
        let mut dirs = task.job.include_dirs.iter().map(|dir| dir.as_path()).chain(source_dir);
        path.is_relative() || dirs.any(|dir| path.starts_with(dir))
    };
    let own = fingerprint.source_paths().iter().filter(|path| is_own(path));
    let size: u64 = own.filter_map(|path| Some(Stamp::of(&crate_dir.join(path))?.len)).sum();
    // Assembling takes about as long as compiling to PTX.
    size * fingerprint.architectures as u64 * if fingerprint.ptxas.is_some() { 2 } else { 1 }
}

/// Runs `command`. Both of its streams end up in the output's `stdout`.
pub(super) fn measure(mut command: Command) -> io::Result<(Output, Cost)> {
    let start = Instant::now();
    let (mut reader, writer) = io::pipe()?;
    let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // `command` holds the write ends of the pipe, and the reader would never see the end.
    drop(command);
    let mut stdout = Vec::new();
    reader.read_to_end(&mut stdout)?;
    let (status, peak) = wait(child)?;
    Ok((Output { status, stdout, stderr: Vec::new() }, Cost { time: start.elapsed(), peak }))
}

/// Returns the child's status, and the peak memory of it or of a process that it waited for.
#[cfg(target_os = "linux")]
fn wait(child: Child) -> io::Result<(ExitStatus, Option<u64>)> {
    use std::os::unix::process::ExitStatusExt;
    // SAFETY: `rusage` holds only integers, so all zeros is a value of it.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are valid for writing. Nothing else waits for the child, which is owned here.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), u64::try_from(usage.ru_maxrss).ok().map(|kib| kib << 10)))
}

#[cfg(not(target_os = "linux"))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, Option<u64>)> {
    Ok((child.wait()?, None))
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_that_of_the_largest_descendant() {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            "dd if=/dev/zero of=/dev/null bs=300M count=1 2>/dev/null; echo done >&2; exit 3",
        ]);
        let (output, cost) = measure(shell).unwrap();
        assert_eq!((output.status.code(), &*output.stdout), (Some(3), &b"done\n"[..]));
        assert!((300 << 20..600 << 20).contains(&cost.peak.unwrap()), "{cost:?}");
    }
}
