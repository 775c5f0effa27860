//! Binds cuSPARSE.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CUSPARSE).stored_fits(">=12.6, <13").run(|_| {
        Ok(Headers::new()
            .include("cusparse.h")
            .statuses("cusparseStatus_t")
            .types_from("rigup_cuda_sys"))
    });
}
