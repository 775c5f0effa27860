//! `rigup bundle` with no binary, which builds for other machines, on real compilers, libraries and crates.

use std::fs;
use std::path::{Path, PathBuf};

use rigup_tests::{Project, Ran, clean, run, sh};

use crate::bundle::run_moved;
use crate::cargo_real::minilm;
use crate::e2e;

const MIXED: &str = r#"
[package.metadata.rigup]
libraries = { cuda = "13.0", nvcc = "*", cublas = "*" }

[build-dependencies]
cc = "1"
rigup = { path = "../../../build-support" }
"#;

const MIXED_SCRIPT: &str = r#"
    Request::new().require(Library::CUBLAS).run();
    Kernels::new().file("fill.cu").archive("fill");
    cc::Build::new().cpp(true).std("c++17").flag("-march=native").file("words.cpp").compile("words");
"#;

const KERNEL: &str = r#"
__global__ void fill(int *x) { x[threadIdx.x] = 2 * threadIdx.x; }

extern "C" int last_filled() {
    int *x = nullptr;
    if (cudaMallocManaged(&x, 256 * sizeof(int)) != cudaSuccess) return -1;
    fill<<<1, 256>>>(x);
    return cudaDeviceSynchronize() == cudaSuccess ? x[255] : -2;
}
"#;

/// It uses parts of the C++ library that an old system's copy lacks.
const WORDS: &str = r#"
#include <filesystem>
#include <thread>
#ifdef __AVX__
#error "this is built for the processor of this machine"
#endif

extern "C" int count_parts() {
    int count = 0;
    std::thread([&] { for (const auto &part : std::filesystem::path(__FILE__) / "a/b") count += !part.empty(); }).join();
    try { throw count; } catch (int thrown) { return thrown; }
}
"#;

const MIXED_PROGRAM: &str = r#"
unsafe extern "C" {
    safe fn last_filled() -> i32;
    safe fn count_parts() -> i32;
    safe fn cublasGetProperty(kind: i32, value: &mut i32) -> i32;
}

fn main() {
    let mut major = 0;
    assert_eq!(cublasGetProperty(0, &mut major), 0);
    assert!([-1, 510].contains(&last_filled()) && !cfg!(target_feature = "avx"));
    println!("cuBLAS {major}, {} parts, filled {}, in {}", count_parts(), last_filled(), file!());
}
"#;

/// A kernel, cuBLAS and C++, with a target folder of its own.
fn mixed(name: &str) -> Project {
    let project = Project::new(name, "");
    project.write_manifest(&format!(
        "[package]\nname = 'mixed'\nversion = \"1.0.0\"\nedition = '2024'\n{MIXED}"
    ));
    project.script(MIXED_SCRIPT);
    project.write("fill.cu", KERNEL);
    project.write("words.cpp", WORDS);
    project.write("src/main.rs", MIXED_PROGRAM);
    project.write(".cargo/config.toml", "build.rustflags = ['-Ctarget-cpu=native']\n");
    Project { target: project.dir.join("target"), ..project }
}

/// Optimising the programs would only take time.
fn bundle(project: &Project, options: &str) -> Ran {
    let mut bundle = project.rigup(format!("bundle --out out {options}").trim_end());
    bundle.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
    run(bundle.env_remove("RIGUP_PROJECT").env_remove("CUDAARCHS"))
}

/// The folder of the C library that the bundles of `project` are built against.
fn sysroot(project: &Project) -> PathBuf {
    let found = sh(&project.cache, "ls -d \"$PWD\"/installs/*/*-linux-gnu/sysroot");
    found.stdout.trim().into()
}

#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn it_starts_on_an_old_glibc_and_has_the_same_bytes_from_another_checkout() {
    let project = mixed("mixed");
    project.write("rigup.toml", "");
    run(&mut project.cargo("fetch")).ok();
    bundle(&project, "--locked").exits(1).says(&["has no compiler for this build"]);
    bundle(&project, "--try mixed").ok().says(&[
        "glibc 2.28 or later",
        "capability 7.5 to",
        "sm_90",
    ]);

    let root = sysroot(&project);
    let mut old = clean(root.join("lib64/ld-2.28.so"));
    old.args(["--inhibit-cache", "--library-path"])
        .arg(root.join("lib64"))
        .arg(project.dir.join("out/mixed"));
    let ran = run(old.env_clear().env("LD_DEBUG", "libs")).ok().says(&["cuBLAS 13, 3 parts"]);
    for (_, file) in ran.text.lines().filter_map(|line| line.split_once("calling init: ")) {
        let file = Path::new(file);
        assert!(file.starts_with(&root) || file.starts_with(project.dir.join("out")), "{file:?}");
    }

    let other = mixed("mixed-elsewhere");
    for file in ["rigup.toml", "rigup.lock", "Cargo.lock"] {
        other.write(file, &project.read(file));
    }
    bundle(&other, "--locked").ok();
    assert_eq!(other.read("out/rigup-bundle.txt"), project.read("out/rigup-bundle.txt"));
}

#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn the_project_chooses_the_machines() {
    let project = Project::new("chosen", "[features]\nloud = []\n");
    let project = Project { target: project.dir.join("target"), ..project };
    let program = r#"fn main() { println!("{} {}", cfg!(target_feature = "sse4.2"), cfg!(feature = "loud")); }"#;
    project.write("src/main.rs", program);
    project.write("src/bin/other.rs", "compile_error!(\"it is not asked for\");");
    project.write("rigup.toml", "[bundle]\nglibc = '2.17'\ncpu = 'x86-64-v2'\n");
    bundle(&project, "--bin chosen -F loud --profile dev").ok().says(&["glibc 2.1", "x86-64-v2"]);
    run_moved(&project.dir, "chosen").says(&["true true"]);
    bundle(&project, "").exits(101).says(&["it is not asked for"]);

    project.write(".cargo/config.toml", "build.rustflags = ['-Ctarget-feature=+crt-static']\n");
    project.write("rigup.toml", "[bundle]\nglibc = '2.34'\n");
    bundle(&project, "--bin chosen").ok();
    run_moved(&project.dir, "chosen").says(&["false false"]);
    for (setting, cause) in [
        ("env.CFLAGS = '-march=haswell'", "CFLAGS has"),
        ("build.target = 'x86_64-unknown-linux-musl'", "cannot build for"),
    ] {
        project.write(".cargo/config.toml", setting);
        bundle(&project, "--bin chosen").exits(2).says(&[cause]);
    }
    project.write(".cargo/config.toml", "build.rustflags = ['-Ctarget-feature=+avx2']\n");
    bundle(&project, "--bin chosen").exits(101).says(&["cpu = \"x86-64-v3\""]);
    project.write("rigup.toml", "[bundle]\nglibc = '2.29'\n");
    bundle(&project, "--bin chosen").exits(1).says(&["versions that conda-forge has"]);
}

/// A build script makes a shared C++ library, and the program has the build's own OpenSSL.
#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn nothing_leads_back_to_this_machine() {
    let tables = "[dependencies]\nopenssl = '0.10'\n\n[build-dependencies]\ncc = '1'\n";
    let project = Project::new("detached", tables);
    let project = Project { target: project.dir.join("target"), ..project };
    project.write(
        "size.cpp",
        "#include <string>\nextern \"C\" int size() { return std::string(42, 'a').size(); }",
    );
    let script = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let mut compiler = cc::Build::new().cpp(true).get_compiler().to_command();
        assert!(compiler.args(["-shared", "size.cpp", "-o", &format!("{out}/libsize.so")]).status().unwrap().success());
        println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=size");
    }"#;
    project.write("build.rs", script);
    let program = r#"unsafe extern "C" { safe fn size() -> i32; }
        fn main() { println!("{} {}", size(), openssl::version::dir()); }"#;
    project.write("src/main.rs", program);
    project.write(".cargo/config.toml", "build.rustflags = ['-Clink-arg=-fuse-ld=lld']\n");
    bundle(&project, "").ok().says(&["lib/libsize.so"]);
    run(clean("grep").arg("-rlF").arg(project.dir.parent().unwrap()).arg(project.dir.join("out")))
        .exits(1);
    run_moved(&project.dir, "detached").says(&["42 OPENSSLDIR: \"/etc/ssl\""]);
}

/// ggml compiles for the processor that it is built on.
#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn whisper_has_no_instructions_of_this_machine() {
    let project = bundled("whisper");
    sh(
        &project.dir,
        "objdump -d out/uses-whisper > code; grep -q ggml_vec_dot code; ! grep -q '%[yz]mm' code",
    );
    run(clean(project.dir.join("out/uses-whisper")).env_clear().arg("CPU")).ok().says(&["right"]);
}

/// Bundles a fixture with no option, and deletes all that it was made from.
fn bundled(name: &str) -> Project {
    let project = Project::fixture(&format!("third-party/{name}"), &format!("bundled-{name}"));
    let project = Project { target: project.dir.join("target"), ..project };
    bundle(&project, "").ok().says(&["glibc 2.2"]).omits(&["no licence"]);
    fs::remove_dir_all(&project.cache).unwrap();
    fs::remove_dir_all(&project.target).unwrap();
    project
}

#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn cudarc_opens_its_libraries() {
    run_moved(&bundled("cudarc-default").dir, "uses-cudarc-default").says(&["right"]);
}

#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn cubecl_finds_its_headers() {
    run_moved(&bundled("cubecl").dir, "uses-cubecl").says(&["right"]);
}

#[e2e(needs = "crates.io pypi conda-forge models", slow)]
fn ort_embeds_sentences() {
    let mut program = clean(bundled("ort").dir.join("out/uses-ort"));
    run(program.env_clear().args(minilm())).ok().says(&["right"]);
}

#[e2e(needs = "crates.io pypi conda-forge", slow)]
fn tch_multiplies() {
    run_moved(&bundled("tch").dir, "uses-tch").says(&["right", "with CUDA linked: true"]);
}

#[e2e(needs = "crates.io pypi conda-forge !cuda", slow)]
fn candle_falls_back_to_the_cpu() {
    let project = Project::fixture("third-party/candle", "bundled-candle");
    project.write("rigup.toml", "[bundle]\ngpus = '90'\n");
    bundle(&project, "--features cuda").ok().says(&["capability 9.0", "lib/librigup-cuda.so"]);
    let has_gpu = rigup_tests::has_program("nvidia-smi");
    run_moved(&project.dir, "uses-candle").says(&["right", &format!("with a GPU: {has_gpu}")]);
}
