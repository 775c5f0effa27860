//! Random data in odd and empty shapes.

use fastrand::Rng;
use rigup_kernels::ops::{self, Transpose};
use rigup_kernels::{DType, Device, Result, Tensor};

use crate::reference::{assert_close, normal_cdf, product, random, tensor, values};

type Test = fn(Device, DType) -> Result<()>;
pub(crate) const TESTS: &[(&str, Test)] = &[
    ("add_mul", add_mul),
    ("gelu", gelu),
    ("sum", sum),
    ("softmax", softmax),
    ("norms", norms),
    ("constant_rows", constant_rows),
    ("copies", copies),
];

const SHAPES: &[&[usize]] =
    &[&[], &[0], &[3, 0, 2], &[1], &[7], &[8], &[3, 11], &[4097], &[5, 7, 4099]];
/// These shapes lie on both sides of each width at which the GPU switches to another row kernel.
const ROWS: &[[usize; 2]] = &[
    [0, 8],
    [3, 0],
    [5, 1],
    [300, 7],
    [37, 8],
    [9, 64],
    [9, 72],
    [19, 128],
    [5, 1000],
    [3, 1001],
    [3, 1024],
    [3, 1064],
    [2, 8192],
    [2, 16_384],
    [3, 16_392],
    [2, 32_768],
    [2, 32_776],
    [2, 33_001],
    [1, 131_072],
    [2, 152_064],
    [2, 270_001],
    [1, 460_000],
    [700, 130],
];

fn add_mul(device: Device, dtype: DType) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for &shape in SHAPES {
        let ((a, x), (b, y)) =
            (random(rng, shape, 4.0, dtype, device)?, random(rng, shape, 4.0, dtype, device)?);
        assert_close(&ops::add(&a, &b)?, shape, x.iter().zip(&y).map(|(x, y)| x + y), 0.0)?;
        assert_close(&ops::mul(&a, &b)?, shape, x.iter().zip(&y).map(|(x, y)| x * y), 0.0)?;
        for scalar in [Tensor::scalar(1.5f32), tensor(&[1.5], &[], dtype, device)?] {
            let (sum, product) = (ops::add(&a, &scalar)?, ops::mul(&scalar, &a)?);
            assert_eq!((sum.dtype(), product.device()), (dtype, device));
            assert_close(&sum, shape, x.iter().map(|x| x + 1.5), 0.0)?;
            assert_close(&product, shape, x.iter().map(|x| x * 1.5), 0.0)?;
        }
    }
    Ok(())
}

fn gelu(device: Device, dtype: DType) -> Result<()> {
    for &shape in SHAPES {
        let (a, x) = random(&mut Rng::with_seed(2), shape, 7.0, dtype, device)?;
        assert_close(&ops::gelu(&a)?, shape, x.iter().map(|&x| x * normal_cdf(x)), 5e-7)?;
    }
    assert_close(
        &ops::gelu(&tensor(&[-6e4, 0.0, 512.0], &[3], dtype, device)?)?,
        &[3],
        [0.0, 0.0, 512.0],
        0.0,
    )
}

fn sum(device: Device, dtype: DType) -> Result<()> {
    for &shape in SHAPES.iter().chain([&&[3_000_001][..]]) {
        let (a, x) = random(&mut Rng::with_seed(3), shape, 1.0, dtype, device)?;
        assert_close(&ops::sum(&a)?, &[], [x.iter().sum()], 1e-6 * (x.len() as f64).sqrt())?;
    }
    Ok(())
}

fn softmax(device: Device, dtype: DType) -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    for shape @ &[_, width] in ROWS {
        // Large enough to overflow a plain exponential, with the first half of each row masked out.
        let logits = (0..shape[0] * width).map(|at| {
            if at % width < width / 2 { f64::NEG_INFINITY } else { 100.0 + 8.0 * rng.f64() }
        });
        let a = tensor(&Vec::from_iter(logits), shape, dtype, device)?;
        let x = values(&a)?;
        let expected = x.chunks(width.max(1)).flat_map(|row| {
            let total: f64 = row.iter().map(|x| x.exp()).sum();
            row.iter().map(move |x| x.exp() / total)
        });
        assert_close(&ops::softmax(&a)?, shape, expected, 0.0)?;
    }
    Ok(())
}

fn norms(device: Device, dtype: DType) -> Result<()> {
    let rng = &mut Rng::with_seed(5);
    for shape @ &[_, width] in ROWS {
        // A mean far from 0 shows a variance that is taken as a difference of squares.
        let a = ops::add(&random(rng, shape, 2.0, dtype, device)?.0, &Tensor::scalar(100f32))?;
        let (x, (weight, w), (bias, b)) = (
            values(&a)?,
            random(rng, &[width], 2.0, dtype, device)?,
            random(rng, &[width], 2.0, dtype, device)?,
        );
        let normed = |centred: bool| {
            Vec::from_iter(x.chunks(width.max(1)).flat_map(|row| {
                let mean = if centred { row.iter().sum::<f64>() / width as f64 } else { 0.0 };
                let scale = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / width as f64
                    + 1e-5)
                    .sqrt();
                row.iter().map(move |x| (x - mean) / scale)
            }))
        };
        let weighted = |values: Vec<f64>| {
            values.into_iter().enumerate().map(|(at, value)| value * w[at % width])
        };
        assert_close(&ops::layer_norm(&a, None, None, 1e-5)?, shape, normed(true), 1e-4)?;
        let affine = weighted(normed(true)).enumerate().map(|(at, value)| value + b[at % width]);
        assert_close(&ops::layer_norm(&a, Some(&weight), Some(&bias), 1e-5)?, shape, affine, 2e-4)?;
        assert_close(
            &ops::rms_norm(&a, Some(&weight), 1e-5)?,
            shape,
            weighted(normed(false)),
            1e-6,
        )?;
    }
    Ok(())
}

/// The smallest error in the mean would show here, since there is no variance to divide it by.
fn constant_rows(device: Device, dtype: DType) -> Result<()> {
    for shape @ &[rows, width] in ROWS.iter().chain(&[[2, 4096]]) {
        let a = tensor(&vec![1000.1; rows * width], shape, dtype, device)?;
        assert_eq!(values(&ops::layer_norm(&a, None, None, 1e-5)?)?, vec![0.0; rows * width]);
    }
    Ok(())
}

fn copies(device: Device, dtype: DType) -> Result<()> {
    for &shape in SHAPES {
        let (a, x) = random(&mut Rng::with_seed(6), shape, 1.0, dtype, device)?;
        for target in [device, Device::Cpu] {
            let mut copy = Tensor::zeros(shape, dtype, target)?;
            assert_eq!(values(&copy)?, vec![0.0; x.len()]);
            ops::copy(&a, &mut copy)?;
            assert_eq!(values(&copy)?, x);
        }
    }
    Ok(())
}

/// A result may reuse memory that was just freed, and must not depend on what that memory held.
fn matmul_into_used_memory(device: Device, dtype: DType) -> Result<()> {
    const SHAPE: &[usize] = &[123, 157];
    for k in [0, 3, 520] {
        let (a, b) =
            (Tensor::zeros(&[123, k], dtype, device)?, Tensor::zeros(&[k, 157], dtype, device)?);
        drop(tensor(&[f64::NAN; 123 * 157], SHAPE, dtype, device)?);
        assert_close(&ops::matmul(&a, &b)?, SHAPE, [0.0; 123 * 157], 0.0)?;
    }
    Ok(())
}

/// On a GPU, these go to the kernel for small products.
const SHORT_SUMS: &[[usize; 3]] = &[
    [1, 1, 1],
    [0, 3, 2],
    [3, 0, 2],
    [3, 2, 0],
    [5, 1, 7],
    [17, 33, 9],
    [16, 64, 32],
    [33, 131, 70],
    [2, 384, 3],
];
/// These go to cuBLASLt, apart from the first in `f32`.
const LONG_SUMS: &[[usize; 3]] = &[[64, 390, 65], [16, 392, 32], [3, 2051, 2]];
/// The Rust back end shares these between threads, by rows and by columns.
const SHARED_SUMS: &[[usize; 3]] = &[[65, 510, 32], [31, 530, 65]];

pub(crate) fn matmul(device: Device, dtype: DType) -> Result<()> {
    matmul_into_used_memory(device, dtype)?;
    small_products(device, dtype)?;
    products(LONG_SUMS, device, dtype)?;
    products(if dtype == DType::F32 { SHARED_SUMS } else { &[] }, device, dtype)
}

pub(crate) fn small_products(device: Device, dtype: DType) -> Result<()> {
    products(SHORT_SUMS, device, dtype)
}

fn products(sizes: &[[usize; 3]], device: Device, dtype: DType) -> Result<()> {
    let rng = &mut Rng::with_seed(7);
    let batches: &[(&[usize], &[usize])] =
        &[(&[], &[]), (&[2, 3], &[2, 3]), (&[3], &[]), (&[], &[2]), (&[0], &[0])];
    for size @ [m, k, n] in sizes.iter().copied() {
        for (transpose, &(a_batch, b_batch)) in
            [Transpose::Neither, Transpose::A, Transpose::B, Transpose::Both]
                .into_iter()
                .flat_map(|transpose| batches.iter().map(move |batch| (transpose, batch)))
        {
            let (ta, tb) = (
                matches!(transpose, Transpose::A | Transpose::Both),
                matches!(transpose, Transpose::B | Transpose::Both),
            );
            let (a, x) = random(
                rng,
                &[a_batch, &if ta { [k, m] } else { [m, k] }].concat(),
                1.0,
                dtype,
                device,
            )?;
            let (b, y) = random(
                rng,
                &[b_batch, &if tb { [n, k] } else { [k, n] }].concat(),
                1.0,
                dtype,
                device,
            )?;
            let batch = if a_batch.is_empty() { b_batch } else { a_batch };
            let expected = (0..batch.iter().product()).flat_map(|index: usize| {
                let (x, y) = (
                    &x[index * m * k * a_batch.len().min(1)..],
                    &y[index * k * n * b_batch.len().min(1)..],
                );
                product(
                    size,
                    |i, l| x[if ta { l * m + i } else { i * k + l }],
                    |l, j| y[if tb { j * k + l } else { l * n + j }],
                )
            });
            assert_close(
                &ops::matmul_with(&a, &b, transpose)?,
                &[batch, &[m, n]].concat(),
                expected,
                2e-7 * k as f64,
            )?;
        }
    }
    Ok(())
}
