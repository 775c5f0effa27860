//! Binds NCCL.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::NCCL).stored_fits(">=2.29, <3").run(|_| {
        // Each function has a twin for profilers, whose name begins with `p`.
        Ok(Headers::new()
            .include("nccl.h")
            .skip_functions("pnccl.*")
            .statuses("ncclResult_t")
            .types_from("rigup_cuda_sys"))
    });
}
