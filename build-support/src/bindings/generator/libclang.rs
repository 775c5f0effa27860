//! Loads libclang, so that bindgen does not panic for lack of it.
//!
//! clang-sys can be told where the library is only through the `LIBCLANG_PATH` variable. Changing
//! a variable is unsound while another thread may be reading the environment, so rigup does that
//! only while the process has a single thread. What it has loaded then serves every later thread.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fmt, thread};

use clang_sys::SharedLibrary;

use crate::catalog::Packages;
use crate::error::Error;
use crate::host::Host;
use crate::text::{one_line, show};
use crate::tools::libclang::{LIBCLANG, VARIABLE, copies, is_at};

enum LoadError {
    NotThere,
    /// The process has other threads, so clang-sys cannot be pointed at this path.
    Threads(PathBuf),
    /// This holds the message of clang-sys.
    Refused(String),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotThere => f.write_str("no libclang is there"),
            Self::Threads(path) => write!(
                f,
                "{} cannot be loaded once the build script has started threads; get the plan before starting them, or set {VARIABLE} to that path",
                show(path)
            ),
            Self::Refused(message) => f.write_str(&one_line(message)),
        }
    }
}

/// Makes libclang available to bindgen on this thread.
pub(super) fn load(host: &Host) -> Result<(), Error> {
    if !clang_sys::is_loaded() {
        clang_sys::set_library(Some(find(host)?));
    }
    Ok(())
}

/// Opens the best libclang ahead of time, in case the script goes on to start threads. Any failure
/// is left for [`load`] to report.
pub(crate) fn preload() {
    let host = Host::real();
    if host.cargo_var("OUT_DIR").is_some()
        && let Some(path) = host.path_var(VARIABLE).or_else(|| copies(&host).into_iter().next())
    {
        let _ = open(&host, &path);
    }
}

fn find(host: &Host) -> Result<Arc<SharedLibrary>, Error> {
    if let Some(named) = host.path_var(VARIABLE) {
        return open(host, &named)
            .map_err(|error| missing(format_args!("{VARIABLE} names {}: {error}", show(&named))));
    }
    let mut first_error = None;
    for path in copies(host) {
        match open(host, &path) {
            Ok(library) => return Ok(library),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    // clang-sys knows more places: those of llvm-config, Xcode and Visual Studio.
    clang_sys::load_manually().map(Arc::new).map_err(|_| match first_error {
        Some(error) => missing(error),
        None => missing("none was found"),
    })
}

/// Opens the libclang at `path`, which is a file or a folder. Each path is opened only once.
fn open(host: &Host, path: &Path) -> Result<Arc<SharedLibrary>, LoadError> {
    static OPENED: Mutex<BTreeMap<PathBuf, Arc<SharedLibrary>>> = Mutex::new(BTreeMap::new());
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(library) = opened.get(path) {
        return Ok(library.clone());
    }
    if !is_at(host, path) {
        return Err(LoadError::NotThere);
    }
    let before = host.var(VARIABLE);
    let loaded = if before.as_ref().is_some_and(|value| Path::new(value) == path) {
        clang_sys::load_manually()
    } else {
        set_variable(Some(path)).ok_or_else(|| LoadError::Threads(path.to_owned()))?;
        let loaded = clang_sys::load_manually();
        // If loading has started a thread, the variable has to keep its new value.
        let _ = set_variable(before.as_ref().map(Path::new));
        loaded
    };
    let library = Arc::new(loaded.map_err(LoadError::Refused)?);
    opened.insert(path.to_owned(), library.clone());
    Ok(library)
}

/// Sets or removes [`VARIABLE`]. Returns `None`, and changes nothing, if that would not be sound.
fn set_variable(value: Option<&Path>) -> Option<()> {
    // The system may count a thread for a moment after it has been joined, so this looks again.
    let is_alone = |attempt: u64| {
        thread::sleep(Duration::from_millis(attempt));
        num_threads::is_single_threaded() == Some(true)
    };
    if !cfg!(windows) && !(0..10).any(is_alone) {
        return None;
    }
    // SAFETY: Windows locks its environment. On any other system this is the only thread, and it
    // starts no other before the call returns, so nothing can read the environment meanwhile.
    unsafe {
        match value {
            Some(value) => env::set_var(VARIABLE, value),
            None => env::remove_var(VARIABLE),
        }
    }
    Some(())
}

fn missing(reason: impl fmt::Display) -> Error {
    let Packages { pip, conda, apt, .. } = LIBCLANG.packages;
    let (pip, conda) = (pip.names, conda.names);
    Error::missing(format!(
        "libclang is needed to generate bindings, and {reason}\n  \
         help: `rigup install LIB` brings it along with a library\n  \
         help: apt install {apt}, pip install {pip} or conda install -c conda-forge {conda}, or set {VARIABLE}"
    ))
}
