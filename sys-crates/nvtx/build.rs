//! Binds NVTX 3.

use rigup::{Error, Headers, Library, Plan};

fn main() {
    rigup::sys_crate!(Library::NVTX).stored_fits("3").run(headers);
}

fn headers(plan: &Plan) -> Result<Headers, Error> {
    let include = plan.get(Library::NVTX).map(|nvtx| nvtx.include_dirs()).unwrap_or_default();
    // Not `plan.cc()`: with the toolkit's folder first, a separate NVTX could never be seen.
    rigup::cc::Build::new().includes(include).file("shim.c").warnings(false).compile("rigup_nvtx");
    println!("cargo::rerun-if-changed=shim.c");
    let header = include.first().cloned().unwrap_or_default().join("nvtx3/nvToolsExt.h");
    let headers = Headers::new().include(header.to_string_lossy()).define("NVTX_NO_IMPL");
    Ok(headers.items("(nvtx|NVTX_).*").statuses("nvtxStatus_t"))
}
