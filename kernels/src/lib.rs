//! A common-device runtime and a few fast operations, on whichever libraries the build found.
//!
//! ```
//! use rigup_kernels::{Tensor, device_count, ops};
//!
//! let mut a = Tensor::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
//! if device_count() > 0 {
//!     a = a.to_gpu()?;
//! }
//! assert_eq!(ops::matmul(&a, &a)?.to_vec::<f32>()?, [7.0, 10.0, 15.0, 22.0]);
//! # Ok::<(), rigup_kernels::Error>(())
//! ```
//!
//! Every operation is declared with [`operation!`], which finds the device that its arguments share
//! and makes it current before the body runs. You can declare your own operations in the same way.
//! Libraries are opened on first use, so a program starts on any machine, and work on the CPU loads
//! no CUDA library.
//!
//! Tensors are contiguous and row-major. There are no strides and no autograd.

mod components;
mod cpu;
mod dtype;
mod error;
mod gpu;
#[cfg(feature = "gpu")]
mod interop;
mod operation;
pub mod ops;
mod params;
mod runtime;
pub mod sparse;
mod sync;
mod tensor;

/// The version of cudarc whose slices [`Tensor`] converts to and from.
#[cfg(feature = "gpu")]
pub use cudarc;
pub use half::{bf16, f16};

pub use components::{Component, components};
pub use cpu::backend::Backend;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
pub use operation::argument::{Argument, Unchecked};
#[doc(hidden)]
pub use operation::common_device::CommonDevice;
pub use operation::scope::Scope;
pub use operation::view::{Input, Output};
pub use runtime::device::{Device, device_count, release_memory};
pub use runtime::driver::Launch;
pub use runtime::guard::{Guard, current_device};
pub use runtime::kernel::{Kernel, Module, Param};
pub use runtime::stream::{Event, Priority, Stream};
pub use runtime::typed_kernel::{Parameters, TypedKernel};
pub use tensor::Tensor;
