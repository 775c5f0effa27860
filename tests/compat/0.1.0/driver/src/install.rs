//! Made-up installs: small real libraries and headers under the names of the real ones.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use crate::{Run, scratch, script, write};

/// A library's name, its headers with their macros, and its files.
type Contents = (&'static str, &'static [(&'static str, &'static str)], &'static [&'static str]);

const MKL_FILES: &[&str] = &[
    "libmkl_core.so.2",
    "libmkl_intel_lp64.so.2",
    "libmkl_intel_ilp64.so.2",
    "libmkl_sequential.so.2",
    "libmkl_gnu_thread.so.2",
    "libmkl_intel_thread.so.2",
    "libmkl_tbb_thread.so.2",
];

const LIBRARIES: &[Contents] = &[
    (
        "cuda",
        &[("cuda_runtime_api.h", "CUDART_VERSION 12090"), ("crt/host_defines.h", "")],
        &["libcudart.so.12"],
    ),
    ("nvcc", &[], &[]),
    ("cuda-driver", &[], &["stubs/libcuda.so"]),
    ("nvrtc", &[("nvrtc.h", "")], &["libnvrtc.so.12"]),
    (
        "cublas",
        &[("cublas_v2.h", ""), ("cublas_api.h", "CUBLAS_VER_MAJOR 12")],
        &["libcublas.so.12"],
    ),
    ("cublaslt", &[("cublasLt.h", "")], &["libcublasLt.so.12"]),
    ("cusparse", &[("cusparse.h", "CUSPARSE_VER_MAJOR 12")], &["libcusparse.so.12"]),
    (
        "cusparselt",
        &[("cusparseLt.h", "CUSPARSELT_VER_MAJOR 0, CUSPARSELT_VER_MINOR 8")],
        &["libcusparseLt.so.0"],
    ),
    (
        "cusolver",
        &[("cusolverDn.h", ""), ("cusolver_common.h", "CUSOLVER_VER_MAJOR 11")],
        &["libcusolver.so.11"],
    ),
    ("curand", &[("curand.h", "CURAND_VER_MAJOR 10")], &["libcurand.so.10"]),
    ("cufft", &[("cufft.h", "CUFFT_VER_MAJOR 11")], &["libcufft.so.11"]),
    ("cudnn", &[("cudnn.h", ""), ("cudnn_version.h", "CUDNN_MAJOR 9")], &["libcudnn.so.9"]),
    ("nccl", &[("nccl.h", "NCCL_MAJOR 2")], &["libnccl.so.2"]),
    ("nvtx", &[("nvtx3/nvToolsExt.h", "NVTX_VERSION 3")], &[]),
    ("cutlass", &[("cutlass/cutlass.h", ""), ("cutlass/version.h", "CUTLASS_MAJOR 4")], &[]),
    (
        "hip",
        &[
            ("hip/hip_runtime_api.h", ""),
            ("hip/hip_version.h", "HIP_VERSION_MAJOR 6, HIP_VERSION_MINOR 4"),
        ],
        &["libamdhip64.so.6"],
    ),
    ("hipblas", &[("hipblas/hipblas.h", "")], &["libhipblas.so.2"]),
    ("openmp", &[("omp.h", "")], &["libiomp5.so", "libgomp.so.1"]),
    ("tbb", &[("oneapi/tbb.h", "")], &["libtbb.so.12"]),
    (
        "mkl",
        &[
            ("mkl.h", ""),
            ("mkl_cblas.h", ""),
            ("mkl_version.h", "__INTEL_MKL__ 2025, __INTEL_MKL_UPDATE__ 3"),
        ],
        MKL_FILES,
    ),
    (
        "openblas",
        &[("openblas_config.h", "OPENBLAS_VERSION \"OpenBLAS 0.3.30\""), ("cblas.h", "")],
        &["libopenblas.so.0"],
    ),
    ("blis", &[("blis.h", "BLIS_VERSION_STRING \"2.0\"")], &["libblis.so.4"]),
    ("blas", &[("cblas.h", "")], &["libcblas.so.3"]),
    (
        "onednn",
        &[("oneapi/dnnl/dnnl.h", ""), ("oneapi/dnnl/dnnl_version.h", "DNNL_VERSION_MAJOR 3")],
        &["libdnnl.so.3"],
    ),
];

/// Compiles C source into a library whose SONAME is its file name.
pub fn shared_library(path: &Path, source: &str) {
    let file = path.with_extension("c");
    write(&file, source);
    let soname = format!("-Wl,-soname,{}", path.file_name().unwrap().display());
    Command::new("cc").args(["-shared", "-fPIC", &soname, "-o"]).arg(path).arg(file).exits(0);
}

/// Installs the named libraries under `root`, and returns it as text. Each file has `answer()`.
pub fn install(root: &Path, names: &[&str]) -> String {
    for name in names {
        let (_, headers, files) = LIBRARIES.iter().find(|library| library.0 == *name).unwrap();
        for (header, macros) in *headers {
            let lines = macros.split_terminator(", ").map(|text| format!("#define {text}\n"));
            write(root.join("include").join(header), &lines.collect::<String>());
        }
        for file in *files {
            let source = "int answer(void) { return 42; } void cblas_sgemm(void) {}";
            shared_library(&root.join("lib").join(file), source);
        }
        if *name == "nvcc" {
            script(root.join("bin/nvcc"), "echo 'Cuda compilation tools, release 12.9, V12.9.86'");
        }
    }
    root.to_str().unwrap().to_owned()
}

/// The root of an install that has every library for Linux, and the names of those libraries.
pub fn everything() -> (&'static str, Vec<&'static str>) {
    static ROOT: OnceLock<String> = OnceLock::new();
    let names: Vec<&str> = LIBRARIES.iter().map(|library| library.0).collect();
    (ROOT.get_or_init(|| install(&scratch("everything"), &names)), names)
}
