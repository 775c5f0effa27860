//! Checks the library that was opened against the headers that were bound.

use rigup_plan::load::{Error, Opened};

use crate::BlasInt;

/// CBLAS is a fixed standard, so any version will do. Builds with 32-bit and 64-bit integers may
/// share a file name, so the width is checked.
pub(crate) fn check(library: &Opened) -> Result<(), Error> {
    library.accept_blas(env!("RIGUP_SGEMM"), BlasInt::BITS)
}
