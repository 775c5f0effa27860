//! Runs the programs in `tests/compat`, which were written against earlier releases.
//!
//! `tests/compat/README.md` describes what a release's folder holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rigup_tests::{Project, probe, run, workspace};

use crate::{Tests, add, has, has_libclang};

pub(crate) fn add_to(tests: &mut Tests) {
    add!(tests, true => generic_frozen_files_are_unchanged);
    for folder in subfolders(&workspace().join("tests/compat")) {
        let release = folder.file_name().unwrap().display().to_string();
        let text = fs::read_to_string(folder.join("needs.json")).unwrap();
        for (test, needs) in serde_json::from_str::<BTreeMap<String, Vec<String>>>(&text).unwrap() {
            let kind = if needs.is_empty() { "generic" } else { "installed" };
            let name = format!("compat::{kind}_{release}_{test}");
            let folder = folder.clone();
            tests
                .add(&name, needs.iter().all(|need| is_here(need)), move || passes(&folder, &test));
        }
    }
}

fn subfolders(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mut folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

fn is_here(need: &str) -> bool {
    if need == "libclang" { has_libclang() } else { has(&[need.parse().unwrap()]) }
}

/// Copies a release's crates, and runs one file of its driver's tests.
fn passes(release: &Path, test: &str) {
    let copy = Project::copy_of(release, "compat");
    let member = |dir| Project { dir, target: copy.target.clone(), cache: copy.cache.clone() };
    for project in subfolders(&copy.dir).into_iter().map(member) {
        project.write_manifest(&project.read("Cargo.toml"));
    }
    let mut cargo = member(copy.dir.join("driver")).cargo("test");
    // The tests write scripts, which Linux will not run while a child of another thread has them open.
    cargo.args(["--test", test, "--", "--test-threads=1"]);
    run(cargo.env("COMPAT_RIGUP", probe().get_program())).ok();
}

fn generic_frozen_files_are_unchanged() {
    const DIGESTS: &str = "find . -type f | LC_ALL=C sort | xargs sha256sum";
    for folder in subfolders(&workspace().join("tests/compat")) {
        let recorded = format!("{}.sha256", folder.display());
        let compare = format!("{DIGESTS} | diff \"$0\" -");
        let ran = run(Command::new("sh").args(["-c", &compare, &recorded]).current_dir(&folder));
        assert_eq!(ran.code, Some(0), "{} must never be edited:\n{}", folder.display(), ran.text);
    }
}
