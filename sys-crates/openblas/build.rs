//! Binds OpenBLAS.

use rigup::internal::cblas_headers;
use rigup::{Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::OPENBLAS)
        .lenient(is_primary)
        .run(|plan| cblas_headers(plan, Library::OPENBLAS));
}
