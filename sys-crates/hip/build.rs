//! Binds the HIP runtime.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::HIP).stored_fits("5.7").run(|_| {
        Ok(Headers::new()
            .include("hip/hip_runtime_api.h")
            .include("hip/library_types.h")
            .files(r"(hip_runtime_api|hip_version|(amd_hip_vector|driver|library|surface|texture)_types)\.h")
            .statuses("hipError_t"))
    });
}
