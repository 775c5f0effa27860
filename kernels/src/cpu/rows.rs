//! softmax, layer_norm and rms_norm.

use pulp::{Simd, WithSimd};

use super::math::{self, exp, fma};
use super::{Convert, apply, for_each_chunk, vectorised};
use crate::dtype::{DType, with_element};
use crate::error::Result;
use crate::operation::view::{Input, Output};
use crate::params::{RowOp, Rows};

pub(crate) fn run(rows: &Rows, out: &mut Output) -> Result<()> {
    with_element!(out.dtype(), T => typed(rows, out.host::<T>()?))
}

fn typed<T: Convert>(rows: &Rows, out: &mut [T]) -> Result<()> {
    let (&Rows { op, width, epsilon, .. }, x) = (rows, rows.x.host::<T>()?);
    let weight = rows.weight.as_ref().map(Input::host::<T>).transpose()?;
    let bias = rows.bias.as_ref().map(Input::host::<T>).transpose()?;
    for_each_chunk(out, width, |start, out| {
        let x = &x[start..];
        match op {
            RowOp::Softmax => vectorised(Softmax { x, width, out }),
            _ => {
                let centred = op == RowOp::LayerNorm;
                vectorised(Norm { x, width, centred, epsilon, weight, bias, out });
            }
        }
    });
    Ok(())
}

struct Softmax<'a, T> {
    x: &'a [T],
    width: usize,
    out: &'a mut [T],
}

impl<T: Convert> WithSimd for Softmax<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // The exponentials must stay in `f32` until their sum is known. An `f32` output can hold
        // them itself. Other types use a buffer of at most this many elements, and the rest of a
        // longer row is computed twice.
        const MAX_BUFFERED: usize = 1 << 18;
        let Self { x, width, out } = self;
        if T::DTYPE == DType::F32 {
            let rows = bytemuck::cast_slice_mut::<T, f32>(out).chunks_exact_mut(width);
            for (out, x) in rows.zip(x.chunks_exact(width)) {
                let largest = math::max(simd, x, T::widen);
                apply(
                    x,
                    out,
                    #[inline(always)]
                    |x| exp::<S>(x - largest),
                );
                let scale = 1.0 / math::sum(simd, out, f32::widen);
                for power in out {
                    *power *= scale;
                }
            }
            return;
        }
        let mut buffered = vec![0.0; width.min(MAX_BUFFERED)];
        for (out, x) in out.chunks_exact_mut(width).zip(x.chunks_exact(width)) {
            let largest = math::max(simd, x, T::widen);
            let (head, tail) = x.split_at(buffered.len());
            apply(
                head,
                &mut buffered,
                #[inline(always)]
                |x| exp::<S>(x - largest),
            );
            let rest = math::sum(
                simd,
                tail,
                #[inline(always)]
                |x| exp::<S>(x.widen() - largest),
            );
            let scale = 1.0 / (math::sum(simd, &buffered, f32::widen) + rest);
            apply(&buffered, out, |power| power * scale);
            apply(
                tail,
                &mut out[buffered.len()..],
                #[inline(always)]
                |x| exp::<S>(x - largest) * scale,
            );
        }
    }
}

struct Norm<'a, T> {
    x: &'a [T],
    width: usize,
    centred: bool,
    epsilon: f32,
    weight: Option<&'a [T]>,
    bias: Option<&'a [T]>,
    out: &'a mut [T],
}

impl<T: Convert> WithSimd for Norm<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { x, width, centred, epsilon, weight, bias, out } = self;
        let inverse_width = 1.0 / width as f32;
        for (out, x) in out.chunks_exact_mut(width).zip(x.chunks_exact(width)) {
            // A sum of differences keeps the digits that matter in a row of nearly equal values. They
            // are taken from the median of three values, since a single one could be an outlier.
            let [a, b, c] = [0, 1, 2].map(|at| x[at.min(width - 1)].widen());
            let origin = a.min(b).max(a.max(b).min(c));
            let mean = match centred {
                true => origin + math::sum(simd, x, |x| x.widen() - origin) / width as f32,
                false => 0.0,
            };
            let square = |x: T| (x.widen() - mean) * (x.widen() - mean);
            let scale = 1.0 / fma::<S>(math::sum(simd, x, square), inverse_width, epsilon).sqrt();
            let normed = out.iter_mut().zip(x).map(|(out, x)| (out, (x.widen() - mean) * scale));
            match (weight, bias) {
                (None, None) => {
                    for (out, x) in normed {
                        *out = T::narrow(x);
                    }
                }
                (Some(weight), None) => {
                    for ((out, x), weight) in normed.zip(weight) {
                        *out = T::narrow(x * weight.widen());
                    }
                }
                (None, Some(bias)) => {
                    for ((out, x), bias) in normed.zip(bias) {
                        *out = T::narrow(x + bias.widen());
                    }
                }
                (Some(weight), Some(bias)) => {
                    for (((out, x), weight), bias) in normed.zip(weight).zip(bias) {
                        *out = T::narrow(fma::<S>(x, weight.widen(), bias.widen()));
                    }
                }
            }
        }
    }
}
