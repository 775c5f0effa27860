//! Opens libraries while the program runs, for the `load` feature of the -sys crates.

mod relative;

use std::ffi::c_void;
use std::fmt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use relative::relative_dirs;

/// Why a function in a -sys crate's `load` module could not be called.
///
/// ```
/// use rigup_plan::load::{Error, ErrorKind};
///
/// fn advice(error: &Error) -> String {
///     match error.kind() {
///         ErrorKind::NotBuilt => format!("{error}; install the library and build again"),
///         _ => error.to_string(),
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The build left the library out. It was turned off, or the crate had no declarations that fit it.
    NotBuilt,
    /// The library cannot be opened on this machine.
    Library,
    /// Its version, or the width of its integers, does not fit the headers that the program was
    /// built against.
    Version,
    /// It lacks a function that its headers declare.
    Symbol,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn unbound(reason: &str) -> Self {
        Self { kind: ErrorKind::NotBuilt, message: format!("not in this build: {reason}") }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// One shared object to open.
#[doc(hidden)]
pub struct File {
    /// A marker, the SONAME and the path that the build found, each ended by a NUL. They are one
    /// string so that `rigup bundle` can find them in the program.
    pub record: &'static str,
    /// This is false for a dependency of a planned file. Failing to open it is not an error,
    /// because the system's loader may find it elsewhere.
    pub planned: bool,
    /// Its symbols must be visible to the files that are opened after it.
    pub global: bool,
}

/// A library's files, opened once, and the addresses of its `N` functions, each looked up once.
#[doc(hidden)]
pub struct Loader<const N: usize> {
    name: &'static str,
    files: &'static [File],
    others: &'static [File],
    check: fn(&Opened) -> Result<(), Error>,
    opened: OnceLock<Result<Opened, Error>>,
    functions: [AtomicPtr<c_void>; N],
}

impl<const N: usize> Loader<N> {
    /// In `files`, each file comes after those that it depends on. Each of `others` is a whole library
    /// that can take their place.
    pub const fn new(
        name: &'static str,
        files: &'static [File],
        others: &'static [File],
        check: fn(&Opened) -> Result<(), Error>,
    ) -> Self {
        Self {
            name,
            files,
            others,
            check,
            opened: OnceLock::new(),
            functions: [const { AtomicPtr::new(std::ptr::null_mut()) }; N],
        }
    }

    pub fn open(&self) -> Result<(), Error> {
        self.opened().map(drop)
    }

    fn opened(&self) -> Result<&Opened, Error> {
        let open_any = || {
            let mut others = self.others.chunks(1);
            let first = self.open_and_check(self.files);
            first.or_else(|error| others.find_map(|own| self.open_and_check(own).ok()).ok_or(error))
        };
        self.opened.get_or_init(open_any).as_ref().map_err(Clone::clone)
    }

    fn open_and_check(&self, files: &[File]) -> Result<Opened, Error> {
        let opened = Opened::new(self.name, files)?;
        (self.check)(&opened)?;
        Ok(opened)
    }

    /// # Safety
    ///
    /// `F` must be the function pointer type of `name`, and `slot` must be used for no other name.
    #[inline]
    pub unsafe fn function<F: Copy>(&self, slot: usize, name: &str) -> Result<F, Error> {
        let mut address = self.functions[slot].load(Ordering::Acquire);
        if address.is_null() {
            address = self.look_up(slot, name)?;
        }
        // SAFETY: the address is that of `name`, whose type the caller vouches for.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    #[cold]
    fn look_up(&self, slot: usize, name: &str) -> Result<*mut c_void, Error> {
        let address = self.opened()?.address(name)?;
        self.functions[slot].store(address, Ordering::Release);
        Ok(address)
    }
}

/// A library that has been opened, but not yet checked against the headers. The check that you pass
/// to [`bindings!`](crate::bindings!) receives one.
///
/// ```
/// use rigup_plan::load::{Error, Opened};
///
/// /// Accepts any cuRAND 10.
/// fn check(library: &Opened) -> Result<(), Error> {
///     // SAFETY: the function has this signature in every release.
///     let version = unsafe { library.version_property("curandGetProperty") }?;
///     library.accept(version, Some("10.3"), |loaded, bound| loaded[0] == bound[0])
/// }
/// ```
///
/// Its files are never closed, because such libraries start threads and register exit handlers.
pub struct Opened {
    name: &'static str,
    /// The planned files, in link order.
    libraries: Vec<&'static libloading::Library>,
}

impl Opened {
    fn new(name: &'static str, files: &[File]) -> Result<Self, Error> {
        let mut libraries = Vec::new();
        let relative_dirs = relative_dirs();
        for file in files {
            let mut fields = file.record.split('\0').skip(1);
            let [soname, path] = [(); 2].map(|()| fields.next().unwrap_or_default());
            // A copy that was shipped with the program comes before the build machine's.
            let shipped =
                relative_dirs.iter().map(|dir| dir.join(soname)).find(|file| file.is_file());
            let recorded = open(shipped.as_deref().unwrap_or(path.as_ref()), file.global);
            if !file.planned {
                continue;
            }
            let by_name = |first: String| match path == soname {
                true => Err(first),
                false => open(soname.as_ref(), file.global)
                    .map_err(|second| format!("{first}; {second}")),
            };
            let library = recorded.or_else(by_name).map_err(|cause| Error {
                kind: ErrorKind::Library,
                message: format!("cannot load {name} ({cause}); install it, or add its folder to the loader's search path"),
            })?;
            libraries.insert(0, library);
        }
        Ok(Self { name, libraries })
    }

    fn address(&self, symbol: &str) -> Result<*mut c_void, Error> {
        // SAFETY: any symbol may be read as an address.
        let address = |library: &&libloading::Library| unsafe {
            library.get::<*mut c_void>(symbol).ok().map(|address| *address)
        };
        self.libraries.iter().filter_map(address).find(|address| !address.is_null()).ok_or_else(
            || Error {
                kind: ErrorKind::Symbol,
                message: format!(
                    "the {} that was loaded has no function {symbol}; another version of it may",
                    self.name
                ),
            },
        )
    }

    /// Returns the major and minor version, by calling a function such as `curandGetProperty`.
    ///
    /// # Errors
    ///
    /// Returns [`ErrorKind::Symbol`] if the library has no function called `name`.
    ///
    /// # Safety
    ///
    /// The function must take an `int`, which is 0 for the major and 1 for the minor version, and the
    /// address of an `int` for the answer. It must return an `int`.
    pub unsafe fn version_property(&self, name: &str) -> Result<[i32; 2], Error> {
        // SAFETY: the caller vouches for the type.
        let get = unsafe { self.function::<unsafe extern "C" fn(i32, &mut i32) -> i32>(name) }?;
        Ok([0, 1].map(|property| {
            let mut number = 0;
            // SAFETY: it only writes that number.
            unsafe { get(property, &mut number) };
            number
        }))
    }

    /// Looks up a function by its symbol.
    ///
    /// # Errors
    ///
    /// Returns [`ErrorKind::Symbol`] if the library has no such function.
    ///
    /// # Safety
    ///
    /// `F` must be the function pointer type of `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        // SAFETY: the address is that of `name`, whose type the caller vouches for.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Refuses the library unless `fits` accepts its version. `fits` gets the major and minor
    /// version of the loaded library, and then those of the headers, which are parsed from `bound`.
    ///
    /// # Errors
    ///
    /// Returns [`ErrorKind::Version`] if `fits` returns false. The message names both versions.
    pub fn accept(
        &self,
        loaded: [i32; 2],
        bound: Option<&str>,
        fits: fn([i32; 2], [i32; 2]) -> bool,
    ) -> Result<(), Error> {
        let (name, bound) = (self.name, bound.unwrap_or_default());
        let mut numbers = bound.split('.').map(|number| number.parse().unwrap_or(0));
        if fits(loaded, [(); 2].map(|()| numbers.next().unwrap_or(0))) {
            return Ok(());
        }
        let [major, minor] = loaded;
        Err(Error {
            kind: ErrorKind::Version,
            message: format!(
                "{name} {major}.{minor} was loaded, and is not compatible with the headers of {bound} that this program was built against; install {bound}, or build again"
            ),
        })
    }

    /// Refuses a BLAS whose integers are not `bits` wide, as those in the bindings are.
    ///
    /// `sgemm` is this library's symbol for `cblas_sgemm`, which shows how it prefixes and suffixes
    /// its names. A library whose width cannot be measured is accepted.
    ///
    /// # Errors
    ///
    /// Returns [`ErrorKind::Version`] for the other width, and [`ErrorKind::Symbol`] if the library
    /// lacks `sgemm`.
    pub fn accept_blas(&self, sgemm: &str, bits: u32) -> Result<(), Error> {
        self.address(sgemm)?;
        if cfg!(windows) {
            // There MKL is opened as `mkl_rt`, which serves both widths and must be told which.
            type SetLayer = unsafe extern "C" fn(i32) -> i32;
            // SAFETY: the function takes one `int`, 0 for LP64 or 1 for ILP64, and returns one.
            unsafe {
                if let Ok(set_layer) = self.function::<SetLayer>("MKL_Set_Interface_Layer") {
                    set_layer(i32::from(bits == 64));
                }
            }
        }
        let Some(loaded) = self.blas_integer_bits(sgemm).filter(|&loaded| loaded != bits) else {
            return Ok(());
        };
        let (name, interface) = (self.name, if loaded == 64 { "ilp64" } else { "lp64" });
        Err(Error {
            kind: ErrorKind::Version,
            message: format!(
                "the {name} that was loaded has {loaded}-bit integers, and this program was built for {bits}-bit ones; install a build of it with {bits}-bit integers, or build again with RIGUP_BLAS_INTERFACE={interface}"
            ),
        })
    }

    /// Measures the width of a BLAS's integers by asking it to copy a vector of one element.
    ///
    /// The length is a 64-bit integer that reads as 1 at one width, and as zero or less at the
    /// other, for which BLAS does nothing. So the call touches at most one element in either case,
    /// and whether it copied that element tells the width.
    fn blas_integer_bits(&self, sgemm: &str) -> Option<u32> {
        type FortranCopy = unsafe extern "C" fn(&i64, &f32, &i64, &mut f32, &i64);
        type CblasCopy = unsafe extern "C" fn(i64, &f32, i64, &mut f32, i64);
        // A 32-bit library reads the first four bytes. On a little-endian target they are the low
        // half, which is 1 in a negative number. On a big-endian one they are the high half of 1.
        let (len, if_copied, if_not_copied) =
            if cfg!(target_endian = "little") { (1 - (1 << 32), 32, 64) } else { (1, 64, 32) };
        let (prefix, suffix) = sgemm.split_once("cblas_sgemm")?;
        let (from, mut to) = (1.0, 0.0);
        // SAFETY: this is the type of `scopy`, which takes its integers by address.
        let fortran = unsafe { self.function::<FortranCopy>(&format!("{prefix}scopy_{suffix}")) };
        if let Ok(copy) = fortran {
            // SAFETY: each integer is readable at either width, and the length is at most 1.
            unsafe { copy(&len, &from, &1, &mut to, &1) };
        } else if cfg!(all(
            target_endian = "little",
            any(target_arch = "x86_64", target_arch = "aarch64")
        )) {
            // Some builds have only the C interface, which takes its integers by value.
            // SAFETY: on these processors each integer has a 64-bit register or stack slot, and a
            // function that takes an `int` ignores the high half. The length is at most 1.
            unsafe {
                let copy = self.function::<CblasCopy>(&format!("{prefix}cblas_scopy{suffix}"));
                copy.ok()?(len, &from, 1, &mut to, 1);
            }
        } else {
            return None;
        }
        Some(if to == from { if_copied } else { if_not_copied })
    }
}

fn open(name: &Path, global: bool) -> Result<&'static libloading::Library, String> {
    // glibc would open the library, which would then crash.
    if cfg!(all(unix, target_feature = "crt-static")) {
        return Err(
            "this program was built with crt-static, so it cannot load libraries".to_owned()
        );
    }
    #[cfg(unix)]
    let library = {
        use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL};
        // SAFETY: this runs the library's initialisers, as linking it would have. Binding is lazy
        // because MKL's core names functions of the layers that follow it.
        unsafe {
            Library::open(Some(name), RTLD_LAZY | if global { RTLD_GLOBAL } else { RTLD_LOCAL })
        }
        .map(Into::into)
    };
    #[cfg(windows)]
    let library = {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        let _ = global;
        // With a full path, what the DLL needs is looked for beside it.
        let name = name.to_string_lossy();
        let is_path = name.contains(['/', '\\']);
        let flags = if is_path { LOAD_WITH_ALTERED_SEARCH_PATH } else { 0 };
        // SAFETY: this runs the library's initialisers, as linking it would have.
        unsafe { Library::load_with_flags(name.replace('/', "\\"), flags) }.map(Into::into)
    };
    let words = |error: libloading::Error| {
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
    };
    Ok(Box::leak(Box::new(library.map_err(words)?)))
}
