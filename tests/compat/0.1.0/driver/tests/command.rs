//! The subcommands and flags of `rigup`, with their exit statuses. `matrix.rs` has `rigup matrix`.

use std::fs;
use std::process::Command;

use compat_driver::{Run, install, rigup, scratch, shared_library, write};

#[test]
fn help_and_version() {
    for flag in ["-h", "--help"] {
        for command in ["explain", "check", "flags", "env", "inspect", "completions", "matrix"] {
            assert!(rigup(&[flag]).exits(0).contains(command));
            assert!(rigup(&[command, flag]).exits(0).contains(command));
        }
    }
    assert!(rigup(&["help", "flags"]).exits(0).contains("--cflags"));
    for flag in ["-V", "--version"] {
        assert!(rigup(&[flag]).exits(0).starts_with("rigup "));
    }
}

#[test]
fn exit_statuses() {
    let root = install(&scratch("statuses"), &["hip"]);
    for command in [&[][..], &["explain"], &["check"], &["flags"], &["env"]] {
        let with = |args: &[&str]| rigup(&[command, args].concat());
        with(&["hip"]).exits(1);
        with(&["hip", "--target", "riscv64gc-unknown-linux-gnu"]).env("ROCM_PATH", &root).exits(1);
        with(&["no-such-library"]).exits(2);
        with(&["--no-such-flag"]).exits(2);
        with(&["hip", "--target", "nonsense"]).exits(2);
        with(&["hip"]).env("RIGUP_LINK", "nonsense").exits(2);
    }
    // With no names, a missing library is no failure.
    for args in [&[][..], &["hip"], &["explain"], &["explain", "hip"], &["flags"], &["env"]] {
        assert!(rigup(args).env("ROCM_PATH", &root).exits(0).contains(&root));
    }
}

#[test]
fn check_runs_a_program() {
    let dir = scratch("check");
    let root = install(&dir, &["hip"]);
    let header = "enum { hipSuccess }; const char *hipGetErrorName(int);";
    write(dir.join("include/hip/hip_runtime_api.h"), header);
    // The library lacks the function at first.
    rigup(&["check", "hip"]).env("ROCM_PATH", &root).exits(1);
    let source = "const char *hipGetErrorName(int code) { return \"hipSuccess\"; }";
    shared_library(&dir.join("lib/libamdhip64.so.6"), source);
    rigup(&["check", "hip"]).env("ROCM_PATH", &root).exits(0);
}

#[test]
fn flags_build_a_program() {
    let dir = scratch("flags");
    let root = install(&dir.join("two words"), &["hip"]);
    let source = "#include <hip/hip_runtime_api.h>\nint answer(void);\n\
                  int main(void) { return __HIP_PLATFORM_AMD__ * answer(); }";
    write(dir.join("main.c"), source);
    let flags = |form: &[&str]| {
        rigup(&["flags", "hip"]).args(form).env("ROCM_PATH", &root).exits(0).trim().to_owned()
    };
    let sh = |script: &str| Command::new("sh").current_dir(&dir).args(["-c", script]).exits(42);

    sh(&format!("cc main.c {} && ./a.out", flags(&[])));
    let (compile, link) = (flags(&["--cflags"]), flags(&["--libs"]));
    sh(&format!("cc -c main.c {compile} && cc main.o {link} && ./a.out"));
    write(dir.join("Makefile"), &flags(&["--make"]));
    sh("rm main.o && make main && ./main");
    let cmake = flags(&["--cmake"]);
    assert!(cmake.contains("set(") && cmake.contains(&root), "{cmake}");
}

/// A shell does not remove quotes from `$(rigup flags)`, so ordinary flags must have none.
#[test]
fn ordinary_flags_have_no_quotes() {
    let dir = scratch("plain-flags");
    let root = install(&dir, &["hip"]);
    let flags = rigup(&["flags", "hip"]).env("ROCM_PATH", &root).exits(0);
    let is_ordinary = root.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    assert!(!(is_ordinary && flags.contains(['\'', '"'])), "{flags}");
}

#[test]
fn env_sets_the_vendors_variables() {
    let root = install(&scratch("env").join("two words"), &["cuda", "nvcc"]);
    let env =
        |args: &[&str]| rigup(&["env", "nvcc"]).args(args).env("RIGUP_CUDA_ROOT", &root).exits(0);
    for args in [&[][..], &["--shell", "sh"], &["--shell", "bash"], &["--shell", "zsh"]] {
        let script = env(args) + "\necho \"$CUDA_HOME|$NVCC|${PATH%%:*}|${LD_LIBRARY_PATH%%:*}\"";
        let values = Command::new("sh").args(["-c", &script]).exits(0);
        assert_eq!(values, format!("{root}|{root}/bin/nvcc|{root}/bin|{root}/lib\n"));
    }
    assert!(env(&["--shell", "fish"]).contains("set -gx CUDA_HOME "));
    assert!(env(&["--shell", "powershell"]).contains("$env:CUDA_HOME = "));
}

#[test]
fn inspect_notices_a_missing_library() {
    let dir = scratch("inspect");
    let root = install(&dir, &["hip"]);
    write(dir.join("main.c"), "int answer(void); int main(void) { return answer(); }");
    Command::new("cc").current_dir(&dir).args(["main.c", "lib/libamdhip64.so.6"]).exits(0);
    let inspect = |file: &str| rigup(&["inspect", &format!("{root}/{file}")]);
    assert!(inspect("a.out").exits(1).contains("libamdhip64.so.6"));
    assert!(inspect("a.out").env("LD_LIBRARY_PATH", dir.join("lib")).exits(0).contains(&root));
    inspect("main.c").exits(2);
}

#[test]
fn completions() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert!(rigup(&["completions", shell]).exits(0).contains("explain"));
    }
}

#[test]
fn a_saved_plan_replaces_the_search() {
    let dir = scratch("save");
    let (root, file) = (install(&dir, &["hip"]), dir.join("plan"));
    rigup(&["hip", "--save"]).arg(&file).env("ROCM_PATH", &root).exits(0);
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.starts_with("rigup-plan ") && text.trim_end().ends_with("\nend"), "{text}");
    let saved = rigup(&["hip", "--json"]).env("RIGUP_PLAN", &file).json(0);
    assert_eq!(saved["libraries"]["hip"]["root"], root);
    rigup(&["mkl"]).env("RIGUP_PLAN", &file).exits(1);
    fs::remove_dir_all(dir.join("lib")).unwrap();
    rigup(&["hip"]).env("RIGUP_PLAN", &file).exits(2);
}

#[test]
fn a_plan_of_format_1_is_read() {
    let dir = scratch("format-1");
    write(dir.join("include/mkl.h"), "header");
    write(dir.join("lib;1/libmkl_core.a"), "archive");
    write(dir.join("plan"), &include_str!("../plan-1.txt").replace("/ROOT", dir.to_str().unwrap()));
    let mut command = rigup(&["mkl", "--json", "--target", "x86_64-unknown-linux-gnu"]);
    let mkl = command.env("RIGUP_PLAN", dir.join("plan")).json(0)["libraries"]["mkl"].take();
    assert_eq!([&mkl["version"], &mkl["origin"], &mkl["link"]], ["2025.3.0", "MKLROOT", "static"]);
    assert_eq!([&mkl["defines"][0], &mkl["needs"][0]], ["MKL_ILP64", "tbb"]);
    assert_eq!(mkl["details"]["interface"], "ilp64");
    assert_eq!(mkl["files"][0], dir.join("lib;1/libmkl_core.a").to_str().unwrap());
}
