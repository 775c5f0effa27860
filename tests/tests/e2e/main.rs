//! End-to-end tests: separate crates and the probe, on the libraries that are active.

mod advice;
mod agreement;
mod arm;
mod bindings_cache;
mod bundle;
mod bundle_built;
mod bundle_whole;
mod cargo;
mod cargo_real;
mod cross;
mod discovery;
mod documents;
mod extensions;
mod harness;
mod hostile;
mod inspect;
mod install;
mod install_damage;
mod install_real;
mod install_settings;
mod kernels;
mod kernels_archs;
mod kernels_cache;
mod kernels_crate;
mod kernels_headers;
mod kernels_inputs;
mod kernels_random;
mod kernels_writing;
mod lapack;
mod linking;
mod load_width;
mod matrix;
mod native_tools;
mod needs;
mod prebuilt;
mod probe;
mod prune;
mod publishing;
mod rocm;
mod run;
mod run_caches;
mod run_crates;
mod run_nvcc;
mod run_sharing;
mod settings;
mod starting;
mod stored;
mod sys_crates;
mod trees;

use e2e_attribute::e2e;

fn main() {
    harness::main();
}
