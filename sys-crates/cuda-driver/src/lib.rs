//! CUDA's driver API. Its streams, events and graphs have the types of `rigup-cuda-sys`.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

// The driver serves the programs of every earlier toolkit, and one of a later toolkit finds out from
// the functions that it calls.
rigup_plan::bindings!();
