//! Why the command did not succeed.

use std::{fmt, io};

use rigup::ErrorKind;

pub(crate) enum Error {
    /// Something that was asked for is missing, or does not work.
    Unmet(String),
    /// An argument, a variable or a file is not valid.
    Usage(String),
}

impl Error {
    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Unmet(_) => 1,
            Self::Usage(_) => 2,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unmet(message) | Self::Usage(message)) = self;
        f.write_str(message)
    }
}

impl From<rigup::Error> for Error {
    fn from(error: rigup::Error) -> Self {
        match error.kind() {
            ErrorKind::Input => Self::Usage(error.to_string()),
            _ => Self::Unmet(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Unmet(format!("cannot write the output: {error}"))
    }
}
