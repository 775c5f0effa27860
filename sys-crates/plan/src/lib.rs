//! Chooses the native libraries for a whole program at once, so that they fit each other.
//!
//! Each `rigup-NAME-sys` crate turns on a feature of this crate for its library. Cargo unifies
//! features, so this crate's build script sees every library that the program wants. It can then
//! choose one CUDA toolkit and one OpenMP runtime for all of them. The set that it chooses is
//! called the plan.
//!
//! You need to depend on this crate only to read the plan, or to write a -sys crate with
//! [`bindings!`]. A program reads a summary of the plan from [`libraries`]:
//!
//! ```
//! for library in rigup_plan::libraries() {
//!     match library.missing() {
//!         None => println!("{} {}", library.name(), library.version().unwrap_or("")),
//!         Some(reason) => println!("no {}: {reason}", library.name()),
//!     }
//! }
//! ```
//!
//! The build script of a direct dependent gets the whole plan from `rigup::Plan::inherited`.
//!
//! # Cargo features
//!
//! | feature | effect |
//! |---|---|
//! | A library's name, such as `cublas` | Requires that library. |
//! | `try-NAME`, such as `try-cublas` | Uses the library if the build finds it. |
//! | `opt-in-cusparselt` | Leaves cuSPARSELt out unless you build with `USE_CUSPARSELT=1`. |
//! | `load` | Adds the `load` module, which opens libraries while the program runs. |

#[cfg(feature = "load")]
pub mod load;

/// What the build decided about one library.
///
/// ```
/// if let Some(cuda) = rigup_plan::libraries().iter().find(|entry| entry.name() == "cuda") {
///     println!("CUDA is under {:?}, found through {:?}", cuda.root(), cuda.origin());
/// }
/// ```
#[derive(Debug)]
pub struct Entry {
    name: &'static str,
    version: Option<&'static str>,
    /// The origin and the root, or why it is missing.
    place: Result<(&'static str, &'static str), &'static str>,
}

impl Entry {
    /// The library's name, such as `cublas`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The version that the build found, or `None` if the library is missing or its version is
    /// unknown.
    pub fn version(&self) -> Option<&'static str> {
        self.version
    }

    /// The variable or place through which the build found the library, such as `CUDA_HOME`. It is
    /// `None` if the library is missing.
    pub fn origin(&self) -> Option<&'static str> {
        self.place.ok().map(|place| place.0)
    }

    /// The folder under which the library was installed on the building machine. It is `None` if
    /// the library is missing.
    pub fn root(&self) -> Option<&'static str> {
        self.place.ok().map(|place| place.1)
    }

    /// Why the library is not in the build, or `None` if it is.
    pub fn missing(&self) -> Option<&'static str> {
        self.place.err()
    }
}

/// Lists the libraries that this program's build asked for, and those that they need. The ones that
/// were found come first, and the missing ones follow.
pub fn libraries() -> &'static [Entry] {
    include!(concat!(env!("OUT_DIR"), "/summary.rs"))
}

/// The body of a -sys crate whose build script is a `rigup::SysCrate`.
///
/// It includes the bindings, and defines `VERSION` and the `load` module. With no argument, `load`
/// accepts any library that has the right SONAME. To refuse some versions, pass a
/// `fn(&load::Opened) -> Result<(), load::Error>`, which is called once the library is open:
///
/// ```ignore
/// rigup_plan::bindings!(|library| {
///     // SAFETY: the function has this signature in every release.
///     let version = unsafe { library.version_property("curandGetProperty") }?;
///     library.accept(version, VERSION, |loaded, bound| loaded[0] == bound[0])
/// });
/// ```
#[macro_export]
#[expect(clippy::crate_in_macro_def, reason = "the bindings are in the crate that calls it")]
macro_rules! bindings {
    () => {
        $crate::bindings!(|_| Ok(()));
    };
    ($check:expr) => {
        #[cfg(opens_library)]
        const CHECK: fn(&$crate::load::Opened) -> ::core::result::Result<(), $crate::load::Error> =
            $check;

        // A stored constant may not fit its type on another target, where it is never used.
        #[allow(warnings, overflowing_literals, clippy::all, clippy::restriction)]
        mod generated {
            include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
        }
        #[cfg(bound)]
        pub use generated::*;

        /// The version of the headers that the bindings were generated from, or of the copy that the build
        /// found. It is `None` if the crate cannot call the library.
        pub const VERSION: ::core::option::Option<&str> = option_env!("RIGUP_BOUND_VERSION");

        /// The same functions, from a library that is opened on first use.
        ///
        /// A copy on the program's relative run path is tried first, then the file that the build
        /// found, and then its SONAME. If the library is linked into the program anyway, these
        /// functions call it directly. A function that takes a variable number of arguments is
        /// returned for you to call, as in `load::printf()?(format, 1)`.
        #[cfg(has_table)]
        pub mod load {
            #[cfg(bound)]
            pub use crate::generated::table::*;
            pub use $crate::load::{Error, ErrorKind};

            /// Opens the library now, if it is not open yet.
            ///
            /// # Errors
            ///
            /// - [`ErrorKind::NotBuilt`] if the build left the library out.
            /// - [`ErrorKind::Library`] if the library cannot be opened on this machine.
            /// - [`ErrorKind::Version`] if it does not fit the headers that the build used.
            /// - [`ErrorKind::Symbol`] if it lacks a function that is needed to check that.
            pub fn open() -> ::core::result::Result<(), Error> {
                crate::generated::table::rigup_open()
            }
        }
    };
}
