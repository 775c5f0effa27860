//! The bindings of -sys crates: generated from the headers that were found, or stored in the crate.

mod cblas;
mod format;
#[cfg(feature = "bindgen")]
pub(crate) mod generator;
pub(crate) mod headers;
pub(crate) mod spare;
pub(crate) mod stored;
pub(crate) mod table;

pub use headers::Headers;

/// Stands in for the generator in a build that has not compiled it.
#[cfg(not(feature = "bindgen"))]
pub(crate) mod generator {
    use super::Headers;
    use super::table::Bindings;
    use crate::catalog::Library;
    use crate::error::Error;
    use crate::host::Host;
    use crate::plan::Plan;

    pub(crate) fn check(_: &Host) -> Result<(), Error> {
        Err(turned_off())
    }

    pub(crate) fn generate(_: &Host, _: &Plan, _: Library, _: &Headers) -> Result<Bindings, Error> {
        Err(turned_off())
    }

    fn turned_off() -> Error {
        Error::missing(
            "the generator of bindings is not in this build\n  \
             help: turn it on with `cargo add --build rigup --features bindgen`, or with one of the crate's features `link`, `load` and `if-found`",
        )
    }
}
