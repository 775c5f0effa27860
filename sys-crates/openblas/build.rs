//! Binds OpenBLAS.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::OPENBLAS)
        .stored_fits(">=0.3, <0.4")
        .run(|plan| Headers::cblas(plan, Library::OPENBLAS));
}
