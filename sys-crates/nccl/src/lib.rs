//! NCCL, with all of `rigup-cuda-sys`, whose types it uses.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

// Every release of NCCL 2 has the same SONAME, and keeps the functions of the earlier ones.
rigup_plan::bindings!();
