//! Binds cuRAND.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CURAND).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("curand.h")
            .files(r"curand\.h")
            .statuses("curandStatus")
            .types_from("rigup_cuda_sys"))
    });
}
