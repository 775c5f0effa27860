//! Builds and runs the crates that use the -sys crates, on real libraries.

use compat_driver::{Run, cargo, scratch};

#[test]
fn link() {
    cargo("run", "bindings").arg("--features=link").exits(0);
}

#[test]
fn load() {
    cargo("run", "bindings").arg("--features=load").exits(0);
}

#[test]
fn if_found_and_opt_in() {
    let cargo_run = || {
        let mut command = cargo("run", "if-found");
        command.env("USE_CUDA", "0").env_remove("USE_CUSPARSELT");
        command
    };
    assert_eq!(cargo_run().exits(0), "bound");
    assert_eq!(cargo_run().env("LIBCLANG_PATH", scratch("no-libclang")).exits(0), "missing");
}
