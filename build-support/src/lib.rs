//! Finds CUDA, MKL, OpenMP and their kin from a build script, and links one consistent set.
//!
//! ```no_run
//! // build.rs
//! let plan = rigup::Request::new()
//!     .require(rigup::Library::CUBLAS)
//!     .optional(rigup::Library::MKL)
//!     .run();
//! ```
//!
//! That finds the libraries in wheels, conda environments, distribution packages or vendors'
//! installs, prints the link lines, and sets `cfg(rigup_cublas)` and, if MKL is there,
//! `cfg(rigup_mkl)`. `cargo run` and `cargo test` then work with no variable set. For a binary
//! that runs outside Cargo, see [`rpath`] and [`Rpath`]. [`Kernels`] compiles CUDA sources.
//!
//! | feature | adds |
//! |---|---|
//! | `bindgen` | `SysCrate` and `Plan::bindgen`, which also find libclang |
//! | `cmake` | `Plan::cmake`, and oneDNN from source |
//! | `serde` | `Serialize` for [`Plan`] |

#[cfg(feature = "bindgen")]
mod bindings;
mod cache;
mod cargo;
mod catalog;
mod config;
mod digest;
mod discover;
mod error;
mod host;
#[doc(hidden)]
pub mod internal;
mod layout;
mod loader;
mod nvcc;
mod plan;
#[cfg(feature = "probe")]
mod prefix;
mod request;
mod resolve;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod text;
mod tools;
mod version;

/// The version of bindgen that [`Plan::bindgen`] uses.
#[cfg(feature = "bindgen")]
pub use bindgen;
/// The version of cc that [`Plan::cc`] uses.
pub use cc;
/// The version of cmake that [`Plan::cmake`] uses.
#[cfg(feature = "cmake")]
pub use cmake;

#[cfg(feature = "bindgen")]
pub use {bindings::Headers, request::SysCrate};

pub use catalog::{Interface, Library, Record, Threading};
pub use config::{LinkMode, Request, Rpath};
pub use error::{Error, ErrorKind};
pub use nvcc::{Arch, Batch, Kernels, Source};
pub use plan::{Found, Plan};
pub use request::rpath;
pub use version::Version;
