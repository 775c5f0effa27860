//! Bindings to CUDA's driver API. Its streams, events and graphs have the types of
//! `rigup-cuda-sys`.
//!
//! This example asks which version of CUDA the driver supports. It uses the `load` feature. If you
//! turn on `load` and turn off `link`, the program builds and starts on a machine that has no
//! driver.
//!
#![cfg_attr(feature = "load-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "load-stored"), doc = "```ignore")]
//! use rigup_cuda_driver_sys as sys;
//!
//! let mut version = 0;
//! // SAFETY: the call writes one integer.
//! match unsafe { sys::load::cuDriverGetVersion(&mut version) } {
//!     Ok(sys::CUDA_SUCCESS) => println!("CUDA {}.{}", version / 1000, version % 1000 / 10),
//!     Ok(status) => println!("the driver failed: {status:?}"),
//!     Err(error) => println!("there is no driver: {error}"),
//! }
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

// The driver serves the programs of every earlier toolkit, and one of a later toolkit finds out from
// the functions that it calls.
rigup_plan::bindings!();
