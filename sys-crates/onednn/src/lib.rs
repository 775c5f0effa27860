//! Bindings to oneDNN's C API.
//!
//! The API differs between oneDNN 2 and 3. To find out which was bound, read
//! `DEP_RIGUP_ONEDNN_VERSION` in your build script.
//!
//! This example squares a matrix:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_onednn_sys as sys;
//!
//! let (a, mut c) = ([1.0f32, 2.0, 3.0, 4.0], [0.0f32; 4]);
//! let (a, plain) = (a.as_ptr(), b'N' as _);
//! // SAFETY: both matrices are 2 by 2.
//! let status =
//!     unsafe { sys::dnnl_sgemm(plain, plain, 2, 2, 2, 1.0, a, 2, a, 2, 0.0, c.as_mut_ptr(), 2) };
//! assert_eq!(status, sys::dnnl_success);
//! assert_eq!(c, [7.0, 10.0, 15.0, 22.0]);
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
