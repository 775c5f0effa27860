//! ELF facts, and how the dynamic loader resolves them.

pub(crate) mod elf;
#[cfg(feature = "probe")]
pub(crate) mod inspect;
