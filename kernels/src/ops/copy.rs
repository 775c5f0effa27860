//! Copies, which are the one kind of operation that crosses devices.

use super::{same_dtype, shape_error};
use crate::error::Result;
use crate::operation;
use crate::operation::argument::Unchecked;
use crate::operation::transfer::fill;
use crate::tensor::Tensor;

/// Copies `from` into `to`, which has the same shape and type and may be on another device.
///
/// The copy runs on the current stream of `to`'s device, or of `from`'s if `to` is on the CPU, in
/// which case it is complete on return.
pub fn copy(from: &Tensor, to: &mut Tensor) -> Result<()> {
    operation! {
        fn copy[scope](from: Unchecked<&Tensor>, to: &mut Tensor) -> Result<()> {
            same_dtype(scope, ("from", from), ("to", &to))?;
            if from.shape() != to.shape() {
                return Err(shape_error(scope, ("from", from), ("to", &to), "they must be the same"));
            }
            fill(scope, from, &mut to)
        }
    }
    copy(Unchecked(from), to)
}
