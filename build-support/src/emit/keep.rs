//! Keeps shared libraries in a program that does not call them itself.
//!
//! rustc links with `--as-needed`, and MKL's layers name neither each other nor their OpenMP
//! runtime, so the linker drops them and the program dies at its first call. A linker argument
//! cannot help, because one from a dependency never reaches the binary. A live reference can.

use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;

use rigup_io::cargo;
use rigup_io::door::Door;
use rigup_io::elf::Export;
use rigup_io::light::{CollectVec, Set};
use rigup_io::text::show;

use super::loads::Load;
use crate::Error;
use crate::error::Lift;

/// Functions that stay when a library is updated under the same SONAME. One for each MKL layer.
const LASTING: &[&str] = &[
    "omp_get_max_threads",
    "MKL_Get_Version",
    "mkl_blas_sgemm",
    "mkl_blas_xsgemm",
    "openblas_get_config",
];

/// A short name for `value`, to tell generated files apart.
pub(super) fn tag(value: &impl Hash) -> String {
    format!("{:08x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value) as u32)
}

pub(super) fn is_plain_symbol(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(super) fn exports(door: &Door, load: &Load) -> Result<Vec<Export>, Error> {
    let mut exports = door
        .exports(&load.path)
        .map_err(|reason| Error::build(format!("cannot read {}: {reason}", show(&load.path))))?;
    exports.retain(|export| {
        is_plain_symbol(&export.name) && !["_init", "_fini"].contains(&export.name.as_str())
    });
    Ok(exports)
}

/// Compiles into `dir`, and links, an object that refers to a function of each of `loads`.
pub(super) fn keep(door: &Door, dir: &Path, loads: &[&Load]) -> Result<(), Error> {
    let symbols = one_symbol_each(door, loads)?;
    if symbols.is_empty() {
        return Ok(());
    }
    let mut source = String::new();
    let mut uses = String::new();
    for (index, symbol) in symbols.iter().enumerate() {
        let _ = writeln!(source, "extern void kept{index}(void) __asm__(\"{symbol}\");");
        let _ = write!(uses, " sink = kept{index};");
    }
    // Constructors survive `--gc-sections` and LTO.
    let _ = writeln!(source, "static void (*volatile sink)(void);");
    let _ = writeln!(source, "__attribute__((constructor)) static void keep(void) {{{uses} }}");

    let name = format!("rigup_keep_{}", tag(&(dir, &symbols)));
    let file = dir.join(format!("{name}.c"));
    cargo::write(&file, source).lift()?;
    let compiled = super::quiet_cc(dir).file(file).flag("-fno-lto").try_compile(&name);
    compiled.map_err(|error| {
        Error::build(format!("a C compiler is needed to link {}: {error}", loads[0].soname))
    })?;
    cargo::say("rustc-link-lib", &format!("static:+whole-archive={name}")).lift()
}

/// For each library, a function that the linker will not meet earlier. `loads` is in reverse link order.
fn one_symbol_each(door: &Door, loads: &[&Load]) -> Result<Vec<String>, Error> {
    let functions = |load: &&Load| {
        let functions = exports(door, load)?.into_iter().filter(|export| export.size.is_none());
        Ok(functions.map(|export| export.name).collect_vec())
    };
    let tables: Vec<Vec<String>> = loads.iter().map(functions).collect::<Result<_, Error>>()?;
    let mut symbols = Set::new();
    for (index, table) in tables.iter().enumerate() {
        let is_unique =
            |name: &&String| !tables[index + 1..].iter().any(|earlier| earlier.contains(name));
        let lasting = table.iter().filter(|name| LASTING.contains(&name.as_str()));
        symbols.extend(lasting.chain(table.iter().take(500)).find(is_unique).cloned());
    }
    Ok(symbols.into_vec())
}
