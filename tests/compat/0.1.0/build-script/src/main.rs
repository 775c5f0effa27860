//! Checks the cfgs and the link lines that the build script printed, and prints its own path.
#![deny(unexpected_cfgs)]

unsafe extern "C" {
    safe fn both_answers() -> i32;
}

// Every library's cfg is declared, and only those of the plan are set.
const _: () = assert!(cfg!(all(rigup_hip, rigup_own)));
const _: () = assert!(!cfg!(any(
    rigup_cuda,
    rigup_nvcc,
    rigup_cuda_driver,
    rigup_nvrtc,
    rigup_cublas,
    rigup_cublaslt,
    rigup_cusparse,
    rigup_cusparselt,
    rigup_cusolver,
    rigup_curand,
    rigup_cufft,
    rigup_cudnn,
    rigup_nccl,
    rigup_nvtx,
    rigup_cutlass,
    rigup_hipblas,
    rigup_openmp,
    rigup_tbb,
    rigup_mkl,
    rigup_openblas,
    rigup_blis,
    rigup_accelerate,
    rigup_blas,
    rigup_onednn,
)));

fn main() {
    assert_eq!(both_answers(), 49);
    print!("{}", std::env::current_exe().unwrap().display());
}
