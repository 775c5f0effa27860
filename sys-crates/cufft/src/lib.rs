//! cuFFT, with all of `rigup-cuda-sys`, whose types it uses.
//!
//! Names are those of C. Status codes are newtypes, and other enums are integers. With the `link`
//! feature the functions are at the crate root; with `load` they are in the `load` module, and
//! return a `Result`. The bindings come from the headers on the building machine, so docs.rs shows
//! none: run `cargo doc`.

rigup_plan::bindings!(|library| {
    // SAFETY: the function has had this signature in every release.
    let version = unsafe { library.version_property("cufftGetProperty") }?;
    library.accept(version, VERSION, |loaded, bound| loaded[0] == bound[0])
});
