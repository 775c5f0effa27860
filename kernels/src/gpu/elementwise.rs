//! Launches for `cuda/elementwise.cu`.

use std::ptr::null;

use half::{bf16, f16};

use super::grid;
use super::images::kernel;
use crate::dtype::{DType, Element, with_element};
use crate::error::Result;
use crate::operation::scope::Scope;
use crate::operation::view::{Input, Output};
use crate::params::Binary;
use crate::runtime::driver::Launch;
use crate::runtime::typed_kernel::TypedKernel;
use crate::tensor::Tensor;

const SMALL_BLOCK: u32 = 128;
/// The block size for sums and transposition. It must equal `THREADS` in the CUDA source.
const THREADS: usize = 256;
const BLOCK: [u32; 3] = [THREADS as u32, 1, 1];
/// The size in bytes of one vectorised load or store, which the CUDA source calls a pack.
const PACK: usize = 16;

/// The kernels for one type of element.
struct Kernels<T> {
    /// They are in the order of [`Binary`].
    binary: [TypedKernel<BinaryParameters<T>>; 2],
    gelu: TypedKernel<(*const T, *mut T, u64)>,
    sum_blocks: TypedKernel<(*const T, *mut f32, u64)>,
    sum_partials: TypedKernel<(*const f32, *mut T, u64)>,
}

type BinaryParameters<T> = (*const T, *const T, u64, f32, *mut T, u64);

trait HasKernels: Element {
    fn kernels() -> &'static Kernels<Self>;
}

macro_rules! has_kernels {
    ($type:ty: $add:ident, $mul:ident, $gelu:ident, $sum_blocks:ident, $sum_partials:ident) => {
        impl HasKernels for $type {
            #[inline]
            fn kernels() -> &'static Kernels<Self> {
                static KERNELS: Kernels<$type> = Kernels {
                    binary: kernel!(ELEMENTWISE::[$add, $mul]),
                    gelu: kernel!(ELEMENTWISE::$gelu),
                    sum_blocks: kernel!(ELEMENTWISE::$sum_blocks),
                    sum_partials: kernel!(ELEMENTWISE::$sum_partials),
                };
                &KERNELS
            }
        }
    };
}
has_kernels!(f32: add_f32, mul_f32, gelu_f32, sum_blocks_f32, sum_partials_f32);
has_kernels!(f16: add_f16, mul_f16, gelu_f16, sum_blocks_f16, sum_partials_f16);
has_kernels!(bf16: add_bf16, mul_bf16, gelu_bf16, sum_blocks_bf16, sum_partials_bf16);

/// Returns a launch with enough blocks of `threads` to cover `out`, if each thread handles `packs`
/// packs.
#[inline]
fn launch_covering(scope: &Scope, out: &Output, threads: u32, packs: usize) -> Result<Launch> {
    let blocks = out.bytes().div_ceil(threads as usize * packs * PACK);
    Ok(Launch::new(grid(scope, blocks)?, [threads, 1, 1]))
}

#[inline]
pub(crate) fn binary(
    scope: &Scope,
    op: Binary,
    a: &Input,
    b: &Input,
    out: &mut Output,
) -> Result<()> {
    let (count, value) = (out.len() as u64, b.scalar());
    let b_count = if value.is_some() { 0 } else { b.len() as u64 };
    // With two large inputs, memory is fastest when each block covers a long run. So this picks the
    // largest block size that divides a multiprocessor's thread limit.
    let threads = match scope.stream()?.gpu().properties.max_threads_per_multiprocessor {
        _ if b_count < 1 << 23 => SMALL_BLOCK,
        max if max.is_multiple_of(1024) => 1024,
        _ => 512,
    };
    let launch = launch_covering(scope, out, threads, 1)?;
    with_element!(out.dtype(), T => {
        let b = if value.is_some() { null() } else { b.ptr()? };
        let arguments = (a.ptr()?, b, b_count, value.unwrap_or(0.0), out.mut_ptr()?, count);
        // SAFETY: `a` and `out` have `count` elements, and `b` has `b_count`.
        unsafe { scope.launch_typed(&T::kernels().binary[op as usize], launch, arguments) }
    })
}

pub(crate) fn gelu(scope: &Scope, x: &Input, out: &mut Output) -> Result<()> {
    // A pack of a 16-bit type needs twice the arithmetic. Each thread loads two packs, so that the
    // second load overlaps with the arithmetic on the first.
    let launch = launch_covering(scope, out, SMALL_BLOCK, 4 / out.dtype().size())?;
    with_element!(out.dtype(), T => {
        let arguments = (x.ptr()?, out.mut_ptr()?, x.len() as u64);
        // SAFETY: both tensors have that many elements.
        unsafe { scope.launch_typed(&T::kernels().gelu, launch, arguments) }
    })
}

pub(crate) fn sum(scope: &Scope, x: &Input, out: &mut Output) -> Result<()> {
    // This launches no more blocks than the GPU can run at once, and each strides over the tensor.
    let resident = scope.stream()?.gpu().properties.multiprocessors as usize * 4;
    let blocks = x.bytes().div_ceil(THREADS * 4 * PACK).min(resident);
    let mut partials = scope.empty(&[blocks], DType::F32)?;
    let partials = scope.output(&mut partials)?.mut_ptr()?;
    let (all, one) = (Launch::new(grid(scope, blocks)?, BLOCK), Launch::new([1; 3], BLOCK));
    with_element!(x.dtype(), T => {
        let Kernels { sum_blocks, sum_partials, .. } = T::kernels();
        let (count, x, out) = (x.len() as u64, x.ptr()?, out.mut_ptr()?);
        // SAFETY: each block writes one partial sum, and `out` has one element.
        unsafe {
            scope.launch_typed(sum_blocks, all, (x, partials, count))?;
            scope.launch_typed(sum_partials, one, (partials, out, blocks as u64))
        }
    })
}

/// A transposed copy of `x`, which is a `rows × columns` matrix of `f32`.
pub(crate) fn transpose(scope: &Scope, x: &Input, [rows, columns]: [usize; 2]) -> Result<Tensor> {
    static TRANSPOSE: TypedKernel<(*const f32, *mut f32, u64, u64)> =
        kernel!(ELEMENTWISE::transpose_f32);
    let mut result = scope.empty(&[columns, rows], DType::F32)?;
    let launch = Launch::new(grid(scope, result.len().div_ceil(THREADS))?, BLOCK);
    let arguments = (x.ptr()?, scope.output(&mut result)?.mut_ptr()?, rows as u64, columns as u64);
    // SAFETY: both tensors have that many elements.
    unsafe { scope.launch_typed(&TRANSPOSE, launch, arguments) }.map(|()| result)
}
