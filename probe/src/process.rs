//! Waits for a command, and ends it with all that it started on a signal or after a time limit.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

/// How often to look whether there is a reason to stop waiting.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The signal that was caught, or 0.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Why a command may not go on.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    Signal(i32),
    TimeLimit,
}

impl Stop {
    /// The reason to stop now, if there is one.
    pub(crate) fn due(deadline: Option<Instant>) -> Option<Self> {
        match CAUGHT.load(Ordering::Relaxed) {
            0 => deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| Self::TimeLimit),
            signal => Some(Self::Signal(signal as i32)),
        }
    }
}

/// From now on, Ctrl-C and SIGTERM only make [`Stop::due`] report them.
pub(crate) fn catch_signals() -> io::Result<()> {
    [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        signal_hook::flag::register_usize(signal, CAUGHT.clone(), signal as usize).map(drop)
    })
}

/// Ends this process as a caught signal would have, so that a shell's loop around it stops too.
pub(crate) fn obey_signal() -> io::Result<()> {
    match Stop::due(None) {
        Some(Stop::Signal(signal)) => signal_hook::low_level::emulate_default_handler(signal),
        _ => Ok(()),
    }
}

/// Starts `command` so that [`wait`] can reach the processes that it starts.
pub(crate) fn spawn_group(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

pub(crate) fn wait(mut child: Child, deadline: Option<Instant>) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if let Some(stop) = Stop::due(deadline) {
            #[cfg(unix)]
            end_group(&mut child, stop);
            #[cfg(not(unix))]
            let _ = (stop, child.kill());
            child.wait()?;
            return Err(io::ErrorKind::Interrupted.into());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Asks the processes to end, and kills those that are left after a few seconds.
#[cfg(unix)]
fn end_group(child: &mut Child, stop: Stop) {
    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
    const GRACE: Duration = Duration::from_secs(5);

    let (group, start) = (Pid::from_child(child), Instant::now());
    let signal = if matches!(stop, Stop::Signal(SIGINT)) { Signal::INT } else { Signal::TERM };
    let mut is_alive = kill_process_group(group, signal).is_ok();
    while is_alive && start.elapsed() < GRACE {
        std::thread::sleep(POLL_INTERVAL);
        // Until the child has been waited for, it counts as a member of the group.
        let _ = child.try_wait();
        is_alive = test_kill_process_group(group).is_ok();
    }
    if is_alive {
        let _ = kill_process_group(group, Signal::KILL);
    }
}
