//! The GPU's operations beside PyTorch, and beside a bare launch, a copy or a loop in C++.

use rigup_kernels::DType;

use crate::Bench;
use crate::case::{Case, DTYPES, OPERATIONS, ROW_OPERATIONS};
use crate::peers::Limits;
use crate::table::{beside_torch, heading, row_beside_torch};
use crate::timing::{in_turns, micros, seconds};

/// An addition so small that its time is that of the call.
pub(crate) fn small(bench: &mut Bench) {
    let (device, mut limits) = (bench.device, Limits::start());
    let case = Case::of_rows(&mut bench.rng, &["add"], [1, 1024], DType::F32, device);
    let torch = bench.torch();
    torch.load(&case);
    torch.check("add", &case.call("add"));
    let times = in_turns(device, "add", 4, 41, |side| match side {
        0 => seconds(&case, "add"),
        1 => torch.seconds(),
        2 => limits.launch("plain"),
        _ => limits.launch("early"),
    });
    println!("The sum of 1,024 floats, beside {}\n", torch.version);
    heading(&["by", "µs a call", "our time as a share"]);
    for (name, time) in ["ours", "PyTorch", "a plain launch", "an early launch"].iter().zip(&times)
    {
        println!("| {name} | {} | {:.2} |", micros(*time), times[0] / time);
    }
    bench.chart.add("add", DType::F32, times[1] / times[0]);
}

/// Operations whose time is that of moving their bytes.
pub(crate) fn large(bench: &mut Bench) {
    println!("GB/s on 16384×8192\n");
    heading(&["operation", "type", "ours", "PyTorch", "a copy", "of the copy", "of PyTorch's"]);
    for dtype in DTYPES {
        let case = Case::of_rows(&mut bench.rng, &OPERATIONS, [16_384, 8192], dtype, bench.device);
        let gigabytes = (case.x.len() * dtype.size()) as f64 / 1e9;
        let copy =
            2.0 * gigabytes / in_turns(bench.device, "copy", 1, 5, |_| seconds(&case, "copy"))[0];
        bench.torch().load(&case);
        for operation in OPERATIONS {
            let tensors = match operation {
                "add" => 3.0,
                "sum" => 1.0,
                _ => 2.0,
            };
            let [ours, theirs] =
                beside_torch(bench, &case, operation).map(|time| tensors * gigabytes / time);
            let (of_copy, of_theirs) = (ours / copy, ours / theirs);
            print!("| {operation} | {dtype} | {ours:.0} | {theirs:.0} | {copy:.0} |");
            println!(" {of_copy:.2} | {of_theirs:.3} |");
        }
    }
}

/// Each shape has about 2²⁶ elements, which is more than the cache holds.
pub(crate) fn widths(bench: &mut Bench) {
    println!("µs a call, ours / PyTorch's\n");
    heading(&[&["shape", "type"], ROW_OPERATIONS].concat());
    for width in [128, 1000, 4096, 32_768, 131_072] {
        for dtype in DTYPES {
            row_beside_torch(bench, ROW_OPERATIONS, [(1 << 26) / width, width], dtype);
        }
    }
}

pub(crate) fn matmul(bench: &mut Bench) {
    println!("µs a call, ours / PyTorch's, and our time as a share of PyTorch's\n");
    heading(&["size", "f32", "share", "bf16", "share"]);
    for size in (6..=13).map(|power| 1 << power) {
        let cells = DTYPES.map(|dtype| {
            let case = Case::of_product(&mut bench.rng, [size; 3], dtype, bench.device);
            bench.torch().load(&case);
            let [ours, theirs] = beside_torch(bench, &case, "matmul");
            format!("{} / {} | {:.2}", micros(ours), micros(theirs), ours / theirs)
        });
        println!("| {size}³ | {} |", cells.join(" | "));
    }
}

/// The dense side multiplies the matrix as it was before pruning: zeros would save it power.
pub(crate) fn sparse(bench: &mut Bench) {
    let (device, mut limits) = (bench.device, Limits::start());
    println!("µs a call in bf16\n");
    heading(&["m×k×n", "2:4", "dense", "2:4 in C++", "2:4 in PyTorch", "gain", "of C++'s time"]);
    let cubes = [8192, 4096, 2048, 1024, 128].map(|size| [size; 3]);
    for size @ [m, k, n] in cubes.into_iter().chain([1024, 256, 128, 16].map(|n| [8192, 8192, n])) {
        let dense = Case::of_product(&mut bench.rng, size, DType::BF16, device);
        let (case, torch) = (dense.pruned(), bench.torch());
        torch.load(&case);
        torch.check("sparse", &case.call("sparse"));
        limits.plan(size);
        let times = in_turns(device, "matmul", 4, 5, |side| match side {
            0 => seconds(&case, "sparse"),
            1 => seconds(&dense, "matmul"),
            2 => limits.sparse(),
            _ => torch.seconds(),
        });
        let cells = Vec::from_iter(times.iter().copied().map(micros)).join(" | ");
        let (gain, of_limit) = (times[1] / times[0], times[0] / times[2]);
        println!("| {m}×{k}×{n} | {cells} | {gain:.2} | {of_limit:.2} |");
        bench.chart.add("2:4 matmul", DType::BF16, times[3] / times[0]);
    }
}
