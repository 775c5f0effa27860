//! `rigup run` and `rigup env --run`. `run_nvcc` tests the tree's nvcc, and `run_crates` real crates.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rigup::Library as L;
use rigup_tests::{
    CONVENTIONAL_C, Project, Ran, clean, has, probe, probe_in, probe_path, run, scratch, script,
    start, write,
};

use crate::discovery::shared_library;
use crate::e2e;

/// A small real library under oneDNN's names, with no unversioned file, and a stranger beside it.
pub(crate) fn made_up_onednn(name: &str, answer: i32) -> PathBuf {
    let root = scratch(name);
    write(root.join("include/dnnl.h"), format!("int answer(void);\n#define OWN {answer}\n"));
    let version = "#define DNNL_VERSION_MAJOR 3\n#define DNNL_VERSION_MINOR 1\n";
    write(root.join("include/dnnl_version.h"), version);
    let source = format!("int answer(void) {{ return {answer}; }}");
    shared_library(&root.join("lib/libdnnl.so.3"), &source);
    shared_library(&root.join("lib/libz.so.1"), "int stranger;");
    root
}

/// `rigup ARGS` with that library, and a cache beside it.
fn rigup(root: &Path, args: &[&str]) -> Command {
    let mut rigup = probe();
    rigup.args(args).env("DNNLROOT", root).env("RIGUP_CACHE_DIR", root.join("cache"));
    rigup
}

fn shell(root: &Path, script: &str) -> Command {
    rigup(root, &["run", "--quiet", "onednn", "--", "sh", "-c", script])
}

/// A crate that knows nothing of rigup, and tells Cargo to watch nothing that matters.
pub(crate) fn careless_crate(name: &str) -> Project {
    let project = Project::new(name, "");
    let script = r#"fn main() {
        println!("cargo::rerun-if-changed=build.rs");
        if let Ok(root) = std::env::var("DNNLROOT") {
            println!("cargo::rustc-link-search={root}/lib\ncargo::rustc-link-lib=dnnl");
        }
    }"#;
    project.write("build.rs", script);
    let main = r#"#![allow(unexpected_cfgs)]
        unsafe extern "C" { safe fn answer() -> i32; }
        fn main() { println!("answer {}, mine {}", answer(), cfg!(mine)); }"#;
    project.write("src/main.rs", main);
    project
}

#[e2e]
fn streams_status_and_signals_pass_through() {
    let root = made_up_onednn("run-streams", 1);
    let mut command = shell(&root, "cat; echo err >&2; exit 7");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff in").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert_eq!((&*output.stdout, &*output.stderr), (&b"\xff in"[..], &b"err\n"[..]));

    // The command has rigup's own process number, so every signal reaches it.
    let child = shell(&root, "echo $$; kill -TERM $$").stdout(Stdio::piped()).spawn().unwrap();
    let (id, output) = (child.id(), child.wait_with_output().unwrap());
    assert_eq!((output.status.code(), output.stdout), (None, format!("{id}\n").into_bytes()));

    run(&mut rigup(&root, &["run", "--", "no-such-program"]))
        .exits(127)
        .says(&["cannot run no-such-program"]);
    run(&mut rigup(&root, &["run", "cargo", "build"])).exits(2).says(&["put `--` before it"]);
    let mut missing = rigup(&root, &["run", "mkl", "--", "echo", "started"]);
    run(missing.env("MKLROOT", &root)).exits(1).says(&["point MKLROOT"]).omits(&["started"]);
    run(shell(&root, "true").env("RIGUP_CACHE_DIR", root.join("a:b")))
        .exits(2)
        .says(&["set RIGUP_CACHE_DIR"]);
}

#[e2e]
fn a_program_follows_the_plan() {
    let [first, second] = [made_up_onednn("run-first", 1), made_up_onednn("run-second", 2)];
    let project = careless_crate("careless");
    let under =
        |root: &Path, command: &str| run(project.rigup_run(command).env("DNNLROOT", root)).ok();
    run(&mut project.cargo("build")).exits(101);
    under(&first, "cargo run").says(&["answer 1"]);
    under(&first, "cargo run").says(&["answer 1"]).omits(&["Compiling"]);
    under(&second, "cargo run").says(&["answer 2"]);
    for dir in under(&first, "printenv LD_LIBRARY_PATH").stdout.trim().split(':') {
        assert!(!Path::new(dir).join("libz.so.1").exists(), "{dir}");
    }
    let installed_files = run(clean("find").arg(&first).args(["!", "-type", "d"])).ok().stdout;
    assert_eq!(installed_files.lines().count(), 5, "{installed_files}");

    under(&first, "cargo install --debug --path . --root root");
    let installed = || start(project.dir.join("root/bin/careless"));
    installed().ok().says(&["answer 1"]);
    fs::remove_dir_all(&project.cache).unwrap();
    installed().ok().says(&["answer 1"]);
}

#[e2e]
fn the_users_rustflags_survive() {
    let root = made_up_onednn("run-flags", 1);
    let project = careless_crate("flagged");
    let check = |variable: (&str, &str)| {
        let mut command = project.rigup_run("cargo build");
        run(command.env("DNNLROOT", &root).env(variable.0, variable.1)).ok();
        project.start("flagged").ok().says(&["answer 1, mine true"]);
    };
    check(("RUSTFLAGS", "--cfg mine"));
    check(("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1fmine"));
    check(("CARGO_BUILD_RUSTFLAGS", "--cfg mine"));
    let triple = rigup_tests::plan(&[]).unwrap().target().to_owned();
    for table in ["build", &format!("target.{triple}"), "target.'cfg(unix)'"] {
        for value in ["['--cfg', 'mine']", "'--cfg mine'"] {
            project.write(".cargo/config.toml", &format!("[{table}]\nrustflags = {value}\n"));
            check(("UNUSED", ""));
        }
        check(("RIGUP_CACHE_DIR", project.cache.join("a b,c").to_str().unwrap()));
    }
}

/// Runs a shell script under `rigup run` in the project's folder.
fn run_script(project: &Project, onednn: &Path, script: &str) -> Ran {
    run(project.rigup_run("sh -ec").arg(script).env("DNNLROOT", onednn)).ok()
}

#[e2e]
fn flags_that_are_set_inside_apply_too() {
    let roots = [made_up_onednn("run-inside-1", 1), made_up_onednn("run-inside-2", 2)];
    let project = careless_crate("inside");
    let start = "env -i \"$CARGO_TARGET_DIR/debug/inside\"";
    project.write("src/.cargo/config.toml", "[target.'cfg(unix)']\nrustflags = ['--cfg=mine']\n");
    project.write("other/.cargo/config.toml", "[build]\nrustflags = ['--cfg=mine']\n");
    project.write(".cargo/config.toml", "[target.'cfg(windows)']\nrustflags = ['--bogus']\n");
    for prefix in
        ["RUSTFLAGS=--cfg=mine", "CARGO_ENCODED_RUSTFLAGS=--cfg=mine", "cd src;", "cd other;"]
    {
        for (root, answer) in roots.iter().zip(1..) {
            run_script(&project, root, &format!("{prefix} cargo build; {start}"))
                .says(&[&format!("answer {answer}, mine true")]);
        }
    }

    // The inner run's libraries come first, and the user's own compiler is still the one that runs.
    let own = probe_path();
    let rustc = script(&project.dir.join("my-rustc"), "exec rustc --cfg mine \"$@\"");
    let nested = format!(
        "env -u RIGUP_RUN RIGUP_ONEDNN_ROOT={:?} '{own}' run onednn -- cargo build; {start}",
        roots[1]
    );
    let mut command = project.rigup_run("sh -ec");
    run(command.arg(nested).env("DNNLROOT", &roots[0]).env("RUSTC", rustc))
        .ok()
        .says(&["answer 2, mine true"]);
}

#[e2e]
fn included_configuration_applies() {
    let root = made_up_onednn("run-included", 1);
    let project = careless_crate("included");
    project.begin_with(r#"println!("{} {}", env!("PKG_CONFIG_PATH"), env!("WHO"));"#);
    let includes = "include = ['more/flags.toml', { path = 'absent.toml', optional = true }]\n";
    project.write(".cargo/config.toml", &format!("{includes}[env]\nWHO = 'top'\n"));
    let flags = "include = ['env.toml']\n[target.'cfg(unix)']\nrustflags = ['--cfg=mine']\n";
    project.write(".cargo/more/flags.toml", flags);
    let variables = "[env]\nPKG_CONFIG_PATH = { value = 'pc', relative = true }\nWHO = 'deep'\n";
    project.write(".cargo/more/env.toml", variables);
    project.write("src/.cargo/config.toml", "[env]\nWHO = 'nearer'\n");

    let build = "cargo build; env -i \"$CARGO_TARGET_DIR/debug/included\"";
    let mut command = project.rigup_run("sh -ec");
    command.arg(build).env("DNNLROOT", &root).env_remove("PKG_CONFIG_PATH");
    let users = format!(":{}/.cargo/pc top", project.dir.display());
    run(&mut command).ok().says(&["answer 1, mine true", "/onednn/lib/pkgconfig:", &users]);
    run_script(&project, &root, &format!("cd src; {build}")).says(&[" nearer\n"]);
}

#[e2e]
fn a_deep_header_gives_another_tree() {
    let root = made_up_onednn("run-deep", 1);
    let project = careless_crate("deep");
    let reads = r#"println!("cargo::warning={}", std::fs::read_to_string(root.clone() + "/include/oneapi/dnnl/a/b.h").unwrap());
        println!("cargo::rustc-link-search"#;
    project.edit("build.rs", "println!(\"cargo::rustc-link-search", reads);
    for text in ["// first", "// other"] {
        write(root.join("include/oneapi/dnnl/a/b.h"), text);
        run_script(&project, &root, "cargo build").says(&[text]);
    }
    run_script(&project, &root, "cargo build").omits(&["Compiling"]);
}

/// The flags are those of an active conda environment, which has other libraries too.
#[e2e]
fn another_installs_flags_come_second() {
    let [root, other] = [made_up_onednn("run-own", 1), made_up_onednn("run-conda env", 2)];
    write(other.join("include/extra.h"), "#define EXTRA 7\n");
    shared_library(&other.join("lib/libextra.so"), "int extra(void) { return 8; }");
    run(clean("ln").args(["-s", "libdnnl.so.3"]).arg(other.join("lib/libdnnl.so"))).ok();
    let source = r#"#include <dnnl.h>
        #include <extra.h>
        #include <stdio.h>
        int extra(void);
        int main(void) { printf("%d %d %d %d %s\n", OWN, answer(), EXTRA, extra(), TEXT); }"#;
    write(root.join("program.c"), source);
    let (include, lib) = (other.join("include"), other.join("lib"));
    for (name, value) in [
        ("CFLAGS", format!("-O2 -I{include:?} -g")),
        ("CFLAGS", format!("-isystem {include:?} -I {include:?}")),
        ("CPPFLAGS", format!("-isystem{include:?}")),
        ("CPATH", include.display().to_string()),
    ] {
        let mut command = shell(
            &root,
            r#"eval "cc $CFLAGS $CPPFLAGS -I\"$DNNLROOT/include\" $LDFLAGS program.c -ldnnl -lextra"
            env -i ./a.out"#,
        );
        let text = r#" -DTEXT='"a  b"'"#;
        command.env("CFLAGS", text).env("LDFLAGS", format!("-Wl,-rpath,{lib:?} -L{lib:?}"));
        command.env(name, if name == "CFLAGS" { value + text } else { value });
        assert_eq!(run(command.current_dir(&root)).ok().stdout, "1 1 7 8 a  b\n", "{name}");
    }
}

#[e2e]
fn a_tree_is_made_once_and_whole() {
    let root = made_up_onednn("run-race", 1);
    let script = "test -e \"$DNNLROOT/lib/libdnnl.so\" && echo \"$RIGUP_RUN\"";
    let spawn = |_| shell(&root, script).stdout(Stdio::piped()).spawn().unwrap();
    let finish = |child: std::process::Child| child.wait_with_output().unwrap().stdout;
    let trees = [(); 8].map(spawn).map(finish);
    let tree = run(&mut shell(&root, script)).ok().stdout;
    assert!(trees.iter().all(|other| other == tree.as_bytes()));
    assert_eq!(fs::read_dir(root.join("cache/trees")).unwrap().count(), 1);

    // The way in which a library was found makes no difference, and neither does a run inside a run.
    let mut by_another_variable = shell(&root, script);
    by_another_variable.env_remove("DNNLROOT").env("DNNL_ROOT", &root);
    assert_eq!(run(&mut by_another_variable).ok().stdout, tree);
    let own = probe_path();
    let nested =
        format!("env > outer; '{own}' run onednn -- sh -c 'env > inner'; diff outer inner");
    assert_eq!(run(shell(&root, &nested).current_dir(&root)).ok().text, "");

    fs::remove_file(Path::new(tree.trim()).join("onednn/lib/libdnnl.so")).unwrap();
    assert_eq!(run(&mut shell(&root, script)).ok().stdout, tree);
    shared_library(&root.join("lib/libdnnl.so.3"), "char updated[9999] = {1};");
    assert_ne!(run(&mut shell(&root, script)).ok().stdout, tree);
}

/// The plan must never outlive a file that it was made from, even one that the tree has no link to.
#[e2e]
fn an_update_in_place_leaves_no_stale_plan() {
    let root = scratch("run-update");
    let own = probe_path();
    crate::probe::made_up_hip(&root);
    for minor in [4, 10] {
        for comment in ["", "// edited\n"] {
            crate::probe::set_hip_version(&root, 6, minor, comment);
            let mut nested = rigup(&root, &["run", "hip", "--", own, "hip"]);
            run(nested.env("ROCM_PATH", &root)).ok().says(&[&format!("6.{minor}")]);
        }
    }
}

#[e2e]
fn rigups_crates_get_the_same_plan() {
    let [root, other] = [made_up_onednn("run-plan", 1), made_up_onednn("run-other", 2)];
    write(root.join("include/own.h"), "");
    shared_library(&root.join("lib/libown.so"), "int own;");
    let project = Project::with_rigup("adopted");
    let body = r#"let own = Library::from(Record::new("own").headers(&["own.h"]).libraries(&["own"]));
        let plan = Request::new().require(Library::ONEDNN).require(own).run();
        println!("cargo::warning=in {:?}", plan.get(Library::ONEDNN).unwrap().root());"#;
    project.script(body);
    project.write("src/main.rs", "fn main() {}");
    let under = |command: &str| {
        let mut command = project.rigup_run(command);
        run(command.env("DNNLROOT", &root).env("RIGUP_OWN_ROOT", &root))
    };
    under("cargo run").ok().says(&[&format!("in {root:?}")]).omits(&["name different places"]);
    let overruled = format!("env RIGUP_ONEDNN_ROOT={} cargo run", other.display());
    under(&overruled).ok().says(&[&format!("in {other:?}")]);
}

#[e2e]
fn env_and_matrix_give_the_same_variables() {
    let root = made_up_onednn("run env", 1);
    let script =
        "echo \"$DNNLROOT|$PATH|$LD_LIBRARY_PATH|$PKG_CONFIG_PATH|$RUSTC|$CARGO_BUILD_RUSTFLAGS\"";
    let expected = run(&mut shell(&root, script)).ok().stdout;
    let print =
        |format| run(&mut rigup(&root, &["env", "--run", "onednn", "--shell", format])).ok();
    let read_back = |sh: &mut Command| assert_eq!(run(sh).ok().stdout, expected);
    read_back(clean("sh").args(["-c", &(print("sh").stdout + script)]));
    let github = print("github").stdout;
    let pairs = github.lines().filter_map(|line| line.split_once('='));
    read_back(clean("sh").args(["-c", script]).envs(pairs));
    let json = print("json").json();
    let pairs =
        json.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    read_back(clean("sh").args(["-c", script]).envs(pairs));

    let row = |name: &str, run: &str| {
        format!("[[row]]\nname = '{name}'\n{run}\nenv.DNNLROOT = {root:?}\n")
    };
    let rows = [row("plain", ""), row("all", "run = true"), row("named", "run = ['onednn']")];
    write(root.join("rigup-matrix.toml"), rows.concat());

    let matrix = |flags: &[&str]| {
        let mut matrix = rigup(&root, &["matrix"]);
        let ran = run(matrix.args(flags).args(["--", "true"]).current_dir(&root)).ok();
        ran.text.matches("onednn 3.1").count()
    };
    assert_eq!([matrix(&[]), matrix(&["--run"])], [2, 3]);

    // A row is cut off from an enclosing run, as from any other environment.
    let own = probe_path();
    let mut enclosed = shell(&root, &format!("'{own}' matrix --row plain -- env"));
    let ran = run(enclosed.current_dir(&root).env("RUSTFLAGS", "-Clink-arg=-s"));
    ran.ok().says(&[" -Clink-arg=-s\n"]).omits(&["/trees/"]);
}

/// Make's built-in rules link a program for each library, once by plain names and once by pkg-config.
#[e2e(needs = "make pkg-config cublas|mkl|openblas|onednn", each_row)]
fn make_finds_each_library() {
    let dir = scratch("run-make");
    write(dir.join("program.c"), CONVENTIONAL_C);
    let mkl = "-lmkl_intel_lp64 -lmkl_intel_thread -lmkl_core -liomp5";
    for (library, names, package) in [
        (L::CUBLAS, "-lcublasLt", "cublasLt"),
        (L::MKL, mkl, "mkl-dynamic-lp64-seq"),
        (L::MKL, "-lmkl_rt", "mkl-dynamic-lp64-iomp"),
        (L::OPENBLAS, "-llapack -lcblas", "openblas"),
        (L::ONEDNN, "-ldnnl", "dnnl"),
    ] {
        if !has(&[library]) {
            continue;
        }
        for libs in [names, &format!("$(shell pkg-config --cflags --libs {package})")] {
            let mut make =
                probe_in(&dir, &format!("run {library} -- make -B program CC=cc CFLAGS="));
            make.env_remove("LDFLAGS").arg(format!("CPPFLAGS=-DWITH_{library}"));
            run(make.arg(format!("LDLIBS=-Wl,--as-needed {libs}"))).ok();
            start(dir.join("program")).ok().says(&["right"]);
        }
    }
}

/// GCC links its own runtime, and the build asks for Intel's as well.
#[e2e(needs = "mkl", each_row, slow)]
fn mkl_shares_one_openmp_runtime() {
    let dir = scratch("run-openmp");
    write(dir.join("program.c"), CONVENTIONAL_C);
    let script = "cc -DWITH_mkl program.c -lmkl_rt && env -i ./a.out && cc -fopenmp -DWITH_mkl program.c -Wl,--no-as-needed -lgomp \
        -lmkl_core -lmkl_intel_thread -lmkl_intel_lp64 -liomp5 && LD_DEBUG=libs ./a.out";
    for threading in ["", "gnu"] {
        let mut command = probe_in(&dir, "run mkl -- sh -c");
        command.arg(script).env("RIGUP_MKL_THREADING", threading);
        let log = run(&mut command).ok().says(&["right"]).text;
        let started =
            log.lines().filter_map(|line| line.split_once("calling init: ")?.1.rsplit('/').next());
        assert_eq!(started.filter(|name| name.contains("omp")).count(), 1, "{log}");
    }
}

#[e2e(needs = "cublas !nvcc", each_row, slow)]
fn a_toolkit_without_nvcc_says_how_to_get_one() {
    let advice = ["has no nvcc", "conda install -c conda-forge cuda-nvcc cuda-version=1"];
    run(probe().args(["run", "cuda", "--", "true"])).ok().says(&advice).says(&["no static"]);
    run(probe().args(["run", "--quiet", "--", "nvcc", "--version"])).exits(127).says(&advice);
}
