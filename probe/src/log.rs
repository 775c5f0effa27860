//! A log of commands. What they print goes to a file, and to standard error.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::output::HEADING;

/// How long to wait for output after a command has ended. A daemon that it started, such as
/// sccache's, can hold the pipe open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Log {
    name: String,
    path: PathBuf,
    file: File,
    quiet: bool,
}

impl Log {
    pub(crate) fn create(dir: &Path, name: &str, quiet: bool) -> io::Result<Self> {
        std::fs::create_dir_all(dir)?;
        let path = dir.join(format!("{name}.log"));
        Ok(Self { name: name.to_owned(), file: File::create(&path)?, path, quiet })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Says what is happening, even when quiet.
    pub(crate) fn progress(&self, text: &str) {
        anstream::eprintln!("{HEADING}[{}]{HEADING:#} {text}", self.name);
        let _ = writeln!(&self.file, "[{}] {text}", self.name);
    }

    pub(crate) fn run(&self, command: &mut Command) -> io::Result<ExitStatus> {
        let (mut reader, writer) = io::pipe()?;
        let spawned =
            command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn();
        // `command` holds the write ends of the pipe, and the reader would never see the end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = spawned?;

        let (mut file, quiet) = (self.file.try_clone()?, self.quiet);
        let (done, copied) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                // A full disk or a closed terminal must not stall the command on a full pipe.
                let _ = file.write_all(&buffer[..count]);
                let _ = if quiet { Ok(()) } else { io::stderr().write_all(&buffer[..count]) };
            }
            done.send(())
        });
        let status = child.wait()?;
        let _ = copied.recv_timeout(DRAIN_TIME);
        Ok(status)
    }
}
