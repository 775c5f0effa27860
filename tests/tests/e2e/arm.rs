//! Builds for Arm on x86-64, with all that rigup installs for it, and runs the programs under qemu.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rigup_tests::{Project, Ran, clean, run, scratch, sh, workspace};

use crate::documents::script_of;
use crate::e2e;

const ARM: &str = "aarch64-unknown-linux-gnu";

/// `rigup WORDS`, in which `ARM` stands for the target. Optimising the programs would only take time.
fn rigup(project: &Project, words: &str) -> Command {
    let mut rigup = project.rigup(&words.replace("ARM", ARM));
    rigup
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
        .env_remove("RIGUP_PROJECT")
        .env_remove("CUDAARCHS");
    rigup
}

/// Runs a program of the project's bundle where there is only a C library, after all else is deleted.
fn run_bundled(project: &Project, program: &str) -> Ran {
    let system = project.dir.join("system");
    let copy = format!(
        "cp -aL installs/*/aarch64*/sysroot/lib64 installs/*/lib/gcc/aarch64*/*/libgcc_s.so.1 {system:?}"
    );
    fs::create_dir(&system).unwrap();
    sh(&project.cache, &format!("{copy}; cd {system:?}; mv libgcc_s.so.1 lib64; ln -s lib64 lib"));
    fs::remove_dir_all(&project.cache).unwrap();
    let mut qemu = clean(which("qemu-execve-aarch64"));
    run(qemu.env_clear().arg("-L").arg(system).arg(project.dir.join("out").join(program))).ok()
}

fn which(program: &str) -> PathBuf {
    sh(Path::new("/"), &format!("command -v {program}")).stdout.trim().into()
}

#[e2e(needs = "crates.io pypi conda-forge arm-rust", slow)]
fn the_tutorials_program_is_bundled() {
    let project = Project::with_rigup("hello-arm");
    let manifest = project.read("Cargo.toml");
    project.write(
        "Cargo.toml",
        &format!(
            "{manifest}\n[dependencies]\nrigup-cublas-sys.path = {:?}\n",
            workspace().join("sys-crates/cublas")
        ),
    );
    let tutorial =
        script_of(&fs::read_to_string(workspace().join("docs/getting-started.md")).unwrap());
    for (name, text) in
        tutorial.split("cat >").skip(1).filter_map(|step| step.split_once(" <<'END'\n"))
    {
        project.write(name, text.split("END\n").next().unwrap());
    }
    run(&mut rigup(&project, "bundle --target ARM --out out")).ok().says(&[
        "sm_87",
        "sm_90",
        "glibc 2.2",
    ]);
    run_bundled(&project, "hello-arm").says(&["This is cuBLAS 13.", "no GPU"]);
}

#[e2e(needs = "crates.io pypi conda-forge arm-rust", slow)]
fn a_cudarc_program_is_bundled() {
    let project = Project::fixture("third-party/cudarc", "arm-cudarc");
    run(&mut rigup(&project, "bundle --target ARM --out out")).ok().says(&["lib/librigup-cuda.so"]);
    run_bundled(&project, "libraries").says(&["cublas 13"]);
}

#[e2e(needs = "crates.io pypi conda-forge arm-rust", slow)]
fn ndarray_linalg_solves_on_openblas() {
    let project = Project::fixture("third-party/linalg", "arm-linalg");
    run(&mut rigup(&project, "bundle --target ARM --out out")).ok();
    run_bundled(&project, "uses-linalg").says(&["right"]);
}

/// It links OpenBLAS, and compiles C with the cc crate and with CMake, for whichever machine it is built for.
fn native_library(name: &str) -> Project {
    let tables = "[package.metadata.rigup]\nlibraries = { openblas = '*' }\n[build-dependencies]\ncc = '1'\ncmake = '0.1'";
    let library = Project::new(name, tables);
    let script = r#"fn main() {
        cc::Build::new().file("dot.c").compile("dot");
        let built = cmake::Config::new(".").build_target("all").build();
        let root = std::env::var("OPENBLAS_ROOT").unwrap();
        println!("cargo::rustc-link-search={}/build\ncargo::rustc-link-lib=static=processor", built.display());
        println!("cargo::rustc-link-search={root}/lib\ncargo::rustc-link-lib=openblas");
    }"#;
    library.write("build.rs", script);
    library.write("dot.c", "#include <cblas.h>\nint dot(void) { float x[] = {3, 4}; return cblas_sdot(2, x, 1, x, 1); }");
    library.write("processor.c", "const char *processor(void) { return PROCESSOR; }");
    let cmake = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nfind_package(BLAS REQUIRED)\nadd_library(processor processor.c)\n\
        target_compile_definitions(processor PRIVATE PROCESSOR=\"${CMAKE_SYSTEM_PROCESSOR}\")\n";
    library.write("CMakeLists.txt", cmake);
    let source = r#"unsafe extern "C" { safe fn dot() -> i32; safe fn processor() -> *const std::ffi::c_char; }
        pub fn answer() -> String { format!("{} on {:?}", dot(), unsafe { std::ffi::CStr::from_ptr(processor()) }) }"#;
    library.write("src/lib.rs", source);
    library.make_dependency();
    library
}

#[e2e(needs = "crates.io pypi conda-forge arm-rust", slow)]
fn build_scripts_get_this_machines_libraries() {
    native_library("either");
    let tables = "[dependencies]\neither.path = '../either'\n[build-dependencies]\neither.path = '../either'";
    let project = Project::new("both-sides", tables);
    project.write(
        "build.rs",
        r#"fn main() { println!("cargo::rustc-env=BUILT={}", either::answer()) }"#,
    );
    project.write(
        "src/main.rs",
        r#"fn main() { println!("{}, {}", env!("BUILT"), either::answer()) }"#,
    );
    let expected = [r#"25 on "x86_64", 25 on "aarch64""#];

    run(&mut rigup(&project, "run --target ARM -- true"))
        .exits(1)
        .says(&["rigup install --target aarch64"]);
    run(&mut rigup(&project, "cargo run --target ARM")).ok().says(&expected);
    run(&mut rigup(&project, "install --target ARM")).ok();
    assert!(project.read("rigup.lock").contains("[[platform.linux-aarch64.cross.linux-64.conda]]"));
    run(&mut rigup(&project, "run --target ARM -- cargo run")).ok().says(&expected);

    // A teammate's clone, which has the target in its configuration.
    fs::remove_dir_all(project.dir.join(".rigup")).unwrap();
    let lock = project.read("rigup.lock");
    run(rigup(&project, "cargo run --locked").env("CARGO_BUILD_TARGET", ARM)).ok().says(&expected);
    run(&mut rigup(&project, "install --locked --target ARM")).ok();
    run(&mut rigup(&project, "cache prune --installs")).ok();
    run(&mut rigup(&project, "run --target ARM -- cargo run")).ok().says(&expected);
    assert_eq!(project.read("rigup.lock"), lock);
}

#[e2e(needs = "pypi conda-forge arm-rust", slow)]
fn make_builds_for_the_target_and_native_builds_stay_as_they_were() {
    let tables = "[features]\nblas = []\n[package.metadata.rigup]\nenv = { MARK = 'native' }\n\
        [[package.metadata.rigup.when]]\nfeatures = ['blas']\nlibraries = { openblas = '*', ninja = '*' }";
    let project = Project::new("with-make", tables);
    project.write("src/main.rs", "fn main() {}");
    run(&mut rigup(&project, "install")).ok();
    run(&mut rigup(&project, "install --target ARM --features blas")).ok();
    run(&mut rigup(&project, "run -- printenv MARK")).ok().says(&["native"]);

    let source = "#include <cblas.h>\n#include <cstdio>\n#include <vector>\n\
        int main() { std::vector<float> x{3, 4}; std::printf(\"is %g\", cblas_sdot(2, x.data(), 1, x.data(), 1)); }";
    project.write("dot.cpp", source);
    project.write("helper.c", "int main(void) { return 0; }");
    project.write("Makefile", "dot:\n\t$(CC_FOR_BUILD) helper.c -o helper\n\t./helper\n\t$(CXX) dot.cpp -lopenblas -o dot\n");
    run(&mut rigup(&project, "run --target ARM -- make OUT_DIR=elsewhere")).ok();
    run(&mut rigup(&project, "bundle dot --out out")).ok().says(&["aarch64"]);
    run(rigup(&project, "bundle --target ARM --out other")
        .env("RUSTFLAGS", "-Ctarget-feature=+sve2"))
    .exits(101)
    .says(&["not every Arm processor"]);
    run_bundled(&project, "dot").says(&["is 25"]);
}

#[e2e(needs = "pypi conda-forge arm-rust", slow)]
fn one_teammate_locks_for_all() {
    let project = Project::new("locker", "");
    project.write("src/main.rs", "fn main() {}");
    run(&mut rigup(&project, "install --lock-only openblas nvrtc")).ok();
    for (target, wheel) in
        [(ARM, "nvidia-cuda-nvrtc"), ("aarch64-apple-darwin", "scipy-openblas32")]
    {
        run(&mut rigup(&project, &format!("install --lock-only --target {target}")))
            .ok()
            .says(&[wheel]);
    }
    assert!(!project.dir.join(".rigup/installed").exists());
    run(&mut rigup(&project, "remove nvrtc --target x86_64-pc-windows-msvc"))
        .ok()
        .says(&["win-64 is locked"]);

    let lock = project.read("rigup.lock");
    let hash_on = |platform: &str| {
        let heading = format!("[[platform.{platform}.pip]]");
        let mut wheels = lock.split(&heading).skip(1);
        let wheel =
            wheels.find(|own| own.trim_start().starts_with("name = \"scipy-openblas32\"")).unwrap();
        wheel.split("sha256").nth(1).unwrap()[..70].to_owned()
    };
    let hashes = ["linux-64", "linux-aarch64", "osx-arm64", "win-64"].map(hash_on);
    assert_eq!(std::collections::BTreeSet::from(hashes).len(), 4);
}

/// CUDA 12's wheels are laid out as JetPack's toolkit is, and conda-forge's C library as Ubuntu's is.
#[e2e(needs = "crates.io pypi conda-forge arm-rust", slow)]
fn a_sysroot_supplies_the_libraries() {
    let root = scratch("jetpack");
    let make = "uv pip install -q --python-platform aarch64-manylinux_2_28 --target wheels 'cuda-toolkit[cudart,nvcc,cccl]==12.9.1'
        micromamba create -qy -p \"$PWD/conda\" -c conda-forge sysroot_linux-aarch64=2.28
        system=$(echo conda/aarch64*/sysroot); own=usr/local/cuda-12.9/targets/aarch64-linux
        mkdir -p usr/lib $own; cp -a wheels/nvidia/cuda_*/include wheels/nvidia/cuda_runtime/lib $own; ln -s cuda-12.9 usr/local/cuda
        cp -a $system/usr/include usr; cp -aL $system/lib64 usr/lib/aarch64-linux-gnu; cp -aLn $system/usr/lib64/* usr/lib/aarch64-linux-gnu
        mkdir usr/include/aarch64-linux-gnu; mv usr/include/bits usr/include/aarch64-linux-gnu
        sed -i 's|\\(/usr\\)\\?/lib64/|/usr/lib/aarch64-linux-gnu/|g' usr/lib/aarch64-linux-gnu/libc.so
        ln -s usr/lib lib; ln -s aarch64-linux-gnu/ld-linux-aarch64.so.1 usr/lib; rm -r conda wheels";
    sh(&root, make);
    let project = Project::with_rigup("on-jetson");
    let manifest = project.read("Cargo.toml");
    project.write(
        "Cargo.toml",
        &format!("{manifest}\n[package.metadata.rigup]\nlibraries = {{ nvcc = '*' }}\n"),
    );
    project.script(r#"Kernels::new().file("version.cu").archive("version");"#);
    project.write(
        "version.cu",
        "__global__ void k() {}\nextern \"C\" int version() { return CUDART_VERSION; }",
    );
    project.write("src/main.rs", r#"unsafe extern "C" { safe fn version() -> i32; } fn main() { println!("runtime {}", version()) }"#);
    project.write("rigup.toml", "[bundle]\ngpus = '87'\n");
    let in_sysroot =
        |words| run(rigup(&project, words).env("RIGUP_SYSROOT_aarch64_unknown_linux_gnu", &root));

    in_sysroot("cargo --with cublas build --target ARM")
        .exits(1)
        .says(&["cublas"])
        .omits(&["rigup install", "pip install"]);
    let bundled = in_sysroot("bundle --target ARM --out out").ok();
    bundled.says(&["sm_87", "jetpack/usr/local/cuda"]).omits(&["for linux-aarch64"]);
    run_bundled(&project, "on-jetson").says(&["runtime 12090"]);
}

#[e2e]
fn all_advice_is_for_the_target() {
    let project = Project::new("advised", "");
    project.write("src/main.rs", "fn main() {}");
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        let ran = run(&mut rigup(&project, "cublas --target ARM")).exits(1);
        ran.says(&["rigup install --target aarch64-unknown-linux-gnu cublas"])
            .omits(&["pip install", "conda install"]);
        let rustc = rigup_tests::script(&project.dir.join("rustc"), "echo /nowhere");
        let ran = run(rigup(&project, "cargo build --target ARM").env("RUSTC", rustc));
        ran.exits(2).says(&["rustup target add aarch64-unknown-linux-gnu"]);
    }
    run(&mut rigup(&project, "run --target wasm32-wasip1 -- true"))
        .exits(2)
        .says(&["cannot build for wasm32"]);
}
