//! Times each operation against PyTorch and against the best that C or C++ can do, and measures
//! memory use over a million calls.
//!
//! Arguments select what runs: `gpu` selects every GPU benchmark, and `gpu::sparse` selects one.
//! `ci/bench speed` runs the CPU benchmarks, and `ci/pack-gpu` packs the others for a machine
//! without Rust.
#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark fails")]

mod case;
mod chart;
mod cpu;
mod gpu;
mod memory;
mod peers;
mod table;
mod timing;

use rigup_kernels::{Device, device_count};

use chart::Chart;
use peers::Torch;

type Part = fn(&mut Bench);

/// Memory comes first, while no other program has any of the GPU's.
const CPU: &[(&str, Part)] =
    &[("memory", memory::run), ("operations", cpu::operations), ("matmul", cpu::matmul)];
const GPU: &[(&str, Part)] = &[
    ("memory", memory::run),
    ("small", gpu::small),
    ("large", gpu::large),
    ("widths", gpu::widths),
    ("matmul", gpu::matmul),
    ("sparse", gpu::sparse),
];

/// What the parts of one device share.
struct Bench {
    device: Device,
    rng: fastrand::Rng,
    chart: Chart,
    torch: Option<Torch>,
}

impl Bench {
    fn torch(&mut self) -> &mut Torch {
        self.torch.get_or_insert_with(|| Torch::start(self.device))
    }
}

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let mut chosen = 0;
    for (label, device, parts) in [("cpu", Device::Cpu, CPU), ("gpu", Device::Cuda(0), GPU)] {
        let rng = fastrand::Rng::with_seed(1);
        let mut bench = Bench { device, rng, chart: Chart::default(), torch: None };
        for (name, part) in parts {
            let name = format!("{label}::{name}");
            if !words.is_empty() && !words.iter().any(|word| name.contains(word)) {
                continue;
            }
            chosen += 1;
            if device != Device::Cpu && device_count() == 0 {
                println!("{name} is skipped: there is no GPU");
            } else {
                println!("\n## {name}\n");
                part(&mut bench);
            }
        }
        bench.chart.save(label);
    }
    assert!(chosen > 0, "no part is named by {words:?}; try `cpu` or `gpu`");
}
