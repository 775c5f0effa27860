//! The operations on a GPU: this crate's kernels, cuBLASLt and cuSPARSELt.

#[cfg(with_cublas)]
mod cublaslt;
#[cfg(all(with_cublas, with_cusparselt))]
pub(crate) mod cusparselt;
pub(crate) mod elementwise;
mod images;
#[cfg(with_cublas)]
mod lru;
#[cfg(with_cublas)]
mod matmul;
#[cfg(all(with_nvrtc, any(test, not(with_nvcc))))]
mod nvrtc;
#[cfg(with_cublas)]
mod per_stream;
pub(crate) mod rows;

#[cfg(with_cublas)]
pub(crate) use matmul::matmul;

use crate::error::{ErrorKind, Result};
use crate::operation::scope::Scope;

#[cfg(not(with_cublas))]
pub(crate) fn matmul(
    _: &Scope,
    _: &crate::params::Gemm,
    _: &crate::operation::view::Input,
    _: &crate::operation::view::Input,
    _: &mut crate::operation::view::Output,
) -> Result<()> {
    Err(crate::components::not_built("cublas"))
}

/// `[Kernel; 3]` for the kernels `NAME_f32`, `NAME_f16` and `NAME_bf16`, in the order of `DType`.
macro_rules! for_each_dtype {
    ($module:expr, $name:expr) => {
        [for_each_dtype!(@ $module, $name, "_f32\0"), for_each_dtype!(@ $module, $name, "_f16\0"), for_each_dtype!(@ $module, $name, "_bf16\0")]
    };
    (@ $module:expr, $name:expr, $suffix:literal) => {
        $crate::runtime::kernel::Kernel::builtin(&$module, $crate::gpu::c_name(concat!($name, $suffix)))
    };
}
use for_each_dtype;

const fn c_name(name: &str) -> &std::ffi::CStr {
    match std::ffi::CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

/// Returns a one-dimensional grid of `blocks`, or an error if CUDA does not allow that many.
#[inline]
fn grid(scope: &Scope, blocks: usize) -> Result<[u32; 3]> {
    match i32::try_from(blocks) {
        Ok(blocks) => Ok([blocks as u32, 1, 1]),
        Err(_) => Err(scope.error(ErrorKind::Shape, "the tensor is too large for one launch")),
    }
}

#[cfg(with_cublas)]
fn data_type(dtype: crate::dtype::DType) -> rigup_cublas_sys::cudaDataType {
    [rigup_cublas_sys::CUDA_R_32F, rigup_cublas_sys::CUDA_R_16F, rigup_cublas_sys::CUDA_R_16BF]
        [dtype as usize]
}
