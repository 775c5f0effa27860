//! Loads libclang before bindgen can panic for want of it.

use std::path::Path;

use crate::host::Host;
use crate::text::{one_line, show};

use crate::Error;
use crate::discover::libclang::{LIBCLANG, copies};

const VARIABLE: &str = "LIBCLANG_PATH";

pub(super) fn load(host: &Host) -> Result<(), Error> {
    if clang_sys::is_loaded() {
        return Ok(());
    }
    if let Some(named) = host.path_var(VARIABLE) {
        return load_from(host, &named)
            .map_err(|reason| missing(&format!("{VARIABLE} names {}: {reason}", show(&named))));
    }
    let mut reasons = Vec::new();
    for path in copies(host) {
        match load_from(host, &path) {
            Ok(()) => return Ok(()),
            Err(reason) => reasons.push(reason),
        }
    }
    // clang-sys knows more places: those of llvm-config, Xcode and Visual Studio.
    clang_sys::load().map_err(|_| missing(reasons.first().map_or("none was found", String::as_str)))
}

fn load_from(host: &Host, path: &Path) -> Result<(), String> {
    let before = host.var(VARIABLE);
    // SAFETY: the standard library locks the environment against every access from Rust, so only C
    // code on another thread could race with this, and `Plan::bindgen` asks that there be none.
    unsafe { std::env::set_var(VARIABLE, path) };
    let loaded = clang_sys::load();
    // SAFETY: as above.
    unsafe {
        match before {
            Some(value) => std::env::set_var(VARIABLE, value),
            None => std::env::remove_var(VARIABLE),
        }
    }
    loaded.map_err(|reason| {
        if reason.starts_with("couldn't find") { "no libclang is there".to_owned() } else { reason }
    })
}

fn missing(reason: &str) -> Error {
    let crate::catalog::Packages { pip, conda, apt } = LIBCLANG.packages;
    let help = format!(
        "apt install {apt}, pip install {pip} or conda install -c conda-forge {conda}, or set {VARIABLE}"
    );
    Error::missing(format!(
        "libclang is needed to generate bindings, and {}\n  help: {help}",
        one_line(reason)
    ))
}
