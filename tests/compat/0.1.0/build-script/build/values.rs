//! The behaviour of the types that need no installed library.

use rigup::{Arch, ErrorKind, Library, Version};

const LIBRARIES: [(Library, &str); 25] = [
    (Library::CUDA, "cuda"),
    (Library::NVCC, "nvcc"),
    (Library::CUDA_DRIVER, "cuda-driver"),
    (Library::NVRTC, "nvrtc"),
    (Library::CUBLAS, "cublas"),
    (Library::CUBLASLT, "cublaslt"),
    (Library::CUSPARSE, "cusparse"),
    (Library::CUSPARSELT, "cusparselt"),
    (Library::CUSOLVER, "cusolver"),
    (Library::CURAND, "curand"),
    (Library::CUFFT, "cufft"),
    (Library::CUDNN, "cudnn"),
    (Library::NCCL, "nccl"),
    (Library::NVTX, "nvtx"),
    (Library::CUTLASS, "cutlass"),
    (Library::HIP, "hip"),
    (Library::HIPBLAS, "hipblas"),
    (Library::OPENMP, "openmp"),
    (Library::TBB, "tbb"),
    (Library::MKL, "mkl"),
    (Library::OPENBLAS, "openblas"),
    (Library::BLIS, "blis"),
    (Library::ACCELERATE, "accelerate"),
    (Library::BLAS, "blas"),
    (Library::ONEDNN, "onednn"),
];

pub fn libraries() {
    for (library, name) in LIBRARIES {
        assert_eq!((library.name(), library.to_string().as_str()), (name, name));
        assert_eq!(name.parse::<Library>().unwrap(), library);
        assert!(Library::all().any(|known| known == library));
    }
    let position = |library| Library::all().position(|known| known == library);
    assert!(position(Library::CUDA) < position(Library::CUBLAS));
    assert!(position(Library::CUBLAS) < position(Library::CUSOLVER));
    assert_eq!("no-such-library".parse::<Library>().unwrap_err().kind(), ErrorKind::Input);
}

pub fn versions() {
    let version: Version = "12.9".parse().unwrap();
    assert_eq!((version.major(), version.minor(), version.patch()), (12, 9, 0));
    assert_eq!(version.to_string(), "12.9");
    assert_eq!(version, Version::new(12, 9, 0));
    assert!(version < Version::new(12, 10, 0));
    for (bounds, matches) in [("12", true), ("12.8", false), (">=12.4, <13", true), (">13", false)]
    {
        assert_eq!(Version::new(12, 9, 1).matches(bounds).unwrap(), matches, "{bounds}");
    }
    assert_eq!(version.matches("twelve").unwrap_err().kind(), ErrorKind::Input);
    assert_eq!("twelve".parse::<Version>().unwrap_err().kind(), ErrorKind::Input);
}

pub fn archs() {
    for text in ["80", "8.0", "sm_80", "compute_80", "80-real", "80-virtual", "8.0+PTX"] {
        assert_eq!(text.parse::<Arch>().unwrap(), Arch::new(8, 0), "{text}");
    }
    let hopper: Arch = "90a".parse().unwrap();
    assert_eq!((hopper.major(), hopper.minor(), hopper.suffix()), (9, 0, Some('a')));
    assert_eq!(hopper.to_string(), "90a");
    assert!(hopper < Arch::new(12, 0));
    assert_eq!("eighty".parse::<Arch>().unwrap_err().kind(), ErrorKind::Input);
}
