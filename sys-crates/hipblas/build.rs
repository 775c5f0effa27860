//! Binds hipBLAS.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::HIPBLAS).stored_fits("0.54").run(|_| {
        Ok(Headers::new()
            .include("hipblas/hipblas.h")
            .files(r"hipblas(-common|-version)?\.h")
            .statuses("hipblasStatus_t")
            .types_from("rigup_hip_sys"))
    });
}
