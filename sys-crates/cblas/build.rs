//! Binds whichever CBLAS the plan chose.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::BLAS)
        .stored_fits("*")
        .also_opens("libopenblas.so.0")
        .also_opens("libblas.so.3")
        .run(|plan| Headers::cblas(plan, Library::BLAS));
}
