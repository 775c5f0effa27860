//! Clamps with a kernel of this crate's, and takes the norm with cuBLAS.

use std::error::Error;
use std::ptr;

use rigup_cublas_sys::{CUBLAS_STATUS_SUCCESS, cublasHandle_t, cublasStatus_t, load as cublas};
use rigup_kernels::{Launch, Module, Tensor, TypedKernel, Unchecked, operation};

use crate::Range;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

static MODULE: Module = Module::new(kernels::CLAMP);
static CLAMP: TypedKernel<(*mut f32, u64, Range)> =
    TypedKernel::new(&MODULE, kernels::signature!(CLAMP::clamp<float>));

/// Does the work of [`crate::clamped_norm`] on the current GPU.
///
/// # Errors
///
/// Fails if this machine has no GPU or no cuBLAS.
pub fn clamped_norm(values: &[f32], range: Range) -> Result<f32, Box<dyn Error>> {
    cublas::open()?;
    let mut x = Tensor::new(values, &[values.len()])?.to_gpu()?;
    clamp_and_measure(&mut x, Unchecked(range))?
}

operation! {
    fn clamp_and_measure[scope](x: &mut Tensor, range: Unchecked<Range>) -> rigup_kernels::Result<Result<f32, Box<dyn Error>>> {
        let (count, pointer) = (x.len() as u64, x.mut_ptr::<f32>()?);
        let launch = Launch::new([count.div_ceil(256).max(1) as u32, 1, 1], [256, 1, 1]);
        // SAFETY: the kernel writes at most `count` elements.
        unsafe { scope.launch_typed(&CLAMP, launch, (pointer, count, range)) }?;
        scope.stream()?.synchronize()?;
        // SAFETY: the tensor is on the current device, and has `count` elements.
        Ok(unsafe { norm(pointer, count as i64) })
    }
}

/// # Safety
///
/// `x` must point to `count` elements on the current device.
unsafe fn norm(x: *const f32, count: i64) -> Result<f32, Box<dyn Error>> {
    let (mut handle, mut norm): (cublasHandle_t, f32) = (ptr::null_mut(), 0.0);
    // SAFETY: the caller vouches for `x`, and the handle is used only between its creation and its end.
    unsafe {
        check(cublas::cublasCreate(&mut handle)?)?;
        let status = cublas::cublasSnrm2_64(handle, count, x, 1, &mut norm);
        check(cublas::cublasDestroy(handle)?)?;
        check(status?)?;
    }
    Ok(norm)
}

fn check(status: cublasStatus_t) -> Result<(), String> {
    match status {
        CUBLAS_STATUS_SUCCESS => Ok(()),
        _ => Err(format!("cuBLAS failed with {status:?}")),
    }
}
