//! Uses what each -sys crate adds to the names of C, and a function from each header that it binds.

use std::ffi::{CStr, c_int};

use rigup_cblas_sys as cblas;
use rigup_cublas_sys as cublas;
use rigup_cuda_sys as cuda;
use rigup_cusparselt_sys as cusparselt;
use rigup_mkl_sys as mkl;
use rigup_nvrtc_sys as nvrtc;
use rigup_nvtx_sys as nvtx;
use rigup_onednn_sys as onednn;
use rigup_openblas_sys as openblas;
use rigup_openmp_sys as openmp;

include!(concat!(env!("OUT_DIR"), "/own.rs"));

/// Calls a function at the root of its crate, or in the `load` module, where it returns a `Result`.
macro_rules! call {
    ($sys:ident::$function:ident($($argument:expr),*)) => {{
        // SAFETY: each caller passes what the C function documents.
        #[cfg(feature = "link")]
        let value = unsafe { $sys::$function($($argument),*) };
        // SAFETY: as above.
        #[cfg(feature = "load")]
        let value = Result::<_, $sys::load::Error>::unwrap(unsafe { $sys::load::$function($($argument),*) });
        value
    }};
}

/// Checks the items that every -sys crate has.
macro_rules! shared_items {
    ($($sys:ident: $variable:literal),*) => {$({
        const VERSION: Option<&str> = $sys::VERSION;
        assert_eq!(VERSION, Some(env!($variable)));
        // Every crate has the same error types, so one `?` serves them all.
        #[cfg(feature = "load")]
        {
            let opened: Result<(), cuda::load::Error> = $sys::load::open();
            let kind: Option<$sys::load::ErrorKind> = opened.err().map(|error| error.kind());
            assert_eq!(kind, None);
        }
    })*};
}

fn main() {
    shared_items!(
        cblas: "CBLAS_VERSION",
        cublas: "CUBLAS_VERSION",
        cuda: "CUDA_VERSION",
        cusparselt: "CUSPARSELT_VERSION",
        mkl: "MKL_VERSION",
        nvrtc: "NVRTC_VERSION",
        nvtx: "NVTX_VERSION",
        onednn: "ONEDNN_VERSION",
        openblas: "OPENBLAS_VERSION",
        openmp: "OPENMP_VERSION"
    );
    assert!(mkl::VERSION.unwrap().starts_with(&__INTEL_MKL__.to_string()));
    gpu_libraries();
    cpu_libraries();
}

fn gpu_libraries() {
    // Status codes are newtypes, other enums are integers, and structs have a default.
    let name = call!(cuda::cudaGetErrorName(cuda::cudaError(2)));
    // SAFETY: the function returns a constant C string.
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"cudaErrorMemoryAllocation");
    let _: [u32; 2] = [cuda::cudaMemcpyHostToDevice, cuda::CUDA_R_32F];
    assert_eq!(cuda::cuComplex::default().x, 0.0);

    // The crates of the CUDA libraries have the runtime's types too.
    let _: [cuda::cudaError; 2] = [cublas::cudaSuccess, cusparselt::cudaSuccess];
    let mut number: c_int = -1;
    let status = call!(cublas::cublasGetProperty(cublas::MAJOR_VERSION, &mut number));
    assert_eq!((status, status.0), (cublas::CUBLAS_STATUS_SUCCESS, 0));
    assert_eq!(call!(cublas::cublasLtGetVersion()) / 10_000, number as usize);
    // This name is a macro in C, which stands for `cublasDestroy_v2`.
    let _ = |handle: cublas::cublasHandle_t| call!(cublas::cublasDestroy(handle));

    let status = call!(cusparselt::cusparseLtGetProperty(cusparselt::MINOR_VERSION, &mut number));
    assert_eq!((status, status.0), (cusparselt::CUSPARSE_STATUS_SUCCESS, 0));
    let status = call!(nvrtc::nvrtcVersion(&mut number, &mut 0));
    assert_eq!((status, status.0), (nvrtc::NVRTC_SUCCESS, 0));
    call!(nvtx::nvtxRangePushA(c"range".as_ptr()));
    call!(nvtx::nvtxRangePop());
}

fn cpu_libraries() {
    let x = [3.0f32, 4.0];
    let x = x.as_ptr();
    let length: mkl::MKL_INT = 2;
    assert_eq!(call!(mkl::cblas_sdot(length, x, 1, x, 1)), 25.0);
    let length: cblas::BlasInt = 2;
    assert_eq!(call!(cblas::cblas_sdot(length, x, 1, x, 1)), 25.0);
    let length: openblas::BlasInt = 2;
    assert_eq!(call!(openblas::cblas_sdot(length, x, 1, x, 1)), 25.0);
    let _: [u32; 3] = [mkl::CblasRowMajor, cblas::CblasNoTrans, openblas::CblasNoTrans];
    assert!(call!(openblas::openblas_get_num_threads()) > 0);

    let (mut square, mut root) = (16.0, 0.0);
    call!(mkl::vdSqrt(1, &square, &mut root));
    assert_eq!(call!(mkl::LAPACKE_dpotrf(101, b'L' as _, 1, &mut square, 1)), 0);
    assert_eq!((square, root), (4.0, 4.0));
    assert!(call!(mkl::mkl_get_max_threads()) > 0);

    let name = call!(onednn::dnnl_status2str(onednn::dnnl_status_t(onednn::dnnl_success.0)));
    // SAFETY: the function returns a constant C string.
    assert_eq!(unsafe { CStr::from_ptr(name) }, c"success");
    assert!(!call!(onednn::dnnl_version()).is_null());
    call!(openmp::omp_set_num_threads(3));
    assert_eq!(call!(openmp::omp_get_max_threads()), 3);
}
