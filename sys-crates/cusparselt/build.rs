//! Binds cuSPARSELt.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUSPARSELT).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("stdalign.h")
            .include("cusparseLt.h")
            .fallback_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fallback"))
            .files(r"cusparseLt\.h")
            .statuses("cusparseStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
