//! Bindings to NVTX 3, which marks ranges of a program for a profiler.
//!
//! NVTX consists only of headers, so its functions are compiled into this crate, and nothing has to
//! be installed where the program runs. They do nothing until a profiler attaches.
//!
//! This example gives a name to a piece of work:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_nvtx_sys as sys;
//!
//! // SAFETY: the name is a C string.
//! unsafe { sys::nvtxRangePushA(c"load weights".as_ptr()) };
//! // The work goes here.
//! // SAFETY: this closes the range that was opened above.
//! unsafe { sys::nvtxRangePop() };
//! ```
//!
//! Items keep their C names. Status codes are newtypes, and other enums are integers. The bindings
//! are generated from the headers on the machine that builds the crate. Where that cannot be done,
//! as on docs.rs, they are the stored declarations of one release.
//!
//! # Cargo features
//!
//! - `link` (default) puts the functions at the crate root.
//! - `load` puts the functions in the `load` module, where each returns a `Result`.
//! - `if-found` is like `load`, but the build does not need NVTX. Without it, each function returns
//!   an error that says why.
//! - `link-stored`, `load-stored` and `if-found-stored` are the same three without bindgen.

rigup_plan::bindings!();
