//! Binds cuDNN.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::CUDNN).lenient(is_primary).run(|_| {
        Ok(Headers::new()
            .include("cudnn.h")
            .files(r"cudnn.*\.h")
            .statuses("cudnnStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
