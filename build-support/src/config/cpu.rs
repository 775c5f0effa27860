//! The variables that choose a BLAS, its integer width, and MKL's threading.

use crate::config::setting::{Setting, choice};
use crate::host::Host;
use crate::text::one_line;

use crate::{Error, Library};

/// What can stand for `blas`, best first.
pub(crate) const BLAS_PROVIDERS: [Library; 4] =
    [Library::MKL, Library::OPENBLAS, Library::BLIS, Library::ACCELERATE];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threading {
    Sequential,
    Gnu,
    Intel,
    Tbb,
}

impl Threading {
    const WORDS: &[(&str, Self)] = &[
        ("sequential", Self::Sequential),
        ("gnu", Self::Gnu),
        ("intel", Self::Intel),
        ("tbb", Self::Tbb),
        ("seq", Self::Sequential),
    ];

    pub(crate) fn word(self) -> &'static str {
        Self::WORDS.iter().find(|word| word.1 == self).map_or("", |word| word.0)
    }

    pub(crate) fn layer(self) -> &'static str {
        match self {
            Self::Sequential => "mkl_sequential",
            Self::Gnu => "mkl_gnu_thread",
            Self::Intel => "mkl_intel_thread",
            Self::Tbb => "mkl_tbb_thread",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cpu {
    pub(crate) threading: Option<Setting<Threading>>,
    /// True for 64-bit integers in every BLAS.
    pub(crate) ilp64: Option<Setting<bool>>,
    /// The same for MKL, whose own variable counts too.
    pub(crate) mkl_ilp64: Option<Setting<bool>>,
    /// [`Library::BLAS`] itself stands for the generic one.
    pub(crate) provider: Option<Setting<Library>>,
}

impl Cpu {
    /// Reads only what bears on the libraries that are wanted, so other values can do no harm.
    pub(super) fn read(host: &Host, mkl: bool, blas: bool) -> Result<Self, Error> {
        let widths = [("lp64", false), ("ilp64", true), ("32", false), ("64", true)];
        let mut cpu =
            Self { ilp64: choice(host, "RIGUP_BLAS_INTERFACE", &widths)?, ..Self::default() };
        if mkl || blas {
            let own = choice(host, "RIGUP_MKL_THREADING", Threading::WORDS)?;
            cpu.threading = if own.is_some() {
                own
            } else {
                choice(host, "MKL_THREADING_LAYER", Threading::WORDS)?
            };
            // conda writes `LP64,GNU`.
            let layer = host.text_var("MKL_INTERFACE_LAYER").map(|text| Setting {
                value: text.to_ascii_uppercase().contains("ILP64"),
                by: format!("MKL_INTERFACE_LAYER={}", one_line(&text)),
            });
            cpu.mkl_ilp64 = cpu.ilp64.clone().or(layer);
        }
        if blas {
            cpu.read_provider(host)?;
        }
        Ok(cpu)
    }

    fn read_provider(&mut self, host: &Host) -> Result<(), Error> {
        let names = [
            ("mkl", Library::MKL),
            ("openblas", Library::OPENBLAS),
            ("blis", Library::BLIS),
            ("accelerate", Library::ACCELERATE),
            ("generic", Library::BLAS),
            // The names that CMake and PyTorch use.
            ("flame", Library::BLIS),
            ("apple", Library::ACCELERATE),
            ("veclib", Library::ACCELERATE),
        ];
        for variable in ["RIGUP_BLAS", "BLAS", "BLA_VENDOR"] {
            let Some(text) = host.text_var(variable) else { continue };
            // NumPy's old builds put a path in `BLAS`, and CMake's `All` chooses nothing.
            if text.contains('/') && variable == "BLAS" || text.eq_ignore_ascii_case("all") {
                continue;
            }
            if text.starts_with("Intel") {
                self.read_intel_vendor(&text, format!("{variable}={}", one_line(&text)));
            } else {
                self.provider = choice(host, variable, &names)?;
            }
            break;
        }
        Ok(())
    }

    /// CMake's `Intel10_64ilp_seq` and its like also give the width and the threading.
    fn read_intel_vendor(&mut self, text: &str, by: String) {
        if text.contains("ilp") {
            self.mkl_ilp64.get_or_insert(Setting { value: true, by: by.clone() });
        }
        if text.ends_with("_seq") {
            self.threading.get_or_insert(Setting { value: Threading::Sequential, by: by.clone() });
        }
        self.provider = Some(Setting { value: Library::MKL, by });
    }
}
