//! `Request`: what a build script asks for.

use std::fmt;
use std::path::PathBuf;

use crate::catalog::{Interface, Library};
use crate::text::show;
use crate::version::Version;

/// The libraries that a crate wants. The order of the calls never changes the answer.
///
/// ```no_run
/// use rigup::{Library, Request};
///
/// let plan = Request::new().require(Library::CUBLAS).optional(Library::MKL).run();
/// if let Some(mkl) = plan.get(Library::MKL) {
///     println!("MKL's headers are in {:?}", mkl.include_dirs());
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a request does nothing until it is run or resolved"]
pub struct Request {
    pub(super) libraries: Vec<(Library, Level)>,
    pub(crate) versions: Vec<(Library, String)>,
    pub(super) symbols: Vec<(Library, String)>,
    pub(super) without_headers: Vec<Library>,
    pub(super) interfaces: Vec<Interface>,
    pub(crate) target: Option<String>,
    pub(crate) fixed: Vec<FixedCopy>,
    /// The libraries are for a Python extension, whatever the variables suggest.
    pub(crate) is_for_extension: bool,
}

/// A copy of a library that the program already uses, so that no other copy may be chosen.
#[derive(Clone, Debug)]
pub(crate) struct FixedCopy {
    pub(crate) library: Library,
    pub(crate) root: PathBuf,
    /// Its main file, unless it has only headers.
    pub(crate) file: Option<PathBuf>,
    pub(crate) version: Option<Version>,
    pub(crate) by: Chooser,
}

/// Who chose a [`FixedCopy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Chooser {
    EarlierCall,
    Dependency,
}

impl fmt::Display for FixedCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = match self.by {
            Chooser::EarlierCall => "an earlier call in this build script",
            Chooser::Dependency => "a dependency",
        };
        write!(f, "{by} chose {}", self.library)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))?;
        write!(f, " in {}", show(&self.root))
    }
}

/// How strongly a library is wanted. If it is asked for several times, the highest level counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    OptIn,
    Optional,
    /// This holds the reason, if the script gave one.
    Required(Option<String>),
}

impl Request {
    /// A request for nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The build fails without `library`.
    pub fn require(self, library: Library) -> Self {
        self.add(library, Level::Required(None))
    }

    /// Like [`require`](Self::require), with the reason for error messages: ``"feature `gpu`"``.
    pub fn require_for(self, library: Library, reason: impl Into<String>) -> Self {
        self.add(library, Level::Required(Some(reason.into())))
    }

    /// Uses `library` if it is there. `USE_<LIB>=1` makes it required, and `=0` turns it off.
    pub fn optional(self, library: Library) -> Self {
        self.add(library, Level::Optional)
    }

    /// Leaves `library` off unless `USE_<LIB>=1` requires it.
    pub fn opt_in(self, library: Library) -> Self {
        self.add(library, Level::OptIn)
    }

    /// Accepts only copies of `library` within bounds such as `"12.9"` or `">=12.4, <13"`.
    /// This does not ask for the library.
    pub fn version(mut self, library: Library, requirement: impl Into<String>) -> Self {
        self.versions.push((library, requirement.into()));
        self
    }

    /// Accepts only copies of `library` that export `symbol`. This does not ask for the library.
    pub fn symbol(mut self, library: Library, symbol: impl Into<String>) -> Self {
        self.symbols.push((library, symbol.into()));
        self
    }

    /// Also accepts a copy of `library`, and of what it needs, that was installed without headers.
    /// This suits a crate that declares the functions itself. It does not ask for the library.
    ///
    /// ```no_run
    /// use rigup::{Interface, Library, Request};
    ///
    /// let lapack = Library::LAPACK;
    /// Request::new().require(lapack).without_headers(lapack).interface(Interface::Lp64).run();
    /// ```
    pub fn without_headers(mut self, library: Library) -> Self {
        self.without_headers.push(library);
        self
    }

    /// Accepts only a BLAS and a LAPACK whose integers have this width. MKL's own variables then
    /// have no say, and it is an error if `RIGUP_BLAS_INTERFACE` names the other width.
    pub fn interface(mut self, interface: Interface) -> Self {
        self.interfaces.push(interface);
        self
    }

    /// Looks for the libraries of another target than the one that is being built.
    pub fn target(mut self, triple: impl Into<String>) -> Self {
        self.target = Some(triple.into());
        self
    }

    fn add(mut self, library: Library, level: Level) -> Self {
        self.libraries.push((library, level));
        self
    }
}
