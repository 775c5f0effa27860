//! Operations on each element, and the sum of all.

use super::{same_dtype, shape_error};
use crate::cpu;
use crate::error::Result;
use crate::gpu;
use crate::operation;
use crate::operation::scope::Scope;
use crate::operation::view::Input;
use crate::params::Binary;
use crate::runtime::device::Device;
use crate::tensor::Tensor;

operation! {
    /// `a + b`. The shapes are the same, or one has no dimensions and applies to every element.
    /// Such a scalar may be of any type if it is on the CPU.
    pub fn add[scope](a: &Tensor, b: &Tensor) -> Result<Tensor> {
        binary(scope, Binary::Add, &a, &b)
    }

    /// `a * b`, element by element, with the rules of [`add`].
    pub fn mul[scope](a: &Tensor, b: &Tensor) -> Result<Tensor> {
        binary(scope, Binary::Mul, &a, &b)
    }

    /// The Gaussian error linear unit, `x Φ(x)`: the exact form, not the one with `tanh`.
    pub fn gelu[scope](x: &Tensor) -> Result<Tensor> {
        let mut result = scope.empty(x.shape(), x.dtype())?;
        let out = &mut scope.output(&mut result)?;
        match scope.device() {
            Device::Cpu => cpu::elementwise::gelu(&x, out)?,
            _ => gpu::elementwise::gelu(scope, &x, out)?,
        }
        Ok(result)
    }

    /// The sum of all elements, with no dimensions, on the same device. The same input gives the
    /// same result every time.
    pub fn sum[scope](x: &Tensor) -> Result<Tensor> {
        let mut result = scope.empty(&[], x.dtype())?;
        let out = &mut scope.output(&mut result)?;
        match scope.device() {
            Device::Cpu => cpu::elementwise::sum(&x, out)?,
            _ => gpu::elementwise::sum(scope, &x, out)?,
        }
        Ok(result)
    }
}

#[inline]
fn binary(scope: &Scope, op: Binary, a: &Input, b: &Input) -> Result<Tensor> {
    // Both operations commute, so a scalar can always be the second operand.
    let swap = a.shape().is_empty() && b.scalar().is_none();
    let (whole, other) = if swap { (b, a) } else { (a, b) };
    if other.scalar().is_none() {
        same_dtype(scope, ("a", a), ("b", b))?;
    }
    if !other.shape().is_empty() && whole.shape() != other.shape() {
        return Err(shape_error(
            scope,
            ("a", a),
            ("b", b),
            "they must be the same, or one must have no dimensions",
        ));
    }
    let mut result = scope.empty(whole.shape(), whole.dtype())?;
    let out = &mut scope.output(&mut result)?;
    match scope.device() {
        Device::Cpu => cpu::elementwise::binary(op, whole, other, out)?,
        _ => gpu::elementwise::binary(scope, op, whole, other, out)?,
    }
    Ok(result)
}
