//! The -sys crates from two levels up, and users' own.

use std::path::PathBuf;

use rigup::Library as L;
use rigup_tests::{
    Project, Ran, clean, found, published, run, scratch, script, sh, those_here, workspace, write,
};

use crate::discovery::shared_library;
use crate::{e2e, needs};

/// The features of the `layered` fixture. Each has the name of the library that it needs.
pub(crate) const CRATES: &str = "cuda cublas cusparselt cudnn nccl curand cufft cusparse cusolver nvrtc nvtx mkl lapack \
    openmp onednn cblas openblas";

pub(crate) fn features(mode: &str, names: &[&str]) -> String {
    let each: Vec<String> =
        names.iter().chain([&mode]).map(|name| format!("middle/{name}")).collect();
    format!("--features={}", each.join(","))
}

/// A library that prints each NVTX range, as a profiler would see it.
pub(crate) fn nvtx_listener() -> PathBuf {
    let listener = scratch("nvtx-listener").join("listener.so");
    let mut cc = clean("cc");
    cc.args(["-shared", "-fPIC", "-I"]).arg(&found(L::NVTX).include_dirs()[0]);
    run(cc.arg(workspace().join("tests/fixtures/c/nvtx_listener.c")).arg("-o").arg(&listener)).ok();
    listener
}

/// Asserts that the `layered` fixture got the right answer from each of the crates.
#[track_caller]
pub(crate) fn says_each_is_right(mut ran: Ran, names: &[&str]) -> Ran {
    for name in names {
        ran = ran.says(&[&format!("{name} is right")]);
    }
    ran
}

/// All that are here go into one program, which must end up with one OpenMP runtime.
fn call_each(mode: &str) {
    let mut names = those_here(&Vec::from_iter(CRATES.split(' ')));
    names.extend(names.contains(&"mkl").then_some("mkl-domains"));
    let project = Project::fixture("layered", "layered");
    let (mut cargo, mut phrases) = (project.cargo("run"), vec!["openmp runtimes 1"]);
    if names.contains(&"nvtx") {
        cargo.env("NVTX_INJECTION64_PATH", nvtx_listener());
        phrases.push("range opens: from the middle\nrange closes");
    }
    says_each_is_right(run(cargo.arg(features(mode, &names))).ok(), &names).says(&phrases);
    run(&mut cargo).ok().omits(&["Compiling"]);
    if names.contains(&"cusolver") {
        let features = features("load", &[&names[..], &["cuda-driver"]].concat());
        run(project.cargo("clippy").args([&features, "--workspace", "--", "-Dwarnings"])).ok();
    }
    if mode == "load" {
        says_each_is_right(project.start("layered").ok(), &names);
    }
}

#[e2e(needs = "libclang", each_row)]
fn each_crate_links() {
    call_each("link");
}

#[e2e(needs = "libclang", each_row, slow)]
fn each_crate_loads() {
    call_each("load");
}

#[e2e(needs = "libclang cuda", each_row, slow)]
fn the_driver_is_needed_only_to_run() {
    let project = Project::fixture("layered", "layered");
    let ran = run(project.cargo("run").arg(features("load", &["cuda", "cuda-driver"])));
    if needs::is_met("cuda-driver") && needs::is_met("!driver-stub") {
        ran.ok().says(&["cuda-driver is right"]);
    } else {
        ran.exits(3).says(&["Library: cannot load cuda-driver"]);
    }
}

/// The real headers, with a stand-in for the library that can be swapped after the build.
#[e2e(needs = "libclang cusparselt", slow)]
fn load_failures_are_values() {
    let (found, library) = (found(L::CUSPARSELT), scratch("swapped").join("libcusparseLt.so.0"));
    let reporting = |minor| {
        let source = format!(
            "int cusparseLtGetProperty(int p, int *v) {{ *v = p ? {minor} : 0; return 0; }}"
        );
        shared_library(&library, &source);
    };
    reporting(found.version().unwrap().minor());
    let project = Project::fixture("layered", "layered");
    let mut cargo = project.cargo("run");
    cargo
        .arg(features("load", &["cusparselt"]))
        .env("CUSPARSELT_INCLUDE_DIR", &found.include_dirs()[0])
        .env("CUSPARSELT_LIBRARY", &library);
    run(&mut cargo).ok().says(&["cusparselt is right"]);

    let program = || project.start("layered").exits(3);
    reporting(7);
    program().says(&["Version: cusparselt 0.7 was loaded"]);
    shared_library(&library, "int other;");
    program().says(&["Symbol:", "cusparseLtGetProperty"]);
    std::fs::remove_file(&library).unwrap();
    program().says(&["Library: cannot load cusparselt"]);
}

/// Prints each call of `cblas_sgemm`, which the linker's `--wrap` sends here, and passes it on.
const SGEMM_WRAPPER: &str = r#"
type Sgemm = unsafe extern "C" fn(i32, i32, i32, i32, i32, i32, f32, usize, i32, usize, i32, f32, usize, i32);
unsafe extern "C" { fn __real_cblas_sgemm(); }

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_cblas_sgemm(
    layout: i32, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
    alpha: f32, a: usize, lda: i32, b: usize, ldb: i32, beta: f32, c: usize, ldc: i32,
) {
    println!("cblas_sgemm was called for {m} x {n} x {k}");
    unsafe {
        let real: Sgemm = std::mem::transmute(__real_cblas_sgemm as *const ());
        real(layout, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    }
}"#;

/// ndarray always has its own product linked in as well, so only a call shows which one it used.
#[e2e(needs = "libclang mkl|openblas", slow)]
fn ndarray_multiplies_through_rigup() {
    let project = Project::fixture("ndarray", "ndarray");
    project.write("src/main.rs", &(project.read("src/main.rs") + SGEMM_WRAPPER));
    let script = r#"fn main() { println!("cargo::rustc-link-arg=-Wl,--wrap=cblas_sgemm"); }"#;
    project.write("build.rs", script);
    for name in those_here(&["mkl", "openblas", "blis"]) {
        let expected =
            format!("dot is right; mkl {}, openblas {}", name == "mkl", name == "openblas");
        run(project.cargo("run").env("RIGUP_BLAS", name))
            .ok()
            .says(&["cblas_sgemm was called for 256 x 256 x 256", &expected]);
    }
}

#[e2e(needs = "libclang fftw", slow)]
fn a_users_crate_links_and_loads() {
    let project = Project::example("fftw-sys");
    run(&mut project.cargo("run")).ok().says(&["transform [4.0, 0.0, 0.0, 0.0]"]);
    run(&mut project.cargo("run")).ok().omits(&["Compiling"]);
    run(project.cargo("clippy").args(["--", "-Dwarnings"])).ok();
    run(&mut project.rigup("store --check")).ok();

    let with = |feature| {
        let mut cargo = project.cargo("run");
        cargo.args(["--no-default-features", "--features", feature]);
        cargo
    };
    run(&mut with("load")).ok().says(&["transform [4.0, 0.0, 0.0, 0.0]"]);
    project.write("src/main.rs", r#"fn main() { print!("{:?}", fftw_sys::load::open()); }"#);
    run(&mut with("if-found")).ok().says(&["Ok(())"]);
    run(with("if-found").env("USE_FFTW", "0")).ok().says(&["NotBuilt"]);
    run(with("load").env("USE_FFTW", "0")).exits(101).says(&["USE_FFTW=0"]);
}

#[e2e(needs = "libclang", slow)]
fn bindgen_runs_on_threads() {
    let project = Project::example("fftw-sys");
    let body = r#"let plan = Request::new().run();
        let bind = || {
            let builder = plan.bindgen().unwrap().header_contents("one.h", "int one(void);");
            assert!(builder.generate().unwrap().to_string().contains("pub fn one"));
        };
        std::thread::scope(|scope| drop([scope.spawn(bind), scope.spawn(bind)]));
        assert_eq!(std::env::var_os("LIBCLANG_PATH"), None);"#;
    project.script(body);
    project.write("src/lib.rs", "");
    project.write("src/main.rs", "fn main() {}");
    run(project.cargo("build").env_remove("LIBCLANG_PATH")).ok();
}

/// Cargo cannot derive features from the catalog.
#[e2e]
fn each_library_has_its_features() {
    let manifest = std::fs::read_to_string(workspace().join("sys-crates/plan/Cargo.toml")).unwrap();
    for feature in L::all().flat_map(|library| [format!("{library}"), format!("try-{library}")]) {
        assert!(manifest.contains(&format!("\n{feature} = []")), "rigup-plan lacks {feature}");
    }
}

#[e2e]
fn names_the_package_of_libclang() {
    let project = Project::example("fftw-sys");
    std::fs::remove_dir_all(project.dir.join("rigup-stored")).unwrap();
    project.script("SysCrate::new(Library::OPENMP).run(|_| Ok(Headers::new()));");
    let empty = scratch("no-libclang");
    write(empty.join("README"), "");
    let ran = run(project.cargo("build").env("LIBCLANG_PATH", empty));
    ran.exits(101).says(&["libclang is needed", "pip install libclang"]).omits(&["panicked"]);
}

/// The source tree comes from the onednn-src crate, and the build keeps only one primitive.
#[e2e(needs = "crates.io libclang cmake !onednn", slow)]
fn onednn_builds_from_source() {
    let project = Project::fixture("layered", "layered");
    // The library's speed does not matter here, and optimising it takes much of the build's time.
    let unoptimized = script(&scratch("onednn-launcher").join("unoptimized"), r#"exec "$@" -O0"#);
    let mut cargo = project.cargo("run");
    cargo
        .arg(features("link", &["onednn", "openmp"]))
        .env("CMAKE_CXX_COMPILER_LAUNCHER", unoptimized)
        .env("RIGUP_ONEDNN_SOURCE", published("onednn-src", "0.1.22").join("oneDNN"))
        .env("RIGUP_ONEDNN_PRIMITIVES", "eltwise");
    run(&mut cargo).ok().says(&["onednn is right", "openmp runtimes 1"]);
    // The program defines the function itself, so it did not link an installed oneDNN.
    sh(&project.target, "nm --defined-only debug/layered").says(&[" dnnl_sgemm\n"]);
}
