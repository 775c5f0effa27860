//! Every key of `rigup --json`. A later release may add keys and libraries.

use compat_driver::{Run, everything, find, install, rigup, scratch, shared_library, write};
use serde_json::{Value, json};

/// Asserts that `actual` has each key of `expected`, with the same value.
#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(key), Some(value), "{key} in {actual:#}");
    }
}

#[test]
fn the_document_lists_every_library() {
    let (root, names) = everything();
    let document = rigup(&["--json"]).env("CONDA_PREFIX", root).json(0);
    assert_eq!(document["schema"], 1);
    assert!(document["target"].as_str().unwrap().contains("-linux-"));
    for name in names {
        assert_eq!(document["libraries"][name]["found"], true, "{name}");
    }
    assert_eq!(document["libraries"]["accelerate"]["found"], false);
    assert!(document["warnings"].is_array());
    assert!(rigup(&["--json"]).env("RIGUP_LIMK", "static").json(0)["warnings"][0].is_string());
}

#[test]
fn a_library_that_is_found() {
    let root = install(&scratch("found"), &["hip", "hipblas"]);
    let hip = find("hip", &[("ROCM_PATH", &root)]);
    assert_has(
        &hip,
        json!({
            "found": true,
            "version": "6.4",
            "origin": "ROCM_PATH",
            "root": root,
            "include_dirs": [format!("{root}/include")],
            "files": [format!("{root}/lib/libamdhip64.so.6")],
            "link": "shared",
            "defines": ["__HIP_PLATFORM_AMD__"],
            "needs": [],
            "reason": null,
            "help": [],
            "rejected": [],
        }),
    );
    assert!(hip["details"].is_object());
    assert_eq!(find("hipblas", &[("ROCM_PATH", &root)])["needs"], json!(["hip"]));
}

#[test]
fn a_library_that_is_missing() {
    let root = install(&scratch("missing"), &["hip"]);
    let mut command = rigup(&["hip", "--json"]);
    let document = command.env("CONDA_PREFIX", &root).env("RIGUP_HIP_VERSION", "5").json(1);
    let hip = &document["libraries"]["hip"];
    assert_has(
        hip,
        json!({
            "found": false,
            "version": null,
            "origin": null,
            "root": null,
            "include_dirs": [],
            "files": [],
            "link": null,
            "defines": [],
            "needs": [],
            "details": {},
        }),
    );
    assert!(hip["reason"].is_string() && hip["help"][0].is_string());
    let path = format!("{root}/lib/libamdhip64.so.6");
    assert_has(
        &hip["rejected"][0],
        json!({ "path": path, "origin": "CONDA_PREFIX", "version": "6.4" }),
    );
    assert!(hip["rejected"][0]["reason"].is_string());
}

#[test]
fn details() {
    let details = |library| find(library, &[("CONDA_PREFIX", everything().0)])["details"].take();
    assert_has(&details("mkl"), json!({ "threading": "intel", "interface": "lp64" }));
    assert_has(&details("blas"), json!({ "provider": "mkl", "interface": "lp64" }));
    assert_has(&details("openmp"), json!({ "runtime": "iomp5" }));
    assert_has(&details("cuda-driver"), json!({ "stub": "true" }));

    let scipy = scratch("scipy");
    write(scipy.join("include/openblas_config.h"), "#define OPENBLAS_USE64BITINT\n");
    write(scipy.join("include/cblas.h"), "");
    shared_library(
        &scipy.join("lib/libscipy_openblas64_.so"),
        "void scipy_cblas_sgemm64_(void) {}",
    );
    let variables = [("OPENBLAS_ROOT", scipy.to_str().unwrap()), ("RIGUP_BLAS_INTERFACE", "ilp64")];
    let expected =
        json!({ "interface": "ilp64", "symbol_prefix": "scipy_", "symbol_suffix": "64_" });
    assert_has(&find("openblas", &variables)["details"], expected);

    let tree = scratch("source-tree");
    write(tree.join("CMakeLists.txt"), "set(PROJECT_VERSION \"3.9.0\")\n");
    write(tree.join("include/oneapi/dnnl/dnnl.h"), "");
    let onednn = find("onednn", &[("RIGUP_ONEDNN_SOURCE", tree.to_str().unwrap())]);
    assert_has(&onednn["details"], json!({ "source": tree }));
}
