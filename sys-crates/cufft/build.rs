//! Binds cuFFT.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUFFT).stored_fits("12").run(|_| {
        Ok(Headers::new()
            .include("cufft.h")
            .include("cufftXt.h")
            .files(r"(cufft|cufftXt|cudalibxt)\.h")
            .statuses("cufftResult_t")
            .types_from("rigup_cuda_sys"))
    });
}
