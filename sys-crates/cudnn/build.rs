//! Binds cuDNN.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUDNN).stored_fits(">=9.20, <10").run(|_| {
        Ok(Headers::new()
            .include("cudnn.h")
            .files(r"cudnn.*\.h")
            .statuses("cudnnStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
