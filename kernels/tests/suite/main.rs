//! Each operation on each back end against an `f64` reference, and the promises of a real GPU.
//!
//! This is one self-contained program, so that `ci/pack-gpu` can take it to a machine without Rust.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod accuracy;
#[cfg(target_os = "linux")]
mod alone;
mod bad_input;
mod gpu;
mod reference;
mod sparse;

use libtest_mimic::{Arguments, Trial};
use rigup_kernels::{Backend, DType, Device, Result, components, device_count};

const GPU: Device = Device::Cuda(0);

fn is_built(name: &str) -> bool {
    components().iter().any(|component| component.name() == name && component.missing().is_none())
}

fn trial(name: String, can_run: bool, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || Ok(test()?)).with_ignored_flag(!can_run)
}

fn main() {
    #[cfg(target_os = "linux")]
    if let Ok(name) = std::env::var(alone::VARIABLE) {
        return alone::run(&name);
    }
    let has_gpu = device_count() > 0 && is_built("cublas");
    let mut trials = Vec::new();
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        for (device, label, can_run) in [(Device::Cpu, "cpu", true), (GPU, "gpu", has_gpu)] {
            trials.extend(accuracy::TESTS.iter().map(|&(name, test)| {
                trial(format!("{label}::{name}::{dtype}"), can_run, move || test(device, dtype))
            }));
        }
        // A back end that is in the build and does not load is a failure, not a skip.
        for backend in Backend::all() {
            let can_run = backend == Backend::Rust || is_built(&backend.to_string());
            trials.push(trial(format!("{backend}::matmul::{dtype}"), can_run, move || {
                backend.run(|| accuracy::matmul(Device::Cpu, dtype))
            }));
        }
        trials.push(trial(format!("gpu::matmul::{dtype}"), has_gpu, move || {
            accuracy::matmul(GPU, dtype)
        }));
        trials.push(trial(format!("gpu::small_products::{dtype}"), has_gpu, move || {
            accuracy::small_products(GPU, dtype)
        }));
        trials.push(trial(
            format!("gpu::sparse::{dtype}"),
            has_gpu && is_built("cusparselt"),
            move || sparse::run(dtype),
        ));
    }
    trials.push(trial("cpu::bad_input".into(), true, || bad_input::run(Device::Cpu)));
    trials.push(trial("gpu::bad_input".into(), has_gpu, || bad_input::run(GPU)));
    trials.push(trial("cpu::no_gpu_is_an_error".into(), device_count() == 0, bad_input::no_gpu));
    trials.extend(
        gpu::TESTS.iter().map(|&(name, test)| trial(format!("gpu::{name}"), has_gpu, test)),
    );
    #[cfg(target_os = "linux")]
    trials.extend(alone::TESTS.iter().map(|&(name, _)| {
        trial(name.into(), has_gpu || name.starts_with("cpu"), || alone::start(name))
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
