//! The crate's one error type.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use crate::plan::Plan;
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
    plan: Option<Arc<Plan>>,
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

    /// Returns the incomplete plan of a request that failed because a required library is missing.
    /// The result is `None` if the failure did not come from the search for libraries.
    ///
    /// ```
    /// use rigup::{Library, Record, Request};
    ///
    /// let absent = Library::from(Record::new("absent").libraries(&["not_installed"]));
    /// let error = Request::new().require(absent).resolve().unwrap_err();
    /// let plan = error.plan().expect("a library is missing");
    /// assert!(plan.missing().any(|(library, _reason)| library == absent));
    /// ```
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_deref()
    }

    fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, source: None, plan: None }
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

    /// The first line of the report.
    pub(crate) fn summary(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub(crate) fn with_plan(self, plan: Plan) -> Self {
        Self { plan: Some(Arc::new(plan)), ..self }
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

    #[test]
    fn the_systems_error_is_the_source() {
        let error = Error::io("write", Path::new("/a"))(io::ErrorKind::StorageFull.into());
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::StorageFull);
        assert_eq!(error.to_string(), format!("cannot write /a: {source}"));
        assert!(Error::input("no cause").source().is_none());
    }
}
