//! cuSPARSELt, with all of `rigup-cuda-sys`, whose types it uses.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

rigup_plan::bindings!(|library| {
    // SAFETY: the function has had this signature in every release.
    let version = unsafe { library.version_property("cusparseLtGetProperty") }?;
    // Every release has the same SONAME, yet the structs that callers allocate have changed size
    // between minor versions: 13,072 bytes in 0.6, 1,024 in 0.7 and 512 in 0.8.
    library.accept(version, VERSION, |loaded, bound| loaded == bound)
});
