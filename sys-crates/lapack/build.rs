//! Binds the LAPACKE of whichever LAPACK the plan chose.

use rigup::internal::lapacke_headers;
use rigup::{Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::LAPACK).lenient(is_primary).run(lapacke_headers);
}
