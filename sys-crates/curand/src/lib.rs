//! Bindings to cuRAND's host API. The crate also re-exports `rigup-cuda-sys`, whose types the
//! bindings use.
//!
//! This example asks the library for its major version:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_curand_sys as sys;
//!
//! let mut major = 0;
//! // SAFETY: the call writes one integer.
//! let status = unsafe { sys::curandGetProperty(sys::MAJOR_VERSION, &mut major) };
//! assert_eq!(status, sys::CURAND_STATUS_SUCCESS);
//! ```
//!
//! Items keep their C names. Status codes are newtypes, and other enums are integers. The bindings
//! are generated from the headers on the machine that builds the crate. Where that cannot be done,
//! as on docs.rs, they are the stored declarations of one release.
//!
//! # Cargo features
//!
//! - `link` (default) links the library, and puts its functions at the crate root.
//! - `load` puts the functions in the `load` module, where each returns a `Result`. The library is
//!   opened on first use, unless the program already links it.
//! - `if-found` is like `load`, but the build does not need the library. The program uses it if the
//!   machine that runs it has one, and each function returns an error otherwise.
//! - `link-stored`, `load-stored` and `if-found-stored` are the same three without bindgen.

rigup_plan::bindings!(|library| {
    // SAFETY: the function has had this signature in every release.
    let version = unsafe { library.version_property("curandGetProperty") }?;
    library.accept(version, VERSION, |loaded, bound| loaded[0] == bound[0])
});
