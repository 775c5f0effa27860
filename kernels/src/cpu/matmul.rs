//! One `f32` product on each CPU back end.

use std::convert::identity;
use std::ops::Range;

use super::{map, threads};
use crate::cpu::backend::Backend;
use crate::dtype::{DType, with_element};
use crate::error::Result;
use crate::operation::view::{Input, Output};
use crate::params::{Gemm, Operand};
use crate::runtime::host::HostBuffer;

pub(crate) fn run(gemm: &Gemm, a: &Input, b: &Input, out: &mut Output) -> Result<()> {
    if gemm.dtype == DType::F32 {
        return batch(gemm, a.host()?, b.host()?, out.host()?);
    }
    // The libraries multiply only `f32`, so other types are converted first.
    let wide = |len: usize| HostBuffer::allocate(len * 4);
    let mut buffers = [wide(a.len())?, wide(b.len())?, wide(out.len())?];
    let [wide_a, wide_b, wide_out] =
        buffers.each_mut().map(|words| bytemuck::cast_slice_mut(words));
    with_element!(gemm.dtype, T => {
        map(a.host::<T>()?, wide_a, identity);
        map(b.host::<T>()?, wide_b, identity);
        batch(gemm, wide_a, wide_b, wide_out)?;
        map(wide_out, out.host::<T>()?, identity);
    });
    Ok(())
}

fn batch(gemm: &Gemm, a: &[f32], b: &[f32], out: &mut [f32]) -> Result<()> {
    let backend = Backend::current();
    for (index, c) in out.chunks_exact_mut(gemm.m * gemm.n).enumerate() {
        // The libraries do not check lengths, so slicing checks them here.
        let a = &a[index * gemm.a.step..][..gemm.m * gemm.k];
        let b = &b[index * gemm.b.step..][..gemm.k * gemm.n];
        multiply(backend, gemm, a, b, c)?;
    }
    Ok(())
}

/// Converts a size to the library's integer type, or fails if it does not fit.
#[cfg(any(with_mkl, with_openblas, with_onednn))]
fn int<T: TryFrom<usize>>(size: usize) -> Result<T> {
    let advice = "build with RIGUP_BLAS_INTERFACE=ilp64, or use `Backend::Rust`";
    T::try_from(size).map_err(|_| {
        crate::error::ErrorKind::Shape
            .because(format!("matmul: {size} is too large for this BLAS; {advice}"))
    })
}

#[cfg(any(with_mkl, with_openblas))]
macro_rules! cblas {
    ($sys:ident, $gemm:ident, $a:ident, $b:ident, $c:ident) => {{
        let op = |operand: Operand| {
            if operand.transposed { $sys::CblasTrans } else { $sys::CblasNoTrans }
        };
        let (m, n, k, lda, ldb) =
            (int($gemm.m)?, int($gemm.n)?, int($gemm.k)?, int($gemm.a.row)?, int($gemm.b.row)?);
        let (a, b, c) = ($a.as_ptr(), $b.as_ptr(), $c.as_mut_ptr());
        // SAFETY: the slices have the sizes that these dimensions describe.
        unsafe {
            $sys::load::cblas_sgemm(
                $sys::CblasRowMajor,
                op($gemm.a),
                op($gemm.b),
                m,
                n,
                k,
                1.0,
                a,
                lda,
                b,
                ldb,
                0.0,
                c,
                n,
            )
        }
        .map_err(crate::error::load_error)
    }};
}

fn multiply(backend: Backend, gemm: &Gemm, a: &[f32], b: &[f32], c: &mut [f32]) -> Result<()> {
    match backend {
        #[cfg(with_mkl)]
        Backend::Mkl => cblas!(rigup_mkl_sys, gemm, a, b, c),
        #[cfg(with_openblas)]
        Backend::OpenBlas => cblas!(rigup_openblas_sys, gemm, a, b, c),
        #[cfg(with_onednn)]
        Backend::OneDnn => onednn(gemm, a, b, c),
        // A back end that is not in the build can never have become current.
        _ => {
            rust(gemm, a, b, c);
            Ok(())
        }
    }
}

/// Primitives differ between oneDNN 2 and 3, but this call is the same in both.
#[cfg(with_onednn)]
fn onednn(gemm: &Gemm, a: &[f32], b: &[f32], c: &mut [f32]) -> Result<()> {
    use rigup_onednn_sys as sys;
    let op = |operand: Operand| if operand.transposed { b'T' } else { b'N' } as std::ffi::c_char;
    let (m, n, k, lda, ldb) =
        (int(gemm.m)?, int(gemm.n)?, int(gemm.k)?, int(gemm.a.row)?, int(gemm.b.row)?);
    // SAFETY: the slices have the sizes that these dimensions describe.
    let status = unsafe {
        sys::load::dnnl_sgemm(
            op(gemm.a),
            op(gemm.b),
            m,
            n,
            k,
            1.0,
            a.as_ptr(),
            lda,
            b.as_ptr(),
            ldb,
            0.0,
            c.as_mut_ptr(),
            n,
        )
    };
    match status.map_err(crate::error::load_error)? {
        sys::dnnl_success => Ok(()),
        other => Err(crate::error::ErrorKind::Library
            .because(format!("dnnl_sgemm failed with status {}", other.0))),
    }
}

/// Computes the result in tiles, one for each thread. `gemm-f32` could use rayon itself, but it would
/// then wait for the pool, which a forked child does not have.
fn rust(gemm: &Gemm, a: &[f32], b: &[f32], c: &mut [f32]) {
    /// A product with fewer multiplications than this is over before another thread has woken.
    const PARALLEL_THRESHOLD: usize = 1 << 20;
    // This gives an operand's column stride and row stride.
    let steps =
        |operand: Operand| if operand.transposed { (operand.row, 1) } else { (1, operand.row) };
    let ((a_column, a_row), (b_column, b_row), &Gemm { m, n, k, .. }) =
        (steps(gemm.a), steps(gemm.b), gemm);
    let (product, c) = (gemm_f32::gemm::f32::get_gemm_fn(), gemm_common::Ptr(c.as_mut_ptr()));
    let compute = |rows: Range<usize>, columns: Range<usize>| {
        let (a, b) = (a[rows.start * a_row..].as_ptr(), b[columns.start * b_column..].as_ptr());
        let c = c.wrapping_add(rows.start * n + columns.start).0;
        let [n, a_column, a_row, b_column, b_row] =
            [n, a_column, a_row, b_column, b_row].map(usize::cast_signed);
        let (height, width, alone) = (rows.len(), columns.len(), gemm_common::Parallelism::None);
        // Its kernels are made for a result that is stored by columns. So it is asked for the
        // transpose of C, which is the transpose of B times that of A.
        // SAFETY: the slices have the sizes that these dimensions and steps describe, and no two
        // tiles overlap.
        unsafe {
            product(
                width, height, k, c, n, 1, false, b, b_row, b_column, a, a_row, a_column, 0.0, 1.0,
                false, false, false, alone,
            )
        }
    };
    if (m * n).saturating_mul(k) < PARALLEL_THRESHOLD {
        return compute(0..m, 0..n);
    }
    let [height, width] = tile_size(m, n, threads::available());
    let across = n.div_ceil(width);
    threads::for_each(0..m.div_ceil(height) * across, |tile| {
        let (row, column) = (tile / across * height, tile % across * width);
        compute(row..m.min(row + height), column..n.min(column + width));
    });
}

/// The squarest tile of which `count` cover an `m × n` result. Square tiles read the operands least often.
fn tile_size(m: usize, n: usize, count: usize) -> [usize; 2] {
    let divisors = (1..=count).filter(|&down| count.is_multiple_of(down));
    let sizes = divisors.map(|down| [m.div_ceil(down), n.div_ceil(count / down)]);
    sizes.min_by_key(|[height, width]| height + width).unwrap_or([m, n])
}
