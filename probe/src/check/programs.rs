//! A small C program for each library. Each makes a real call that needs no GPU.

use rigup::Found;

/// The source of the program for `found`, which prints what it saw and fails if that is wrong.
pub(super) fn source(found: &Found) -> String {
    let (header, body) = match found.library().name() {
        "cuda" => ("cuda_runtime_api.h", "int v = 0, d = 0; cudaRuntimeGetVersion(&v); cudaDriverGetVersion(&d);
            printf(\"runtime %d, driver %d\", v ? v : CUDART_VERSION, d);".to_owned()),
        "cuda-driver" => ("stddef.h", "extern int cuDriverGetVersion(int *); int v = 0;
            if (cuDriverGetVersion(&v)) return 1; printf(\"serves CUDA %d.%d\", v / 1000, v % 1000 / 10);".to_owned()),
        "nvrtc" => ("nvrtc.h", "nvrtcProgram p; nvrtcCreateProgram(&p, \"__global__ void k() {}\", \"k.cu\", 0, 0, 0);
            if (nvrtcCompileProgram(p, 0, 0)) return 1; printf(\"compiles a kernel\");".to_owned()),
        "nvjitlink" => ("nvJitLink.h", "nvJitLinkHandle h; const char *o[] = {\"-arch=sm_80\"};
            if (nvJitLinkCreate(&h, 1, o)) return 1; printf(\"makes a linker\");".to_owned()),
        "nvml" => ("stddef.h", "extern const char *nvmlErrorString(int); printf(\"names status 0 %s\", nvmlErrorString(0));".to_owned()),
        // On a machine without a driver, every function of CUPTI 13 returns this one error.
        "cupti" => ("cupti_version.h", "uint32_t v; int status = cuptiGetVersion(&v);
            if (!status) printf(\"reports %u\", v);
            else if (status == CUPTI_ERROR_UNKNOWN && !fopen(\"/proc/driver/nvidia/version\", \"r\")) printf(\"loads, and needs a driver\");
            else { printf(\"fails with status %d\", status); return 1; }".to_owned()),
        "cublas" => ("cublas_v2.h", property("cublas")),
        "cublaslt" => ("cublasLt.h", property("cublasLt")),
        "cusparse" => ("cusparse.h", property("cusparse")),
        "cusolver" => ("cusolverDn.h", property("cusolver")),
        "curand" => ("curand.h", property("curand")),
        "cufft" => ("cufft.h", property("cufft")),
        // Some of its headers are C++, and some need another package's.
        "cusparselt" => ("library_types.h", format!("extern int cusparseLtGetProperty(libraryPropertyType, int *); {}", property("cusparseLt"))),
        "cudnn" => ("stddef.h", "extern size_t cudnnGetVersion(void); printf(\"reports %zu\", cudnnGetVersion());".to_owned()),
        "nccl" => ("nccl.h", "int v; if (ncclGetVersion(&v)) return 1; printf(\"reports %d\", v);".to_owned()),
        "nvtx" => ("nvtx3/nvToolsExt.h", "nvtxRangePushA(\"check\"); nvtxRangePop(); printf(\"opens a range\");".to_owned()),
        "hip" => ("hip/hip_runtime_api.h", "printf(\"names error 0 %s\", hipGetErrorName(hipSuccess));".to_owned()),
        "rocblas" => ("rocblas/rocblas.h", "char v[256]; if (rocblas_get_version_string(v, sizeof v)) return 1; printf(\"reports %s\", v);".to_owned()),
        "hipblas" => ("stddef.h", "extern const char *hipblasStatusToString(int); printf(\"names status 0 %s\", hipblasStatusToString(0));".to_owned()),
        "tbb" => ("stddef.h", "extern const char *TBB_runtime_version(void); printf(\"reports %s\", TBB_runtime_version());".to_owned()),
        "openmp" => ("stddef.h", "int n = 0;\n#pragma omp parallel num_threads(2) reduction(+ : n)\nn++;
            printf(\"runs %d threads\", n); if (n < 1) return 1;".to_owned()),
        "onednn" => ("dnnl.h", product("dnnl_sgemm('N', 'N', N, N, N, 1, a, N, a, N, 0, c, N)")),
        "onnxruntime" => ("stddef.h", "struct Base { void *api; const char *(*version)(void); };
            extern const struct Base *OrtGetApiBase(void); printf(\"reports %s\", OrtGetApiBase()->version());".to_owned()),
        // Its interface is C++, apart from the functions that compiled models call.
        "libtorch" => ("stddef.h", "extern int aoti_torch_dtype_float32(void);
            printf(\"numbers float32 as %d\", aoti_torch_dtype_float32());".to_owned()),
        "mkl" | "openblas" | "blis" | "accelerate" | "nvpl" | "flexiblas" | "blas" => blas(found),
        "lapack" => lapack(found),
        _ => ("stddef.h", "printf(\"has nothing to call\");".to_owned()),
    };
    format!("#include <stdio.h>\n#include <{header}>\nint main(void) {{\n{body}\nreturn 0;\n}}\n")
}

/// Reads the driver's version from the output of the program for `cuda`, which ends with it.
pub(super) fn driver_version(output: &str) -> Option<u32> {
    output.rsplit(' ').next()?.parse().ok()
}

fn property(prefix: &str) -> String {
    format!(
        "int a, b; if ({prefix}GetProperty(MAJOR_VERSION, &a) || {prefix}GetProperty(MINOR_VERSION, &b)) return 1; printf(\"reports %d.%d\", a, b);"
    )
}

fn blas(found: &Found) -> (&'static str, String) {
    let header = match found.detail("provider").unwrap_or(found.library().name()) {
        "mkl" => "mkl_cblas.h",
        "blis" => "blis.h",
        "nvpl" => "nvpl_blas_cblas.h",
        _ => "cblas.h",
    };
    let [prefix, suffix] =
        ["symbol_prefix", "symbol_suffix"].map(|key| found.detail(key).unwrap_or_default());
    (
        header,
        product(&format!(
            "{prefix}cblas_sgemm{suffix}(CblasRowMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, a, N, a, N, 0, c, N)"
        )),
    )
}

/// It uses the Fortran interface, which every LAPACK has. A small 64-bit integer reads the same at
/// either width on the little-endian processors.
fn lapack(found: &Found) -> (&'static str, String) {
    let [prefix, suffix] =
        ["symbol_prefix", "symbol_suffix"].map(|key| found.detail(key).unwrap_or_default());
    let dgesv = format!("{prefix}dgesv_{suffix}");
    let body = format!(
        "extern void {dgesv}(void *, void *, void *, void *, void *, void *, void *, void *);
        long long n = 2, one = 1, pivots[2], info = 0; double a[] = {{2, 0, 0, 4}}, b[] = {{2, 16}};
        {dgesv}(&n, &one, a, &n, pivots, b, &n, &info);
        if (info || b[0] != 1 || b[1] != 4) {{ printf(\"a solution is wrong\"); return 1; }}
        printf(\"solves rightly\");"
    );
    ("stddef.h", body)
}

/// Large enough to be threaded, since two OpenMP runtimes go wrong only then.
fn product(call: &str) -> String {
    format!(
        "enum {{ N = 512 }}; static float a[N * N], c[N * N]; for (int i = 0; i < N * N; i++) a[i] = 1;\n{call};
        for (int i = 0; i < N * N; i++) if (c[i] != N) {{ printf(\"a product is wrong\"); return 1; }}
        printf(\"multiplies rightly\");"
    )
}
