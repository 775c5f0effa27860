//! Compiles the `kernels` crate with a real nvcc, under each variable that is documented for that.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::UNIX_EPOCH;

use compat_driver::{Run, cargo, scratch, script};

/// In order of precedence.
const ARCHITECTURES: [(&str, &str); 4] = [
    ("RIGUP_CUDA_ARCHS", "90"),
    ("CUDAARCHS", "89"),
    ("TORCH_CUDA_ARCH_LIST", "8.6"),
    ("CUDA_COMPUTE_CAP", "80"),
];

/// `cargo run`, with the variables for architectures from the `first` on.
fn cargo_run(first: usize, cache: &Path) -> Command {
    let mut command = cargo("run", "kernels");
    for (index, (name, value)) in ARCHITECTURES.into_iter().enumerate() {
        command.env(name, if index < first { "" } else { value });
    }
    command.env("RIGUP_CACHE_DIR", cache);
    command
}

#[track_caller]
fn assert_prints(command: &mut Command, phrases: &[&str]) {
    let output = command.exits(0);
    for phrase in phrases {
        assert!(output.contains(phrase), "no {phrase:?} in:\n{output}");
    }
}

fn size_of_files(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size_of_files(&entry.unwrap().path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |metadata| metadata.len()),
    }
}

/// These builds are one test because they are of one crate, and so cannot run at the same time.
#[test]
fn variables_and_outputs() {
    let dir = scratch("kernels");
    let host = script(dir.join("g++"), "exec g++ -DFROM_HOST_COMPILER \"$@\"");
    let launched = dir.join("launched");
    let body = format!("touch '{}'; exec \"$@\"", launched.display());
    let launcher = script(dir.join("launcher"), &body);
    // This makes the source differ from that of any earlier run, so that it has to be compiled.
    let unique = || format!("-DUNIQUE={}", UNIX_EPOCH.elapsed().unwrap().as_nanos());

    assert_prints(
        cargo_run(0, &dir.join("used"))
            .env("CUDAHOSTCXX", &host)
            .env("RIGUP_NVCC_LAUNCHER", &launcher)
            .env("CUDAFLAGS", format!("-DFROM_CUDAFLAGS {}", unique()))
            .env("NVCC_PREPEND_FLAGS", "-DFROM_PREPEND_FLAGS")
            .env("NVCC_APPEND_FLAGS", "-DFROM_APPEND_FLAGS")
            .env("CXXFLAGS", "-DFROM_CXXFLAGS")
            .env("RIGUP_JOB_MEMORY", "1G"),
        &[
            "archs: 90\n",
            "from_host_compiler",
            "from_cudaflags",
            "from_prepend_flags",
            "from_append_flags",
            "from_cxxflags",
        ],
    );
    assert!(size_of_files(&dir.join("used")) > 0);
    fs::remove_file(&launched).expect("RIGUP_NVCC_LAUNCHER was not run");

    assert_prints(
        cargo_run(1, &dir.join("off"))
            .env("NVCC_CCBIN", &host)
            .env("CMAKE_CUDA_COMPILER_LAUNCHER", &launcher)
            .env("CUDAFLAGS", unique())
            .env("RIGUP_CACHE", "0"),
        &["archs: 89\n", "from_host_compiler"],
    );
    assert_eq!(size_of_files(&dir.join("off")), 0);
    assert!(launched.exists(), "CMAKE_CUDA_COMPILER_LAUNCHER was not run");

    assert_prints(
        cargo_run(2, &dir.join("used")).env("CXX", &host).env("RIGUP_CACHE_SIZE", "1G"),
        &["archs: 86\n", "from_host_compiler"],
    );
    for size in ["RIGUP_CACHE_SIZE", "RIGUP_JOB_MEMORY"] {
        cargo_run(3, &dir.join("used")).env(size, "nonsense").exits(101);
    }

    // With `-vv`, Cargo prints the directives of the build script.
    assert_prints(
        cargo_run(3, &dir.join("used"))
            .args(["-vv", "--features=every-output"])
            .env("CXXSTDLIB", "supc++"),
        &["archs: 80\n", "=supc++"],
    );
}
