//! The operations on the CPU. They compute in `f32`; other types are converted on the way.

pub(crate) mod backend;
mod convert;
pub(crate) mod elementwise;
mod math;
pub(crate) mod matmul;
pub(crate) mod rows;
mod threads;

use convert::Convert;

/// Tensors of up to this many elements are processed by the calling thread alone, because waking
/// another thread would take longer.
const PARALLEL_THRESHOLD: usize = 3 << 14;

/// The number of elements that a thread takes at a time, out of `len`. Long chunks help the
/// processor's prefetcher.
fn chunk_len(len: usize) -> usize {
    (len / 16).next_multiple_of(64).clamp(1 << 14, 1 << 18)
}

/// Runs `work` with the best instruction set that the processor has. Everything that `work` calls
/// must be inlined, or it is compiled only for the baseline.
#[inline(always)]
fn vectorised<W: pulp::WithSimd>(work: W) -> W::Output {
    pulp::Arch::new().dispatch(work)
}

/// Splits `out` into chunks whose lengths are multiples of `unit`, and calls `work` on them in
/// parallel. Its first argument is the chunk's offset in `out`.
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
