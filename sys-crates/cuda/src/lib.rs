//! Bindings to the CUDA runtime API, and the types that the toolkit's libraries share.
//!
//! This example counts the GPUs:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_cuda_sys as sys;
//!
//! let mut count = 0;
//! // SAFETY: the call writes one integer.
//! match unsafe { sys::cudaGetDeviceCount(&mut count) } {
//!     sys::cudaSuccess => println!("there are {count} GPUs"),
//!     status => println!("CUDA cannot be used: {status:?}"),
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

rigup_plan::bindings!(abi::check);

#[cfg(opens_library)]
mod abi;
