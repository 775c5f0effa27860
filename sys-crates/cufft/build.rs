//! Binds cuFFT.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUFFT).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("cufft.h")
            .include("cufftXt.h")
            .files(r"(cufft|cufftXt|cudalibxt)\.h")
            .statuses("cufftResult_t")
            .types_from("rigup_cuda_sys"))
    });
}
