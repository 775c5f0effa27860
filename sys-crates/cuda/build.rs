//! Binds the CUDA runtime.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUDA).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("cuda_runtime_api.h")
            .include("library_types.h")
            .include("cuComplex.h")
            .files(r"(cuda_runtime_api|cuComplex|(driver|library|surface|texture|vector)_types)\.h")
            .statuses("cudaError"))
    });
}
