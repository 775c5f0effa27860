//! Builds and runs the crates that need no real library.

use std::fs;
use std::process::Command;

use compat_driver::{Run, cargo, install, scratch, script, shared_library, write};

#[test]
fn a_build_script() {
    let dir = scratch("build-script");
    let root = install(&dir.join("install"), &["hip", "hipblas"]);
    write(dir.join("install/include/own/own.h"), "#define OWN_MAJOR 1\n#define OWN_MINOR 2\n");
    shared_library(&dir.join("install/lib/libown.so.1"), "int own_answer(void) { return 7; }");
    let cargo_run = || {
        let mut command = cargo("run", "build-script");
        command.env("ROCM_PATH", &root).env("OWN_HOME", &root);
        command
    };
    let program = cargo_run().env("USE_ONEDNN", "0").exits(0);
    // The run path lets it start outside Cargo.
    Command::new(program).env_clear().exits(0);

    // This CMake records its arguments and fails, which ends the build.
    write(dir.join("tree/CMakeLists.txt"), "set(PROJECT_VERSION \"3.9.0\")\n");
    write(dir.join("tree/include/oneapi/dnnl/dnnl.h"), "");
    let log = dir.join("arguments");
    let cmake = script(dir.join("cmake"), &format!("echo \"$*\" >> '{}'; exit 1", log.display()));
    cargo_run()
        .env("CMAKE", cmake)
        .env("RIGUP_ONEDNN_SOURCE", dir.join("tree"))
        .env("RIGUP_ONEDNN_PRIMITIVES", "matmul,eltwise")
        .exits(101);
    let arguments = fs::read_to_string(log).unwrap();
    assert!(arguments.contains("MATMUL") && arguments.contains("ELTWISE"), "{arguments}");
}

#[test]
fn the_runtime_and_the_shared_plan() {
    let root = install(&scratch("runtime"), &["hip", "hipblas"]);
    cargo("run", "runtime").env("ROCM_PATH", root).env_remove("USE_CUSPARSELT").exits(0);
}

/// Cargo refuses to resolve a crate that names a feature that does not exist.
#[test]
fn features_and_links_names() {
    let metadata = cargo("metadata", "features").args(["--format-version", "1"]).json(0);
    let packages = metadata["packages"].as_array().unwrap();
    let package = |name: &str| packages.iter().find(|package| package["name"] == name).unwrap();
    let is_default = |name: &str, feature: &str| {
        package(name)["features"]["default"].as_array().unwrap().contains(&feature.into())
    };
    for library in [
        "cblas",
        "cublas",
        "cuda",
        "cusparselt",
        "mkl",
        "nvrtc",
        "nvtx",
        "onednn",
        "openblas",
        "openmp",
    ] {
        let name = format!("rigup-{library}-sys");
        assert!(is_default(&name, "link"), "{name}");
        assert_eq!(package(&name)["links"], format!("rigup_{library}"));
    }
    assert!(is_default("rigup-kernels", "auto") && is_default("rigup-kernels", "cudarc-11080"));
    assert_eq!(package("rigup-plan")["links"], "rigup_plan");
    assert!(package("rigup")["links"].is_null());
}
