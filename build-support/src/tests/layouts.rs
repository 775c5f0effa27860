//! One made-up tree for each way in which vendors and distributions lay libraries out.

use super::*;
use Library as L;

#[track_caller]
fn assert_finds(machine: Fake, library: Library, file: &str) {
    assert_eq!(files(&machine.plan(&[library]), library).last(), Some(&file));
}

#[test]
fn distributions() {
    for (include, lib) in [
        ("/usr/include", "/usr/lib/x86_64-linux-gnu"),
        ("/usr/include", "/usr/lib64"),
        ("/opt/cuda/targets/x86_64-linux/include", "/opt/cuda/targets/x86_64-linux/lib"),
        ("/usr/local/cuda/include", "/usr/local/cuda/lib"),
    ] {
        assert_finds(
            Fake::default().toolkit_in(include, lib, "12.9"),
            L::CUBLAS,
            &format!("{lib}/libcublas.so.12"),
        );
    }
    for (include, file) in [
        (
            "/usr/include/x86_64-linux-gnu/openblas-pthread",
            "/usr/lib/x86_64-linux-gnu/openblas-pthread/libopenblas.so.0",
        ),
        ("/usr/include/openblas", "/usr/lib64/libopenblas.so.0"),
    ] {
        assert_finds(Fake::default().openblas_in(include, file), L::OPENBLAS, file);
    }
}

#[test]
fn debians_mkl() {
    let lib = "/usr/lib/x86_64-linux-gnu";
    let machine = Fake::default().mkl_in("/usr/include/mkl", lib, 2020).dir(&format!("{lib}/mkl"));
    assert_finds(machine, L::MKL, &format!("{lib}/libmkl_core.so.2"));
}

#[test]
fn python_environments() {
    for (variable, value, packages) in [
        ("VIRTUAL_ENV", "/e", "/e/lib/python3.13t/site-packages"),
        ("VIRTUAL_ENV", "/e", "/e/lib64/python3.9/site-packages"),
        ("CONDA_PREFIX", "/e", "/e/lib/python3.12/site-packages"),
        ("HOME", "/home/a", "/home/a/.local/lib/python3.12/site-packages"),
        ("UNUSED", "", "/usr/local/lib/python3.12/dist-packages"),
        (
            "CUDA_HOME",
            "/e/lib/python3.12/site-packages/nvidia/cu13",
            "/e/lib/python3.12/site-packages",
        ),
    ] {
        let tree = format!("{packages}/nvidia/cu13");
        let machine =
            Fake::default().toolkit_in(&format!("{tree}/include"), &format!("{tree}/lib"), "13.0");
        assert_finds(
            machine.var(variable, value),
            L::CUBLAS,
            &format!("{tree}/lib/libcublas.so.13"),
        );
    }
}

#[test]
fn the_hpc_sdk() {
    let sdk = "/opt/nvidia/hpc_sdk/Linux_x86_64/25.7";
    let maths = format!("{sdk}/math_libs/12.9/targets/x86_64-linux");
    let machine = Fake::default()
        .toolkit(&format!("{sdk}/cuda/12.9"), "12.9")
        .without(&format!("{sdk}/cuda/12.9/lib64/libcublas.so.12"))
        .without(&format!("{sdk}/cuda/12.9/include/cublas_v2.h"))
        .cublas_in(&format!("{maths}/include"), &format!("{maths}/lib"), 12)
        .link(&format!("{sdk}/math_libs/12.9/include"), "targets/x86_64-linux/include")
        .link(&format!("{sdk}/math_libs/12.9/lib64"), "targets/x86_64-linux/lib")
        .nvcc(&format!("{sdk}/compilers/bin/nvcc"), "12.9");
    let link =
        |machine: Fake, dir| machine.link(&format!("{sdk}/cuda/{dir}"), &format!("12.9/{dir}"));
    let machine = ["bin", "include", "lib64"].into_iter().fold(machine, link);
    for (name, value) in [
        ("UNUSED", String::new()),
        ("NVHPC_ROOT", sdk.into()),
        ("CUDA_HOME", format!("{sdk}/cuda")),
        ("PATH", format!("{sdk}/compilers/bin")),
    ] {
        assert_finds(
            machine.clone().var(name, &value),
            L::CUBLAS,
            &format!("{sdk}/math_libs/12.9/lib64/libcublas.so.12"),
        );
    }
}

#[test]
fn nix_packages_each_part_alone() {
    let machine = Fake::default()
        .toolkit_in("/store/cudart/include", "/store/cudart/lib", "13.0")
        .without("/store/cudart/include/crt")
        .without("/store/cudart/lib/libcublas.so.13")
        .without("/store/cudart/include/cublas_v2.h")
        .text("/store/crt/include/crt/host_defines.h", "")
        .text("/store/cccl/include/cccl/nv/target", "")
        .cublas_in("/store/cublas-include/include", "/store/cublas-lib/lib", 13);
    let includes = ["cudart", "crt", "cccl", "cublas-include"];
    let flags = includes.map(|name| format!("-isystem /store/{name}/include"));
    let plan = machine
        .var("NIX_CFLAGS_COMPILE", &flags.join(" "))
        .var("NIX_LDFLAGS", "-L/store/cudart/lib -L/store/cublas-lib/lib")
        .var("CUDAToolkit_ROOT", "/store/cudart;/store/crt")
        .plan(&[L::CUBLAS]);
    assert_eq!(files(&plan, L::CUBLAS), ["/store/cublas-lib/lib/libcublas.so.13"]);
    assert_eq!(
        plan.get(L::CUDA).unwrap().include_dirs(),
        ["cudart/include", "crt/include", "cccl/include", "cccl/include/cccl"]
            .map(|dir| Path::new("/store").join(dir))
    );
}

#[test]
fn a_part_in_a_prefix_of_its_own_joins_the_toolkit() {
    let machine = Fake::default()
        .toolkit_in("/store/cudart/include", "/store/cudart/lib", "12.9")
        .without("/store/cudart/lib/libcublas.so.12")
        .without("/store/cudart/include/cublas_v2.h")
        .cublas_in("/store/cublas/include", "/store/cublas/lib", 12)
        .var("CMAKE_PREFIX_PATH", "/store/cudart:/store/cublas");
    assert_finds(machine, L::CUBLAS, "/store/cublas/lib/libcublas.so.12");
}

#[test]
fn nixs_wide_openblas_is_no_generic_blas() {
    let machine = Fake::default()
        .text("/store/blas/include/cblas.h", "#include \"openblas_config.h\"\n")
        .text("/store/blas/include/openblas_config.h", "#define OPENBLAS_USE64BITINT\n")
        .library("/store/blas/lib/libcblas.so")
        .var("CMAKE_PREFIX_PATH", "/store/blas");
    assert_says(&machine.failure(&[L::BLAS]), &["it has 64-bit integers"]);
}

#[test]
fn spack() {
    let machine = Fake::default().toolkit("/spack/cuda-12.9-ab3f", "12.9");
    let loaded = machine.var("CMAKE_PREFIX_PATH", "/spack/zlib/.:/spack/cuda-12.9-ab3f/.");
    assert_finds(loaded, L::CUBLAS, "/spack/cuda-12.9-ab3f/lib64/libcublas.so.12");
}

#[test]
fn fedora() {
    let serial =
        Fake::default().openblas_in("/usr/include/openblas", "/usr/lib64/libopenblas.so.0");
    let threaded = "/usr/lib64/libopenblasp.so.0";
    assert_finds(serial.library(threaded), L::OPENBLAS, threaded);
    let flexiblas = "/usr/lib64/libflexiblas.so.3";
    let machine = Fake::default().text("/usr/include/flexiblas/cblas.h", "").library(flexiblas);
    assert_finds(machine, L::BLAS, flexiblas);
}

#[test]
fn pkg_config() {
    let machine = Fake::default()
        .openblas_in("/odd/headers", "/odd/bits/libopenblas.so.0")
        .package("openblas", "/odd/headers", "/odd/bits");
    assert_finds(machine, L::OPENBLAS, "/odd/bits/libopenblas.so.0");
}

#[test]
fn drivers() {
    for dir in ["/usr/lib/wsl/lib", "/run/opengl-driver/lib", "/usr/lib/x86_64-linux-gnu"] {
        let file = format!("{dir}/libcuda.so.1");
        let machine = Fake::default().library(&file);
        assert_finds(machine.clone(), L::CUDA_DRIVER, &file);
        // Only where the loader knows no driver is it led to one.
        let plan = machine.plan(&[L::CUDA_DRIVER]);
        let run_path = run_path(plan);
        assert_eq!(run_path.is_empty(), dir.starts_with("/usr"));
    }
    let jetson = "/usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1";
    let machine = Fake::default()
        .library_with(jetson, |elf| elf.machine = 183)
        .var("TARGET", "aarch64-unknown-linux-gnu");
    assert_finds(machine, L::CUDA_DRIVER, jetson);
}

#[test]
fn older_oneapi() {
    let machine = Fake::default()
        .mkl_in(
            "/opt/intel/oneapi/mkl/2023.2.0/include",
            "/opt/intel/oneapi/mkl/2023.2.0/lib/intel64",
            2023,
        )
        .library("/opt/intel/oneapi/compiler/2023.2.0/linux/compiler/lib/intel64_lin/libiomp5.so");
    assert_eq!(detail(&machine.plan(&[L::MKL]), L::OPENMP, "runtime"), "iomp5");
}

#[test]
fn rocm() {
    let machine = Fake::default()
        .text("/opt/rocm-6.4.1/include/hip/hip_runtime_api.h", "")
        .library("/opt/rocm-6.4.1/lib/libamdhip64.so.6")
        .text("/opt/rocm-6.4.1/include/hipblas/hipblas.h", "")
        .library("/opt/rocm-6.4.1/lib/libhipblas.so.2")
        .link("/opt/rocm", "rocm-6.4.1");
    assert_finds(machine.clone(), L::HIPBLAS, "/opt/rocm/lib/libhipblas.so.2");
    let stale = machine.clone().var("HIP_PATH", "/opt/rocm/hip").var("ROCM_PATH", "/opt/rocm");
    assert_finds(stale, L::HIP, "/opt/rocm/lib/libamdhip64.so.6");
    assert_says(
        &machine.without("/opt/rocm-6.4.1/lib/libamdhip64.so.6").failure(&[L::HIPBLAS]),
        &["it needs hip"],
    );
}

#[test]
fn rocm_is_of_one_release() {
    let hip = |machine: Fake, root: &str, major: u32| {
        machine
            .text(&format!("{root}/include/hip/hip_runtime_api.h"), "")
            .library(&format!("{root}/lib/libamdhip64.so.{major}"))
    };
    let machine = hip(hip(Fake::default(), "/opt/rocm-7.0.0", 7), "/opt/rocm-6.4.1", 6)
        .text("/opt/rocm-6.4.1/include/rocblas/rocblas.h", "")
        .library_with("/opt/rocm-6.4.1/lib/librocblas.so.4", |elf| {
            elf.needed = vec!["libamdhip64.so.6".to_owned()]
        })
        .text("/opt/rocm-6.4.1/include/hipblas/hipblas.h", "")
        .library("/opt/rocm-6.4.1/lib/libhipblas.so.2");
    assert_finds(machine.clone(), L::HIP, "/opt/rocm-7.0.0/lib/libamdhip64.so.7");
    assert_eq!(root(&machine.plan(&[L::HIPBLAS, L::ROCBLAS]), L::HIP), "/opt/rocm-6.4.1");

    let pinned = machine.var("ROCM_PATH", "/opt/rocm-7.0.0");
    assert_says(&pinned.failure(&[L::HIPBLAS]), &["belongs to the ROCm in /opt/rocm-6.4.1"]);
    let mixed = pinned.var("RIGUP_ROCBLAS_ROOT", "/opt/rocm-6.4.1");
    assert_says(
        &mixed.failure(&[L::ROCBLAS]),
        &["has libamdhip64.so.6, and the plan has libamdhip64.so.7"],
    );
}

#[test]
fn windows() {
    let root = "/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.9";
    let machine = Fake::default()
        .toolkit_in(&format!("{root}/include"), &format!("{root}/linux"), "12.9")
        .text(&format!("{root}/lib/x64/cudart.lib"), "")
        .var("TARGET", "x86_64-pc-windows-msvc");
    assert_finds(machine.clone(), L::CUDA, &format!("{root}/lib/x64/cudart.lib"));

    let names = ["mkl_core_dll", "mkl_intel_lp64_dll", "mkl_intel_thread_dll", "libiomp5md"];
    let machine = names
        .iter()
        .fold(machine, |machine, name| machine.text(&format!("/env/Library/lib/{name}.lib"), ""));
    let plan =
        machine.text("/env/Library/include/mkl.h", "").var("CONDA_PREFIX", "/env").plan(&[L::MKL]);
    assert_eq!(files(&plan, L::OPENMP), ["/env/Library/lib/libiomp5md.lib"]);
}

#[test]
fn the_dll_is_that_of_the_headers() {
    let loads = |machine: &Fake| machine.plan(&[L::CUDA]).run_time_files(&[L::CUDA]).unwrap();
    let machine = Fake::default()
        .toolkit_in("/t/include", "/linux", "12.9")
        .text("/t/lib/x64/cudart.lib", "")
        .var("CUDA_PATH", "/t")
        .var("TARGET", "x86_64-pc-windows-msvc");
    assert_says(&loads(&machine).warnings.concat(), &["no DLL of cuda"]);
    let machine = machine.text("/t/bin/x64/cudart64_13.dll", "").text("/t/bin/cudart64_12.dll", "");
    assert_eq!(loads(&machine).objects[0].path, Path::new("/t/bin/cudart64_12.dll"));
}

#[test]
fn the_compilers_variables_may_name_folders_inside_usr() {
    let machine = Fake::default()
        .openblas_in("/usr/include/mine", "/usr/lib/mine/libopenblas.so.0")
        .var("CPATH", "/usr/include/mine")
        .var("LIBRARY_PATH", "/usr/lib/mine");
    assert_finds(machine.clone(), L::OPENBLAS, "/usr/lib/mine/libopenblas.so.0");
    let by_package =
        machine.var("CPATH", "").package("openblas", "/usr/include/mine", "/usr/lib/mine");
    assert_finds(by_package, L::OPENBLAS, "/usr/lib/mine/libopenblas.so.0");
}

#[test]
fn advice_fits_the_target_and_the_version() {
    let debian = Fake::default().text("/etc/debian_version", "");
    for (name, value, library, advice) in [
        ("TARGET", "aarch64-unknown-linux-gnu", L::OPENBLAS, "apt install libopenblas-dev:arm64"),
        ("TARGET", "aarch64-apple-darwin", L::OPENBLAS, "help: set OpenBLAS_HOME"),
        (
            "TARGET",
            "aarch64-unknown-linux-gnu",
            L::CUBLAS,
            "rigup install --target aarch64-unknown-linux-gnu cublas",
        ),
        ("RIGUP_CUDA_VERSION", "12", L::CUBLAS, "cuda-toolkit[cublas]==12.*"),
        ("RIGUP_CUDA_VERSION", "12.4", L::CUDA, "==12.4.*"),
    ] {
        assert_says(&debian.clone().var(name, value).failure(&[library]), &[advice]);
    }
}

#[test]
fn python_outside_a_venv_on_windows() {
    for (packages, variable, value) in [
        ("/Python312/Lib/site-packages", "PATH", "/Python312"),
        ("/Roaming/Python/Python312/site-packages", "APPDATA", "/Roaming"),
    ] {
        let file = format!("{packages}/scipy_openblas32/lib/scipy_openblas.lib");
        let machine = Fake::default()
            .openblas_in(&format!("{packages}/scipy_openblas32/include"), &file)
            .program("/Python312/python", "", Ok(""))
            .var("TARGET", "x86_64-pc-windows-msvc");
        assert_finds(machine.var(variable, value), L::OPENBLAS, &file);
    }
}

#[test]
fn macos() {
    let framework = "/Library/Developer/CommandLineTools/SDKs/MacOSX.sdk/System/Library/Frameworks/Accelerate.framework";
    let machine = Fake::default()
        .text(&format!("{framework}/Accelerate.tbd"), "")
        .text(&format!("{framework}/Frameworks/vecLib.framework/Headers/cblas.h"), "")
        .text("/opt/homebrew/opt/libomp/lib/libomp.dylib", "")
        .var("TARGET", "aarch64-apple-darwin");
    assert_eq!(detail(&machine.plan(&[L::BLAS]), L::BLAS, "provider"), "accelerate");
    assert_finds(machine.clone(), L::OPENMP, "/opt/homebrew/opt/libomp/lib/libomp.dylib");

    let macports = "/opt/local/lib/libomp/libomp.dylib";
    assert_finds(machine.clone().without("/opt/homebrew").text(macports, ""), L::OPENMP, macports);
    let wheel = "/Users/a/Library/Python/3.12/lib/python/site-packages/scipy_openblas32";
    let file = format!("{wheel}/lib/libscipy_openblas.dylib");
    let machine = machine.openblas_in(&format!("{wheel}/include"), &file).var("HOME", "/Users/a");
    assert_finds(machine, L::OPENBLAS, &file);
}

#[test]
fn a_sysroot_moves_the_standard_places() {
    let machine = Fake::default()
        .toolkit("/usr/local/cuda", "13.0")
        .toolkit("/s/usr/local/cuda", "12.9")
        .nvcc("/usr/bin/nvcc", "11.8");
    assert_finds(
        machine.var("RIGUP_SYSROOT", "/s"),
        L::CUDA,
        "/s/usr/local/cuda/lib64/libcudart.so.12",
    );
}
