//! Records each source's time and each kernel's resources, for `rigup kernels`.

use jzon::object;

use super::constants::{Content, Product};
use super::jobs::resources;
use crate::cargo::directives;
use crate::error::Error;
use crate::host::Host;

/// Writes the report on the output called `name`, in a folder that each run of the script clears.
pub(super) fn write(host: &Host, name: &str, products: &[Product]) -> Result<(), Error> {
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
    directives::write(
        &directives::folder(host, "reports")?.join(format!("{name}.json")),
        report.dump(),
    )
}
