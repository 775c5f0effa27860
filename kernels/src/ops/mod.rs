//! The operations. Each runs on the device of its tensors, in `f32`, `f16` or `bf16`.
//!
//! On a GPU they queue work on the current stream and return at once.

mod copy;
mod elementwise;
mod matmul;
mod rows;

pub use copy::copy;
pub use elementwise::{add, gelu, mul, sum};
pub use matmul::{Transpose, matmul, matmul_with};
pub use rows::{layer_norm, rms_norm, softmax};

use crate::error::{ErrorKind, Result};
use crate::operation::scope::Scope;
use crate::tensor::Tensor;

/// Fails unless two tensors have the same element type. Each comes with its name, for the message.
fn same_dtype(scope: &Scope, a: (&str, &Tensor), b: (&str, &Tensor)) -> Result<()> {
    match a.1.dtype() == b.1.dtype() {
        true => Ok(()),
        false => Err(scope.error(
            ErrorKind::DType,
            format_args!("`{}` is {}, but `{}` is {}", a.0, a.1.dtype(), b.0, b.1.dtype()),
        )),
    }
}

fn shape_error(
    scope: &Scope,
    a: (&str, &Tensor),
    b: (&str, &Tensor),
    rule: &str,
) -> crate::error::Error {
    scope.error(
        ErrorKind::Shape,
        format_args!(
            "`{}` has shape {:?} and `{}` has {:?}; {rule}",
            a.0,
            a.1.shape(),
            b.0,
            b.1.shape()
        ),
    )
}
