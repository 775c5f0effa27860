//! Uses `rigup-kernels` on the CPU, and `rigup-plan` on the made-up install that `ROCM_PATH` names.

#[macro_use]
#[path = "../../assertions.rs"]
mod assertions;
mod signatures;

use rigup_kernels::ops::{self, Transpose};
use rigup_kernels::{
    Backend, DType, Device, Element, ErrorKind, Result, Tensor, Unchecked, bf16, components,
    current_device, f16, operation,
};

operation! {
    /// Returns `factor * x`, plus `offset` if there is one.
    #[inline]
    pub fn scale[scope](x: &Tensor, factor: f32, offset: Option<&Tensor>,) -> Result<Tensor> {
        let offset = offset.and_then(|offset| offset.scalar()).unwrap_or(0.0);
        let mut result = scope.empty(x.shape(), x.dtype())?;
        for (to, from) in scope.output(&mut result)?.host::<f32>()?.iter_mut().zip(x.host::<f32>()?) {
            *to = factor * from + offset;
        }
        Ok(result)
    }

    fn clear[scope](outputs: &mut [Tensor], reason: Unchecked<&str>) -> Result<()> {
        for output in &mut outputs {
            output.host::<f32>()?.fill(0.0);
        }
        Err(scope.error(ErrorKind::Value, reason))
    }
}

fn main() -> Result<()> {
    tensors()?;
    operations()?;
    own_operations()?;
    backends()?;
    summary();
    Ok(())
}

#[track_caller]
fn assert_near(tensor: Result<Tensor>, expected: &[f32]) {
    let values = tensor.unwrap().to_vec::<f32>().unwrap();
    let is_near = values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3);
    assert!(is_near && values.len() == expected.len(), "{values:?} is not {expected:?}");
}

fn tensors() -> Result<()> {
    for (dtype, name, size) in
        [(f32::DTYPE, "f32", 4), (f16::DTYPE, "f16", 2), (bf16::DTYPE, "bf16", 2)]
    {
        assert_eq!((dtype.to_string().as_str(), dtype.size()), (name, size));
    }
    assert_eq!([Device::Cpu.to_string(), Device::Cuda(1).to_string()], ["cpu", "cuda:1"]);
    assert_eq!(current_device(), 0);

    let zeros = Tensor::zeros(&[2, 3], DType::BF16, Device::Cpu)?.reshape(&[6])?.to(Device::Cpu)?;
    assert_eq!((zeros.shape(), zeros.len(), zeros.is_empty()), (&[6][..], 6, false));
    assert_eq!((zeros.dtype(), zeros.device()), (DType::BF16, Device::Cpu));
    assert_eq!(zeros.to_vec::<bf16>()?, [bf16::ZERO; 6]);
    assert_eq!(zeros.to_vec::<f32>().unwrap_err().kind(), ErrorKind::DType);
    assert_eq!(Tensor::new(&[1.0f32], &[2]).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

fn operations() -> Result<()> {
    let a = Tensor::new(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
    assert_near(ops::add(&a, &Tensor::scalar(1.0f32)), &[2.0, 3.0, 4.0, 5.0]);
    assert_near(ops::mul(&a, &a), &[1.0, 4.0, 9.0, 16.0]);
    assert_near(ops::sum(&a), &[10.0]);
    assert_near(ops::gelu(&a), &[0.8413, 1.9545, 2.9960, 3.9999]);
    assert_near(ops::softmax(&a), &[0.2689, 0.7311, 0.2689, 0.7311]);
    assert_near(ops::layer_norm(&a, None, None, 0.0), &[-1.0, 1.0, -1.0, 1.0]);
    assert_near(ops::rms_norm(&a, None, 0.0), &[0.6325, 1.2649, 0.8485, 1.1314]);
    assert_near(ops::matmul(&a, &a), &[7.0, 10.0, 15.0, 22.0]);
    assert_near(ops::matmul_with(&a, &a, Transpose::A), &[10.0, 14.0, 14.0, 20.0]);
    let mut copy = Tensor::zeros(&[2, 2], DType::F32, Device::Cpu)?;
    ops::copy(&a, &mut copy)?;
    assert_near(Ok(copy), &[1.0, 2.0, 3.0, 4.0]);
    Ok(())
}

fn own_operations() -> Result<()> {
    let x = Tensor::new(&[1.0f32, 2.0], &[2])?;
    assert_near(scale(&x, 2.0, Some(&Tensor::scalar(1.0f32))), &[3.0, 5.0]);
    let mut outputs = [x];
    let error = clear(&mut outputs, Unchecked("on purpose")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Value);
    assert!(error.to_string().starts_with("clear"));
    assert_eq!(outputs[0].to_vec::<f32>()?, [0.0; 2]);
    Ok(())
}

fn backends() -> Result<()> {
    for (backend, name) in [
        (Backend::Mkl, "mkl"),
        (Backend::OpenBlas, "openblas"),
        (Backend::OneDnn, "onednn"),
        (Backend::Rust, "rust"),
    ] {
        assert!(Backend::all().any(|known| known == backend) && backend.to_string() == name);
    }
    assert_eq!(Backend::Mkl.load().unwrap_err().kind(), ErrorKind::Unavailable);
    Backend::Rust.set_default()?;
    assert_eq!(Backend::Rust.run(|| Ok(Backend::current()))?, Backend::Rust);
    for name in ["nvcc", "cublas", "nvrtc", "cusparselt", "nvtx", "mkl", "openblas", "onednn"] {
        let component = components().iter().find(|component| component.name() == name).unwrap();
        assert!(component.missing().is_some() && component.version().is_none());
    }
    Ok(())
}

fn summary() {
    let entry = |name| rigup_plan::libraries().iter().find(|entry| entry.name() == name).unwrap();
    let hip = entry("hip");
    assert_eq!(
        (hip.version(), hip.origin(), hip.missing()),
        (Some("6.4"), Some("ROCM_PATH"), None)
    );
    assert_eq!(hip.root(), Some(std::env::var("ROCM_PATH").unwrap().as_str()));
    assert!(entry("cusparselt").missing().is_some() && entry("cusparselt").root().is_none());
}
