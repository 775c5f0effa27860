//! Bindings to MKL's CBLAS, LAPACKE, vector maths (VML) and service functions. Use `MKL_INT` for
//! sizes: it has 32 or 64 bits, to match the MKL interface that rigup chose.
//!
//! The features `fft`, `sparse`, `pardiso` and `vsl` add the Fourier transforms, sparse BLAS, the
//! PARDISO solver and random numbers.
//!
//! This example computes a dot product:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_mkl_sys as sys;
//!
//! let (x, y) = ([1.0f32, 2.0, 3.0], [4.0f32, 5.0, 6.0]);
//! // SAFETY: both vectors have three elements.
//! let dot = unsafe { sys::cblas_sdot(3, x.as_ptr(), 1, y.as_ptr(), 1) };
//! assert_eq!(dot, 32.0);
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
