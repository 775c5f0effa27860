//! Debian 13's real ROCm. There is no GPU to compute on, so the programs make the calls that need none.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use rigup_tests::{Project, Ran, clean, probe_path, run, scratch, sh, workspace};

use crate::e2e;

const PROGRAM: &str = r#"
use std::ffi::CStr;

use rigup_hipblas_sys as sys;

#[cfg(feature = "link")]
macro_rules! call { ($name:ident $arguments:tt) => { sys::$name $arguments }; }
#[cfg(feature = "load")]
macro_rules! call { ($name:ident $arguments:tt) => { sys::load::$name $arguments.unwrap() }; }

fn main() {
    let (mut version, mut x) = (0, [1f32, 2.0]);
    unsafe {
        #[cfg(feature = "link")]
        let status = rigup_hip_sys::hipRuntimeGetVersion(&mut version);
        #[cfg(feature = "load")]
        let status = rigup_hip_sys::load::hipRuntimeGetVersion(&mut version).unwrap();
        assert_eq!((status, version / 10_000_000), (sys::hipSuccess, sys::HIP_VERSION_MAJOR as i32));

        // rocBLAS is what refuses this handle, and hipBLAS translates its answer.
        let status = call!(hipblasSscal(std::ptr::null_mut(), 2, &2.0, x.as_mut_ptr(), 1));
        println!("{:?}", CStr::from_ptr(call!(hipblasStatusToString(status))));
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let rocblas = maps.lines().find(|line| line.contains("librocblas")).unwrap();
    println!("from {}", rocblas.split_whitespace().last().unwrap());
}
"#;
const REFUSED: &str = "HIPBLAS_STATUS_NOT_INITIALIZED";

/// Runs `words` in the project, with Debian 13's `/usr` in place of this machine's.
fn on_debian_13(project: &Project, rocm: &Path, words: &[&str]) -> Ran {
    let mut unshare: Command = project.command("unshare");
    unshare.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        r#"mount --bind "$DEBIAN_13/usr" /usr; exec "$@""#,
        "sh",
    ]);
    run(unshare
        .args(words)
        .env("DEBIAN_13", env::var_os("DEBIAN_13").unwrap())
        .env("ROCM_PATH", rocm))
}

/// An install that can be deleted.
fn copy_of_rocm(name: &str) -> PathBuf {
    let (copy, rocm) = (scratch(name).join("rocm"), env::var_os("ROCM_PATH").unwrap());
    let linked = run(clean("cp").arg("-al").arg(&rocm).arg(&copy));
    if linked.code != Some(0) {
        run(clean("cp").arg("-aT").arg(&rocm).arg(&copy)).ok();
    }
    copy
}

#[e2e(needs = "hipblas libclang DEBIAN_13", slow)]
fn hipblas_is_called_and_bundled() {
    let mut tables = String::new();
    for name in ["hip", "hipblas"] {
        let path = workspace().join("sys-crates").join(name);
        tables += &format!(
            "[dependencies.rigup-{name}-sys]\npath = {path:?}\ndefault-features = false\n"
        );
    }
    tables += "[features]\nlink = ['rigup-hipblas-sys/link']\nload = ['rigup-hipblas-sys/load']\n";
    let project = Project::new("uses-hipblas", &tables);
    let project = Project { target: project.dir.join("target"), ..project };
    project.write("src/main.rs", PROGRAM);
    run(&mut project.cargo("fetch")).ok();

    for mode in ["link", "load"] {
        let rocm = copy_of_rocm(&format!("rocm-{mode}"));
        let there = |words: &[&str]| on_debian_13(&project, &rocm, words).ok();
        there(&[env!("CARGO"), "build", "--offline", "--features", mode]);
        there(&["env", "-i", "target/debug/uses-hipblas"]).says(&[REFUSED, rocm.to_str().unwrap()]);
        there(&[probe_path(), "bundle", "target/debug/uses-hipblas", "--out", "out"])
            .says(&["lib/rocblas", "amdgpu"]);
        sh(
            &project.dir,
            &format!(
                "diff -r out/lib/rocblas {rocm:?}/lib/*/rocblas; rm -r {rocm:?}; mv out moved"
            ),
        );
        there(&["env", "-i", "moved/uses-hipblas"]).says(&[REFUSED, "moved/lib/librocblas"]);
        sh(&project.dir, "rm -r moved");
    }
}

#[e2e(needs = "hipblas rocblas DEBIAN_13", slow)]
fn check_and_run_know_rocm() {
    let (project, rocm) =
        (Project::new("rocm-in-c", ""), PathBuf::from(env::var_os("ROCM_PATH").unwrap()));
    let checked = on_debian_13(&project, &rocm, &[probe_path(), "check", "hipblas", "rocblas"]);
    checked.ok().says(&["hipSuccess", "reports 2.47", "HIPBLAS_STATUS_SUCCESS"]);

    // rocBLAS looks for its kernels beside the path by which it was loaded.
    let source = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <rocblas/rocblas.h>
        int main(void) { Dl_info info; dladdr(rocblas_initialize, &info); puts(info.dli_fname); }"#;
    project.write("main.c", source);
    let script = r#"cc -D__HIP_PLATFORM_AMD__ main.c -lrocblas; ls "$(dirname "$(./a.out)")"/rocblas/*/library"#;
    on_debian_13(&project, &rocm, &[probe_path(), "run", "hipblas", "--", "sh", "-ec", script])
        .ok()
        .says(&["TensileLibrary"]);
}
