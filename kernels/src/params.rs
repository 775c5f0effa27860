//! The validated parameters of a call, which `ops` and `sparse` pass to the `cpu` and `gpu` modules.

use crate::dtype::DType;
use crate::operation::view::Input;

#[derive(Clone, Copy)]
pub(crate) enum Binary {
    Add,
    Mul,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowOp {
    Softmax,
    LayerNorm,
    RmsNorm,
}

/// An operation on each row of `x`, which is not empty. The weight and the bias have the type of
/// `x`, and `width` elements each.
pub(crate) struct Rows<'a> {
    pub(crate) op: RowOp,
    pub(crate) x: Input<'a>,
    pub(crate) weight: Option<Input<'a>>,
    pub(crate) bias: Option<Input<'a>>,
    pub(crate) width: usize,
    pub(crate) epsilon: f32,
}

/// A batch of row-major products of an `m × k` and a `k × n` matrix. None of the sizes is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Gemm {
    pub(crate) dtype: DType,
    pub(crate) batch: usize,
    pub(crate) m: usize,
    pub(crate) n: usize,
    pub(crate) k: usize,
    pub(crate) a: Operand,
    pub(crate) b: Operand,
}

/// How one operand of a product is laid out in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operand {
    pub(crate) transposed: bool,
    /// The length of a stored row.
    pub(crate) row: usize,
    /// The distance in elements between two matrices of the batch. It is 0 if the whole batch
    /// shares one matrix.
    pub(crate) step: usize,
}
