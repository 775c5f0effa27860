//! Binds the CUDA runtime.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUDA).stored_fits("13").run(|_| {
        Ok(Headers::new()
            .include("cuda_runtime_api.h")
            .include("library_types.h")
            .include("cuComplex.h")
            .files(r"(cuda_runtime_api|cuComplex|(driver|library|surface|texture|vector)_types)\.h")
            .statuses("cudaError"))
    });
}
