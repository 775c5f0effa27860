//! This machine's NVIDIA driver and GPUs.

use std::ffi::c_int;
use std::process::Command;
use std::time::Duration;

use rigup::nvcc::targets::release_in_report;
use rigup::{Arch, Version};

use crate::process::run_tool;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// A release of CUDA, which is a version with two numbers.
pub(crate) fn release(major: u32, minor: u32) -> Version {
    Version::new(major, minor, 0).release()
}

pub(crate) fn parse_release(text: &str) -> Option<Version> {
    text.parse().ok().map(Version::release)
}

/// Reads CUDA's own notation, `major * 1000 + minor * 10`, in which 0 means none.
pub(crate) fn release_of_number(number: u32) -> Option<Version> {
    (number > 0).then(|| release(number / 1000, number % 1000 / 10))
}

pub(crate) struct Gpu {
    pub(crate) name: String,
    pub(crate) arch: Arch,
    pub(crate) driver: String,
}

impl Gpu {
    /// The last major version of CUDA that compiles for it, if a later one has dropped it.
    pub(crate) fn last_cuda_major(&self) -> Option<u32> {
        let dropped_below = [(Arch::new(5, 0), 11), (Arch::new(7, 5), 12)];
        dropped_below.into_iter().find(|&(oldest, _)| self.arch < oldest).map(|(_, major)| major)
    }
}

#[derive(Default)]
pub(crate) struct Driver {
    /// The newest CUDA that it serves. This is `None` if no driver answers.
    pub(crate) serves: Option<Version>,
    pub(crate) gpus: Vec<Gpu>,
}

impl Driver {
    /// Nothing is known of another target's driver.
    pub(crate) fn detect() -> Self {
        if crate::target::is_cross() {
            return Self::default();
        }
        Self { serves: served_by_library().or_else(served_by_nvidia_smi), gpus: gpus() }
    }
}

pub(crate) fn served_by_library() -> Option<Version> {
    let (name, mut number) = (if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }, 0);
    // SAFETY: every CUDA program loads this library. The function has had this signature in every
    // driver, writes only the one integer, and may be called before `cuInit`.
    let status = unsafe {
        let library = libloading::Library::new(name).ok()?;
        let get = library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(b"cuDriverGetVersion");
        get.ok()?(&raw mut number)
    };
    release_of_number(number.try_into().ok().filter(|_| status == 0)?)
}

/// On NixOS, the loader does not find the driver's library by its name.
fn served_by_nvidia_smi() -> Option<Version> {
    release_in_report(&run_tool(&mut Command::new("nvidia-smi"), TIME_LIMIT).ok()?)
}

/// The GPUs that nvidia-smi names.
pub(crate) fn gpus() -> Vec<Gpu> {
    let question = ["--query-gpu=compute_cap,name,driver_version", "--format=csv,noheader"];
    let answer = run_tool(Command::new("nvidia-smi").args(question), TIME_LIMIT);
    let read = |line: &str| {
        let [arch, name, driver] = <[&str; 3]>::try_from(Vec::from_iter(line.split(", "))).ok()?;
        Some(Gpu { name: name.to_owned(), arch: arch.parse().ok()?, driver: driver.to_owned() })
    };
    answer.unwrap_or_default().lines().filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_header_of_nvidia_smi_gives_its_release() {
        for (report, release) in [
            ("| NVIDIA-SMI 560.35.03  Driver Version: 560.35.03  CUDA Version: 12.6  |", "12.6"),
            ("| NVIDIA-SMI 610.43.02  KMD Version: 610.43.02  CUDA UMD Version: 13.3 |", "13.3"),
            ("CUDA Version : Deprecated\r\nCUDA UMD Version : 13.10\r\n", "13.10"),
            ("| NVIDIA-SMI 535.1  Driver Version: 535.1  CUDA Version: N/A |", ""),
        ] {
            assert_eq!(release_in_report(report), parse_release(release), "{report}");
        }
    }
}
