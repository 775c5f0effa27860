//! Binds the LAPACKE of whichever LAPACK the plan chose.

use rigup::{Headers, Library};

fn main() {
    rigup::sys_crate!(Library::LAPACK)
        .stored_fits("*")
        .also_opens("liblapacke.so.3")
        .also_opens("libopenblas.so.0")
        .run(Headers::lapacke);
}
