//! `Library`: the name by which a record of the catalog is asked for.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::{Record, blas, cuda, mkl, onednn, openmp, rocm};
use crate::error::Error;
use crate::text;

/// A library that rigup can find.
///
/// Use a constant, parse a name, or describe one of your own with a [`Record`].
///
/// ```
/// assert_eq!("cublas".parse::<rigup::Library>()?, rigup::Library::CUBLAS);
/// # Ok::<(), rigup::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Library(&'static Record);

macro_rules! catalog {
    ($($(#[$doc:meta])* $name:ident in $module:ident;)*) => {
        impl Library {
            $($(#[$doc])* pub const $name: Self = Self(&$module::$name);)*

            /// Every library of the catalog, each after those that it needs.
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
    /// `nvml`: `libnvidia-ml`, or the toolkit's stub of it. Its header is among the toolkit's.
    NVML in cuda;
    /// `cupti`: the profiling interface.
    CUPTI in cuda;
    /// `cublas`
    CUBLAS in cuda;
    /// `cublaslt`
    CUBLASLT in cuda;
    /// `cusparse`
    CUSPARSE in cuda;
    /// `cusparselt`
    CUSPARSELT in cuda;
    /// `cusolver`
    CUSOLVER in cuda;
    /// `curand`
    CURAND in cuda;
    /// `cufft`
    CUFFT in cuda;
    /// `cudnn`
    CUDNN in cuda;
    /// `nccl`
    NCCL in cuda;
    /// `nvtx`: version 3, which is headers alone.
    NVTX in cuda;
    /// `cutlass`: headers alone.
    CUTLASS in cuda;
    /// `hip`: AMD's runtime, `libamdhip64`.
    HIP in rocm;
    /// `hipblas`
    HIPBLAS in rocm;
    /// `openmp`: the one OpenMP runtime of the process.
    OPENMP in openmp;
    /// `tbb`
    TBB in openmp;
    /// `mkl`
    MKL in mkl;
    /// `openblas`
    OPENBLAS in blas;
    /// `blis`
    BLIS in blas;
    /// `accelerate`: Apple's framework.
    ACCELERATE in blas;
    /// `nvpl`: the BLAS and LAPACK of NVIDIA's Performance Libraries for Arm.
    NVPL in blas;
    /// `flexiblas`
    FLEXIBLAS in blas;
    /// `blas`: the best of MKL, OpenBLAS, BLIS, Accelerate, NVPL and FlexiBLAS, else a generic CBLAS.
    BLAS in blas;
    /// `lapack`: that of the provider of `blas`, or a generic LAPACK if the provider has none.
    LAPACK in blas;
    /// `onednn`
    ONEDNN in onednn;
}

impl Library {
    /// The name that the probe, the JSON and [`FromStr`] use, such as `cuda-driver`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The library of the catalog that has exactly this name.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|library| library.name() == name)
    }

    pub(crate) fn record(self) -> &'static Record {
        self.0
    }

    /// The name as it is written in a variable, such as `CUDA_DRIVER`.
    pub(crate) fn upper(self) -> String {
        self.name().to_ascii_uppercase().replace('-', "_")
    }

    /// Its name and each of its aliases, as they are written in a variable.
    pub(crate) fn spellings(self) -> impl Iterator<Item = String> {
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
    /// The record lives until the build script ends.
    fn from(record: Record) -> Self {
        Self(Box::leak(Box::new(record)))
    }
}

impl FromStr for Library {
    type Err = Error;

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

/// By name.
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
