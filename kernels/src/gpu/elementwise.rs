//! Launches for `cuda/elementwise.cu`.

use super::images::ELEMENTWISE;
use super::{for_each_dtype, grid};
use crate::dtype::DType;
use crate::error::Result;
use crate::operation::scope::Scope;
use crate::operation::view::{Input, Output};
use crate::params::Binary;
use crate::runtime::driver::Launch;
use crate::runtime::kernel::Kernel;
use crate::tensor::Tensor;

const SMALL_BLOCK: u32 = 128;
/// The block size for sums and transposition. It must equal `THREADS` in the CUDA source.
const THREADS: usize = 256;
const BLOCK: [u32; 3] = [THREADS as u32, 1, 1];
/// The size in bytes of one vectorised load or store, which the CUDA source calls a pack.
const PACK: usize = 16;

static BINARY: [[Kernel; 3]; 2] =
    [for_each_dtype!(ELEMENTWISE, "add"), for_each_dtype!(ELEMENTWISE, "mul")];
static GELU: [Kernel; 3] = for_each_dtype!(ELEMENTWISE, "gelu");
static SUM_BLOCKS: [Kernel; 3] = for_each_dtype!(ELEMENTWISE, "sum_blocks");
static SUM_PARTIALS: [Kernel; 3] = for_each_dtype!(ELEMENTWISE, "sum_partials");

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
    let (b, b_count, value) = match b.scalar() {
        Some(value) => (0, 0, value),
        None => (b.address()?, b.len() as u64, 0.0),
    };
    let (kernel, count, a, result) = (
        &BINARY[op as usize][out.dtype() as usize],
        out.len() as u64,
        a.address()?,
        out.address()?,
    );
    // With two large inputs, memory is fastest when each block covers a long run. So this picks the
    // largest block size that divides a multiprocessor's thread limit.
    let threads = match scope.stream()?.gpu().properties.max_threads_per_multiprocessor {
        _ if b_count < 1 << 23 => SMALL_BLOCK,
        max if max.is_multiple_of(1024) => 1024,
        _ => 512,
    };
    // SAFETY: these are the kernel's parameters. `a` and `out` have `count` elements, and `b` that many or `b_count`.
    unsafe {
        scope.launch(
            kernel,
            launch_covering(scope, out, threads, 1)?,
            &[
                (&a).into(),
                (&b).into(),
                (&b_count).into(),
                (&value).into(),
                (&result).into(),
                (&count).into(),
            ],
        )
    }
}

pub(crate) fn gelu(scope: &Scope, x: &Input, out: &mut Output) -> Result<()> {
    let (kernel, count, x, result) =
        (&GELU[out.dtype() as usize], out.len() as u64, x.address()?, out.address()?);
    // A pack of a 16-bit type needs twice the arithmetic. Each thread loads two packs, so that the
    // second load overlaps with the arithmetic on the first.
    let launch = launch_covering(scope, out, SMALL_BLOCK, 4 / out.dtype().size())?;
    // SAFETY: these are the kernel's parameters, and both tensors have `count` elements.
    unsafe { scope.launch(kernel, launch, &[(&x).into(), (&result).into(), (&count).into()]) }
}

pub(crate) fn sum(scope: &Scope, x: &Input, out: &mut Output) -> Result<()> {
    // This launches no more blocks than the GPU can run at once, and each strides over the tensor.
    let resident = scope.stream()?.gpu().properties.multiprocessors as usize * 4;
    let blocks = x.bytes().div_ceil(THREADS * 4 * PACK).min(resident);
    let mut partials = scope.empty(&[blocks], DType::F32)?;
    let (dtype, count, x, result) =
        (x.dtype() as usize, x.len() as u64, x.address()?, out.address()?);
    let (partials, partial_count) = (scope.output(&mut partials)?.address()?, blocks as u64);
    // SAFETY: these are the kernels' parameters. Each block writes one partial sum, and `out` has one element.
    unsafe {
        scope.launch(
            &SUM_BLOCKS[dtype],
            Launch::new(grid(scope, blocks)?, BLOCK),
            &[(&x).into(), (&partials).into(), (&count).into()],
        )?;
        scope.launch(
            &SUM_PARTIALS[dtype],
            Launch::new([1; 3], BLOCK),
            &[(&partials).into(), (&result).into(), (&partial_count).into()],
        )
    }
}

/// A transposed copy of `x`, which is a `rows × columns` matrix of `f32`.
pub(crate) fn transpose(scope: &Scope, x: &Input, [rows, columns]: [usize; 2]) -> Result<Tensor> {
    static TRANSPOSE: Kernel = Kernel::builtin(&ELEMENTWISE, c"transpose_f32");
    let mut result = scope.empty(&[columns, rows], DType::F32)?;
    let launch = Launch::new(grid(scope, result.len().div_ceil(THREADS))?, BLOCK);
    let (x, out) = (x.address()?, scope.output(&mut result)?.address()?);
    let (rows, columns) = (rows as u64, columns as u64);
    let params = [(&x).into(), (&out).into(), (&rows).into(), (&columns).into()];
    // SAFETY: these are the kernel's parameters, and both tensors have that many elements.
    unsafe { scope.launch(&TRANSPOSE, launch, &params) }.map(|()| result)
}
