//! Reads a shared library's symbols, for the generated sources that refer to them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::Path;

use crate::error::Error;
use crate::host::Host;
use crate::loader::elf::{self, Export};
use crate::text::show;

/// A short name for `value`, by which to tell generated files apart.
pub(super) fn tag(value: &impl Hash) -> String {
    format!("{:08x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value) as u32)
}

pub(super) fn is_plain_symbol(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The library's exports whose names can be written in source text.
pub(super) fn exports(host: &Host, library: &Path) -> Result<Vec<Export>, Error> {
    let mut exports = elf::exports(host, library)
        .map_err(|error| Error::caused_by(format!("cannot read {}", show(library)), error))?;
    exports.retain(|export| {
        is_plain_symbol(&export.name) && !["_init", "_fini"].contains(&export.name.as_str())
    });
    Ok(exports)
}

/// The names of the functions among [`exports`].
pub(crate) fn functions(host: &Host, library: &Path) -> Result<Vec<String>, Error> {
    let functions = exports(host, library)?.into_iter().filter(|export| export.size.is_none());
    Ok(functions.map(|export| export.name).collect())
}
