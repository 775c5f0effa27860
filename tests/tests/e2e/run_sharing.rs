//! Which crates a build under `rigup run` shares with other builds.

use std::path::Path;

use rigup_tests::{Project, Ran, run, scratch, script, work_dir};

use crate::e2e;
use crate::run::{careless_crate, made_up_onednn};

/// The crates that Cargo has compiled or checked, sorted.
fn compiled(ran: &Ran) -> Vec<&str> {
    let lines = ran.text.lines().map(str::trim_start);
    let names =
        lines.filter_map(|line| line.strip_prefix("Compiling ").or(line.strip_prefix("Checking ")));
    let mut names: Vec<&str> = names.filter_map(|rest| rest.split(' ').next()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// A program on a careless -sys crate, and on crates from the registry that have scripts of their own.
fn program(name: &str) -> Project {
    let sys = careless_crate(&format!("{name}-sys"));
    sys.write("src/lib.rs", "unsafe extern \"C\" { pub safe fn answer() -> i32; }");
    std::fs::remove_file(sys.dir.join("src/main.rs")).unwrap();
    sys.make_dependency();
    let dependencies =
        format!("[dependencies]\nlibc = '0.2'\nquote = '1'\n{name}-sys.path = {:?}", sys.dir);
    let mut project = Project::new(name, &dependencies);
    project.target = scratch(&format!("{name}-target"));
    project.write(
        "src/main.rs",
        &format!("fn main() {{ println!(\"answer {{}}\", {name}_sys::answer()) }}"),
    );
    project
}

#[e2e]
fn only_what_saw_the_tree_is_built_again() {
    let [first, second] = [made_up_onednn("sharing-1", 1), made_up_onednn("sharing-2", 2)];
    let project = program("sharing");
    let under =
        |root: &Path, command: &str| run(project.rigup_run(command).env("DNNLROOT", root)).ok();
    let native = ["sharing", "sharing-sys"];

    run(&mut project.cargo("build")).exits(101).says(&["Compiling quote"]);
    assert_eq!(compiled(&under(&first, "cargo run").says(&["answer 1"])), native);
    assert_eq!(compiled(&under(&second, "cargo run").says(&["answer 2"])), native);
    project.start("sharing").ok().says(&["answer 2"]);
    assert_eq!(compiled(&under(&first, "cargo run").says(&["answer 1"])), [""; 0]);
    assert_eq!(compiled(&run(&mut project.cargo("build")).exits(101)), ["sharing"]);

    run(&mut project.cargo("clippy")).ok();
    assert_eq!(compiled(&under(&first, "cargo clippy")), native);
    assert_eq!(compiled(&under(&first, "cargo test --config=term.color='never'")), ["sharing"]);
}

/// Such a Cargo cannot be given the marks.
#[e2e(slow)]
fn a_cargo_that_is_started_by_its_path_shares_nothing() {
    let [first, second] = [made_up_onednn("nested-1", 1), made_up_onednn("nested-2", 2)];
    let (inner, outer) = (careless_crate("nested-inner"), Project::new("nested-outer", ""));
    let main = format!(
        r#"fn main() {{ std::process::Command::new(env!("CARGO")).arg("run").current_dir({:?}).status().unwrap(); }}"#,
        inner.dir
    );
    outer.write("src/main.rs", &main);
    for (root, answer) in [(first, "answer 1"), (second, "answer 2")] {
        run(outer.rigup_run("cargo run").env("DNNLROOT", root)).ok().says(&[answer]);
    }
}

/// One library has a script that starts Cargo, and a macro whose dependency reads a variable.
#[e2e(slow)]
fn indirect_looks_at_the_tree_count() {
    let inner = careless_crate("indirect-inner");
    let library = |name: &str, tables: &str, source: &str| {
        let project = Project::new(name, tables);
        project.write("src/lib.rs", source);
        project.make_dependency();
        project
    };
    library(
        "indirect-core",
        "",
        r#"pub fn root() -> String { std::env::var("DNNLROOT").unwrap() }"#,
    );
    library(
        "indirect-macros",
        "[lib]\nproc-macro = true\n[dependencies]\nindirect-core.path = '../indirect-core'",
        r#"#[proc_macro] pub fn root(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            format!("{:?}", indirect_core::root()).parse().unwrap()
        }"#,
    );
    library(
        "indirect-user",
        "[dependencies]\nindirect-macros.path = '../indirect-macros'",
        "pub const ROOT: &str = indirect_macros::root!();",
    );
    let starter = library("indirect-starter", "", r#"pub const SAID: &str = env!("SAID");"#);
    let body = format!(
        r#"fn main() {{
            let mut cargo = std::process::Command::new(std::env::var("CARGO").unwrap());
            let said = cargo.args(["run", "--target-dir=target"]).current_dir({:?}).output().unwrap().stdout;
            println!("cargo::rustc-env=SAID={{}}", String::from_utf8(said).unwrap());
        }}"#,
        inner.dir
    );
    starter.write("build.rs", &body);
    let project = Project::new(
        "indirect",
        "[dependencies]\nindirect-user.path = '../indirect-user'\nindirect-starter.path = '../indirect-starter'",
    );
    let main = r#"fn main() {
        assert_eq!(indirect_user::ROOT, std::env::var("DNNLROOT").unwrap());
        println!("{}", indirect_starter::SAID);
    }"#;
    project.write("src/main.rs", main);
    for answer in [1, 2] {
        let root = made_up_onednn(&format!("indirect-{answer}"), answer);
        run(project.rigup_run("cargo run").env("DNNLROOT", root))
            .ok()
            .says(&[&format!("answer {answer}")]);
    }
}

#[e2e]
fn the_users_codegen_units_are_kept() {
    let root = made_up_onednn("units-dnnl", 1);
    let project = careless_crate("units");
    let log = "case \"$*\" in *'name units '*) echo \"got $(echo \"$*\" | grep -o 'codegen-units=[0-9]*').\" >>\"$0.log\";; esac";
    let rustc = script(&project.dir.join("my-rustc"), &format!("{log}\nexec rustc \"$@\""));
    let manifest = project.read("Cargo.toml");
    for (tables, options, expected) in [
        ("", "", "got ."),
        ("[profile.release]\ncodegen-units = 1", " --release", "got codegen-units=1."),
        ("[profile.dev.package.units]\ncodegen-units = 3", "", "got codegen-units=3."),
        (
            "[profile.release]\ncodegen-units = 2\n[profile.own]\ninherits = 'release'",
            " --profile own",
            "got codegen-units=2.",
        ),
        ("[profile.dev.package.'units@0']\ncodegen-units = 5", "", "got codegen-units=5."),
    ] {
        project.write("Cargo.toml", &format!("{manifest}{tables}\n"));
        project.write("my-rustc.log", "");
        let mut command = project.rigup_run(&format!("cargo run{options}"));
        run(command.env("DNNLROOT", &root).env("RUSTC", &rustc)).ok().says(&["answer 1"]);
        assert_eq!(project.read("my-rustc.log").trim(), expected, "{tables}");
    }
}

/// It keeps what it has once compiled, and tells Cargo to watch nothing.
const CARELESS_SCRIPT: &str = r#"use std::{env, path::Path, process::Command};
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let out = env::var("OUT_DIR").unwrap();
    if !Path::new(&out).join("libown.a").exists() {
        let script = r"
            ${CXX:-c++} -fPIC -c own.cpp -o $OUT_DIR/own.o
            nvcc -ptx -arch=compute_$CUDA_COMPUTE_CAP own.cu -o $OUT_DIR/own.ptx
            ar rcs $OUT_DIR/libown.a $OUT_DIR/own.o";
        assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success());
    }
    println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=own\ncargo::rustc-link-lib=dnnl");
}"#;

#[e2e(needs = "nvcc", slow)]
fn random_changes_give_the_program_of_a_fresh_build() {
    let mut project = Project::new("random-trees", "[dependencies]\nquote = '1'");
    project.write("build.rs", CARELESS_SCRIPT);
    project.write(
        "own.cpp",
        "#include <dnnl.h>\nextern \"C\" int own() { return 100 * OWN + COMPILER; }",
    );
    project.write(
        "own.cu",
        "#include <dnnl.h>\n__global__ void k(int *x) { *x = 100 * OWN + COMPILER; }",
    );
    let main = r#"unsafe extern "C" { safe fn answer() -> i32; safe fn own() -> i32; }
        fn main() { print!("{} {} {}", answer(), own(), include_str!(concat!(env!("OUT_DIR"), "/own.ptx"))) }"#;
    project.write("src/main.rs", main);
    let libraries =
        [1, 2, 3].map(|number| made_up_onednn(&format!("random-dnnl-{number}"), number));
    let compilers = [7, 8].map(|number| {
        script(
            &scratch(&format!("random-cxx-{number}")).join("g++"),
            &format!("exec c++ -DCOMPILER={number} \"$@\""),
        )
    });
    let (kept, fresh) =
        (scratch("random-trees-kept"), work_dir().join("scratch/random-trees-fresh"));

    let (mut random, mut choice) = (fastrand::Rng::with_seed(31), [0; 3]);
    for step in 0..12 {
        let changed = random.usize(..3);
        choice[changed] = (choice[changed] + 1 + random.usize(..2)) % [3, 3, 2][changed];
        let (arch, is_plain_first) = (["75", "80", "90"][choice[1]], random.u8(..4) == 0);
        let mut outputs = Vec::new();
        for target in [kept.clone(), scratch("random-trees-fresh")] {
            project.target = target;
            if is_plain_first && project.target == kept {
                run(&mut project.cargo("build"));
            }
            let mut build = project.rigup_run("cargo build");
            build.env("RIGUP_ONEDNN_ROOT", &libraries[choice[0]]).env("CUDAARCHS", arch);
            build.env("CXX", &compilers[choice[2]]);
            run(build.env("RIGUP_CACHE", if project.target == fresh { "0" } else { "1" })).ok();
            outputs.push(project.start("random-trees").ok().stdout);
        }
        let (library, compiler) = (choice[0] + 1, choice[2] + 7);
        assert!(
            outputs[0].starts_with(&format!("{library} {library}0{compiler} ")),
            "step {step}: {}",
            outputs[0]
        );
        assert!(outputs[0].contains(&format!(".target sm_{arch}")), "step {step}");
        assert_eq!(outputs[0], outputs[1], "step {step}");
    }
}
