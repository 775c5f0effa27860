//! Asks the real registries for each package that rigup advises, on each target that it advises it for.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::process::Command;

use rigup::Library;
use rigup_tests::{clean, probe, run, scratch, write};

use crate::e2e;

/// Each target, with conda's name for its platform.
const TARGETS: [(&str, &str); 5] = [
    ("x86_64-unknown-linux-gnu", "linux-64"),
    ("aarch64-unknown-linux-gnu", "linux-aarch64"),
    ("x86_64-pc-windows-msvc", "win-64"),
    ("x86_64-apple-darwin", "osx-64"),
    ("aarch64-apple-darwin", "osx-arm64"),
];
/// A folder in which `ci/debian` has listed the packages of each architecture.
const DEBIAN_LISTS: &str = "DEBIAN_PACKAGE_LISTS";

/// The arguments of each different piece of advice for `target` that begins with `command`.
fn advice(target: &str, command: &str) -> BTreeSet<Vec<String>> {
    let (empty, debian) = (scratch("advice-empty"), scratch("advice-debian"));
    write(debian.join("etc/debian_version"), "12");
    let mut all = BTreeSet::new();
    for installer in [("NOTHING", &empty), ("CONDA_PREFIX", &empty), ("RIGUP_SYSROOT", &debian)] {
        for (link, cuda) in [("shared", "13"), ("shared", "12"), ("static", "")] {
            let mut probe = probe();
            probe.args(["--json", "--target", target]).args(Library::all().map(Library::name));
            // pip and conda are advised only on the target's own machine.
            probe.envs([("HOST", target), ("TARGET", target), ("CARGO_CFG_TARGET_ARCH", "any")]);
            probe.env("RIGUP_SYSROOT", &empty).env(installer.0, installer.1);
            let json = run(probe.env("RIGUP_LINK", link).env("RIGUP_CUDA_VERSION", cuda)).json();
            let libraries = json["libraries"].as_object().unwrap().values();
            let lines = libraries.filter_map(|library| library["help"].as_array()).flatten();
            let commands = lines.filter_map(|line| line.as_str()?.strip_prefix(command));
            all.extend(commands.map(|rest| {
                let words = rest.split(", or ").next().unwrap().split_whitespace();
                Vec::from_iter(words.map(|word| word.trim_matches('"').to_owned()))
            }));
        }
    }
    assert!(!all.is_empty(), "nothing advises `{command}` for {target}");
    all
}

#[e2e(needs = "pypi", slow)]
fn wheels_resolve() {
    let (file, mut failed) = (scratch("advice-pip").join("requirements.in"), Vec::new());
    for (target, _) in TARGETS {
        for packages in advice(target, "pip install ") {
            write(&file, packages.join("\n"));
            let mut uv = clean("uv");
            uv.args(["pip", "compile", "--only-binary=:all:", "--python-platform", target]);
            let ran = run(uv.arg(&file));
            // An extra that does not exist, or is for another platform, is no error to uv.
            let is_hollow = ran.text.contains("does not have an extra")
                || packages[0].contains('[') && !ran.stdout.contains("\nnvidia-");
            if ran.code != Some(0) || is_hollow {
                failed.push(format!("{target}: {packages:?}\n{}", ran.text));
            }
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

fn conda_has(platform: &str, packages: &[impl AsRef<OsStr>]) -> bool {
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--dry-run", "--override-channels", "-c", "conda-forge"]);
    create.args(["--platform", platform, "--prefix"]).arg(scratch("advice-conda").join("prefix"));
    run(create.args(packages).env("CONDA_OVERRIDE_CUDA", "")).code == Some(0)
}

#[e2e(needs = "conda-forge", slow)]
fn conda_resolves() {
    let mut failed = Vec::new();
    for (target, platform) in TARGETS {
        // A mirror may hold little for the platforms that its users are not on.
        if platform != "linux-64" && !conda_has(platform, &["openblas", "blis"]) {
            eprintln!("skipped {platform}: this mirror of conda-forge lacks most of it");
            continue;
        }
        for packages in advice(target, "conda install -c conda-forge ") {
            if !conda_has(platform, &packages) {
                failed.push((platform, packages));
            }
        }
    }
    assert!(failed.is_empty(), "these do not resolve: {failed:?}");
}

#[e2e(needs = "DEBIAN_PACKAGE_LISTS", slow)]
fn debian_has_its_packages() {
    let lists = std::path::PathBuf::from(std::env::var_os(DEBIAN_LISTS).unwrap());
    let mut failed = Vec::new();
    for ((target, _), arch) in TARGETS.into_iter().zip(["amd64", "arm64"]) {
        let list = std::fs::read_to_string(lists.join(arch)).unwrap();
        let is_listed =
            |package: &String| list.lines().any(|name| package.split(':').next() == Some(name));
        let packages = advice(target, "apt install ").into_iter().flatten();
        failed.extend(packages.filter(|package| !is_listed(package)));
    }
    assert!(failed.is_empty(), "Debian has no {failed:?}");
}
