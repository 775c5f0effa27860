//! `Library`: the name by which a record of the catalog is asked for.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::{Record, blas, cuda, frameworks, mkl, onednn, openmp, rocm};
use crate::error::Error;
use crate::text;

/// A library that rigup can find.
///
/// Use one of the constants, parse a name, or describe a library of your own with a [`Record`].
///
/// ```
/// use rigup::Library;
///
/// assert_eq!("cublas".parse::<Library>()?, Library::CUBLAS);
/// assert_eq!(Library::CUDA_DRIVER.name(), "cuda-driver");
/// # Ok::<(), rigup::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Library(&'static Record);

macro_rules! catalog {
    ($($(#[$doc:meta])* $name:ident in $module:ident;)*) => {
        impl Library {
            $($(#[$doc])* pub const $name: Self = Self(&$module::$name);)*

            /// Lists the libraries that rigup knows. Each comes after the libraries that it needs.
            pub fn all() -> impl Iterator<Item = Self> {
                const ALL: &[Library] = &[$(Library::$name),*];
                ALL.iter().copied()
            }
        }
    };
}

catalog! {
    /// `cuda`: the toolkit's runtime library and headers.
    CUDA in cuda;
    /// `nvcc`: the toolkit's compiler.
    NVCC in cuda;
    /// `cuda-driver`: `libcuda`, or the toolkit's stub of it where no driver is installed.
    CUDA_DRIVER in cuda;
    /// `nvrtc`: the run-time compiler.
    NVRTC in cuda;
    /// `nvjitlink`: the run-time linker.
    NVJITLINK in cuda;
    /// `nvml`: `libnvidia-ml`, or the toolkit's stub of it. Its header comes with the toolkit.
    NVML in cuda;
    /// `cupti`: the profiling interface.
    CUPTI in cuda;
    /// `cublas`: NVIDIA's dense linear algebra.
    CUBLAS in cuda;
    /// `cublaslt`: cuBLAS's configurable interface for matrix products.
    CUBLASLT in cuda;
    /// `cusparse`: NVIDIA's sparse linear algebra.
    CUSPARSE in cuda;
    /// `cusparselt`: NVIDIA's matrix products with structured sparsity.
    CUSPARSELT in cuda;
    /// `cusolver`: NVIDIA's factorisations and solvers.
    CUSOLVER in cuda;
    /// `curand`: NVIDIA's random number generators.
    CURAND in cuda;
    /// `cufft`: NVIDIA's Fourier transforms.
    CUFFT in cuda;
    /// `cudnn`: NVIDIA's operations for neural networks.
    CUDNN in cuda;
    /// `nccl`: NVIDIA's library for communication between GPUs.
    NCCL in cuda;
    /// `nvtx`: version 3 of NVIDIA's annotations for profilers. It has only headers.
    NVTX in cuda;
    /// `cutlass`: NVIDIA's C++ templates for matrix products. It has only headers.
    CUTLASS in cuda;
    /// `hip`: AMD's runtime, `libamdhip64`.
    HIP in rocm;
    /// `rocblas`: AMD's own BLAS.
    ROCBLAS in rocm;
    /// `hipblas`: the BLAS for HIP.
    HIPBLAS in rocm;
    /// `openmp`: an OpenMP runtime. All the libraries of a plan share the same one.
    OPENMP in openmp;
    /// `tbb`: Threading Building Blocks.
    TBB in openmp;
    /// `mkl`: Intel's Math Kernel Library.
    MKL in mkl;
    /// `openblas`: OpenBLAS.
    OPENBLAS in blas;
    /// `blis`: BLIS, which is a BLAS without a LAPACK.
    BLIS in blas;
    /// `accelerate`: Apple's framework.
    ACCELERATE in blas;
    /// `nvpl`: the BLAS and LAPACK of NVIDIA's Performance Libraries for Arm.
    NVPL in blas;
    /// `flexiblas`: FlexiBLAS, which forwards calls to a BLAS that is chosen at run time.
    FLEXIBLAS in blas;
    /// `blas`: whichever library provides a BLAS on this machine.
    ///
    /// The provider is MKL, OpenBLAS, BLIS, Accelerate, NVPL, FlexiBLAS or a generic CBLAS. The
    /// person who builds can name one with `RIGUP_BLAS`.
    BLAS in blas;
    /// `lapack`: the LAPACK of the library that provides [`BLAS`](Self::BLAS). If that library has
    /// no LAPACK, rigup uses a generic one.
    LAPACK in blas;
    /// `onednn`: oneDNN, a library of operations for neural networks.
    ONEDNN in onednn;
    /// `onnxruntime`: ONNX Runtime, without its headers.
    ONNXRUNTIME in frameworks;
    /// `libtorch`: the C++ library of PyTorch.
    LIBTORCH in frameworks;
}

impl Library {
    /// Returns the library's name, such as `cuda-driver`. The `rigup` command uses the same names.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The library of the catalog that has exactly this name.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|library| library.name() == name)
    }

    #[doc(hidden)]
    pub const fn record(self) -> &'static Record {
        self.0
    }

    /// The name as it is written in a variable, such as `CUDA_DRIVER`.
    pub(crate) fn upper(self) -> String {
        self.name().to_ascii_uppercase().replace('-', "_")
    }

    /// Its name and each of its aliases, as they are written in a variable.
    #[doc(hidden)]
    pub fn spellings(self) -> impl Iterator<Item = String> {
        std::iter::once(self.upper())
            .chain(self.0.aliases.iter().map(|alias| alias.to_ascii_uppercase()))
    }

    /// The cfg that is set when it is found: `rigup_cuda_driver`.
    pub(crate) fn cfg(self) -> String {
        format!("rigup_{}", self.name().replace('-', "_"))
    }

    /// A key that sorts each library after those that it needs: first the catalog in its own
    /// order, and then users' records.
    pub(crate) fn position(self) -> (usize, &'static str) {
        let after_needs = || self.0.needs.iter().map(|need| need.position().0 + 1).max();
        let listed = Self::all().position(|library| library == self);
        (listed.unwrap_or_else(|| after_needs().unwrap_or(0).max(Self::all().count())), self.name())
    }
}

impl From<Record> for Library {
    /// Makes a library from a record. The record's memory is not freed until the process ends.
    fn from(record: Record) -> Self {
        Self(Box::leak(Box::new(record)))
    }
}

impl FromStr for Library {
    type Err = Error;

    /// Parses a name such as `cuda-driver`. Case is ignored, and `_` may stand for `-`.
    ///
    /// # Errors
    ///
    /// Returns an [`Input`](crate::ErrorKind::Input) error if no library of [`Library::all`] has
    /// that name or alias. The message suggests a similar name, or lists them all.
    fn from_str(typed: &str) -> Result<Self, Error> {
        let name = typed.trim().to_ascii_lowercase().replace('_', "-");
        let answers =
            |library: &Self| library.name() == name || library.0.aliases.contains(&&*name);
        Self::all().find(answers).ok_or_else(|| {
            let names = Self::all().map(Self::name).collect::<Vec<_>>();
            let help = match text::closest(&name, names.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the names are {}", text::list(&names, "and")),
            };
            Error::input(format!("unknown library `{}`; {help}", text::one_line(typed)))
        })
    }
}

impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Library {}

impl Hash for Library {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl PartialOrd for Library {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Libraries are ordered by name.
impl Ord for Library {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip_and_typos_get_a_suggestion() {
        for library in Library::all() {
            assert_eq!(library.upper().parse::<Library>().unwrap(), library);
            assert_eq!(library.record().check(), Ok(()));
        }
        assert_eq!("MKLDNN".parse::<Library>().unwrap(), Library::ONEDNN);
        let error = "cusparslt".parse::<Library>().unwrap_err().to_string();
        assert!(error.contains("did you mean `cusparselt`"), "{error}");
    }

    #[test]
    fn needs_form_no_cycle() {
        for library in Library::all() {
            for need in library.record().needs {
                assert!(need.position() < library.position(), "{library} before {need}");
            }
        }
    }
}
