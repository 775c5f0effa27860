//! 2:4 sparse matrix products, on cuSPARSELt.
//!
//! A matrix has the pattern if at most two of each four neighbours in a row are not zero. For `f32`,
//! which is multiplied with the precision of TF32, it is one of each two. The sparse matrix's
//! dimensions are multiples of 16, and the dense one's other dimension is a multiple of 8.
//!
//! These need the `cusparselt` feature, or `auto` and `USE_CUSPARSELT=1`, and a GPU from Ampere on.
//!
//! ```no_run
//! use rigup_kernels::{DType, Device, Tensor, sparse};
//!
//! let weights = Tensor::zeros(&[4096, 4096], DType::BF16, Device::Cuda(0))?;
//! let compressed = sparse::compress(&sparse::prune(&weights)?)?;
//! let product = sparse::matmul(&compressed, &weights)?;
//! # Ok::<(), rigup_kernels::Error>(())
//! ```

use crate::dtype::DType;
use crate::error::{ErrorKind, Result};
#[cfg(all(with_cublas, with_cusparselt))]
use crate::gpu::cusparselt as library;
use crate::operation;
use crate::operation::argument::Argument;
use crate::operation::common_device::CommonDevice;
use crate::operation::scope::Scope;
use crate::operation::transfer::clear;
use crate::operation::view::Input;
use crate::params::{Gemm, Operand};
use crate::runtime::device::Device;
use crate::tensor::Tensor;

/// A 2:4 matrix in cuSPARSELt's form, which takes a little over half the memory.
#[derive(Debug)]
pub struct Compressed {
    shape: [usize; 2],
    dtype: DType,
    data: Tensor,
}

impl Compressed {
    /// The rows and columns of the matrix.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where its memory is.
    pub fn device(&self) -> Device {
        self.data.device()
    }
}

/// A compressed matrix must be on the same device as the operation's other arguments.
impl Argument<'_> for &Compressed {
    type View = Self;

    fn declare(&self, common: &mut CommonDevice, name: &'static str, index: Option<usize>) {
        self.device().declare(common, name, index);
    }

    fn view(self, _: &Scope) -> Result<Self> {
        Ok(self)
    }
}

operation! {
    /// A copy of `a` in which only the two largest of each four neighbours are kept.
    pub fn prune[scope](a: &Tensor) -> Result<Tensor> {
        let mut result = scope.empty(&sparse_shape(scope, &a)?, a.dtype())?;
        if !a.is_empty() {
            library::prune(scope, &a, &mut scope.output(&mut result)?)?;
        }
        Ok(result)
    }

    /// Whether `a` has the 2:4 pattern. This waits for the GPU.
    pub fn check[scope](a: &Tensor) -> Result<bool> {
        sparse_shape(scope, &a)?;
        Ok(a.is_empty() || library::has_pattern(scope, &a)?)
    }

    /// Compresses `a`, which must have the 2:4 pattern. This checks the pattern, and so waits for
    /// the GPU.
    pub fn compress[scope](a: &Tensor) -> Result<Compressed> {
        if !check(&a)? {
            return Err(scope.error(ErrorKind::NotSparse, "`a` does not have the 2:4 pattern; use `sparse::prune` first"));
        }
        let data = if a.is_empty() { scope.empty(&[0], DType::F32)? } else { library::compress(scope, &a)? };
        Ok(Compressed { shape: sparse_shape(scope, &a)?, dtype: a.dtype(), data })
    }

    /// `a b`, for a `b` of `[k, n]`. The first product of each shape on each stream searches for
    /// the fastest kernel, which takes as long as some dozens of products.
    pub fn matmul[scope](a: &Compressed, b: &Tensor) -> Result<Tensor> {
        product(scope, a, &b, false)
    }

    /// `a bᵀ`, for a `b` of `[n, k]`. In `f32` this avoids the copy of `b` that [`matmul`] makes.
    pub fn matmul_transposed[scope](a: &Compressed, b: &Tensor) -> Result<Tensor> {
        product(scope, a, &b, true)
    }
}

fn sparse_shape(scope: &Scope, a: &Input) -> Result<[usize; 2]> {
    scope.stream()?;
    match *a.shape() {
        [rows, columns] if rows % 16 == 0 && columns % 16 == 0 => Ok([rows, columns]),
        _ => Err(scope.error(
            ErrorKind::Shape,
            format_args!(
                "`a` has shape {:?}, and needs two dimensions that are multiples of 16",
                a.shape()
            ),
        )),
    }
}

fn product(scope: &Scope, a: &Compressed, b: &Input, transposed: bool) -> Result<Tensor> {
    let ([m, k], dtype) = (a.shape, a.dtype);
    if b.dtype() != dtype {
        return Err(
            scope.error(ErrorKind::DType, format_args!("`a` is {dtype}, but `b` is {}", b.dtype()))
        );
    }
    let n = match (b.shape(), transposed) {
        (&[inner, n], false) | (&[n, inner], true) if inner == k && n % 8 == 0 => n,
        (shape, _) => {
            let rule =
                "the inner dimensions must be the same, and the other of `b` a multiple of 8";
            return Err(scope.error(
                ErrorKind::Shape,
                format_args!("`a` has shape {:?} and `b` has {shape:?}; {rule}", a.shape),
            ));
        }
    };
    if dtype == DType::F32 && !transposed {
        // cuSPARSELt 0.8.0 never returns from planning small `f32` products in this layout.
        let b_transposed = crate::gpu::elementwise::transpose(scope, b, [k, n])?;
        return product(scope, a, &scope.input(&b_transposed)?, true);
    }
    let operand = |transposed, row| Operand { transposed, row, step: 0 };
    let gemm = Gemm {
        dtype,
        batch: 1,
        m,
        n,
        k,
        a: operand(false, k),
        b: operand(transposed, b.shape()[1]),
    };
    let mut result = scope.empty(&[m, n], dtype)?;
    let out = &mut scope.output(&mut result)?;
    match out.is_empty() || k == 0 {
        true => clear(scope, out)?,
        false => library::matmul(scope, &gemm, &scope.input(&a.data)?, b, out)?,
    }
    Ok(result)
}

/// Stands in for cuSPARSELt in a build without it. Each call returns an error that says why it is
/// missing.
#[cfg(not(all(with_cublas, with_cusparselt)))]
mod library {
    use super::{Gemm, Input, Result, Scope, Tensor};
    use crate::operation::view::Output;

    fn absent<T>() -> Result<T> {
        Err(crate::components::not_built(if cfg!(with_cusparselt) {
            "cublas"
        } else {
            "cusparselt"
        }))
    }

    pub(super) fn prune(_: &Scope, _: &Input, _: &mut Output) -> Result<()> {
        absent()
    }

    pub(super) fn has_pattern(_: &Scope, _: &Input) -> Result<bool> {
        absent()
    }

    pub(super) fn compress(_: &Scope, _: &Input) -> Result<Tensor> {
        absent()
    }

    pub(super) fn matmul(_: &Scope, _: &Gemm, _: &Input, _: &Input, _: &mut Output) -> Result<()> {
        absent()
    }
}
