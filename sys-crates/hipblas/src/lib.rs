//! Bindings to hipBLAS. The crate also re-exports `rigup-hip-sys`, whose types the bindings use.
//!
//! This example makes a handle, which needs one of AMD's GPUs:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_hipblas_sys as sys;
//!
//! let mut handle = std::ptr::null_mut();
//! // SAFETY: the call writes one pointer.
//! assert_eq!(unsafe { sys::hipblasCreate(&mut handle) }, sys::HIPBLAS_STATUS_SUCCESS);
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

// hipBLAS cannot be asked for its version, and its SONAME changes with its interface.
rigup_plan::bindings!();
