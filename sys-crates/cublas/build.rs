//! Binds cuBLAS and cuBLASLt.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUBLAS).with(Library::CUBLASLT).stored_fits("13").run(|_| {
        Ok(Headers::new()
            .include("cublas_v2.h")
            .include("cublasLt.h")
            .files(r"cublas(_api|_v2|Lt)\.h")
            .statuses("cublasStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
