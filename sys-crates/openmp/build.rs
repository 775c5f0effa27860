//! Binds the OpenMP runtime.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::OPENMP).stored_fits("*").run(|_| {
        Ok(Headers::new().include("omp.h").items("omp_.*").statuses("omp_control_tool_result_t"))
    });
}
