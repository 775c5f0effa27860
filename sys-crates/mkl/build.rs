//! Binds Intel oneMKL.

use rigup::{Error, Headers, Library, Plan};

fn main() {
    rigup::sys_crate!(Library::MKL).stored_fits("2026").run(headers);
}

fn headers(plan: &Plan) -> Result<Headers, Error> {
    let detail = |key| plan.get(Library::MKL).and_then(|mkl| mkl.detail(key)).unwrap_or_default();
    // `MKL_INT` is a macro, so bindgen does not see it.
    let integer = if detail("interface") == "ilp64" { "c_longlong" } else { "c_int" };
    let [interface, threading] = ["interface", "threading"].map(|key| detail(key).to_uppercase());
    let always = ["mkl_version.h", "mkl_cblas.h", "mkl_lapacke.h", "mkl_vml.h", "mkl_service.h"];
    let optional = [
        (cfg!(feature = "fft"), "mkl_dfti.h"),
        (cfg!(feature = "sparse"), "mkl_spblas.h"),
        (cfg!(feature = "pardiso"), "mkl_pardiso.h"),
        (cfg!(feature = "vsl"), "mkl_vsl.h"),
    ];
    let chosen = optional.into_iter().filter_map(|(is_on, header)| is_on.then_some(header));
    let headers = always.into_iter().chain(chosen).fold(Headers::new(), Headers::include);
    Ok(headers
        .files(r"mkl_[a-z_]*\.h")
        // Two functions in three are the Fortran spellings of VML and VSL, or 64-bit twins, which the
        // plan's integer width makes needless.
        .skip_functions("v[a-z0-9_]*|V[A-Z0-9_]*|(v|LAPACKE_).*_64")
        .statuses("sparse_status_t")
        .rust(format!(
            "pub(crate) const LAYERS: [u32; 2] = [MKL_INTERFACE_{interface}, MKL_THREADING_{threading}];"
        ))
        .rust(format!("pub type MKL_INT = ::std::ffi::{integer};")))
}
