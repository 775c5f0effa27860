//! Resolves rigup's libraries once for a whole dependency graph.
//!
//! Each `rigup-NAME-sys` crate turns on its feature of this crate. Cargo unifies features, so this
//! crate's build script sees every library that the program wants and chooses them together: one
//! CUDA toolkit, one OpenMP runtime. A direct dependent's build script gets the result from
//! `rigup::Plan::inherited`, and a program gets a summary from [`libraries`].

#[cfg(feature = "load")]
pub mod load;

/// What the build decided about one library.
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

    /// The version that the build saw.
    pub fn version(&self) -> Option<&'static str> {
        self.version
    }

    /// What led the build to it, such as `CUDA_HOME`.
    pub fn origin(&self) -> Option<&'static str> {
        self.place.ok().map(|place| place.0)
    }

    /// The folder that it was under on the building machine.
    pub fn root(&self) -> Option<&'static str> {
        self.place.ok().map(|place| place.1)
    }

    /// Why the build went without it. `None` if it was found.
    pub fn missing(&self) -> Option<&'static str> {
        self.place.err()
    }
}

/// Every library that this program's build asked for or needed: those found, then those missing.
pub fn libraries() -> &'static [Entry] {
    include!(concat!(env!("OUT_DIR"), "/summary.rs"))
}

/// The body of a -sys crate whose build script is a `rigup::SysCrate`.
///
/// It includes the bindings, and defines `VERSION` and the `load` module. Its one optional argument is a
/// `fn(&load::Opened) -> Result<(), load::Error>`, which can refuse a library when `load` has opened it.
/// Without one, any library of the right SONAME is accepted.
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

        #[allow(warnings, clippy::all, clippy::restriction)]
        mod generated {
            include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
        }
        #[cfg(bound)]
        pub use generated::*;

        /// The version of the headers that were bound. `None` if the crate was built without them.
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
            /// It is not on this machine, its version does not fit the headers, or the crate was
            /// built without bindings.
            pub fn open() -> ::core::result::Result<(), Error> {
                crate::generated::table::rigup_open()
            }
        }
    };
}
