//! Checks the `links` metadata of every -sys crate against the plan, and binds a header of its own.

use std::env;
use std::path::Path;

use rigup::{Library, Plan};

const CRATES: [(&str, Library); 10] = [
    ("CBLAS", Library::BLAS),
    ("CUBLAS", Library::CUBLAS),
    ("CUDA", Library::CUDA),
    ("CUSPARSELT", Library::CUSPARSELT),
    ("MKL", Library::MKL),
    ("NVRTC", Library::NVRTC),
    ("NVTX", Library::NVTX),
    ("ONEDNN", Library::ONEDNN),
    ("OPENBLAS", Library::OPENBLAS),
    ("OPENMP", Library::OPENMP),
];

const DETAILS: [&str; 6] =
    ["threading", "interface", "provider", "symbol_prefix", "symbol_suffix", "runtime"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let plan = Plan::inherited()?;
    for (name, library) in CRATES {
        let metadata =
            |key: &str| env::var(format!("DEP_RIGUP_{name}_{}", key.to_uppercase())).ok();
        let found = plan.get(library).unwrap();
        let version = metadata("version").unwrap();
        assert!(found.version().is_none_or(|planned| planned.to_string() == version), "{name}");
        assert_eq!(Path::new(&metadata("root").unwrap()), found.root(), "{name}");
        let include: Vec<_> = env::split_paths(&metadata("include").unwrap()).collect();
        assert!(found.include_dirs().iter().all(|dir| include.contains(dir)), "{name}");
        assert!(metadata("missing").is_none() && metadata("rigup_plan").is_some(), "{name}");
        for key in DETAILS {
            assert_eq!(metadata(key).as_deref(), found.detail(key), "{name}: {key}");
        }
        println!("cargo::rustc-env={name}_VERSION={version}");
    }
    plan.bindgen()?
        .header_contents("own.h", "#include <mkl_version.h>\n")
        .allowlist_var("__INTEL_MKL__")
        .generate()?
        .write_to_file(env::var("OUT_DIR")? + "/own.rs")?;
    Ok(())
}
