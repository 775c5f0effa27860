//! Records for the CPU libraries and their threading runtimes.

use super::VersionIn::{FileName, Macros, Text};
use super::{Record, Role, packages};

pub(crate) const OPENMP: Record = Record {
    aliases: &["omp"],
    role: Role::OpenMp,
    // A runtime can be linked without its header, so this one is optional.
    headers: &["omp.h"],
    version: &[Macros("omp.h", &["KMP_VERSION_MAJOR", "KMP_VERSION_MINOR"]), FileName],
    // Each is a candidate of its own.
    libraries: &["iomp5", "gomp", "omp"],
    force_link: true,
    pins: &["OpenMP_ROOT"],
    hints: &[("CMPLR_ROOT", &[""]), ("ONEAPI_ROOT", &["compiler/latest"])],
    standard: &["opt/homebrew/opt/libomp", "usr/local/opt/libomp", "usr/lib/llvm-*"],
    subfolders: &["libomp"],
    more_include: &["opt/compiler/include", "linux/compiler/include"],
    more_lib: &["linux/compiler/lib/intel64_lin", "windows/compiler/lib/intel64_win"],
    wheel_name: Some("intel_openmp"),
    packages: packages("intel-openmp", "llvm-openmp", "libgomp1"),
    ..Record::new("openmp")
};

pub(crate) const TBB: Record = Record {
    headers: &["oneapi/tbb.h", "tbb/tbb.h"],
    version: &[
        Macros("oneapi/tbb/version.h", &["TBB_VERSION_MAJOR", "TBB_VERSION_MINOR"]),
        FileName,
    ],
    libraries: &["tbb", "tbb12"],
    plugins: &["tbbmalloc.", "tbbbind", "tcm."],
    never_static: true,
    pins: &["TBBROOT", "TBB_ROOT"],
    hints: &[("ONEAPI_ROOT", &["tbb/latest", "tbb/*"]), ("MKLROOT", &["", "../../tbb/latest"])],
    standard: &[
        "opt/intel/oneapi/tbb/latest",
        "opt/intel/oneapi/tbb/*",
        "~/intel/oneapi/tbb/*",
        "Program Files (x86)/Intel/oneAPI/tbb/latest",
    ],
    more_lib: &["lib/intel64/gcc4.8", "lib/intel64/vc14"],
    wheel_name: Some("tbb"),
    pkg_config: Some("tbb"),
    packages: packages("tbb-devel", "tbb-devel", "libtbb-dev"),
    ..Record::new("tbb")
};

pub(crate) const MKL: Record = Record {
    headers: &["mkl.h"],
    // `__INTEL_MKL_MINOR__` is always 0: the second number of a release is the update.
    version: &[Macros(
        "mkl_version.h",
        &["__INTEL_MKL__", "__INTEL_MKL_UPDATE__", "__INTEL_MKL_PATCH__"],
    )],
    libraries: &["mkl_core"],
    layers: &[
        "mkl_intel_lp64",
        "mkl_intel_ilp64",
        "mkl_sequential",
        "mkl_intel_thread",
        "mkl_gnu_thread",
        "mkl_tbb_thread",
    ],
    plugins: &["mkl_def", "mkl_mc", "mkl_avx", "mkl_vml_"],
    force_link: true,
    pins: &["MKLROOT", "MKL_ROOT"],
    hints: &[("ONEAPI_ROOT", &["mkl/latest", "mkl/*"])],
    standard: &[
        "opt/intel/oneapi/mkl/latest",
        "opt/intel/oneapi/mkl/*",
        "~/intel/oneapi/mkl/*",
        "opt/intel/compilers_and_libraries_*/linux/mkl",
        "Program Files (x86)/Intel/oneAPI/mkl/latest",
    ],
    subfolders: &["mkl"],
    wheel_name: Some("mkl"),
    pkg_config: Some("mkl-dynamic-lp64-seq"),
    packages: packages("mkl-devel", "mkl-devel", "libmkl-dev"),
    ..Record::new("mkl")
};

/// Where Intel's installers keep the OpenMP runtime, from MKL's root. A `*` is a release.
pub(crate) const MKL_RUNTIME_DIRS: &[&str] = &[
    "../../compiler/*/lib",
    "../../compiler/*/linux/compiler/lib/intel64_lin",
    "../../compiler/*/windows/compiler/lib/intel64_win",
    "../compiler/lib/intel64_lin",
];

pub(crate) const OPENBLAS: Record = Record {
    headers: &["openblas_config.h"],
    version: &[Text("openblas_config.h", "OPENBLAS_VERSION")],
    // On Fedora the plain name is the serial build, and the first two are the threaded ones.
    libraries: &[
        "openblasp",
        "openblaso",
        "openblas",
        "openblas64",
        "openblas64_",
        "scipy_openblas",
        "scipy_openblas64_",
    ],
    force_link: true,
    pins: &["OpenBLAS_HOME", "OpenBLAS_ROOT", "OPENBLAS_ROOT"],
    hints: &[("VCPKG_ROOT", &["installed/x64-windows"])],
    standard: &["opt/homebrew/opt/openblas", "usr/local/opt/openblas", "opt/OpenBLAS"],
    subfolders: &[
        "openblas",
        "openblas-pthread",
        "openblas-openmp",
        "openblas-serial",
        "openblas64",
        "openblas64-pthread",
        "openblas64-openmp",
    ],
    wheel_dirs: &["scipy_openblas32", "scipy_openblas64"],
    wheel_name: Some("scipy_openblas"),
    pkg_config: Some("openblas"),
    packages: packages("scipy-openblas32", "openblas", "libopenblas-dev"),
    ..Record::new("openblas")
};

pub(crate) const BLIS: Record = Record {
    headers: &["blis.h"],
    version: &[Text("blis.h", "BLIS_VERSION_STRING")],
    libraries: &["blis", "blis-mt"],
    force_link: true,
    pins: &["BLIS_HOME", "BLIS_ROOT"],
    subfolders: &["blis", "blis-openmp", "blis-pthread", "blis-serial"],
    pkg_config: Some("blis"),
    packages: packages("", "blis", "libblis-dev"),
    ..Record::new("blis")
};

pub(crate) const ACCELERATE: Record = Record {
    aliases: &["veclib"],
    headers: &["cblas.h"],
    version: &[],
    libraries: &["Accelerate"],
    framework: true,
    never_static: true,
    hints: &[("SDKROOT", &[""])],
    standard: &[
        "Library/Developer/CommandLineTools/SDKs/MacOSX.sdk",
        "Applications/Xcode*.app/Contents/Developer/Platforms/MacOSX.platform/Developer/SDKs/MacOSX.sdk",
    ],
    more_include: &[
        "System/Library/Frameworks/Accelerate.framework/Frameworks/vecLib.framework/Headers",
    ],
    more_lib: &["System/Library/Frameworks/Accelerate.framework"],
    ..Record::new("accelerate")
};

/// The files are those of a generic CBLAS, which is the last resort.
pub(crate) const BLAS: Record = Record {
    aliases: &["cblas"],
    headers: &["cblas.h"],
    libraries: &["flexiblas", "cblas", "blas"],
    force_link: true,
    subfolders: &["flexiblas", "cblas", "blas"],
    pkg_config: Some("cblas"),
    packages: OPENBLAS.packages,
    ..Record::new("blas")
};

pub(crate) const ONEDNN: Record = Record {
    aliases: &["mkldnn", "dnnl"],
    headers: &["oneapi/dnnl/dnnl.h", "dnnl.h"],
    version: &[
        Macros("oneapi/dnnl/dnnl_version.h", DNNL_VERSION),
        Macros("dnnl_version.h", DNNL_VERSION),
    ],
    libraries: &["dnnl"],
    soname_is_major: true,
    static_needs_cxx: true,
    pins: &["DNNLROOT", "DNNL_ROOT"],
    hints: &[("ONEAPI_ROOT", &["dnnl/latest", "dnnl/*"])],
    standard: &[
        "opt/intel/oneapi/dnnl/latest",
        "opt/intel/oneapi/dnnl/*",
        "opt/intel/oneapi/dnnl/*/cpu_gomp",
        "~/intel/oneapi/dnnl/*",
        "Program Files (x86)/Intel/oneAPI/dnnl/latest",
    ],
    wheel_name: Some("onednn"),
    packages: packages("onednn-devel-cpu-gomp", "onednn", "libdnnl-dev"),
    ..Record::new("onednn")
};

const DNNL_VERSION: &[&str] = &["DNNL_VERSION_MAJOR", "DNNL_VERSION_MINOR", "DNNL_VERSION_PATCH"];
