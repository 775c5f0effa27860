//! Asks the real registries for each package that rigup advises, on each target that it advises it for.

use std::collections::BTreeSet;
use std::process::Command;

use libtest_mimic::Completion;
use rigup::Library;
use rigup_tests::{clean, has_program, probe, run, scratch, write};

use crate::{Tests, add};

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

pub(crate) fn add_to(tests: &mut Tests) {
    add!(tests, has_program("uv") => slow_wheels_resolve);
    for (target, platform) in TARGETS {
        let name = format!("advice::slow_conda_resolves_on_{platform}");
        tests.add_skippable(&name, has_program("micromamba"), move || {
            conda_resolves(target, platform)
        });
    }
    add!(tests, std::env::var_os(DEBIAN_LISTS).is_some() => slow_debian_has_its_packages);
}

/// The arguments of each different piece of advice for `target` that begins with `command`.
fn advice(target: &str, command: &str) -> BTreeSet<Vec<String>> {
    let (empty, debian) = (scratch("advice-empty"), scratch("advice-debian"));
    write(debian.join("etc/debian_version"), "12");
    let mut all = BTreeSet::new();
    for installer in [("NOTHING", &empty), ("CONDA_PREFIX", &empty), ("RIGUP_SYSROOT", &debian)] {
        for (link, cuda) in [("shared", "13"), ("shared", "12"), ("static", "")] {
            let mut probe = probe();
            probe.args(["--json", "--target", target]).args(Library::all().map(Library::name));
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

fn slow_wheels_resolve() {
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

fn conda_resolves(target: &str, platform: &str) -> Completion {
    let prefix = scratch("advice-conda").join("environment");
    let resolves = |packages: &Vec<String>| {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--dry-run", "--override-channels", "-c", "conda-forge"]);
        create.args(["--platform", platform, "--prefix"]).arg(&prefix).args(packages);
        run(create.env("CONDA_OVERRIDE_CUDA", "")).code == Some(0)
    };
    // A mirror may hold little for the platforms that its users are not on.
    if platform != TARGETS[0].1 && !resolves(&["openblas", "blis"].map(str::to_owned).into()) {
        return Completion::ignored_with("this mirror of conda-forge lacks most of the platform");
    }
    let advised = advice(target, "conda install -c conda-forge ");
    let failed = Vec::from_iter(advised.iter().filter(|packages| !resolves(packages)));
    assert!(failed.is_empty(), "{} of {} do not resolve: {failed:?}", failed.len(), advised.len());
    Completion::Completed
}

fn slow_debian_has_its_packages() {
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
