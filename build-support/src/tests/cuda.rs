//! One consistent toolkit.

use super::*;
use Library as L;

const PACKAGES: &str = "/venv/lib/python3.12/site-packages";

#[test]
fn everything_comes_from_cuda_home() {
    let machine = Fake::default()
        .toolkit_in("/usr/include", "/usr/lib/x86_64-linux-gnu", "11.8")
        .nvcc("/usr/bin/nvcc", "11.8")
        .toolkit("/new", "13.0")
        .var("CUDA_HOME", "/new");
    let plan = machine.plan(&[L::NVCC, L::CUBLAS]);
    assert_eq!(files(&plan, L::NVCC), ["/new/bin/nvcc"]);
    assert_eq!(files(&plan, L::CUBLAS), ["/new/lib64/libcublas.so.13"]);
    assert_eq!(plan.get(L::CUDA).unwrap().include_dirs(), [Path::new("/new/include")]);
}

#[test]
fn a_pin_allows_no_other_copy_and_names_it() {
    let machine =
        Fake::default().toolkit("/usr/local/cuda", "13.0").dir("/empty").var("CUDA_HOME", "/empty");
    assert_says(
        &machine.failure(&[L::CUDA]),
        &["/empty, which CUDA_HOME names", "/usr/local/cuda/lib64/libcudart.so.13", "usable"],
    );

    let machine =
        machine.toolkit("/a", "13.0").without("/a/lib64/libcublas.so.13").var("CUDA_HOME", "/a");
    assert_says(
        &machine.failure(&[L::CUBLAS]),
        &["no libcublas.so with it", "CUDA_HOME pins the toolkit"],
    );
}

#[test]
fn unlisted_versions_build_and_rank_by_number() {
    let mut machine = Fake::default().toolkit("/usr/local/cuda-12.9", "12.9");
    for release in ["12.10", "13.99", "14.0"] {
        machine = machine.toolkit(&format!("/usr/local/cuda-{release}"), release);
        assert_eq!(
            machine.plan(&[L::NVCC]).get(L::CUDA).unwrap().version().unwrap().to_string(),
            release
        );
    }
    let machine = machine.link("/usr/local/cuda", "cuda-12.9");
    assert_eq!(root(&machine.plan(&[L::CUDA]), L::CUDA), "/usr/local/cuda");
}

#[test]
fn a_compiler_in_another_prefix_joins_if_the_versions_agree() {
    let machine = Fake::default()
        .toolkit_in("/files/include", "/files/lib", "12.9")
        .var("CUDA_HOME", "/files")
        .var("PATH", "/tools/bin");
    assert_eq!(
        files(&machine.clone().nvcc("/tools/bin/nvcc", "12.9").plan(&[L::NVCC]), L::NVCC),
        ["/tools/bin/nvcc"]
    );
    assert_says(
        &machine.nvcc("/tools/bin/nvcc", "12.4").failure(&[L::NVCC]),
        &["of CUDA 12.4; the toolkit is 12.9"],
    );
}

#[test]
fn the_named_compiler_leads_to_its_toolkit() {
    let machine = Fake::default().toolkit("/usr/local/cuda", "13.0").toolkit("/old", "12.9");
    for value in ["/old/bin/nvcc", "sccache /old/bin/nvcc -ccbin g++"] {
        assert_eq!(root(&machine.clone().var("CUDACXX", value).plan(&[L::CUDA]), L::CUDA), "/old");
    }
}

#[test]
fn a_link_to_nvcc_is_followed() {
    let machine = Fake::default()
        .toolkit("/t", "13.0")
        .link("/links/nvcc", "/t/bin/nvcc")
        .var("PATH", "/links");
    assert_eq!(files(&machine.plan(&[L::NVCC]), L::NVCC), ["/t/bin/nvcc"]);
}

#[test]
fn a_toolkit_that_cannot_serve_the_request_gives_way() {
    let wheel = format!("{PACKAGES}/nvidia/cuda_runtime");
    let machine = Fake::default()
        .toolkit_in(&format!("{wheel}/include"), &format!("{wheel}/lib"), "12.9")
        .toolkit("/usr/local/cuda", "13.0")
        .var("VIRTUAL_ENV", "/venv");
    assert_eq!(root(&machine.plan(&[L::CUDA]), L::CUDA), wheel);
    let plan = machine.plan(&[L::NVCC]);
    assert_eq!(root(&plan, L::CUDA), "/usr/local/cuda");
    assert_says(&plan.explain(L::CUDA), &["no nvcc fits it"]);

    // PyTorch's wheels have headers that do not compile.
    let plan = machine.without(&format!("{wheel}/include/crt")).plan(&[L::CUDA]);
    assert_says(&plan.explain(L::CUDA), &["is in /usr/local/cuda", "includes crt/host_defines.h"]);
}

#[test]
fn parts_of_two_toolkits_are_not_mixed() {
    let machine = Fake::default()
        .toolkit("/usr/local/cuda-12.9", "12.9")
        .without("/usr/local/cuda-12.9/lib64/libcublas.so.12")
        .toolkit("/usr/local/cuda-12.4", "12.4");
    assert_eq!(root(&machine.plan(&[L::CUBLAS]), L::CUDA), "/usr/local/cuda-12.4");
    let plan =
        machine.resolve_request(Request::new().require(L::CUDA).optional(L::CUBLAS)).unwrap();
    assert_says(
        &plan.explain(L::CUBLAS),
        &["is missing", "belongs to the toolkit in /usr/local/cuda-12.4"],
    );
}

#[test]
fn an_add_on_matches_the_major_version() {
    let machine = Fake::default().toolkit("/usr/local/cuda", "13.0");
    let add = |machine: Fake, major| {
        machine.cusparselt_in(
            &format!("/usr/include/libcusparseLt/{major}"),
            &format!("/usr/lib/x86_64-linux-gnu/libcusparseLt/{major}"),
        )
    };
    let only_12 = add(machine, 12);
    assert_says(
        &only_12.failure(&[L::CUSPARSELT]),
        &[
            "for CUDA 12; the toolkit is 13.0",
            "pip install nvidia-cusparselt-cu13, or set CUSPARSELT_ROOT",
        ],
    );
    let plan = add(only_12, 13).plan(&[L::CUSPARSELT]);
    assert_eq!(
        files(&plan, L::CUSPARSELT),
        ["/usr/lib/x86_64-linux-gnu/libcusparseLt/13/libcusparseLt.so.0"]
    );
    assert_eq!(
        plan.get(L::CUSPARSELT).unwrap().include_dirs(),
        [Path::new("/usr/include/libcusparseLt/13")]
    );
}

#[test]
fn the_container_takes_its_add_on_from_the_venv_on_path_and_nothing_else() {
    let wheel = format!("{PACKAGES}/nvidia/cusparselt");
    let machine = Fake::default()
        .toolkit("/usr/local/cuda", "13.0")
        .library_with("/usr/local/cuda/lib64/stubs/libcuda.so", |elf| {
            elf.soname = Some("libcuda.so.1".into())
        })
        .library("/usr/local/cuda/lib64/stubs/libcublas.so")
        .cublas_in(
            &format!("{PACKAGES}/nvidia/cu13/include"),
            &format!("{PACKAGES}/nvidia/cu13/lib"),
            13,
        )
        .cusparselt_in(&format!("{wheel}/include"), &format!("{wheel}/lib"))
        .text("/venv/pyvenv.cfg", "")
        .program("/venv/bin/python3", "", Ok(""))
        .var("PATH", "/venv/bin")
        .var("CUDA_HOME", "/usr/local/cuda")
        .var("LIBRARY_PATH", "/usr/local/cuda/lib64/stubs");
    let for_13 = machine.clone().dir(&format!("{PACKAGES}/nvidia_cusparselt_cu13-0.8.0.dist-info"));
    let plan = for_13.plan(&[L::CUBLAS, L::CUSPARSELT, L::CUDA_DRIVER]);
    assert_eq!(files(&plan, L::CUBLAS), ["/usr/local/cuda/lib64/libcublas.so.13"]);
    assert_eq!(plan.get(L::CUSPARSELT).unwrap().origin(), "python3 on PATH");
    assert_eq!(detail(&plan, L::CUDA_DRIVER, "stub"), "true");
    let run_path = run_path(plan);
    assert_eq!(run_path, [Path::new(&format!("{wheel}/lib")), Path::new("/usr/local/cuda/lib64")]);

    let driver = "/usr/local/nvidia/lib64/libcuda.so.1";
    assert_eq!(
        files(&for_13.library(driver).plan(&[L::CUDA, L::CUDA_DRIVER]), L::CUDA_DRIVER),
        [driver]
    );
    let for_12 = machine.dir(&format!("{PACKAGES}/nvidia_cusparselt_cu12-0.8.0.dist-info"));
    assert_says(&for_12.failure(&[L::CUSPARSELT]), &["for CUDA 12"]);
}

#[test]
fn a_library_without_headers_is_loadable_and_not_buildable() {
    let machine = Fake::default()
        .toolkit("/usr/local/cuda", "13.0")
        .library("/env/lib/libcusparseLt.so.0")
        .var("CONDA_PREFIX", "/env");
    let failure = machine.failure(&[L::CUSPARSELT]);
    assert_says(
        &failure,
        &[
            "rejected  /env/lib/libcusparseLt.so.0 (CONDA_PREFIX): no cusparseLt.h with it",
            "loadable but not buildable",
        ],
    );
}

#[test]
fn headers_and_library_must_be_of_one_major_version() {
    let machine = Fake::default()
        .toolkit("/t", "12.9")
        .library("/t/lib64/libcudart.so.13")
        .var("CUDA_HOME", "/t");
    assert_eq!(files(&machine.plan(&[L::CUDA]), L::CUDA), ["/t/lib64/libcudart.so.12"]);
    assert_says(
        &machine.without("/t/lib64/libcudart.so.12").failure(&[L::CUDA]),
        &["major version 13"],
    );
}

#[test]
fn a_link_to_a_stub_is_a_stub() {
    let machine = Fake::default()
        .library("/usr/local/cuda/lib64/stubs/libcuda.so.1")
        .link("/usr/local/cuda/lib64/libcuda.so.1", "stubs/libcuda.so.1");
    assert_eq!(detail(&machine.plan(&[L::CUDA_DRIVER]), L::CUDA_DRIVER, "stub"), "true");
}

#[test]
fn a_pin_on_cublas_holds_for_cublaslt() {
    let with_lt = |machine: Fake, root: &str| {
        machine
            .toolkit(root, "13.0")
            .text(&format!("{root}/include/cublasLt.h"), "")
            .library(&format!("{root}/lib64/libcublasLt.so.13"))
    };
    let machine = with_lt(with_lt(Fake::default(), "/usr/local/cuda"), "/other")
        .var("RIGUP_CUBLAS_ROOT", "/other");
    assert_eq!(root(&machine.plan(&[L::CUBLAS, L::CUBLASLT]), L::CUBLASLT), "/other");
}

#[test]
fn moved_files_are_found() {
    let machine = Fake::default()
        .toolkit("/usr/local/cuda", "13.0")
        .text("/usr/local/cuda/include/cccl/thrust/version.h", "")
        .text("/usr/local/cuda/include/nvtx3/nvToolsExt.h", "#define NVTX_VERSION 3\n");
    let plan = machine.plan(&[L::CUDA, L::NVTX]);
    assert!(
        plan.get(L::CUDA).unwrap().include_dirs().contains(&"/usr/local/cuda/include/cccl".into())
    );
    assert!(files(&plan, L::NVTX).is_empty());
}

#[test]
fn a_library_for_another_machine_is_rejected() {
    let machine = Fake::default()
        .toolkit("/usr/local/cuda", "13.0")
        .var("TARGET", "aarch64-unknown-linux-gnu");
    assert_says(&machine.failure(&[L::CUDA]), &["built for x86_64; the target is aarch64"]);

    let sbsa = "/usr/local/cuda/targets/sbsa-linux";
    let library = format!("{sbsa}/lib/libcudart.so.13");
    let machine = machine
        .toolkit_in(&format!("{sbsa}/include"), &format!("{sbsa}/lib"), "13.0")
        .library_with(&library, |elf| elf.machine = 183);
    assert_eq!(files(&machine.plan(&[L::CUDA]), L::CUDA), [library]);
}
