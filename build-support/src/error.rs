//! The crate's one error type.

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use crate::text::show;

/// The reason why rigup could not do what was asked.
///
/// ```
/// use rigup::{ErrorKind, Library};
///
/// let error = "cublass".parse::<Library>().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Input);
/// assert!(error.to_string().contains("did you mean `cublas`?"));
/// ```
///
/// `Display` and `Debug` both give the whole report, so you can use `?` in a build script's `main`.
/// If the failure began in the operating system or in another library,
/// [`source`](std::error::Error::source) returns that error. A missing library has no source.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// What was worked out before the failure. It is untyped, because its type, `Plan`, is
    /// defined in a module that depends on this one.
    partial_result: Option<Arc<dyn Any + Send + Sync>>,
}

/// The broad cause of an [`Error`].
///
/// This script goes on without cuDNN, but still stops for a mistake such as `RIGUP_LINK=statik`:
///
/// ```no_run
/// use rigup::{ErrorKind, Library, Request};
///
/// match Request::new().require(Library::CUDNN).try_run() {
///     Ok(_) => {}
///     Err(error) if error.kind() == ErrorKind::Missing => eprintln!("{error}"),
///     Err(error) => return Err(error),
/// }
/// # Ok::<(), rigup::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A required library or tool has no usable copy.
    Missing,
    /// An argument, a variable or a file holds something that rigup cannot use.
    Input,
    /// A tool failed, or a file could not be read or written.
    Build,
}

impl Error {
    /// Returns the broad cause of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, source: None, partial_result: None }
    }

    pub(crate) fn missing(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Missing, message.into())
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message.into())
    }

    pub(crate) fn build(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Build, message.into())
    }

    /// An error of kind `Build` that reads "CONTEXT: SOURCE".
    pub(crate) fn caused_by(
        context: impl fmt::Display,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::build(format!("{context}: {source}")).with_source(source)
    }

    /// For `map_err`: `fs::write(path, text).map_err(Error::io("write", path))`.
    pub(crate) fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::caused_by(format_args!("cannot {verb} {}", show(path)), error)
    }

    pub(crate) fn with_source(
        self,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Adds a line to the report.
    pub(crate) fn with_note(self, note: &str) -> Self {
        Self { message: format!("{}\n  note: {note}", self.message), ..self }
    }

    pub(crate) fn with_partial_result(self, result: impl Any + Send + Sync) -> Self {
        Self { partial_result: Some(Arc::new(result)), ..self }
    }

    pub(crate) fn partial_result<T: Any>(&self) -> Option<&T> {
        self.partial_result.as_deref()?.downcast_ref()
    }

    /// Ends the build script with this report and no backtrace.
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

// An error never changes after it is made, so a panic cannot leave it half updated.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;
    use crate::Library;

    /// This stops compiling if `Error` gets a second `From`.
    #[test]
    fn a_closure_infers_its_error_type() -> Result<(), Error> {
        ["mkl", "cuda"].into_iter().try_for_each(|name| {
            assert_eq!(name.parse::<Library>()?.name(), name);
            Ok(())
        })?;
        Ok(())
    }

    #[test]
    fn the_systems_error_is_the_source() {
        let error = Error::io("write", Path::new("/a"))(io::ErrorKind::StorageFull.into());
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::StorageFull);
        assert_eq!(error.to_string(), format!("cannot write /a: {source}"));
        assert!(Error::input("no cause").source().is_none());
    }
}
