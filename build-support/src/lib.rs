//! Finds CUDA, MKL, OpenMP and related libraries from a build script, links one consistent set of
//! them, and compiles CUDA kernels.
//!
//! rigup looks in Python wheels, conda environments, distributions' packages and vendors' installs.
//! To use it, add it under `[build-dependencies]` in `Cargo.toml`. On this page, each example that
//! is marked `build.rs` is the body of that file's `main` function.
//!
//! # Link a library and call it
//!
//! A [`Request`] lists the libraries that your crate needs. This one finds cuBLAS and the CUDA
//! toolkit that goes with it, and tells Cargo to link them:
//!
//! ```no_run
//! // build.rs
//! use rigup::{Library, Request};
//!
//! Request::new().require(Library::CUBLAS).run();
//! ```
//!
//! Your crate can now declare the library's functions and call them. It needs no `#[link]`
//! attribute, and the program finds the library with no variable set, with or without Cargo.
//!
//! ```no_run
//! // src/lib.rs
//! use std::ffi::c_int;
//!
//! unsafe extern "C" {
//!     fn cublasGetProperty(property: c_int, value: *mut c_int) -> c_int;
//! }
//!
//! fn cublas_major_version() -> Option<c_int> {
//!     let mut major = 0;
//!     // SAFETY: cuBLAS writes one integer. Property 0 is the major version.
//!     let status = unsafe { cublasGetProperty(0, &mut major) };
//!     (status == 0).then_some(major)
//! }
//! ```
//!
//! The constants of [`Library`] name all the libraries that rigup knows. If you would rather not
//! declare functions yourself, depend on a crate such as `rigup-cublas-sys`.
//!
//! # Use a library only if it is installed
//!
//! The build goes on without an optional library that is missing. [`Request::run`] returns a
//! [`Plan`], which tells the build script what was found:
//!
//! ```no_run
//! // build.rs
//! use rigup::{Library, Request};
//!
//! let plan = Request::new().optional(Library::MKL).run();
//! if !plan.has(Library::MKL) {
//!     println!("cargo::warning=MKL was not found, so the portable code is used");
//! }
//! ```
//!
//! rigup also sets a cfg for each library of the plan. Its name is `rigup_` followed by the
//! library's name, with `_` for `-`, as in `rigup_mkl` and `rigup_cuda_driver`.
//!
//! ```
//! // src/lib.rs
//! #[cfg(rigup_mkl)]
//! const BACKEND: &str = "MKL";
//! #[cfg(not(rigup_mkl))]
//! const BACKEND: &str = "portable";
//! ```
//!
//! # Compile and link a kernel
//!
//! [`Kernels`] compiles CUDA sources with nvcc. This builds a static library, and links it together
//! with the CUDA runtime:
//!
//! ```no_run
//! // build.rs
//! rigup::Kernels::new().file("src/add.cu").archive("add");
//! ```
//!
//! Write an `extern "C"` function in `add.cu` that launches the kernel, and call that function from
//! Rust. By default, rigup compiles for the GPUs of this machine, or for a portable list of
//! architectures if there is no GPU. [`Kernels::resolved_archs`] gives the full rule.
//!
//! # Embed a fatbin
//!
//! If your program loads kernels through the driver, as it does with cudarc, embed their code in
//! it. Nothing is linked in this case.
//!
//! ```no_run
//! // build.rs
//! rigup::Kernels::new().dir("cuda").fatbin("kernels.rs");
//! ```
//!
//! Include the generated file with `include!(concat!(env!("OUT_DIR"), "/kernels.rs"))`. It has a
//! `&[u8]` constant for each source, so `cuda/rms-norm.cu` becomes `RMS_NORM`. To build several
//! outputs at the same time, use a [`Batch`].
//!
//! # Run a program on another machine
//!
//! A program looks for its libraries in the folders where the build found them. To have it look in a
//! folder beside itself first, use [`Rpath`] in the build script of the binary's own crate:
//!
//! ```no_run
//! // build.rs
//! rigup::Request::new().require(rigup::Library::MKL).run();
//! rigup::Rpath::relative("lib").emit();
//! ```
//!
//! The command `rigup bundle` copies the libraries there.
//!
//! # Compile C code against the plan
//!
//! [`Plan::cc`] returns a [`cc::Build`] that has the include folders and macros of the libraries
//! that were found. Here it also has the flags for OpenMP:
//!
//! ```no_run
//! // build.rs
//! use rigup::{Library, Request};
//!
//! let plan = Request::new().require(Library::MKL).require(Library::OPENMP).run();
//! plan.cc().file("src/solver.c").compile("solver");
//! ```
//!
//! # Find a library that rigup does not know
//!
//! Describe the library with a [`Record`], and then request it like any other:
//!
//! ```no_run
//! // build.rs
//! use rigup::{Library, Record, Request};
//!
//! let fftw = Record::new("fftw").headers(&["fftw3.h"]).libraries(&["fftw3"]);
//! Request::new().require(Library::from(fftw)).run();
//! ```
//!
//! The record's name gives it the cfg `rigup_fftw`, and variables such as `RIGUP_FFTW_ROOT`.
//!
//! # Write a -sys crate
//!
//! With the `bindgen` feature, `SysCrate` finds a library, generates bindings from its headers, and
//! links it:
//!
//! ```no_run
//! // build.rs
//! # #[cfg(feature = "bindgen")] {
//! use rigup::{Headers, Record, SysCrate};
//!
//! let fftw = Record::new("fftw").headers(&["fftw3.h"]).libraries(&["fftw3"]);
//! let headers = Headers::new().include("fftw3.h").items("(fftw|FFTW)_.*");
//! SysCrate::new(fftw.into()).run(|_plan| Ok(headers));
//! # }
//! ```
//!
//! The crate depends on `rigup-plan`, and the whole of its `src/lib.rs` is
//! `rigup_plan::bindings!();`. The page of `SysCrate` shows the Cargo features that it declares.
//!
//! # Handle a failure
//!
//! If [`Request::run`] fails, it prints a report and ends the build script. For a missing library,
//! the report lists the copies that were rejected and says what to do next. [`Request::try_run`]
//! and [`Batch::try_run`] return an [`Error`] instead, so that the script can try something else.
//! This one falls back to a BLAS, in a `main` that returns `Result<(), rigup::Error>`:
//!
//! ```no_run
//! // build.rs
//! use rigup::{ErrorKind, Library, Request};
//!
//! let plan = match Request::new().require(Library::CUBLAS).try_run() {
//!     Err(error) if error.kind() == ErrorKind::Missing => {
//!         Request::new().require(Library::BLAS).try_run()?
//!     }
//!     other => other?,
//! };
//! # Ok::<(), rigup::Error>(())
//! ```
//!
//! To see every place that rigup searches for a library, run `rigup explain cublas` in a terminal,
//! or print [`Plan::explain`].
//!
//! # Environment variables
//!
//! The person who builds the program can change rigup's choices without editing a build script.
//! These are the most used variables, and `docs/variables.md` in the repository lists them all.
//! `<LIB>` stands for a library's name in capitals, such as `MKL` or `CUDA_DRIVER`.
//!
//! | variable | effect |
//! |---|---|
//! | `RIGUP_<LIB>_ROOT` | rigup looks for the library in this folder only. |
//! | `CUDA_HOME`, `MKLROOT` | These do the same for CUDA and MKL, at a lower priority. |
//! | `VIRTUAL_ENV`, `CONDA_PREFIX` | rigup searches this environment before the system. |
//! | `RIGUP_<LIB>_VERSION` | rigup accepts only these versions, such as `12.9` or `>=12.4, <13`. |
//! | `USE_<LIB>` | `1` makes an optional library required, and `0` turns a library off. |
//! | `RIGUP_LINK` | It sets the [`LinkMode`]: `shared` (the default), `pinned` or `static`. |
//! | `RIGUP_BLAS` | It names the provider of [`Library::BLAS`], such as `mkl` or `openblas`. |
//! | `RIGUP_CUDA_ARCHS`, `CUDAARCHS` | They list the GPU architectures, such as `80;90`. |
//! | `CUDAHOSTCXX` | It names the C++ compiler that nvcc uses for host code. |
//! | `RIGUP_KERNELS` | `skip` compiles no kernels, so that `cargo check` needs no toolkit. |
//!
//! You can set them in the shell, or under `[env]` in `.cargo/config.toml`.
//!
//! # Features
//!
//! No feature is on by default.
//!
//! | feature | what it adds |
//! |---|---|
//! | `bindgen` | [`SysCrate`] and `Plan::bindgen` generate bindings with libclang. |
//! | `cmake` | `Plan::cmake` configures a CMake project. rigup can also build oneDNN from source. |
//! | `serde` | [`Plan`] implements `Serialize`, in the shape that `rigup --json` prints. |
//! | `signatures` | `Kernels::signatures` lets the compiler check the arguments of a launch. |
//!
//! For example, this builds a CMake project in which `find_package(BLAS)` gives the plan's BLAS:
//!
//! ```no_run
//! // build.rs
//! # #[cfg(feature = "cmake")] {
//! let plan = rigup::Request::new().require(rigup::Library::BLAS).run();
//! let installed = plan.cmake("native").build();
//! println!("cargo::rustc-link-search={}", installed.join("lib").display());
//! println!("cargo::rustc-link-lib=static=solver");
//! # }
//! ```

mod bindings;
mod cargo;
mod config;
mod digest;
#[allow(missing_docs, reason = "its types are public only through hidden modules")]
mod discover;
mod error;
mod request;
mod resolve;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod version;

// The `rigup` command shares these modules. It depends on this exact version, and they are no part of
// the public interface.
#[doc(hidden)]
pub mod cache;
#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod nvcc;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod tools;

/// The version of bindgen that [`Plan::bindgen`] uses.
#[cfg(feature = "bindgen")]
pub use bindgen;
/// The version of cc that [`Plan::cc`] uses.
pub use cc;
/// The version of cmake that [`Plan::cmake`] uses.
#[cfg(feature = "cmake")]
pub use cmake;

pub use bindings::Headers;
#[doc(hidden)]
pub use cargo::store;
pub use catalog::{Interface, Library, Record, Threading};
pub use config::{LinkMode, Request, Rpath};
pub use error::{Error, ErrorKind};
pub use nvcc::{Arch, Batch, Kernels, Source};
pub use plan::{Found, Plan};
#[doc(hidden)]
pub use request::graph::resolve_graph;
pub use request::{SysCrate, rpath};
pub use version::Version;
