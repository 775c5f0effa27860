//! Records each source's time and each kernel's resources, for `rigup kernels`.

use std::path::Path;

use jzon::object;

use super::constants::{Content, Product};
use super::jobs::resources;
use crate::cargo::directives;
use crate::error::Error;
use crate::host::Host;

/// Writes `report.json` into the folder of the output called `name`.
pub(super) fn write(
    host: &Host,
    name: &str,
    dir: &Path,
    products: &[Product],
) -> Result<(), Error> {
    let sources = products.iter().filter_map(|product| {
        let Content::Compiled(_, outcome) = &product.content else { return None };
        let kernels = resources::parse(&outcome.remarks.log).into_iter().map(|own| {
            object! {
                name: own.kernel,
                architecture: own.architecture,
                registers: own.registers,
                spilled_bytes: own.spilled_bytes,
                shared_bytes: own.shared_bytes,
            }
        });
        Some(object! {
            path: &*product.source.path.to_string_lossy(),
            milliseconds: outcome.time.map(|time| time.as_millis() as u64),
            reused: outcome.is_reused,
            kernels: Vec::from_iter(kernels),
        })
    });
    let report = object! {
        package: host.cargo_var("CARGO_PKG_NAME").unwrap_or_default(),
        output: name,
        sources: Vec::from_iter(sources),
    };
    directives::write(&dir.join("report.json"), report.dump())
}
