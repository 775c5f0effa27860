//! Passes on to the program whether the OpenMP crate said that it was built without bindings.

fn main() {
    assert!(std::env::var_os("DEP_RIGUP_CUSPARSELT_MISSING").is_some());
    let is_missing = std::env::var_os("DEP_RIGUP_OPENMP_MISSING").is_some();
    println!("cargo::rustc-env=OPENMP_IS_MISSING={is_missing}");
}
