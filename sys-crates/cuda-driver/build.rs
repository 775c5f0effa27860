//! Binds CUDA's driver API.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUDA_DRIVER).stored_fits("13").run(|_| {
        // The runtime's header comes first, so that the handles which both declare are its types.
        Ok(Headers::new()
            .include("driver_types.h")
            .include("cuda.h")
            .files(r"cuda\.h")
            .statuses("cudaError_enum")
            .types_from("rigup_cuda_sys"))
    });
}
