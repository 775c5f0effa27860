//! Binds NCCL.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::NCCL).lenient(is_primary).run(|_| {
        // Each function has a twin for profilers, whose name begins with `p`.
        Ok(Headers::new()
            .include("nccl.h")
            .files(r"nccl\.h")
            .skip_functions("pnccl.*")
            .statuses("ncclResult_t")
            .types_from("rigup_cuda_sys"))
    });
}
