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

/// A checked call: `x` is not empty, and weight and bias have its type and `width` elements.
pub(crate) struct Rows<'a> {
    pub(crate) op: RowOp,
    pub(crate) x: Input<'a>,
    pub(crate) weight: Option<Input<'a>>,
    pub(crate) bias: Option<Input<'a>>,
    pub(crate) width: usize,
    pub(crate) epsilon: f32,
}

/// `batch` row-major products of `m × k` and `k × n`. None of the four is 0.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operand {
    pub(crate) transposed: bool,
    /// The length of a stored row.
    pub(crate) row: usize,
    /// The elements from one matrix of the batch to the next: 0 if one serves for all.
    pub(crate) step: usize,
}
