//! Launches for `cuda/rows.cu`.

use super::images::ROWS;
use super::{for_each_dtype, grid};
use crate::error::Result;
use crate::operation::scope::Scope;
use crate::operation::view::{Input, Output};
use crate::params::Rows;
use crate::runtime::driver::Launch;
use crate::runtime::kernel::Kernel;

const MAX_THREADS: usize = 1024;
/// Narrow rows share a block of about this many threads.
const TARGET_BLOCK_THREADS: usize = 128;
/// The number of elements that one thread holds in registers.
const ELEMENTS_PER_THREAD: usize = 32;
/// Narrow rows are faster if each thread holds only this many bytes.
const NARROW_BYTES_PER_THREAD: usize = 32;
/// The widest row that counts as narrow, for each `DType`. The limit is lower for 16-bit types,
/// whose rows load in half the time, so that the reductions between threads cost relatively more.
const MAX_NARROW_WIDTH: [usize; 3] = [1024, 64, 64];

/// Which kernel handles a row. The order is that of `for_each_strategy!`.
#[derive(Clone, Copy)]
enum Strategy {
    /// The row is held in registers, with only a few elements in each thread.
    Narrow,
    /// The row is held in registers, so memory is read once.
    Registers,
    /// The row is too wide for registers, and is read twice.
    Streamed,
    /// The rows do not start on 16-byte boundaries, and are read twice, one element at a time.
    Unaligned,
}

macro_rules! for_each_strategy {
    ($op:literal) => {
        [
            for_each_dtype!(ROWS, concat!($op, "_narrow")),
            for_each_dtype!(ROWS, concat!($op, "_registers")),
            for_each_dtype!(ROWS, concat!($op, "_streamed")),
            for_each_dtype!(ROWS, concat!($op, "_unaligned")),
        ]
    };
}

static KERNELS: [[[Kernel; 3]; 4]; 3] = [
    for_each_strategy!("softmax"),
    for_each_strategy!("layer_norm"),
    for_each_strategy!("rms_norm"),
];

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
    let (strategy, threads) = match width.div_ceil(ELEMENTS_PER_THREAD) {
        _ if !bytes.is_multiple_of(16) => (Strategy::Unaligned, width.div_ceil(8)),
        _ if width <= MAX_NARROW_WIDTH[dtype as usize] => {
            (Strategy::Narrow, bytes.div_ceil(NARROW_BYTES_PER_THREAD))
        }
        threads @ ..=MAX_THREADS => (Strategy::Registers, threads),
        _ => (Strategy::Streamed, MAX_THREADS),
    };
    // `reduce_row` needs the threads of a row to number a power of two up to 32, or a multiple of
    // 32.
    let threads = if threads <= 32 {
        threads.next_power_of_two()
    } else {
        threads.next_multiple_of(32).min(MAX_THREADS)
    };
    let rows_per_block = (TARGET_BLOCK_THREADS / threads).max(1);
    let launch = Launch::new(
        grid(scope, rows.div_ceil(rows_per_block))?,
        [threads as u32, rows_per_block as u32, 1],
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
    // SAFETY: this is the kernel's parameter. The sizes in `Rows` have been checked, and `strategy`
    // uses 16-byte loads only if the rows are aligned for them.
    unsafe {
        scope.launch(
            &KERNELS[call.op as usize][strategy as usize][dtype as usize],
            launch,
            &[(&arguments).into()],
        )
    }
}
