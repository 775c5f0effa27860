//! Binds cuBLAS and cuBLASLt.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUBLAS).with(Library::CUBLASLT).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("cublas_v2.h")
            .include("cublasLt.h")
            .files(r"cublas(_api|_v2|Lt)\.h")
            .statuses("cublasStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
