//! Binds CBLAS under its standard names, whichever library provides it.

use crate::cargo::directives;
use crate::host::Host;
use bindgen::Builder;

use crate::{Error, Library, Plan};

/// Adds the CBLAS of `library`, and `BlasInt`, the type of its integers.
///
/// # Errors
///
/// The path of its header cannot be given to bindgen.
pub fn bind_cblas(plan: &Plan, library: Library, builder: Builder) -> Result<Builder, Error> {
    let blas = plan.get(library);
    let detail = |key| blas.and_then(|blas| blas.detail(key)).unwrap_or_default();
    // Several libraries have a `cblas.h`, so the provider's is named in full. BLIS has it in `blis.h` too.
    let names: &[&str] =
        if detail("provider") == "mkl" { &["mkl_cblas.h"] } else { &["cblas.h", "blis.h"] };
    let dirs = blas.map(|blas| blas.include_dirs()).unwrap_or_default();
    let host = Host::real();
    let mut headers = dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
    let header = headers.find(|header| host.is_file(header));
    let header = header
        .ok_or_else(|| Error::missing(format!("{library} was installed without {}", names[0])))?;

    let integer = if detail("interface") == "ilp64" { "i64" } else { "i32" };
    let (prefix, suffix) = (detail("symbol_prefix"), detail("symbol_suffix"));
    directives::emit("rustc-env", &format!("RIGUP_SGEMM={prefix}cblas_sgemm{suffix}"))?;
    Ok(builder
        .header(directives::path_text(&header)?)
        .allowlist_function(format!("({prefix})?(cblas|openblas)_.*"))
        .allowlist_type("CBLAS_.*")
        .raw_line(format!("pub type BlasInt = {integer};")))
}
