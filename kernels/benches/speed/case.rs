//! Random operands, and the call of an operation on them.

use fastrand::Rng;
use rigup_kernels::sparse::{self, Compressed};
use rigup_kernels::{DType, Device, Tensor, bf16, ops};

pub(crate) const DTYPES: [DType; 2] = [DType::F32, DType::BF16];
pub(crate) const OPERATIONS: [&str; 6] =
    ["add", "gelu", "sum", "softmax", "layer_norm", "rms_norm"];
pub(crate) const ROW_OPERATIONS: &[&str] = OPERATIONS.split_at(3).1;

pub(crate) fn random(rng: &mut Rng, shape: &[usize], dtype: DType, device: Device) -> Tensor {
    let values = (0..shape.iter().product()).map(|_| 4.0 * rng.f32() - 1.5);
    let tensor = match dtype {
        DType::F32 => Tensor::new(&Vec::from_iter(values), shape),
        _ => Tensor::new(&Vec::from_iter(values.map(bf16::from_f32)), shape),
    };
    match device {
        Device::Cpu => tensor.unwrap(),
        _ => tensor.and_then(|tensor| tensor.to(device)).unwrap(),
    }
}

/// Operands that serve several operations. `torch_peer.py` knows them by the same names.
pub(crate) struct Case {
    pub(crate) x: Tensor,
    /// The second operand of a sum or a product.
    pub(crate) y: Option<Tensor>,
    /// The weight and the bias.
    pub(crate) affine: Option<[Tensor; 2]>,
    compressed: Option<Compressed>,
}

impl Case {
    /// For `operations` on a tensor of this shape.
    pub(crate) fn of_rows(
        rng: &mut Rng,
        operations: &[&str],
        shape: [usize; 2],
        dtype: DType,
        device: Device,
    ) -> Self {
        let mut random = |shape: &[usize]| random(rng, shape, dtype, device);
        let has_norm = operations.iter().any(|name| name.ends_with("_norm"));
        Self {
            x: random(&shape),
            y: operations.contains(&"add").then(|| random(&shape)),
            affine: has_norm.then(|| [random(&shape[1..]), random(&shape[1..])]),
            compressed: None,
        }
    }

    /// For `matmul`.
    pub(crate) fn of_product(
        rng: &mut Rng,
        [m, k, n]: [usize; 3],
        dtype: DType,
        device: Device,
    ) -> Self {
        let [x, y] = [[m, k], [k, n]].map(|shape| random(rng, &shape, dtype, device));
        Self { x, y: Some(y), affine: None, compressed: None }
    }

    /// The same product with a 2:4 `x`, for `sparse`.
    pub(crate) fn pruned(&self) -> Self {
        let x = sparse::prune(&self.x).unwrap();
        let y = self.y.as_ref().map(|y| y.to(y.device()).unwrap());
        Self { compressed: Some(sparse::compress(&x).unwrap()), x, y, affine: None }
    }

    pub(crate) fn call(&self, operation: &str) -> Tensor {
        let (x, y) = (&self.x, || self.y.as_ref().unwrap());
        let affine = |index: usize| self.affine.as_ref().map(|both| &both[index]);
        match operation {
            "add" => ops::add(x, y()),
            "gelu" => ops::gelu(x),
            "sum" => ops::sum(x),
            "softmax" => ops::softmax(x),
            "layer_norm" => ops::layer_norm(x, affine(0), affine(1), 1e-5),
            "rms_norm" => ops::rms_norm(x, affine(0), 1e-5),
            "matmul" => ops::matmul(x, y()),
            "sparse" => sparse::matmul(self.compressed.as_ref().unwrap(), y()),
            "copy" => x.to(x.device()),
            _ => panic!("there is no operation called {operation}"),
        }
        .unwrap()
    }
}
