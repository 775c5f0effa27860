//! The -sys crates' stored declarations: with no library, with no libclang, and with no generator.

use std::process::Command;

use rigup::Library as L;
use rigup_tests::{Project, file_of, found, run, scratch, those_here, write};

use crate::discovery::shared_library;
use crate::e2e;
use crate::sys_crates::{CRATES, features, says_each_is_right};

fn without_libclang(project: &Project, subcommand: &str) -> Command {
    let mut cargo = project.cargo(subcommand);
    cargo.env("LIBCLANG_PATH", rigup_tests::work_dir().join("no-libclang"));
    cargo
}

/// The fixture calls a function of every crate.
#[e2e(needs = "!cuda !mkl")]
fn callers_compile_with_no_library() {
    let project = Project::fixture("layered", "layered");
    let mut names = Vec::from_iter(CRATES.split(' '));
    names.extend(["cuda-driver", "mkl-domains"]);
    let with = |subcommand, mode, variable: (&str, &str)| {
        let mut cargo = without_libclang(&project, subcommand);
        run(cargo.arg(features(mode, &names)).env(variable.0, variable.1))
    };
    let skip = ("RIGUP_KERNELS", "skip");
    with("check", "link", skip).ok();
    with("build", "link", skip).exits(101).says(&["no_kernels_because_RIGUP_KERNELS_is_skip"]);
    with("check", "load", ("DOCS_RS", "1")).ok();
}

/// A program that calls `sys`, with one of that crate's features.
fn caller(sys: &str, feature: &str, body: &str) -> Project {
    let dependency = format!(
        "[dependencies]\nsys = {{ package = 'rigup-{sys}-sys', path = \"../../sys-crates/{sys}\", default-features = false, features = ['{feature}'] }}"
    );
    let project = Project::new("caller", &dependency);
    project.write("src/main.rs", &format!("fn main() {{ unsafe {{ {body} }} }}"));
    project
}

/// Squares a 300 by 300 matrix of ones.
const SQUARE: &str = r#"
    let (ones, mut product) = (vec![1f32; 90000], vec![0f32; 90000]);
    let (rows, plain, a, c) = (sys::CblasRowMajor, sys::CblasNoTrans, ones.as_ptr(), product.as_mut_ptr());
    match sys::load::cblas_sgemm(rows, plain, plain, 300, 300, 300, 1.0, a, 300, a, 300, 0.0, c, 300) {
        Ok(()) => println!("right: {}", product.iter().all(|&x| x == 300.0)),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }"#;

/// A machine that lacks the library is played by a build that is not told of its environment.
fn elsewhere(project: &Project) -> Command {
    let mut cargo = project.cargo("build");
    let path = std::env::var_os("PATH").unwrap();
    let dirs =
        std::env::split_paths(&path).filter(|dir| !dir.to_string_lossy().contains("/matrix/"));
    cargo.env("PATH", std::env::join_paths(dirs).unwrap());
    cargo.env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    cargo
}

#[e2e(needs = "wheels mkl")]
fn a_program_uses_the_library_of_the_machine_that_runs_it() {
    let project = caller("mkl", "if-found-stored", SQUARE);
    run(project.cargo("tree").args(["--edges=all"])).ok().omits(&["bindgen", "clang"]);
    let beside_mkl = || {
        let mut program = Command::new(project.target.join("debug/caller"));
        run(program.env_clear().env("LD_LIBRARY_PATH", file_of(L::MKL).parent().unwrap())).ok()
    };
    run(&mut elsewhere(&project)).ok();
    project.start("caller").ok().says(&["Library: cannot load mkl"]);
    beside_mkl().says(&["right: true"]);

    run(elsewhere(&project).env("USE_MKL", "0")).ok();
    beside_mkl().says(&["NotBuilt", "USE_MKL=0"]);
}

#[e2e(needs = "conda openblas", slow)]
fn any_provider_serves_a_standard_interface() {
    let project = caller("cblas", "if-found-stored", SQUARE);
    run(&mut elsewhere(&project)).ok();
    let only = scratch("only-openblas");
    rigup_tests::link(
        &file_of(L::OPENBLAS).canonicalize().unwrap(),
        &only.join("libopenblas.so.0"),
    );
    let path = std::env::join_paths([&*only, file_of(L::OPENBLAS).parent().unwrap()]).unwrap();
    let mut program = Command::new(project.target.join("debug/caller"));
    run(program.env_clear().env("LD_LIBRARY_PATH", path)).ok().says(&["right: true"]);
}

/// The libraries that the stored declarations fit are called with checked results.
#[e2e(needs = "cuda cublas mkl", slow)]
fn libraries_are_called_without_libclang() {
    let mut names = those_here(&Vec::from_iter(CRATES.split(' ')));
    names.retain(|name| *name != "onednn");
    let project = Project::fixture("layered", "layered");
    for mode in ["link", "load"] {
        let ran = run(without_libclang(&project, "run").arg(features(mode, &names))).ok();
        says_each_is_right(ran, &names);
    }
}

#[e2e(needs = "cudnn cusolver cusparselt onednn", slow)]
fn each_stored_release_is_called() {
    let project = Project::fixture("layered", "layered");
    // conda's oneDNN needs a later libstdc++ than the system's, which the wheels would load first.
    let others = Vec::from_iter(CRATES.split(' ').filter(|name| *name != "onednn"));
    for names in [&others[..], &["onednn"]] {
        says_each_is_right(
            run(without_libclang(&project, "run").arg(features("load", names))).ok(),
            names,
        );
    }
}

#[e2e(needs = "wide-lapack mkl", slow)]
fn other_integers_do_not_fit() {
    let project = caller("mkl", "load-stored", SQUARE);
    run(project.cargo("run").env("RIGUP_BLAS_INTERFACE", "ilp64"))
        .exits(101)
        .says(&["are for the interface lp64, and this mkl has ilp64", "--features bindgen"]);
}

/// cuBLAS 13's declarations use types that the headers of CUDA 12 lack.
#[e2e(needs = "libclang cublas", each_row, slow)]
fn stored_declarations_compile_beside_generated_ones() {
    let project = caller(
        "cublas",
        "if-found",
        "println!(\"{:?}\", sys::load::cublasCreate(std::ptr::null_mut()))",
    );
    run(project.cargo("run").env("USE_CUBLAS", "0")).ok().says(&["NotBuilt"]);
    if found(L::CUBLAS).version().unwrap().major() != 13 {
        run(without_libclang(&project, "run").arg("--features=sys/load"))
            .exits(101)
            .says(&["stored declarations fit cuda 13, and the build found", "libclang is needed"]);
    }
}

#[e2e]
fn the_first_format_opens() {
    let project = Project::example("fftw-sys");
    project.script(SCRIPT);
    project.write(
        "rigup-stored/declarations.tsv",
        include_str!("../../fixtures/formats/declarations-1.tsv"),
    );
    project.write(
        "src/main.rs",
        r#"fn main() { print!("{:?}", unsafe { fftw_sys::load::tiny(20) }) }"#,
    );
    run(project.cargo("build").args(["--no-default-features", "--features=if-found-stored"])).ok();
    let dir = scratch("tiny-elsewhere");
    shared_library(&dir.join("libtiny.so"), "int tiny(int x) { return 2 * x; }");
    run(Command::new(project.target.join("debug/fftw-sys")).env("LD_LIBRARY_PATH", dir))
        .ok()
        .says(&["Ok(40)"]);
}

const SCRIPT: &str = r#"let tiny = Record::new("tiny").headers(&["tiny.h"]).libraries(&["tiny"]);
    let tiny = tiny.version_macros("tiny.h", &["TINY_MAJOR", "TINY_MINOR"]);
    SysCrate::new(tiny.into()).run(|_| Ok(Headers::new().include("tiny.h")));"#;

#[e2e(needs = "libclang", slow)]
fn one_command_stores_an_outsiders_declarations() {
    let (project, root) = (Project::example("fftw-sys"), scratch("tiny-stored"));
    std::fs::remove_dir_all(project.dir.join("rigup-stored")).unwrap();
    project.script(SCRIPT);
    project.write(
        "src/main.rs",
        r#"fn main() { print!("{:?}", unsafe { fftw_sys::load::tiny(20) }) }"#,
    );
    shared_library(&root.join("libtiny.so"), "int tiny(int x) { return 2 * x; }");
    let release = |minor: u32, more: &str| {
        let header = format!(
            "#define TINY_MAJOR 1\n#define TINY_MINOR {minor}\n/* a vendor's words */ int tiny(int x);{more}"
        );
        write(root.join("include/tiny.h"), header);
    };
    let store = |words: &str| {
        let mut rigup = project.rigup(&format!("store --features=load{words}"));
        run(rigup.env("RIGUP_TINY_ROOT", &root))
    };
    let with = |feature: &str| {
        let mut cargo = project.cargo("run");
        run(cargo
            .args(["--no-default-features", "--features", feature])
            .env("RIGUP_TINY_ROOT", &root))
    };
    release(2, "");
    with("load-stored").exits(101).says(&["the generator of bindings is not in this build"]);
    store(" --check").exits(1).says(&["declarations.tsv", "run `rigup store`"]);
    store("").ok().says(&["that crates.io allows"]);
    store(" --check").ok();
    let text = project.read("rigup-stored/declarations.tsv");
    assert!(
        text.starts_with("# @generated")
            && !text.contains("vendor")
            && !text.contains("tiny-stored")
    );
    with("load-stored").ok().says(&["Ok(40)"]);

    release(3, "int newer(void);");
    store(" --check").exits(1);
    with("load").ok().says(&["Ok(40)"]);
    with("load-stored").exits(101).says(&["fit tiny 1.2, and the build found 1.3"]);
    with("if-found-stored").ok().says(&["NotBuilt", "fit tiny 1.2"]);

    project.write("rigup-stored/declarations.tsv", &text[..text.len() - 5]);
    with("load-stored").exits(101).says(&["is damaged"]);
    store("").ok();
}
