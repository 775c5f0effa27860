//! LAPACKE, the C interface of whichever library provides `lapack`.
//!
//! Functions have their usual names even where the library prefixes its symbols. `LapackInt` is the
//! integer type of every provider.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

rigup_plan::bindings!(|library| library.accept_blas(env!("RIGUP_SGEMM"), LapackInt::BITS));
