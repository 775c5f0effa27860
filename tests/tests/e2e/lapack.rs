//! ndarray-linalg, unmodified, on each LAPACK.

use rigup::{Library as L, Request};
use rigup_tests::{Project, run};

use crate::{Tests, add};

pub(crate) fn add_to(tests: &mut Tests) {
    add!(tests, is_there(L::MKL) => solves_on_mkl);
    add!(tests, is_there(L::OPENBLAS) => solves_on_openblas);
    add!(tests, is_there(L::LAPACK) => slow_solves_on_the_reference);
}

fn is_there(library: L) -> bool {
    Request::new().require(library).without_headers(library).resolve().is_ok()
}

/// The program prints the files that it has loaded, which shows whose LAPACK it used.
fn project() -> Project {
    let project = Project::fixture("ndarray-linalg", "solves");
    let print = r#"print!("{}", std::fs::read_to_string("/proc/self/maps").unwrap());"#;
    project.edit("src/main.rs", "    println!", &format!("{print}\nprintln!"));
    project
}

const RIGHT: &str = "the error is small: true";

fn solves_on_mkl() {
    let project = project();
    let mut cargo = project.cargo("run");
    // The request states its width, so this variable of MKL's has no say.
    cargo.env("RIGUP_BLAS", "mkl").env("MKL_INTERFACE_LAYER", "ILP64");
    run(project.cargo("clippy").args(["--", "-Dwarnings"])).ok();
    run(&mut cargo).ok().says(&[RIGHT, "libmkl_intel_lp64"]).omits(&["liblapack", "warning"]);
    let refusal = run(cargo.env("RIGUP_BLAS_INTERFACE", "ilp64")).exits(101);
    refusal.says(&["works only with lp64", "RIGUP_BLAS_INTERFACE=ilp64"]);
}

fn solves_on_openblas() {
    let ran = run(project().cargo("run").env("RIGUP_BLAS", "openblas")).ok();
    ran.says(&[RIGHT, "openblas"]).omits(&["libmkl", "liblapack"]);
}

fn slow_solves_on_the_reference() {
    let ran = run(&mut project().cargo("run")).ok();
    ran.says(&[RIGHT, "/liblapack.so", "/libblas.so"]).omits(&["libmkl", "libopenblas"]);
}
