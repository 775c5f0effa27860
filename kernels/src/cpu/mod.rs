//! The operations on the CPU. They compute in `f32`; other types are converted on the way.

pub(crate) mod backend;
mod convert;
pub(crate) mod elementwise;
mod math;
pub(crate) mod matmul;
pub(crate) mod rows;
mod threads;

use convert::Convert;

/// Up to this many elements are not worth waking another thread for.
const PARALLEL_THRESHOLD: usize = 3 << 14;

/// How many of `len` elements one thread takes at a time. Long runs suit the memory's prefetcher.
fn chunk_len(len: usize) -> usize {
    (len / 16).next_multiple_of(64).clamp(1 << 14, 1 << 18)
}

/// Compiles `work` for each instruction set, and runs the best. All that it calls must be inlined.
#[inline(always)]
fn vectorised<W: pulp::WithSimd>(work: W) -> W::Output {
    pulp::Arch::new().dispatch(work)
}

/// Runs `work` on all cores, on pieces of `out` that are whole multiples of `unit`, each with its
/// offset.
fn for_each_chunk<T: Send>(out: &mut [T], unit: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    if out.len() <= PARALLEL_THRESHOLD {
        return work(0, out);
    }
    let chunk = chunk_len(out.len()).next_multiple_of(unit);
    threads::for_each(out.chunks_mut(chunk).enumerate(), |(index, out)| work(index * chunk, out));
}

/// `out = op(x)`, element by element.
fn map<T: Convert, U: Convert>(x: &[T], out: &mut [U], op: impl Fn(f32) -> f32 + Copy + Sync) {
    for_each_chunk(out, 1, |start, out| {
        vectorised(
            #[inline(always)]
            || apply(&x[start..], out, op),
        )
    });
}

#[inline(always)]
fn apply<T: Convert, U: Convert>(x: &[T], out: &mut [U], op: impl Fn(f32) -> f32) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = U::narrow(op(x.widen()));
    }
}
