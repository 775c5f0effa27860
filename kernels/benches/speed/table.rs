//! Markdown tables, printed as they are measured.

use rigup_kernels::DType;

use crate::Bench;
use crate::case::Case;
use crate::timing::{in_turns, micros, seconds};

pub(crate) fn heading(columns: &[&str]) {
    println!("| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
}

/// Checks our result, and gives the seconds of our call and PyTorch's. PyTorch must have the case.
pub(crate) fn beside_torch(bench: &mut Bench, case: &Case, operation: &'static str) -> [f64; 2] {
    bench.torch().check(operation, &case.call(operation));
    let times = in_turns(bench.device, operation, 2, 5, |side| match side {
        0 => seconds(case, operation),
        _ => bench.torch().seconds(),
    });
    bench.chart.add(operation, case.x.dtype(), times[1] / times[0]);
    [times[0], times[1]]
}

/// One row, with our microseconds and PyTorch's for each of `operations`.
pub(crate) fn row_beside_torch(
    bench: &mut Bench,
    operations: &[&'static str],
    shape: [usize; 2],
    dtype: DType,
) {
    let case = Case::of_rows(&mut bench.rng, operations, shape, dtype, bench.device);
    bench.torch().load(&case);
    let cells = operations
        .iter()
        .map(|operation| beside_torch(bench, &case, operation).map(micros).join(" / "));
    println!("| {}×{} | {dtype} | {} |", shape[0], shape[1], Vec::from_iter(cells).join(" | "));
}
