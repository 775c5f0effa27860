//! Binds CBLAS under its standard names, whichever library provides it.

use crate::cargo::directives;
use crate::catalog::{ExtraFile, Interface};
use crate::text::list;
use bindgen::Builder;

use crate::catalog::Library;
use crate::error::Error;
use crate::plan::Plan;

/// Adds the CBLAS of `library`, and `BlasInt`, the type of its integers.
///
/// # Errors
///
/// The path of its header cannot be given to bindgen.
pub fn bind_cblas(plan: &Plan, library: Library, builder: Builder) -> Result<Builder, Error> {
    let blas =
        plan.get(library).ok_or_else(|| Error::missing(format!("{library} is not in the plan")))?;
    // Several libraries have a `cblas.h`, so the provider's header is named by its full path.
    let header = blas.extra_file(ExtraFile::CblasHeader).ok_or_else(|| {
        let names = blas.implementation().record().extra_files.iter().flat_map(|file| file.1);
        Error::missing(format!(
            "{library} was installed without {}",
            list(&Vec::from_iter(names), "or")
        ))
    })?;
    let integer = if blas.interface() == Some(Interface::Ilp64) { "i64" } else { "i32" };
    let prefix = blas.details.symbol_prefix.as_deref().unwrap_or_default();
    let suffix = blas.details.symbol_suffix.as_deref().unwrap_or_default();
    directives::emit("rustc-env", &format!("RIGUP_SGEMM={prefix}cblas_sgemm{suffix}"))?;
    Ok(builder
        .header(directives::path_text(header)?)
        .allowlist_function(format!("({prefix})?(cblas|openblas)_.*"))
        .allowlist_type("CBLAS_.*")
        .raw_line(format!("pub type BlasInt = {integer};")))
}
