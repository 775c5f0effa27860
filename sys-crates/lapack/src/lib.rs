//! Bindings to LAPACKE, the C interface of whichever LAPACK library rigup chose.
//!
//! Functions have their usual names even if the library adds a prefix to its symbols. Use
//! `LapackInt` for sizes and pivots: it is as wide as the library's integers.
//!
//! This example solves `a x = b`, and leaves `x` in `b`:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_lapack_sys as sys;
//!
//! let (mut a, mut b) = ([2.0, 0.0, 0.0, 4.0], [2.0, 16.0]);
//! let mut pivots: [sys::LapackInt; 2] = [0; 2];
//! let layout = sys::LAPACK_ROW_MAJOR as _;
//! // SAFETY: `a` is 2 by 2, and `b` and `pivots` have two elements each.
//! let info = unsafe {
//!     sys::LAPACKE_dgesv(layout, 2, 1, a.as_mut_ptr(), 2, pivots.as_mut_ptr(), b.as_mut_ptr(), 1)
//! };
//! assert_eq!((info, b), (0, [1.0, 4.0]));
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

rigup_plan::bindings!(|library| library.accept_blas(env!("RIGUP_SGEMM"), LapackInt::BITS));
