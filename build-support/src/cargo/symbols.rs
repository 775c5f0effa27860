//! Source text that stands in for a shared library's symbols, or refers to them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;

use crate::Error;
use crate::host::Host;
use crate::loader::elf::{self, Export};
use crate::text::show;

/// A short name for `value`, to tell generated files apart.
pub(crate) fn tag(value: &impl Hash) -> String {
    format!("{:08x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value) as u32)
}

pub(crate) fn is_plain_symbol(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Those of a library's symbols whose names can stand in source text.
pub(crate) fn exports(host: &Host, library: &Path) -> Result<Vec<Export>, Error> {
    let mut exports = elf::exports(host, library)
        .map_err(|reason| Error::build(format!("cannot read {}: {reason}", show(library))))?;
    exports.retain(|export| {
        is_plain_symbol(&export.name) && !["_init", "_fini"].contains(&export.name.as_str())
    });
    Ok(exports)
}

/// For each library, a function that the linker will not meet earlier, one of `preferred` if it can.
/// `libraries` is in reverse link order.
pub(crate) fn one_each(
    host: &Host,
    libraries: &[&Path],
    preferred: &[&str],
) -> Result<Vec<String>, Error> {
    let functions = |library: &&Path| {
        let functions = exports(host, library)?.into_iter().filter(|export| export.size.is_none());
        Ok(functions.map(|export| export.name).collect::<Vec<_>>())
    };
    let tables: Vec<Vec<String>> = libraries.iter().map(functions).collect::<Result<_, Error>>()?;
    let mut symbols = BTreeSet::new();
    for (index, table) in tables.iter().enumerate() {
        let is_unique =
            |name: &&String| !tables[index + 1..].iter().any(|earlier| earlier.contains(name));
        let first = table.iter().filter(|name| preferred.contains(&name.as_str()));
        symbols.extend(first.chain(table.iter().take(500)).find(is_unique).cloned());
    }
    Ok(symbols.into_iter().collect())
}

/// C source that refers to each of `symbols`.
pub(crate) fn references(symbols: &[String]) -> String {
    let mut source = String::new();
    let mut uses = String::new();
    for (index, symbol) in symbols.iter().enumerate() {
        let _ = writeln!(source, "extern void kept{index}(void) __asm__(\"{symbol}\");");
        let _ = write!(uses, " sink = kept{index};");
    }
    // Constructors survive `--gc-sections` and LTO.
    let _ = writeln!(source, "static void (*volatile sink)(void);");
    let _ = writeln!(source, "__attribute__((constructor)) static void keep(void) {{{uses} }}");
    source
}

/// Assembly, for any machine, that defines each symbol; and a script that gives each its version.
/// Without versions, a call would bind to a symbol's oldest form.
pub(crate) fn stub(exports: &[Export]) -> (String, String) {
    let mut assembly = String::from(".section .note.GNU-stack,\"\",%progbits\n");
    let mut versions: BTreeMap<&str, String> = BTreeMap::new();
    for Export { name, size, version } in exports {
        let _ = match size {
            None => {
                writeln!(assembly, ".text\n.globl {name}\n.type {name},%function\n{name}: .long 0")
            }
            Some(size) => writeln!(
                assembly,
                ".bss\n.balign 16\n.globl {name}\n.type {name},%object\n.size {name},{size}\n{name}: .zero {}",
                size.max(&1)
            ),
        };
        let is_plain = |version: &&str| is_plain_symbol(&version.replace('.', "_"));
        if let Some(version) = version.as_deref().filter(is_plain) {
            let _ = write!(versions.entry(version).or_default(), " {name};");
        }
    }
    let script =
        versions.iter().map(|(version, names)| format!("{version} {{ global:{names} }};\n"));
    (assembly, script.collect())
}
