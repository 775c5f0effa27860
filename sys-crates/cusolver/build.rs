//! Binds cuSOLVER.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUSOLVER).lenient(is_primary).run(|_| {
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
