//! Checks the library that was opened against the headers that were bound.

use rigup_plan::load::{Error, Opened};

use crate::BlasInt;

/// CBLAS is a fixed standard, so any version will do. Builds with 32-bit and 64-bit integers may
/// share a file name, so the width is checked.
pub(crate) fn check(library: &Opened) -> Result<(), Error> {
    if cfg!(windows) {
        // On Windows, MKL is opened as `mkl_rt`, which serves both widths and must be told which.
        // SAFETY: the function takes one `int`, 0 for LP64 or 1 for ILP64, and returns one.
        unsafe {
            let setter =
                library.function::<unsafe extern "C" fn(i32) -> i32>("MKL_Set_Interface_Layer");
            if let Ok(set_interface) = setter {
                set_interface(i32::from(BlasInt::BITS == 64));
            }
        }
    }
    library.accept_blas(env!("RIGUP_SGEMM"), BlasInt::BITS)
}
