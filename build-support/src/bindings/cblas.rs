//! Binds CBLAS and LAPACKE under their standard names, whichever library provides them.

use super::Headers;
use crate::cargo::directives;
use crate::catalog::{ExtraFile, Interface, Library};
use crate::error::Error;
use crate::plan::{Found, Plan};
use crate::text::list;

impl Headers {
    /// Returns the CBLAS header of `library`, which is [`Library::BLAS`] or one of its providers.
    ///
    /// The functions get their standard names even if the library's symbols have a prefix, and
    /// `BlasInt` is the type of their integers. In your crate, `env!("RIGUP_SGEMM")` is the symbol of
    /// `cblas_sgemm`, which `rigup_plan::load::Opened::accept_blas` takes.
    ///
    /// # Errors
    ///
    /// Fails if the library is not in the plan, or was installed without that header.
    pub fn cblas(plan: &Plan, library: Library) -> Result<Self, Error> {
        let (found, mut headers) =
            standard_header(plan, library, ExtraFile::CblasHeader, "BlasInt")?;
        headers.additions.sgemm = Some(sgemm_of(found));
        let prefix = found.details.symbol_prefix.as_deref().unwrap_or_default();
        Ok(headers.items(format!("({prefix})?(cblas|openblas)_.*|CBLAS_.*")))
    }

    /// Does the same as [`cblas`](Self::cblas) for the LAPACKE of [`Library::LAPACK`], whose integers
    /// have the type `LapackInt`.
    ///
    /// # Errors
    ///
    /// Fails if the library is not in the plan, or was installed without that header.
    pub fn lapacke(plan: &Plan) -> Result<Self, Error> {
        let (found, mut headers) =
            standard_header(plan, Library::LAPACK, ExtraFile::LapackeHeader, "LapackInt")?;
        headers.additions.sgemm = plan.get(Library::BLAS).map(sgemm_of);
        let prefix = found.details.symbol_prefix.as_deref().unwrap_or_default();
        Ok(headers.items(format!("({prefix})?LAPACKE_.*|LAPACK_(ROW|COL)_MAJOR|LAPACK_.*_ERROR")))
    }
}

fn sgemm_of(blas: &Found) -> String {
    let prefix = blas.details.symbol_prefix.as_deref().unwrap_or_default();
    let suffix = blas.details.symbol_suffix.as_deref().unwrap_or_default();
    format!("{prefix}cblas_sgemm{suffix}")
}

fn standard_header<'a>(
    plan: &'a Plan,
    library: Library,
    kind: ExtraFile,
    integer_name: &str,
) -> Result<(&'a Found, Headers), Error> {
    let found =
        plan.get(library).ok_or_else(|| Error::missing(format!("{library} is not in the plan")))?;
    // Several libraries have headers of these names, so the provider's is named by its full path.
    let header = found.extra_file(kind).ok_or_else(|| {
        let provider = found.implementation();
        let files = provider.record().extra_files.iter().filter(|file| file.0 == kind);
        let names = list(&Vec::from_iter(files.flat_map(|file| file.1)), "or");
        Error::missing(format!("{provider} was installed without {names}"))
    })?;
    let integer = if found.interface() == Some(Interface::Ilp64) { "i64" } else { "i32" };
    let headers = Headers::new().include(directives::path_text(header)?);
    Ok((found, headers.rust(format!("pub type {integer_name} = {integer};"))))
}
