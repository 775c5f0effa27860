//! The CPU's operations beside PyTorch, and its products beside C.

use rigup_kernels::{Backend, DType};

use crate::Bench;
use crate::case::{Case, DTYPES, OPERATIONS, ROW_OPERATIONS};
use crate::peers::Sgemm;
use crate::table::{heading, row_beside_torch};
use crate::timing::{in_turns, seconds};

pub(crate) fn operations(bench: &mut Bench) {
    let widths = [128, 1000, 32_768, 131_072].map(|width| [(1 << 22) / width, width]);
    let tables: [(&[&str], &[[usize; 2]]); 2] =
        [(&OPERATIONS, &[[8, 128], [256, 1024], [4096, 4096]]), (ROW_OPERATIONS, &widths)];
    println!("µs a call, ours / {}", bench.torch().version);
    for (operations, shapes) in tables {
        println!();
        heading(&[&["shape", "type"], operations].concat());
        for &shape in shapes {
            DTYPES.into_iter().for_each(|dtype| row_beside_torch(bench, operations, shape, dtype));
        }
    }
}

pub(crate) fn matmul(bench: &mut Bench) {
    let libraries = Vec::from_iter(Backend::all().filter(|&backend| backend != Backend::Rust));
    let programs = Vec::from_iter(libraries.iter().copied().map(Sgemm::build));
    let names = Vec::from_iter(libraries.iter().map(|library| format!("{library} from C")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    println!("GFLOP/s in f32; ours is on {}\n", Backend::current());
    heading(&[&["size", "ours"], &*names, &["of the fastest"]].concat());
    for size in [256, 2048] {
        let case = Case::of_product(&mut bench.rng, [size; 3], DType::F32, bench.device);
        bench.torch().load(&case);
        bench.torch().check("matmul", &case.call("matmul"));
        let times = in_turns(bench.device, "matmul", 1 + programs.len(), 21, |side| match side {
            0 => seconds(&case, "matmul"),
            _ => programs[side - 1].seconds(size),
        });
        let rates = times.iter().map(|time| format!("{:.0}", 2e-9 * (size as f64).powi(3) / time));
        let share = times[1..].iter().copied().fold(f64::INFINITY, f64::min) / times[0];
        println!("| {size}² | {} | {share:.2} |", Vec::from_iter(rates).join(" | "));
    }
}
