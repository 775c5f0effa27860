//! Gives a BLAS with prefixed symbols, such as SciPy's OpenBLAS, its standard names too, so that
//! crates that declare `cblas_sgemm` for themselves can use it.

use std::fmt::Write;
use std::path::Path;

use crate::cargo::{directives, symbols};
use crate::host::Host;

use super::loads::Load;
use crate::{Error, Plan};

/// Builds in `dir` an archive of jumps from each standard name, and returns the archive's name.
pub(super) fn standard_names(
    host: &Host,
    plan: &Plan,
    dir: &Path,
    load: &Load,
) -> Result<Option<String>, Error> {
    // With a suffix the integers are wider, and callers of the standard names would not know.
    let found = load
        .owner
        .and_then(|owner| plan.get(owner))
        .filter(|found| found.detail("symbol_suffix").is_none());
    let Some(prefix) = found.and_then(|found| found.detail("symbol_prefix")) else {
        return Ok(None);
    };
    let (jump, through) = match plan.target.arch() {
        "x86_64" => ("jmp", "@PLT"),
        "aarch64" => ("b", ""),
        _ => return Ok(None),
    };
    let mut assembly = String::from(".section .note.GNU-stack,\"\",%progbits\n");
    for export in symbols::exports(host, &load.path)?.iter().filter(|export| export.size.is_none())
    {
        if let Some(name) =
            export.name.strip_prefix(prefix).filter(|name| symbols::is_plain_symbol(name))
        {
            let _ = writeln!(
                assembly,
                ".section .text.{name},\"ax\"\n.balign 4\n.weak {name}\n.hidden {name}\n{name}: {jump} {prefix}{name}{through}"
            );
        }
    }
    let name = format!("rigup_names_{}", symbols::tag(&load.path));
    let source = dir.join(format!("{name}.s"));
    directives::write(&source, assembly)?;
    let compiled = super::quiet_cc(dir).file(source).debug(false).try_compile(&name);
    compiled.map_err(|error| {
        Error::build(format!("a C compiler is needed to link {}: {error}", load.soname))
    })?;
    Ok(Some(format!("lib{name}.a")))
}
