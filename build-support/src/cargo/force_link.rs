//! Keeps shared libraries in a program that does not call them itself.
//!
//! rustc links with `--as-needed`, and MKL's layers name neither each other nor their OpenMP
//! runtime, so the linker drops them and the program dies at its first call. A linker argument
//! cannot help, because one from a dependency never reaches the binary. A live reference can.

use std::path::Path;

use crate::cargo::{directives, symbols};
use crate::host::Host;

use super::loads::Load;
use crate::Error;

/// Functions that stay when a library is updated under the same SONAME. One for each MKL layer.
const LASTING: &[&str] = &[
    "omp_get_max_threads",
    "MKL_Get_Version",
    "mkl_blas_sgemm",
    "mkl_blas_xsgemm",
    "openblas_get_config",
];

/// Compiles into `dir`, and links, an object that refers to a function of each of `loads`.
pub(super) fn force_link(host: &Host, dir: &Path, loads: &[&Load]) -> Result<(), Error> {
    let libraries = loads.iter().map(|load| load.path.as_path()).collect::<Vec<_>>();
    let kept = symbols::one_each(host, &libraries, LASTING)?;
    if kept.is_empty() {
        return Ok(());
    }
    let name = format!("rigup_keep_{}", symbols::tag(&(dir, &kept)));
    let file = dir.join(format!("{name}.c"));
    directives::write(&file, symbols::references(&kept))?;
    let compiled = super::quiet_cc(dir).file(file).flag("-fno-lto").try_compile(&name);
    compiled.map_err(|error| {
        Error::build(format!("a C compiler is needed to link {}: {error}", loads[0].soname))
    })?;
    directives::emit("rustc-link-lib", &format!("static:+whole-archive={name}"))
}
