//! Says whether this machine has what a test needs.

use std::env;

use rigup::host::Host;
use rigup::tools::libclang;
use rigup::{Interface, Library as L, Record, Request};
use rigup_tests::{clean, file_of, found, has, has_program, run};

/// A need is one of the words below, the name of a library, a variable in capitals, or else a program.
pub(crate) fn is_met(need: &str) -> bool {
    if let Some(unwanted) = need.strip_prefix('!') {
        return !is_met(unwanted);
    }
    match need {
        // The test downloads much from this registry, so only the rows that are meant for that offer it.
        "crates.io" | "models" => true,
        "pypi" => has_program("uv"),
        "conda-forge" => has_program("micromamba"),
        "arm-rust" => {
            has_program("qemu-execve-aarch64") && has_standard_library("aarch64-unknown-linux-gnu")
        }
        // The libraries are in an environment of this kind.
        "wheels" => env::var_os("VIRTUAL_ENV").is_some(),
        "conda" => env::var_os("CONDA_PREFIX").is_some(),
        "libclang" => {
            env::var_os(libclang::VARIABLE).is_some() || !libclang::copies(&Host::real()).is_empty()
        }
        "fftw" => has(&[Record::new("fftw").headers(&["fftw3.h"]).libraries(&["fftw3"]).into()]),
        "driver-stub" => has(&[L::CUDA_DRIVER]) && found(L::CUDA_DRIVER).detail("stub").is_some(),
        "cudart-static" => has_beside(L::CUDA, "libcudart_static.a"),
        "mkl-static" => has_beside(L::MKL, "libmkl_core.a"),
        "iomp5" => has_beside(L::MKL, "libiomp5.so"),
        "iomp5-static" => has_beside(L::MKL, "libiomp5.a"),
        "mkl-files" => has_files(L::MKL),
        "openblas-files" => has_files(L::OPENBLAS),
        "wide-lapack" => {
            Request::new().require(L::LAPACK).interface(Interface::Ilp64).resolve().is_ok()
        }
        _ if need.starts_with(char::is_uppercase) => env::var_os(need).is_some(),
        _ => match L::all().find(|library| library.name() == need) {
            Some(library) => has(&[library]),
            None => has_program(need),
        },
    }
}

fn has_standard_library(target: &str) -> bool {
    let asked = run(clean("rustc").args(["--print=target-libdir", "--target", target]));
    std::path::Path::new(asked.stdout.trim()).is_dir()
}

fn has_beside(library: L, file: &str) -> bool {
    has(&[library]) && file_of(library).with_file_name(file).exists()
}

/// Whether the library is here, with or without its headers.
fn has_files(library: L) -> bool {
    Request::new().require(library).without_headers(library).resolve().is_ok()
}
