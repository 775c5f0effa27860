//! Fatbins that are stored in a crate, and when a build takes them.

use std::fs;
use std::process::Command;

use rigup_tests::{Project, Ran, path_with, run, scratch, script, workspace};

use crate::e2e;

const SCRIPT: &str = r#"
    let out = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out}/made.h"), "constexpr int MADE = 1;").unwrap();
    Kernels::new().dir("cuda").include("first").include("second").include(out).define("SIZE", "4")
        .source(Source::new("cuda/late.cu").only_for(">=90").cfg("has_late"))
        .signatures()
        .fatbin("kernels.rs");"#;

const MAIN: &str = r#"
    mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
    const FILL: (&str, std::marker::PhantomData<(*mut i32,)>) = kernels::signature!(FILL::fill);
    fn main() { println!("{} {:x?}, late: {}", FILL.0, &kernels::FILL[..4], cfg!(has_late)); }"#;

fn crate_with_kernels() -> Project {
    let project = Project::with_rigup("prebuilt");
    project.enable("signatures");
    project.script(SCRIPT);
    project.write("src/main.rs", MAIN);
    project.write("cuda/late.cu", "__global__ void late() {}");
    project.write("second/value.h", "#define NAME \"by_macro.h\"\n#include NAME\n");
    project.write("second/by_macro.h", "constexpr int VALUE = 7;\n");
    let fill = "#include <value.h>\n#include \"made.h\"\nextern \"C\" __global__ void fill(int *x) { *x = VALUE + SIZE + MADE; }";
    project.write("cuda/fill.cu", fill);
    project
}

fn without_toolkit(project: &Project) -> Command {
    let mut cargo = project.cargo("run");
    cargo.env("USE_CUDA", "0").env_remove("CUDAARCHS");
    cargo
}

#[track_caller]
fn is_refused(ran: Ran, reason: &str) {
    ran.exits(101).says(&[
        "nvcc is required",
        "the prebuilt kernels of kernels.rs are not used",
        reason,
    ]);
}

#[e2e(needs = "nvcc", slow)]
fn only_the_same_sources_and_flags_are_served() {
    let project = crate_with_kernels();
    let check = || run(project.rigup("store --check").env("USE_CUDA", "0"));
    check().exits(1).says(&["they have not been stored"]);
    run(&mut project.rigup("store")).ok().says(&["of the 10.0 MiB that crates.io allows"]);
    check().ok();
    assert!(
        !project
            .read("rigup-stored/kernels/kernels.rs/record.json")
            .contains(workspace().to_str().unwrap())
    );
    run(&mut without_toolkit(&project)).ok().says(&["fill [50, ed, 55, ba], late: true"]);
    run(&mut without_toolkit(&project)).ok().omits(&["Compiling"]);
    assert!(run(project.cargo("run").arg("-vv")).ok().compiled().is_empty());

    for (file, old, new, reason) in [
        ("cuda/fill.cu", "+ SIZE", "- SIZE", "cuda/fill.cu has changed"),
        ("second/by_macro.h", "7", "8", "second/by_macro.h has changed"),
        ("build.rs", "MADE = 1", "MADE = 2", "$OUT_DIR/made.h has changed"),
        ("build.rs", "\"4\"", "\"5\"", "such as `define SIZE=5`"),
        ("build.rs", ".dir(\"cuda\")", ".dir(\"cuda\").exclude(\"late.cu\")", "other sources"),
        (
            "rigup-stored/kernels/kernels.rs/record.json",
            "\"format\": 1",
            "\"format\": 2",
            "later release",
        ),
    ] {
        let before = project.read(file);
        project.edit(file, old, new);
        is_refused(run(&mut without_toolkit(&project)), reason);
        check().exits(1).says(&["are stale", reason]);
        project.write(file, &before);
    }

    // This hides the header in the second folder.
    project.write("first/value.h", "constexpr int VALUE = 9;");
    is_refused(run(&mut without_toolkit(&project)), "first/value.h has changed");
    let ran = run(project.cargo("run").arg("-vv")).ok();
    assert_eq!(ran.compiled(), ["cuda/fill.cu"]);
    fs::remove_file(project.dir.join("first/value.h")).unwrap();

    project.write("rigup-stored/kernels/kernels.rs/fill.fatbin", "");
    is_refused(run(&mut without_toolkit(&project)), "fill.fatbin is missing or damaged");
    run(project.rigup("store").env("CUDAFLAGS", "-G"))
        .exits(101)
        .says(&["would serve no other build"]);
    project.edit("Cargo.toml", "[package]", "[package]\nexclude = ['*.fatbin']");
    run(&mut project.rigup("store")).exits(1).says(&["Cargo would publish prebuilt without"]);
    project.edit("Cargo.toml", "*.fatbin", "second");
    check().exits(1).says(&["without second/by_macro.h"]);
}

/// The stored files are those of the first release that had them.
#[e2e]
fn only_the_gpus_that_they_cover_are_served() {
    let project = crate_with_kernels();
    let stored = workspace().join("tests/fixtures/formats/prebuilt-1");
    for name in ["record.json", "fill.fatbin", "late.fatbin"] {
        let path = project.dir.join("rigup-stored/kernels/kernels.rs").join(name);
        rigup_tests::write(path, fs::read(stored.join(name)).unwrap());
    }
    let with = |name: &str, value: &str| run(without_toolkit(&project).env(name, value));
    with("CUDAARCHS", "86;87").ok().says(&["fill [50, ed, 55, ba], late: false"]);
    with("NVCC_PREPEND_FLAGS", "-ccbin g++").ok().says(&["late: true"]);
    is_refused(with("CUDAARCHS", "61;80"), "CUDAARCHS calls for sm_61");
    is_refused(with("CUDAARCHS", "90a"), "calls for sm_90a");
    is_refused(with("CXXFLAGS", "-O2 -DNDEBUG"), "CXXFLAGS has the flag `-DNDEBUG`");
    with("RIGUP_PREBUILT", "0").exits(101).says(&["nvcc is required"]);

    let on_machine = |gpu: &str, cuda: &str| {
        let dir = scratch(&format!("smi-{gpu}-{cuda}"));
        script(
            &dir.join("nvidia-smi"),
            &format!("[ $# = 0 ] && echo '| CUDA Version: {cuda} |' || echo {gpu}"),
        );
        with("PATH", &path_with(dir))
    };
    on_machine("13.0", "14.0").ok().says(&["late: true"]);
    is_refused(on_machine("7.0", "13.0"), "this machine's GPU calls for sm_70");
    is_refused(on_machine("9.0", "12.8"), "this machine's driver is for CUDA 12.8");
}
