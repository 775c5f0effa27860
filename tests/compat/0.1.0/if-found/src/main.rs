//! Prints whether the OpenMP crate has bindings. The cuSPARSELt crate is off, and so has none.

use rigup_cusparselt_sys as cusparselt;
use rigup_openmp_sys as openmp;

fn main() {
    assert_eq!(cusparselt::VERSION, None);
    assert_eq!(cusparselt::load::open().unwrap_err().kind(), cusparselt::load::ErrorKind::NotBuilt);

    let is_missing: bool = env!("OPENMP_IS_MISSING").parse().unwrap();
    assert_eq!(
        (openmp::VERSION.is_none(), openmp::load::open().is_err()),
        (is_missing, is_missing)
    );
    print!("{}", if is_missing { "missing" } else { "bound" });
}
