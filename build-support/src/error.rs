//! The one error type.

use std::fmt;
use std::io;
use std::path::Path;

use crate::text::show;

use crate::Plan;

/// Why rigup could not do what was asked. `Display` gives the cause and the fix.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    plan: Option<Box<Plan>>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A required library has no usable copy.
    Missing,
    /// An argument, a variable or a file holds something that rigup cannot use.
    Input,
    /// A tool failed, or a file could not be read or written.
    Build,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// For [`ErrorKind::Missing`], everything that was decided about the rest of the request.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_deref()
    }

    pub(crate) fn missing(message: String, plan: Option<Plan>) -> Self {
        Self { kind: ErrorKind::Missing, message, plan: plan.map(Box::new) }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: message.into(), plan: None }
    }

    pub(crate) fn build(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Build, message: message.into(), plan: None }
    }

    /// For `map_err`: `fs::write(path, text).map_err(Error::io("write", path))`.
    pub(crate) fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::build(format!("cannot {verb} {}: {error}", show(path)))
    }

    /// Ends a build script with this report and no backtrace.
    pub(crate) fn exit(&self) -> ! {
        eprintln!("error: {self}");
        std::process::exit(1)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The same text as `Display`, so that `?` in `main` gives a readable report.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use crate::{Error, Library};

    /// This stops compiling if `Error` gets a second `From`.
    #[test]
    fn a_closure_infers_its_error_type() -> Result<(), Error> {
        ["mkl", "cuda"].into_iter().try_for_each(|name| {
            assert_eq!(name.parse::<Library>()?.name(), name);
            Ok(())
        })?;
        Ok(())
    }
}
