//! The reasons why a copy of a library was not chosen.

use std::fmt;
use std::path::PathBuf;

use crate::catalog::Library;
use crate::catalog::openmp::Runtime;
use crate::config::FixedCopy;
use crate::discover::{Defect, Pin};
use crate::host::setting::Setting;
use crate::text::show;
use crate::version::{Version, VersionBounds};

/// A field called `setting` holds the words that asked for something, such as `RIGUP_LINK=static`.
#[derive(Clone, Debug)]
pub(crate) enum Rejection {
    // The copy itself is at fault, or goes against what was asked.
    Defect(Defect),
    Version {
        version: Option<Version>,
        bounds: Setting<VersionBounds>,
    },
    NoArchive {
        library: Library,
        setting: String,
    },
    OnlyArchive(Library),
    NarrowIntegers {
        setting: String,
    },
    WideIntegers {
        setting: Option<String>,
    },
    OutsidePin {
        library: Library,
        pin: Pin,
    },
    NotTheFixedCopy(FixedCopy),
    /// It lacks a layer, as a shared library with this file name or as an archive of this name.
    NoLayer {
        name: String,
        is_static: bool,
        setting: Option<String>,
    },
    NoTbb {
        setting: String,
    },

    // It does not fit the CUDA toolkit.
    OutsideToolkitPin(Pin),
    OtherRelease {
        release: Version,
        toolkit: Version,
    },
    OtherMajor {
        major: u32,
        toolkit: Version,
    },
    OtherToolkit {
        own: PathBuf,
        chosen: PathBuf,
    },
    /// It is a toolkit or HIP, and no copy of this required library fits it.
    NothingFits(Library),

    // It is of another release of ROCm.
    OtherRocm {
        own: PathBuf,
        chosen: PathBuf,
    },
    OtherSoname {
        needed: String,
        chosen: String,
    },

    // It does not fit the OpenMP runtime.
    RuntimeUnavailable {
        need: RuntimeNeed,
        cause: Unavailable,
    },
    /// It would do, but other libraries need another runtime. `because` says which and why.
    RuntimeClash {
        need: RuntimeNeed,
        runtime: PathBuf,
        because: Option<String>,
    },
    /// It is a runtime itself, and another one was chosen.
    SecondRuntime {
        runtime: PathBuf,
        because: String,
    },

    // Nothing is wrong with it.
    BetterProvider(Library),
    OtherProviderAsked {
        setting: String,
    },
    Stub,
    ToolkitHasOwnCopy,
    Outranked(PathBuf),
    NeedsMissing(Library),
    NotNeeded,

    /// The reason as it was written into a stored plan.
    Recorded(String),
}

/// Why a library needs a particular OpenMP runtime.
#[derive(Clone, Debug)]
pub(crate) enum RuntimeNeed {
    Soname(String),
    Setting { setting: String, runtime: Runtime },
}

/// Why a runtime cannot be had.
#[derive(Clone, Debug)]
pub(crate) enum Unavailable {
    NotFound,
    /// This holds the sentence that says what turned OpenMP off.
    Disabled(String),
    PinnedElsewhere(Pin),
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Defect(defect) => defect.fmt(f),
            Self::Version { version, bounds } => {
                match version {
                    Some(version) => write!(f, "it is version {version}")?,
                    None => write!(f, "it is of no known version")?,
                }
                write!(f, ", and {} asks for {}", bounds.source, bounds.value)
            }
            Self::NoArchive { library, setting } => write!(
                f,
                "{setting} asks for a static archive, and it has none; RIGUP_{}_LINK=pinned would use it",
                library.upper()
            ),
            Self::OnlyArchive(library) => {
                write!(
                    f,
                    "it has only a static archive; RIGUP_{}_LINK=static would use it",
                    library.upper()
                )
            }
            Self::NarrowIntegers { setting } => {
                write!(f, "it has 32-bit integers, and {setting} asks for 64")
            }
            Self::WideIntegers { setting: Some(setting) } => {
                write!(f, "it has 64-bit integers, and {setting} asks for 32")
            }
            Self::WideIntegers { setting: None } => {
                f.write_str("it has 64-bit integers; RIGUP_BLAS_INTERFACE=ilp64 would use it")
            }
            Self::OutsidePin { library, pin } => {
                write!(
                    f,
                    "it is usable, but {} pins {library} to {}",
                    pin.variable,
                    show(&pin.path)
                )
            }
            Self::NoLayer { name, is_static, setting } => {
                write!(
                    f,
                    "no {}{name} with it",
                    if *is_static { "static archive of " } else { "" }
                )?;
                setting.iter().try_for_each(|setting| write!(f, ", which {setting} needs"))
            }
            Self::NoTbb { setting } => {
                write!(f, "{setting} needs tbb, and {}", Unavailable::NotFound)
            }
            Self::NotTheFixedCopy(fixed) => write!(f, "it is usable, but {fixed}"),
            Self::OutsideToolkitPin(pin) => {
                write!(
                    f,
                    "it is usable, but {} pins the toolkit to {}",
                    pin.variable,
                    show(&pin.path)
                )
            }
            Self::OtherRocm { own, chosen } => {
                write!(
                    f,
                    "it belongs to the ROCm in {}, and HIP is from {}",
                    show(own),
                    show(chosen)
                )
            }
            Self::OtherSoname { needed, chosen } => {
                write!(f, "it is of the ROCm release that has {needed}, and the plan has {chosen}")
            }
            Self::OtherRelease { release, toolkit } => {
                write!(f, "it is of CUDA {release}; the toolkit is {toolkit}")
            }
            Self::OtherMajor { major, toolkit } => {
                write!(f, "for CUDA {major}; the toolkit is {toolkit}")
            }
            Self::OtherToolkit { own, chosen } => {
                write!(f, "it belongs to the toolkit in {}, not to {}", show(own), show(chosen))
            }
            Self::NothingFits(library) => write!(f, "no {library} fits it"),
            Self::RuntimeUnavailable { need, cause } => write!(f, "{need}, and {cause}"),
            Self::RuntimeClash { need, runtime, because } => {
                write!(f, "{need}, and the OpenMP runtime is {}", show(runtime))?;
                because.iter().try_for_each(|because| write!(f, ", because {because}"))
            }
            Self::SecondRuntime { runtime, because } => {
                write!(
                    f,
                    "a process gets one runtime, and that is {}, because {because}",
                    show(runtime)
                )
            }
            Self::BetterProvider(provider) => write!(f, "{provider} ranks above a generic library"),
            Self::OtherProviderAsked { setting } => write!(f, "{setting} asks for another BLAS"),
            Self::Stub => f.write_str("it is a stub, and a better copy was found"),
            Self::ToolkitHasOwnCopy => f.write_str("the toolkit has its own copy"),
            Self::Outranked(better) => write!(f, "it is usable, but {} comes first", show(better)),
            Self::NeedsMissing(need) => write!(f, "it needs {need}, which is missing"),
            Self::NotNeeded => f.write_str("it is usable, but it was not needed"),
            Self::Recorded(reason) => f.write_str(reason),
        }
    }
}

impl fmt::Display for RuntimeNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Soname(soname) => write!(f, "it needs {soname}"),
            Self::Setting { setting, runtime } => {
                write!(f, "{setting} needs lib{}", runtime.name())
            }
        }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound => f.write_str("no usable copy of that was found"),
            Self::Disabled(reason) => write!(f, "for openmp, {reason}"),
            Self::PinnedElsewhere(pin) => {
                write!(f, "{} pins openmp to {}", pin.variable, show(&pin.path))
            }
        }
    }
}
