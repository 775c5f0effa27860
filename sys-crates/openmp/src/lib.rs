//! Bindings to the `omp_` functions of OpenMP. rigup chooses one OpenMP runtime for the whole
//! program, and these functions call that one.
//!
//! This example sets the number of threads for the parallel regions that this thread starts:
//!
#![cfg_attr(feature = "link-stored", doc = "```no_run")]
#![cfg_attr(not(feature = "link-stored"), doc = "```ignore")]
//! use rigup_openmp_sys as sys;
//!
//! // SAFETY: the number of threads is positive.
//! let threads = unsafe {
//!     sys::omp_set_num_threads(3);
//!     sys::omp_get_max_threads()
//! };
//! assert_eq!(threads, 3);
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

// OpenMP runtimes only ever add functions, and have no call that gives their version.
rigup_plan::bindings!(|library| {
    // SAFETY: the pointer is not called.
    unsafe { library.function::<unsafe extern "C" fn()>("omp_get_max_threads") }.map(drop)
});
