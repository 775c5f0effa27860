//! The part of `rigup` that touches files, tools and Cargo, and knows none of its public types.
//!
//! It has no stable interface: `rigup` depends on this exact version. It is a crate of its own so
//! that Cargo compiles it beside `cc`, which it must therefore never depend on.
#![doc(hidden)]

pub mod cargo;
pub mod compiler;
pub mod door;
pub mod elf;
mod fault;
pub mod files;
pub mod jobs;
pub mod light;
pub mod macros;
pub mod setting;
pub mod symbols;
pub mod target;
pub mod text;
pub mod watch;

pub use fault::Fault;
