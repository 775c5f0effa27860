//! The flags of `rigup matrix` and the keys of its file, with stand-ins for the installers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use compat_driver::{Run, install, rigup, scratch, script, write};
use serde_json::json;

fn with_file(name: &str, text: &str) -> PathBuf {
    let dir = scratch(name);
    write(dir.join("rigup-matrix.toml"), text);
    dir
}

fn matrix(dir: &Path, args: &[&str]) -> Command {
    let mut command = rigup(&["matrix"]);
    let path = format!("{}/tools:/usr/bin:/bin", dir.display());
    command.args(args).current_dir(dir).env("PATH", path).env("RIGUP_CACHE_DIR", dir.join("cache"));
    command
}

#[test]
fn rows_are_listed_and_chosen() {
    let dir =
        with_file("list", "[[row]]\nname = 'a'\n[[row]]\nname = 'b'\n[[row]]\nname = 'c-1_.+'");
    assert_eq!(matrix(&dir, &["--list"]).exits(0), "a\nb\nc-1_.+\n");
    assert_eq!(matrix(&dir, &["--list", "--row", "a", "--row", "b"]).exits(0), "a\nb\n");
    let github = matrix(&dir, &["--github", "--row", "a,b"]).json(0);
    let rows = github["include"].as_array().unwrap().iter().map(|entry| &entry["row"]);
    assert_eq!(json!(rows.collect::<Vec<_>>()), json!(["a", "b"]));
    matrix(&dir, &["--list", "--row", "d"]).exits(2);
    matrix(&dir, &[]).exits(2);

    matrix(&dir, &["--init"]).exits(2);
    matrix(&dir, &["--init", "--file", "new.toml"]).exits(0);
    assert!(!matrix(&dir, &["--list", "--file", "new.toml"]).exits(0).is_empty());
    write(dir.join("new.toml"), "[[row]]\nname = 'a'\nno-such-key = 1");
    matrix(&dir, &["--list", "--file", "new.toml"]).exits(2);
}

#[test]
fn a_command_gets_the_rows_variables_and_features() {
    let row = "name = 'a'\nenv = { TEXT = 'x', NUMBER = 2, SWITCH = true }\nfeatures = ['f', 'g']";
    let dir = with_file("run", &format!("format = 1\n[[row]]\n{row}"));
    let body =
        "echo \"$RIGUP_MATRIX_ROW $RIGUP_MATRIX_FEATURES $TEXT $NUMBER $SWITCH [$MKLROOT] $*\"";
    script(dir.join("tools/cargo"), body);
    for (flags, log) in [
        (&[][..], "target/rigup-matrix/a.log"),
        (&["--quiet", "--logs", "long"], "long/a.log"),
        (&["-q", "--logs", "short"], "short/a.log"),
    ] {
        matrix(&dir, flags).args(["--", "cargo", "test"]).env("MKLROOT", "/callers").exits(0);
        let log = fs::read_to_string(dir.join(log)).unwrap();
        assert!(log.contains("a f,g x 2 1 [] test --features"), "{log}");
    }
    matrix(&dir, &["--", "false"]).exits(1);
}

#[test]
fn expectations_decide_whether_a_row_passes() {
    let root = install(&scratch("expected-hip"), &["hip"]);
    for (expect, code) in [
        ("{ hip = true, mkl = false }", 0),
        ("{ hip = '6.4' }", 0),
        ("{ hip = 6 }", 0),
        ("['hip']", 0),
        ("['hip>=6']", 0),
        ("{ hip = false }", 1),
        ("{ hip = '5' }", 1),
        ("['mkl']", 1),
    ] {
        let text =
            format!("[[row]]\nname = 'a'\nenv = {{ ROCM_PATH = '{root}' }}\nexpect = {expect}");
        matrix(&with_file("expect", &text), &["--", "true"]).exits(code);
    }
}

/// The stand-ins fail, so that this test does not depend on how an installer is driven.
#[test]
fn packages_go_to_an_installer() {
    let dir = with_file(
        "install",
        "[[row]]\nname = 'a'\npip = ['p==1']\n[[row]]\nname = 'b'\nconda = ['c=1']",
    );
    for installer in ["uv", "micromamba"] {
        script(
            dir.join("tools").join(installer),
            &format!("touch '{}/{installer}'; exit 1", dir.display()),
        );
    }
    for (row, installer) in [("a", "uv"), ("b", "micromamba")] {
        matrix(&dir, &["--row", row, "--", "true"]).exits(1);
        assert!(dir.join(installer).exists());
    }
    assert!(dir.join("cache").is_dir());
}
