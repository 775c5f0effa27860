//! Binds the OpenMP runtime.

use rigup::{Headers, Library, SysCrate};

fn main() {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    SysCrate::new(Library::OPENMP).lenient(is_primary).run(|_| {
        Ok(Headers::new().include("omp.h").items("omp_.*").statuses("omp_control_tool_result_t"))
    });
}
