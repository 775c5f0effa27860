//! Keeps the pages under docs/ in step with the code, and stored files of every format readable.

use std::fs;

use rigup::Library;
use rigup_tests::{probe, run, scratch, workspace, write};

use crate::{Tests, add};

pub(crate) fn add_to(tests: &mut Tests) {
    add!(tests, true => generic_every_library_and_variable_is_documented, generic_examples_are_the_tested_ones, generic_stored_formats_still_open);
}

fn read(file: &str) -> String {
    fs::read_to_string(workspace().join(file)).unwrap()
}

fn generic_every_library_and_variable_is_documented() {
    let page = read("docs/variables.md");
    let quoted: Vec<&str> = page.split('`').skip(1).step_by(2).collect();
    let variables = rigup::internal::variables();
    let uppers: Vec<String> =
        Library::all().map(|library| library.name().to_uppercase().replace('-', "_")).collect();
    for name in variables
        .iter()
        .map(String::as_str)
        .chain(Library::all().map(|library| -> &str { library.name() }))
    {
        let is_general =
            uppers.iter().any(|library| quoted.contains(&&*name.replacen(library, "<LIB>", 1)));
        let alias = name.strip_prefix("RIGUP_USE_").or(name.strip_prefix("USE_"));
        assert!(
            is_general || quoted.contains(&alias.unwrap_or(name)),
            "docs/variables.md lacks {name}"
        );
    }
    for name in quoted
        .iter()
        .filter(|name| name.starts_with("RIGUP_") && name.len() > 6 && !name.contains(['<', '8']))
    {
        assert!(
            variables.iter().any(|known| known == name),
            "docs/variables.md has {name}, which is not read"
        );
    }
}

fn generic_examples_are_the_tested_ones() {
    for (page, fixture) in
        [("bindings", "fftw-sys"), ("lapack", "ndarray-linalg"), ("migrating", "candle")]
    {
        assert!(
            read(&format!("docs/{page}.md"))
                .contains(&read(&format!("tests/fixtures/{fixture}/build.rs"))),
            "docs/{page}.md"
        );
    }
    for (page, file) in [
        ("launching", "typed/src/with_runtime.rs"),
        ("launching", "typed/cuda/scale.cu"),
        ("migrating", "ports/mistralrs-quant.rs"),
        ("migrating", "ports/candle-flash-attn.rs"),
    ] {
        let example = read(&format!("tests/fixtures/{file}"));
        assert!(read(&format!("docs/{page}.md")).contains(&example), "docs/{page}.md lacks {file}");
    }
}

fn generic_stored_formats_still_open() {
    for (format, rows) in [(1, "table\nlist\n"), (2, "crossed+shared\ncrossed+static\nplain\n")] {
        let file = workspace().join(format!("tests/fixtures/formats/matrix-{format}.toml"));
        run(probe().args(["matrix", "--list", "--file"]).arg(file)).ok().says(&[rows]);
    }

    let root = scratch("stored");
    write(root.join("include/mkl.h"), "header");
    write(root.join("lib;1/libmkl_core.a"), "archive");
    write(
        root.join("plan"),
        read("tests/fixtures/formats/plan-1.txt").replace("/ROOT", root.to_str().unwrap()),
    );
    let json = run(probe()
        .args(["mkl", "--json", "--target", "x86_64-unknown-linux-gnu"])
        .env("RIGUP_PLAN", root.join("plan")))
    .ok()
    .json();
    let mkl = &json["libraries"]["mkl"];
    let facts = [
        &mkl["version"],
        &mkl["origin"],
        &mkl["link"],
        &mkl["defines"][0],
        &mkl["needs"][0],
        &mkl["details"]["interface"],
    ];
    assert_eq!(
        facts.map(|fact| fact.as_str().unwrap()),
        ["2025.3.0", "MKLROOT", "static", "MKL_ILP64", "tbb", "ilp64"]
    );
    assert_eq!(mkl["files"][0], root.join("lib;1/libmkl_core.a").to_str().unwrap());
}
