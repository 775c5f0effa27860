//! Keeps the pages under docs/ in step with the code, and stored files of every format readable.

use std::fs;
use std::path::{Path, PathBuf};

use rigup::Library;
use rigup_tests::{
    Project, clean, link, path_with, probe, probe_in, probe_path, run, scratch, workspace, write,
};

use crate::e2e;

fn read(file: &str) -> String {
    fs::read_to_string(workspace().join(file)).unwrap()
}

/// The parts of `text` that are between backticks.
fn quoted(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

/// The pages that users read.
fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(workspace().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|page| page.extension().is_some_and(|own| own == "md"));
    pages.chain(["README.md", "examples/README.md"].map(|name| workspace().join(name))).collect()
}

/// Each pin in the page's table must confine the search, and each hint must add a place to it.
#[e2e]
fn the_vendors_variables_work_as_documented() {
    let (page, dir, mut count) = (read("docs/variables.md"), scratch("vendor"), 0);
    let parts = "cuda/12.9 compiler/latest tbb/latest mkl/latest dnnl/latest installed/x64-windows math_libs/nvpl";
    for part in parts.split(' ') {
        write(dir.join(part).join("lib/note"), "");
    }
    for line in page.lines().filter(|line| line.starts_with("| `")) {
        let cells = Vec::from_iter(line.split('|').map(quoted));
        let [_, libraries, pins, hints, _] = &cells[..] else { continue };
        for name in pins.iter().chain(hints).filter(|name| name.parse::<Library>().is_err()) {
            let ran = run(probe().args(["explain", libraries[0]]).env(name, &dir));
            let sign =
                if pins.contains(name) { format!("point {name} at") } else { format!("({name})") };
            ran.says(&[&sign]);
            count += 1;
        }
    }
    assert!(count > 50, "the table has only {count} variables");
}

#[e2e]
fn the_aliases_turn_their_libraries_off() {
    for alias in ["CUDART", "OMP", "VECLIB", "CBLAS", "LAPACKE", "MKLDNN", "DNNL"] {
        let (library, name) = (alias.parse::<Library>().unwrap(), format!("USE_{alias}"));
        run(probe().arg(library.name()).env(&name, "0")).exits(1).says(&[&name]);
    }
}

/// A block that uses generated code cannot stand alone, so it must come from a crate that a test builds.
#[e2e(needs = "libclang cublas openblas")]
fn the_rust_blocks_compile() {
    let project = Project::fixture("documents", "documents");
    let typed = ["main", "with_cudarc", "with_runtime"];
    let typed = typed.map(|name| read(&format!("tests/fixtures/typed/src/{name}.rs"))).concat();
    let mut modules = String::from("type Outcome = Result<(), Box<dyn std::error::Error>>;\n");
    for page in pages() {
        let stem = page.file_stem().unwrap().to_str().unwrap().to_lowercase().replace('-', "_");
        let text = fs::read_to_string(&page).unwrap();
        for (number, rest) in text.split("```rust\n").enumerate().skip(1) {
            let mut code = rest.split("```").next().unwrap().to_owned();
            if code.contains("signature!") || code.contains("include!") {
                for line in code.lines().filter(|line| !line.starts_with("use ")) {
                    assert!(typed.contains(line), "the fixture `typed` lacks {line}");
                }
                continue;
            }
            if !code.contains("fn main(") {
                code = format!("fn main() -> crate::Outcome {{ {code} Ok(()) }}");
            }
            project.write(&format!("src/{stem}_{number}.rs"), &code);
            modules += &format!("mod {stem}_{number};\n");
        }
    }
    assert!(modules.contains("mod readme_1;"));
    project.write("src/lib.rs", &modules);
    run(project.cargo("build").env("RIGUP_BLAS", "openblas")).ok();
}

#[e2e]
fn examples_are_the_tested_ones() {
    for (page, file) in [
        ("bindings", "examples/fftw-sys/build.rs"),
        ("lapack", "examples/ndarray-linalg/build.rs"),
        ("launching", "examples/cudarc-kernel/cuda/scale.cu"),
        ("migrating", "tests/fixtures/candle/build.rs"),
        ("migrating", "tests/fixtures/ports/mistralrs-quant.rs"),
        ("migrating", "tests/fixtures/ports/candle-flash-attn.rs"),
    ] {
        let text = read(&format!("docs/{page}.md"));
        assert!(text.contains(&read(file)), "docs/{page}.md lacks {file}");
    }
}

#[e2e]
fn links_lead_somewhere() {
    let others = ["ARCHITECTURE.md", "CONTRIBUTING.md"].map(|name| workspace().join(name));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(others) {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            let is_there = match section {
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(has_section),
            };
            broken.extend(
                (!is_there && !link.starts_with("https:")).then(|| format!("{page:?}: {link}")),
            );
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The page as a shell script. It runs each `sh` block, and saves each block that follows "`FILE`:".
pub(crate) fn script_of(page: &str) -> String {
    let parts = Vec::from_iter(page.split("```"));
    let step = |pair: &[&str]| {
        let (language, body) = pair[1].split_once('\n').unwrap();
        match pair[0].trim_end().strip_suffix("`:").and_then(|text| text.rsplit('`').next()) {
            _ if language == "sh" => body.to_owned(),
            Some(file) if language != "text" => format!("cat >{file} <<'END'\n{body}END\n"),
            _ => String::new(),
        }
    };
    parts.chunks_exact(2).map(step).collect()
}

#[e2e(needs = "pypi conda-forge !cuda", slow)]
fn the_tutorial_works_as_written() {
    // Cargo would take a folder inside the checkout for a part of its workspace.
    let dir = tempfile::tempdir().unwrap();
    link(workspace(), &dir.path().join("rigup"));
    let path = path_with(Path::new(probe_path()).parent().unwrap());
    let mut bash = clean("bash");
    bash.args(["-exc", &script_of(&read("docs/getting-started.md"))]);
    bash.current_dir(&dir).env("PATH", path);
    for name in ["RIGUP_PROJECT", "RIGUP_MATRIX_ROW", "CARGO_TARGET_DIR", "CUDAARCHS"] {
        bash.env_remove(name);
    }
    let ran = run(&mut bash).ok().says(&[", cuda 13.0", ", cuda 13.1", "lib/libcublas.so.13"]);
    assert_eq!(ran.text.matches("1 passed").count(), 2, "{}", ran.text);
    assert_eq!(ran.text.matches("This is cuBLAS 13.").count(), 2, "{}", ran.text);
}

#[e2e]
fn stored_formats_still_open() {
    for (format, rows) in [(1, "table\nlist\n"), (2, "crossed+shared\ncrossed+static\nplain\n")] {
        let file = workspace().join(format!("tests/fixtures/formats/matrix-{format}.toml"));
        run(probe().args(["matrix", "--list", "--file"]).arg(file)).ok().says(&[rows]);
    }

    let root = scratch("stored");
    write(root.join("include/mkl.h"), "header");
    write(root.join("lib;1/libmkl_core.a"), "archive");
    let plan = read("tests/fixtures/formats/plan-1.txt");
    write(root.join("plan"), plan.replace("/ROOT", root.to_str().unwrap()));
    let mut rigup = probe_in(&root, "mkl --json --target x86_64-unknown-linux-gnu");
    let json = run(rigup.env("RIGUP_PLAN", root.join("plan"))).ok().json();
    let mkl = &json["libraries"]["mkl"];
    assert_eq!([&mkl["version"], &mkl["origin"], &mkl["link"]], ["2025.3.0", "MKLROOT", "static"]);
    assert_eq!([&mkl["defines"][0], &mkl["needs"][0]], ["MKL_ILP64", "tbb"]);
    assert_eq!(mkl["details"]["interface"], "ilp64");
    assert_eq!(mkl["files"][0], root.join("lib;1/libmkl_core.a").to_str().unwrap());
}
