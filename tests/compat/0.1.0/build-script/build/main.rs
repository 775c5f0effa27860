//! A build script that uses `rigup` on the made-up install that `ROCM_PATH` names.

#[macro_use]
#[path = "../../assertions.rs"]
mod assertions;
mod signatures;
mod values;

use std::env;
use std::path::{Path, PathBuf};

use rigup::{ErrorKind, Library, Plan, Record, Request, Version};

fn main() {
    values::libraries();
    values::versions();
    values::archs();
    requests();

    let own = Record::new("own")
        .headers(&["own.h"])
        .libraries(&["own"])
        .version_macros("own.h", &["OWN_MAJOR", "OWN_MINOR"])
        .variables(&["OWN_HOME"])
        .subfolders(&["own"])
        .wheel_folders(&["own"])
        .pkg_config("own")
        .needs([Library::HIP]);
    let own = Library::from(own);
    let plan = Request::new()
        .require_for(own, "the test")
        .optional(Library::ONEDNN)
        .opt_in(Library::HIPBLAS)
        .run();
    check_plan(&plan, own, &PathBuf::from(env::var("ROCM_PATH").unwrap()));
    plan.cc().file("src/answer.c").compile("answer");
    println!("cargo::rerun-if-changed=src/answer.c");
    rigup::rpath();
}

fn requests() {
    let hip = || Request::new().require(Library::HIP);
    assert!(hip().version(Library::HIP, "6.4").symbol(Library::HIP, "answer").resolve().is_ok());
    for impossible in [
        hip().version(Library::HIP, "5"),
        hip().symbol(Library::HIP, "absent"),
        hip().target("riscv64gc-unknown-linux-gnu"),
    ] {
        let error = impossible.resolve().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Missing);
        assert!(error.plan().unwrap().missing().any(|(library, _)| library == Library::HIP));
    }
    let error = hip().version(Library::HIP, "six").resolve().unwrap_err();
    assert_eq!((error.kind(), error.plan().is_none()), (ErrorKind::Input, true));
    assert!(Plan::inherited().is_err(), "this crate does not depend on rigup-plan");
}

fn check_plan(plan: &Plan, own: Library, root: &Path) {
    let position = |library| plan.found().position(|found| found.library() == library).unwrap();
    assert!(position(Library::HIP) < position(own));
    assert!(plan.has(own) && !plan.has(Library::HIPBLAS));
    assert!(plan.missing().any(|(library, why)| library == Library::HIPBLAS && !why.is_empty()));
    assert_eq!(plan.target(), env::var("TARGET").unwrap());
    assert!(plan.explain(own).contains(root.to_str().unwrap()));

    let found = plan.get(own).unwrap();
    assert_eq!(found.version(), Some(Version::new(1, 2, 0)));
    assert_eq!((found.origin(), found.root()), ("OWN_HOME", root));
    assert_eq!(found.include_dirs(), [root.join("include/own")]);
    assert_eq!(found.files(), [root.join("lib/libown.so.1")]);
    assert_eq!(found.detail("threading"), None);

    let json = serde_json::to_value(plan).unwrap();
    assert_eq!(json["schema"], 1);
    assert_eq!(json["libraries"]["own"]["version"], "1.2");
}
