//! Every documented variable that decides which libraries are chosen. `crates.rs`, `bindings.rs` and
//! `kernels.rs` have those that only a build reads.

use std::path::Path;

use compat_driver::{Run, everything, fails, find, install, rigup, scratch, write};

const CUDA_PINS: &[&str] =
    &["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR"];

const PINS: &[(&str, &[&str])] = &[
    ("cuda", CUDA_PINS),
    ("cusparselt", &["CUSPARSELT_ROOT", "CUSPARSELT_ROOT_DIR"]),
    ("cudnn", &["CUDNN_ROOT", "CUDNN_ROOT_DIR", "CUDNN_PATH", "CUDNN_HOME"]),
    ("nccl", &["NCCL_ROOT", "NCCL_ROOT_DIR", "NCCL_HOME"]),
    ("cutlass", &["CUTLASS_DIR", "CUTLASS_PATH", "CUTLASS_ROOT"]),
    ("hip", &["ROCM_PATH", "HIP_PATH"]),
    ("openmp", &["OpenMP_ROOT"]),
    ("tbb", &["TBBROOT", "TBB_ROOT"]),
    ("mkl", &["MKLROOT", "MKL_ROOT"]),
    ("openblas", &["OpenBLAS_HOME", "OpenBLAS_ROOT", "OPENBLAS_ROOT"]),
    ("blis", &["BLIS_HOME", "BLIS_ROOT"]),
    ("onednn", &["DNNLROOT", "DNNL_ROOT"]),
];

fn capitals(library: &str) -> String {
    library.to_uppercase().replace('-', "_")
}

/// The variables, after one that activates an environment with every library.
fn activated<'a>(variables: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    [&[("CONDA_PREFIX", everything().0)], variables].concat()
}

#[test]
fn a_pin_allows_no_other_place() {
    let (root, empty) = (everything().0, scratch("empty"));
    for (library, pins) in PINS {
        for pin in *pins {
            assert_eq!(find(library, &activated(&[(pin, root)]))["origin"], *pin);
            fails(library, &activated(&[(pin, empty.to_str().unwrap())]), 1);
        }
    }
    for library in ["nvrtc", "cublas", "cublaslt", "cusparse", "cusolver", "curand", "cufft"] {
        assert_eq!(find(library, &[("CUDA_HOME", root)])["origin"], "CUDA_HOME");
    }
    for pin in ["NVCC", "CUDACXX"] {
        assert_eq!(find("nvcc", &[(pin, &format!("{root}/bin/nvcc"))])["origin"], pin);
    }
}

#[test]
fn headers_and_files_can_be_pinned_apart() {
    for (library, variable, path) in [
        ("cusparselt", "CUSPARSELT_INCLUDE_DIR", "include"),
        ("cusparselt", "CUSPARSELT_LIBRARY", "lib/libcusparseLt.so.0"),
        ("cudnn", "CUDNN_INCLUDE_DIR", "include"),
        ("cudnn", "CUDNN_LIBRARY", "lib/libcudnn.so.9"),
        ("cudnn", "CUDNN_LIB_DIR", "lib"),
        ("nccl", "NCCL_INCLUDE_DIR", "include"),
        ("nccl", "NCCL_LIBRARY", "lib/libnccl.so.2"),
        ("nccl", "NCCL_LIB_DIR", "lib"),
    ] {
        let root = install(&scratch("apart"), &[library]);
        let found = find(library, &activated(&[(variable, &format!("{root}/{path}"))]));
        assert_eq!(found["include_dirs"][0], format!("{root}/include"), "{variable}");
        assert!(found["files"][0].as_str().unwrap().starts_with(&root), "{variable}");
    }
}

#[test]
fn a_hint_only_goes_first() {
    for (library, hint, subfolder) in [
        ("cuda", "NVHPC_ROOT", "cuda/12.9"),
        ("nvtx", "NVTOOLSEXT_PATH", ""),
        ("openmp", "CMPLR_ROOT", ""),
        ("openmp", "ONEAPI_ROOT", "compiler/latest"),
        ("tbb", "ONEAPI_ROOT", "tbb/latest"),
        ("tbb", "MKLROOT", ""),
        ("mkl", "ONEAPI_ROOT", "mkl/latest"),
        ("openblas", "VCPKG_ROOT", "installed/x64-windows"),
        ("onednn", "ONEAPI_ROOT", "dnnl/latest"),
    ] {
        let dir = scratch("hint");
        let variables = activated(&[(hint, dir.to_str().unwrap())]);
        assert_eq!(find(library, &variables)["origin"], "CONDA_PREFIX");
        install(&dir.join(subfolder), &[library]);
        assert_eq!(find(library, &variables)["origin"], hint);
    }

    let sdk = scratch("sdk");
    let framework = sdk.join("System/Library/Frameworks/Accelerate.framework");
    write(framework.join("Accelerate.tbd"), "--- !tapi-tbd\n");
    write(framework.join("Frameworks/vecLib.framework/Headers/cblas.h"), "");
    let mut command = rigup(&["accelerate", "--json", "--target", "aarch64-apple-darwin"]);
    assert_eq!(command.env("SDKROOT", sdk).json(0)["libraries"]["accelerate"]["origin"], "SDKROOT");
}

#[test]
fn environments_and_search_paths_lead_to_libraries() {
    let root = everything().0;
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX", "CMAKE_PREFIX_PATH"] {
        assert_eq!(find("hip", &[(variable, root)])["origin"], variable);
    }
    let (include, lib) = (format!("{root}/include"), format!("{root}/lib"));
    let found = find("hip", &[("CPATH", &include), ("LIBRARY_PATH", &lib)]);
    assert_eq!(found["files"][0], format!("{lib}/libamdhip64.so.6"));
    assert_eq!(find("cuda", &[("PATH", &format!("{root}/bin:/usr/bin:/bin"))])["root"], root);
}

#[test]
fn each_library_has_its_own_variables() {
    let (root, names) = everything();
    for library in names {
        let [pin, version, link, switch, own_switch] =
            ["RIGUP_{}_ROOT", "RIGUP_{}_VERSION", "RIGUP_{}_LINK", "USE_{}", "RIGUP_USE_{}"]
                .map(|pattern| pattern.replace("{}", &capitals(library)));
        assert_eq!(find(library, &activated(&[(&pin, root)]))["origin"], pin);
        // The bounds on `blas` apply to the generic library.
        fails(library, &activated(&[(&version, "9999"), ("RIGUP_BLAS", "generic")]), 1);
        fails(library, &activated(&[(&link, "nonsense")]), 2);
        fails(library, &activated(&[(&switch, "0")]), 1);
        find(library, &activated(&[(&switch, "0"), (&own_switch, "1")]));
    }
    assert_eq!(find("hip", &activated(&[("RIGUP_HIP_VERSION", ">=6.1, <7")]))["version"], "6.4");
}

#[test]
fn switches_have_several_spellings() {
    for (library, alias) in [
        ("cuda", "USE_CUDART"),
        ("openmp", "USE_OMP"),
        ("blas", "USE_CBLAS"),
        ("onednn", "USE_MKLDNN"),
        ("onednn", "USE_DNNL"),
    ] {
        fails(library, &activated(&[(alias, "0")]), 1);
    }
    for value in ["0", "off", "False", "NO"] {
        fails("hip", &activated(&[("USE_HIP", value)]), 1);
    }
    // With no names every library is optional, until a switch requires it.
    for value in ["1", "on", "True", "YES"] {
        rigup(&[]).env("USE_VECLIB", value).exits(1);
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let root = everything().0;
    let (home, name) = root.rsplit_once('/').unwrap();
    let [bin, lib, include] = ["bin", "lib", "include"].map(|dir| format!("{root}/{dir}"));
    for value in [bin, lib, include, format!(" \"{root}\" "), format!("~/{name}")] {
        assert_eq!(find("hip", &[("ROCM_PATH", &value), ("HOME", home)])["root"], root);
    }
    assert_eq!(find("hip", &activated(&[("ROCM_PATH", "")]))["origin"], "CONDA_PREFIX");
}

#[test]
fn roots_may_name_a_target() {
    let target = rigup(&["--json"]).json(0)["target"].as_str().unwrap().replace('-', "_");
    let sysroot = scratch("sysroot");
    let root = install(&sysroot.join("opt/rocm"), &["hip"]);
    for variable in ["RIGUP_SYSROOT".to_owned(), format!("RIGUP_SYSROOT_{target}")] {
        let found = find("hip", &[(&variable, sysroot.to_str().unwrap())]);
        assert_eq!([&found["root"], &found["origin"]], [&root, "standard place"]);
    }
    assert_eq!(find("hip", &[(&format!("RIGUP_HIP_ROOT_{target}"), &root)])["root"], root);
}

#[test]
fn link_modes() {
    let root = install(&scratch("link"), &["openblas"]);
    let archive = Path::new(&root).join("lib/libopenblas.a");
    let mut build = std::process::Command::new("sh");
    build.args(["-c", "cc -c libopenblas.so.c && ar rcs libopenblas.a libopenblas.so.o"]);
    build.current_dir(archive.parent().unwrap()).exits(0);
    for variable in ["RIGUP_LINK", "RIGUP_OPENBLAS_LINK"] {
        for mode in ["shared", "pinned", "static"] {
            let found = find("openblas", &[("OPENBLAS_ROOT", &root), (variable, mode)]);
            assert_eq!(found["link"], mode);
            assert_eq!(found["files"][0] == archive.to_str().unwrap(), mode == "static");
        }
    }
}

#[test]
fn blas_providers() {
    let details =
        |variable, value| find("blas", &activated(&[(variable, value)]))["details"].take();
    for variable in ["RIGUP_BLAS", "BLAS", "BLA_VENDOR"] {
        for provider in ["mkl", "openblas", "blis", "generic"] {
            assert_eq!(details(variable, provider)["provider"], provider);
        }
        fails("blas", &activated(&[(variable, "accelerate")]), 1);
    }
    assert_eq!(details("BLA_VENDOR", "FLAME")["provider"], "blis");
    let intel = details("BLA_VENDOR", "Intel10_64ilp_seq");
    assert_eq!([&intel["provider"], &intel["interface"]], ["mkl", "ilp64"]);
}

#[test]
fn mkl_layers() {
    let details = |variable, value| find("mkl", &activated(&[(variable, value)]))["details"].take();
    for variable in ["RIGUP_MKL_THREADING", "MKL_THREADING_LAYER"] {
        for threading in ["sequential", "gnu", "intel", "tbb"] {
            assert_eq!(details(variable, threading)["threading"], threading);
        }
    }
    for variable in ["RIGUP_BLAS_INTERFACE", "MKL_INTERFACE_LAYER"] {
        for interface in ["lp64", "ilp64"] {
            assert_eq!(details(variable, interface)["interface"], interface);
        }
    }
}
