//! add, mul, gelu and sum.

use pulp::{Simd, WithSimd};

use super::{
    Convert, PARALLEL_THRESHOLD, apply, chunk_len, for_each_chunk, map, math, threads, vectorised,
};
use crate::dtype::with_element;
use crate::error::Result;
use crate::operation::view::{Input, Output};
use crate::params::Binary;

pub(crate) fn binary(op: Binary, a: &Input, b: &Input, out: &mut Output) -> Result<()> {
    with_element!(out.dtype(), T => {
        let (a, out) = (a.host::<T>()?, out.host::<T>()?);
        match (op, b.scalar()) {
            (Binary::Add, Some(value)) => map(a, out, move |x| x + value),
            (Binary::Mul, Some(value)) => map(a, out, move |x| x * value),
            (Binary::Add, None) => zip(a, b.host()?, out, |x, y| x + y),
            (Binary::Mul, None) => zip(a, b.host()?, out, |x, y| x * y),
        }
    });
    Ok(())
}

fn zip<T: Convert>(a: &[T], b: &[T], out: &mut [T], op: impl Fn(f32, f32) -> f32 + Sync) {
    for_each_chunk(out, 1, |start, out| {
        let (a, b) = (&a[start..], &b[start..]);
        vectorised(
            #[inline(always)]
            || {
                for ((out, &x), &y) in out.iter_mut().zip(a).zip(b) {
                    *out = T::narrow(op(x.widen(), y.widen()));
                }
            },
        );
    });
}

pub(crate) fn gelu(x: &Input, out: &mut Output) -> Result<()> {
    with_element!(out.dtype(), T => {
        let x = x.host::<T>()?;
        for_each_chunk(out.host::<T>()?, 1, |start, out| vectorised(Gelu(&x[start..], out)));
    });
    Ok(())
}

struct Gelu<'a, T>(&'a [T], &'a mut [T]);

impl<T: Convert> WithSimd for Gelu<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        // Computing and narrowing are separate loops, because the processor pipelines two short
        // loops better than one long chain of dependent steps.
        let mut wide = [0.0f32; 512];
        for (x, out) in self.0.chunks(wide.len()).zip(self.1.chunks_mut(wide.len())) {
            apply(
                x,
                &mut wide,
                #[inline(always)]
                |x| math::gelu::<S>(x),
            );
            apply(&wide, out, std::convert::identity);
        }
    }
}

pub(crate) fn sum(x: &Input, out: &mut Output) -> Result<()> {
    with_element!(out.dtype(), T => out.host::<T>()?.fill(T::narrow(total(x.host::<T>()?))));
    Ok(())
}

fn total<T: Convert>(x: &[T]) -> f32 {
    if x.len() <= PARALLEL_THRESHOLD {
        return vectorised(Sum(x));
    }
    // The chunks' sums are added in order, so the number of threads does not change the result.
    let chunks = x.chunks(chunk_len(x.len()));
    let mut sums = vec![0.0; chunks.len()];
    threads::for_each(sums.iter_mut().zip(chunks), |(sum, chunk)| *sum = vectorised(Sum(chunk)));
    sums.into_iter().map(f64::from).sum::<f64>() as f32
}

struct Sum<'a, T>(&'a [T]);

impl<T: Convert> WithSimd for Sum<'_, T> {
    type Output = f32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        math::sum(simd, self.0, T::widen)
    }
}
