//! Turns what the -sys crates bound into cfgs, and compiles the CUDA kernels.

use std::env;
use std::path::Path;

use rigup::{Batch, Found, Kernels, Library, Plan};

/// Each row has the feature that requires a component, the component's name, and its library.
const BOUND: &[(&str, &str, Library)] = &[
    ("cuda", "cublas", Library::CUBLASLT),
    ("", "nvrtc", Library::NVRTC),
    ("cusparselt", "cusparselt", Library::CUSPARSELT),
    ("nvtx", "nvtx", Library::NVTX),
    ("mkl", "mkl", Library::MKL),
    ("openblas", "openblas", Library::OPENBLAS),
    ("onednn", "onednn", Library::ONEDNN),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let plan = Plan::inherited()?;
    let mut components = Vec::new();
    for &(feature, name, library) in BOUND {
        let metadata = |key| env::var(format!("DEP_RIGUP_{}_{key}", name.to_uppercase())).ok();
        let state = metadata("VERSION").ok_or_else(|| why_not(&plan, library, metadata("MISSING")));
        require(feature, name, &state);
        components.push((name, state));
    }

    let nvcc = compile_kernels(&plan);
    let has_nvrtc = components.iter().any(|(name, state)| *name == "nvrtc" && state.is_ok());
    if !has_nvrtc {
        require("cuda", "nvcc or nvrtc", &nvcc);
    }
    components.insert(0, ("nvcc", nvcc));

    println!("cargo::rustc-check-cfg=cfg(selection_needs_destroying)");
    let cusparselt = plan.get(Library::CUSPARSELT).and_then(Found::version);
    if cusparselt.is_some_and(|version| (version.major(), version.minor()) >= (0, 8)) {
        println!("cargo::rustc-cfg=selection_needs_destroying");
    }

    let mut source = String::from("&[\n");
    for (name, state) in &components {
        println!("cargo::rustc-check-cfg=cfg(with_{name})");
        if state.is_ok() {
            println!("cargo::rustc-cfg=with_{name}");
        }
        source += &format!("Component {{ name: {name:?}, state: {state:?} }},\n");
    }
    Ok(std::fs::write(Path::new(&env::var("OUT_DIR")?).join("components.rs"), source + "]")?)
}

fn has_feature(name: &str) -> bool {
    env::var_os(format!("CARGO_FEATURE_{}", name.to_uppercase())).is_some()
}

/// Says why `library` is not in the build. If the plan found it but its -sys crate could not
/// generate bindings, `from_sys_crate` holds that crate's reason.
fn why_not(plan: &Plan, library: Library, from_sys_crate: Option<String>) -> String {
    let advice = plan.install_command(library).map(|command| format!("; run `{command}`"));
    let planned = plan.missing().find(|missing| missing.0 == library);
    planned
        .map(|(_, reason)| format!("{reason}{}", advice.unwrap_or_default()))
        .or(from_sys_crate)
        .unwrap_or_else(|| "no feature of rigup-kernels asks for it".to_owned())
}

fn require(feature: &str, name: &str, state: &Result<String, String>) {
    if let (Err(reason), true) = (state, has_feature(feature) && env::var_os("DOCS_RS").is_none()) {
        eprintln!(
            "error: {name} is required (feature `{feature}`), but {reason}\n  help: `rigup explain` says where it was looked for"
        );
        std::process::exit(1);
    }
}

/// Compiles the CUDA kernels. Returns the version of nvcc, or the reason why they were not
/// compiled.
fn compile_kernels(plan: &Plan) -> Result<String, String> {
    let nvcc = plan.get(Library::NVCC).filter(|_| has_feature("auto") || has_feature("cuda"));
    let nvcc = nvcc.ok_or_else(|| why_not(plan, Library::NVCC, None))?;
    let kernels = Kernels::new().dir("cuda").flag("-std=c++17").signatures();
    let mut kernels = kernels.rust_type("f16", "half::f16").rust_type("bf16", "half::bf16");
    // Each module that launches one of these has a struct of this name.
    for element in ["float", "f16", "bf16"] {
        for name in ["Rows", "Product"] {
            kernels = kernels.rust_type(&format!("{name}<{element}>"), "Arguments");
        }
    }
    match Batch::new().fatbin(kernels, "kernels.rs").try_run() {
        Ok(()) => Ok(nvcc.version().map(|version| version.to_string()).unwrap_or_default()),
        // The program can fall back on NVRTC or the CPU, so a compile error ends the build only if
        // the `cuda` feature is on.
        Err(error) if error.kind() == rigup::ErrorKind::Missing || !has_feature("cuda") => {
            let reason = error.to_string().replace('\n', ";");
            println!("cargo::warning=the kernels were not compiled with nvcc: {reason}");
            Err(reason)
        }
        Err(error) => {
            eprintln!("error: {error}");
            std::process::exit(1)
        }
    }
}
