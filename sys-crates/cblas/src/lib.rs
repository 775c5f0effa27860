//! CBLAS, from whichever library provides `blas`.
//!
//! Functions have their usual names even where the library prefixes its symbols, as SciPy's
//! OpenBLAS does. `BlasInt` is the integer type of every provider.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

// CBLAS is a fixed standard, so any version will do. But builds of both widths may share a file name.
rigup_plan::bindings!(|library| library.accept_blas(env!("RIGUP_SGEMM"), BlasInt::BITS));
