//! Binds cuRAND.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::CURAND).stored_fits(">=10.4, <11").run(|_| {
        Ok(Headers::new().include("curand.h").statuses("curandStatus").types_from("rigup_cuda_sys"))
    });
}
