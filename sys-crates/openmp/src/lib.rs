//! The `omp_` functions of the one OpenMP runtime that the plan chose for the process.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

rigup_plan::bindings!(abi::check);

#[cfg(opens_library)]
mod abi;
