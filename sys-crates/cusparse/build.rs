//! Binds cuSPARSE.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUSPARSE).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("cusparse.h")
            .files(r"cusparse\.h")
            .statuses("cusparseStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
