//! Launches for `cuda/rows.cu`.

use super::images::ROWS;
use super::{for_each_dtype, grid};
use crate::ops::rows::Rows;
use crate::{Input, Kernel, Launch, Output, Result, Scope};

const MOST_THREADS: usize = 1024;
/// Narrow rows share a block of about this many threads.
const USUAL_THREADS: usize = 128;
/// The elements that one thread holds in registers.
const HELD: usize = 32;
/// Narrow rows are faster with less to each thread: this many bytes.
const HELD_IF_NARROW: usize = 32;
/// The widest such row, for each `DType`. 16-bit types have half the time for each reduction.
const NARROW: [usize; 3] = [1024, 64, 64];

#[derive(Clone, Copy)]
enum Way {
    Narrow,
    Held,
    Streamed,
    Unaligned,
}

macro_rules! for_each_way {
    ($op:literal) => {
        [
            for_each_dtype!(ROWS, concat!($op, "_narrow")),
            for_each_dtype!(ROWS, concat!($op, "_held")),
            for_each_dtype!(ROWS, concat!($op, "_streamed")),
            for_each_dtype!(ROWS, concat!($op, "_unaligned")),
        ]
    };
}

static KERNELS: [[[Kernel; 3]; 4]; 3] =
    [for_each_way!("softmax"), for_each_way!("layer_norm"), for_each_way!("rms_norm")];

/// `Rows<T>` in the CUDA source.
#[derive(Clone, Copy)]
#[repr(C)]
struct Arguments {
    x: u64,
    weight: u64,
    bias: u64,
    out: u64,
    rows: u64,
    width: u64,
    epsilon: f32,
}

pub(crate) fn run(scope: &Scope, call: &Rows, out: &mut Output) -> Result<()> {
    let (width, rows, dtype) = (call.width, out.len() / call.width, out.dtype());
    let bytes = width * dtype.size();
    let (way, threads) = match width.div_ceil(HELD) {
        _ if !bytes.is_multiple_of(16) => (Way::Unaligned, width.div_ceil(8)),
        _ if width <= NARROW[dtype as usize] => (Way::Narrow, bytes.div_ceil(HELD_IF_NARROW)),
        threads @ ..=MOST_THREADS => (Way::Held, threads),
        _ => (Way::Streamed, MOST_THREADS),
    };
    // The reductions need whole warps, and a row that is a power of two of one, or several.
    let threads = if threads <= 32 {
        threads.next_power_of_two()
    } else {
        threads.next_multiple_of(32).min(MOST_THREADS)
    };
    let rows_of_a_block = (USUAL_THREADS / threads).max(1);
    let launch = Launch::new(
        grid(scope, rows.div_ceil(rows_of_a_block))?,
        [threads as u32, rows_of_a_block as u32, 1],
    );

    let address = |vector: &Option<Input>| vector.as_ref().map_or(Ok(0), Input::address);
    let (x, weight, bias, out) =
        (call.x.address()?, address(&call.weight)?, address(&call.bias)?, out.address()?);
    let arguments = Arguments {
        x,
        weight,
        bias,
        out,
        rows: rows as u64,
        width: width as u64,
        epsilon: call.epsilon,
    };
    // SAFETY: this is the kernel's parameter. `Rows` vouches for the sizes, and `way` for the alignment.
    unsafe {
        scope.launch(
            &KERNELS[call.op as usize][way as usize][dtype as usize],
            launch,
            &[(&arguments).into()],
        )
    }
}
