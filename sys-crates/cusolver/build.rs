//! Binds cuSOLVER.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUSOLVER).stored_fits("12").run(|_| {
        Ok(Headers::new()
            .include("cusolverDn.h")
            .include("cusolverSp.h")
            .include("cusolverRf.h")
            .files(r"cusolver.*\.h")
            .statuses("cusolverStatus_t")
            .types_from("rigup_cublas_sys")
            .types_from("rigup_cusparse_sys"))
    });
}
