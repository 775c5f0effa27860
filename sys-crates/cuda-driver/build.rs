//! Binds CUDA's driver API.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUDA_DRIVER).lenient(is_primary).run(|_| {
        // The runtime's header comes first, so that the handles which both declare are its types.
        Ok(Headers::new()
            .include("driver_types.h")
            .include("cuda.h")
            .files(r"cuda\.h")
            .statuses("cudaError_enum")
            .types_from("rigup_cuda_sys"))
    });
}
