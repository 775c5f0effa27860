//! Files, tools and Cargo.

pub(crate) mod cargo;
pub(crate) mod compiler;
pub(crate) mod door;
pub(crate) mod elf;
pub(crate) mod files;
pub(crate) mod jobs;
pub(crate) mod macros;
pub(crate) mod setting;
pub(crate) mod symbols;
pub(crate) mod target;
pub(crate) mod text;
pub(crate) mod watch;
