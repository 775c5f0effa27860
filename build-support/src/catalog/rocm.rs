//! AMD's ROCm libraries.

use super::VersionIn::{FileName, Macros};
use super::{Binary, Contents, Header, Library, Linking, Packages, Places, Record, Role};

const ROCM_ROOTS: &[&str] =
    &["opt/rocm", "opt/rocm/core", "opt/rocm-*", "opt/rocm/core-*", "Program Files/AMD/ROCm/*"];

/// `rocm-sdk init` unpacks the first, which has the headers and a link to each library.
const ROCM_WHEELS: &[&str] = &["_rocm_sdk_devel", "_rocm_sdk_core"];

const BESIDE_HIP: Places = Places {
    hints: &[("RIGUP_HIP_ROOT", &[""]), ("ROCM_PATH", &[""]), ("HIP_PATH", &[""])],
    standard_roots: ROCM_ROOTS,
    wheel_dirs: ROCM_WHEELS,
    ..Places::NONE
};

pub(crate) const HIP: Record = Record {
    role: Role::Rocm,
    header: Header {
        defines: &["__HIP_PLATFORM_AMD__"],
        ..Header::new(
            &["hip/hip_runtime_api.h"],
            &[Macros("hip/hip_version.h", &["HIP_VERSION_MAJOR", "HIP_VERSION_MINOR"]), FileName],
        )
    },
    binary: Binary::new(&["amdhip64"]),
    linking: Linking { never_static: true, ..Linking::NONE },
    places: Places {
        // Old setups still export `HIP_PATH=/opt/rocm/hip`, a folder that ROCm 6 removed.
        pins: &["ROCM_PATH", "HIP_PATH"],
        standard_roots: ROCM_ROOTS,
        wheel_dirs: ROCM_WHEELS,
        ..Places::NONE
    },
    contents: Contents::IN_PLACE,
    packages: Packages { apt: "libamdhip64-dev", ..Packages::NONE },
    ..Record::new("hip")
};

pub(crate) const ROCBLAS: Record = Record {
    role: Role::Rocm,
    needs: &[Library::HIP],
    header: Header::new(
        &["rocblas/rocblas.h"],
        &[
            Macros(
                "rocblas/internal/rocblas-version.h",
                &["ROCBLAS_VERSION_MAJOR", "ROCBLAS_VERSION_MINOR", "ROCBLAS_VERSION_PATCH"],
            ),
            FileName,
        ],
    ),
    binary: Binary::new(&["rocblas"]),
    linking: Linking { never_static: true, ..Linking::NONE },
    places: BESIDE_HIP,
    contents: Contents::IN_PLACE,
    ..Record::new("rocblas")
};

/// It loads rocBLAS, but a program on it needs none of that library's headers.
pub(crate) const HIPBLAS: Record = Record {
    role: Role::Rocm,
    needs: &[Library::HIP],
    header: Header {
        separate: &["hipblas-common"],
        ..Header::new(
            &["hipblas/hipblas.h", "hipblas.h"],
            &[
                Macros(
                    "hipblas/hipblas-version.h",
                    &["hipblasVersionMajor", "hipblasVersionMinor", "hipblasVersionPatch"],
                ),
                FileName,
            ],
        )
    },
    binary: Binary::new(&["hipblas"]),
    linking: Linking { never_static: true, ..Linking::NONE },
    places: BESIDE_HIP,
    contents: Contents::IN_PLACE,
    ..Record::new("hipblas")
};
