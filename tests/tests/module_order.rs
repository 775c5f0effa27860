//! Checks that the top-level modules of each crate depend on each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

use rigup_tests::workspace;

/// These files define public types whose methods lead to later modules, as `Plan::cc` does.
const FRONTS: [&str; 2] = ["error.rs", "plan/mod.rs"];

#[test]
fn rigup() {
    let order = "text digest error version host catalog config cache discover plan resolve cargo tools \
                 bindings nvcc request";
    assert_eq!(violations(&workspace().join("build-support/src"), order), [""; 0]);
}

#[test]
fn kernels() {
    let order =
        "error sync dtype components runtime tensor operation params interop cpu gpu sparse ops";
    assert_eq!(violations(&workspace().join("kernels/src"), order), [""; 0]);
}

#[test]
fn probe() {
    let order = "error output shell own_files process log toml_file cargo_config target variables names template receipt driver loader library_files saved_plan flags wrapper prefix query report packages environment graph needs install cache kernels check inspect requirements run cargo store bundle explain export matrix cli";
    assert_eq!(violations(&workspace().join("probe/src"), order), [""; 0]);
}

#[test]
fn a_wrong_import_is_noticed() {
    let dir = rigup_tests::scratch("module-order");
    rigup_tests::write(
        dir.join("low/mod.rs"),
        "use crate::high::A;\n// crate::high is fine here\n",
    );
    rigup_tests::write(dir.join("low/inner.rs"), "use super::B;\nuse super::super::high;\n");
    rigup_tests::write(dir.join("high.rs"), "use crate::low::B;\nuse crate::{C, low};\n");
    rigup_tests::write(
        dir.join("low/tested.rs"),
        "#[cfg(test)]\n#[cfg(unix)]\nmod tests;\nuse crate::high;\nmod tests {\n    use crate::high;\n}",
    );
    rigup_tests::write(dir.join("new.rs"), "");
    let expected = [
        "high.rs:2: use crate::{C, low};",
        "low/inner.rs:2: use super::super::high;",
        "low/mod.rs:1: use crate::high::A;",
        "low/tested.rs:4: use crate::high;",
        "new.rs is in no row",
    ];
    assert_eq!(violations(&dir, "low high"), expected);
}

/// The lines under `src` that name a module that comes later in `order` than their own. A path
/// through the crate's root counts too, because it would hide which module is meant. A call of a
/// method has no path, so it is not seen.
fn violations(src: &Path, order: &str) -> Vec<String> {
    let order: Vec<&str> = order.split_whitespace().collect();
    let mut violations = Vec::new();
    for path in source_files(src) {
        let name = path.strip_prefix(src).unwrap().to_str().unwrap().replace('\\', "/");
        let parts: Vec<&str> =
            name.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
        if ["lib", "main"].contains(&parts[0])
            || parts.contains(&"tests")
            || FRONTS.contains(&&*name)
        {
            continue;
        }
        let Some(row) = order.iter().position(|module| *module == parts[0]) else {
            violations.push(format!("{name} is in no row"));
            continue;
        };
        let is_allowed = |rest: &str| {
            let module = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            order[..=row].contains(&module)
        };
        let text = fs::read_to_string(&path).unwrap();
        let product = text.split("\nmod tests {").next().unwrap();
        for (line, number) in product.lines().zip(1..) {
            // An exported macro expands in other crates, which see only the root. And a module's name may end like this.
            let code =
                line.split("//").next().unwrap().replace("$crate::", "").replace("_crate::", "");
            // A string may hold code for another crate, and an indented `use` is in an inner module.
            let code: String = code.split('"').step_by(2).collect();
            let depth = parts.len() + usize::from(code.starts_with("    use "));
            let code = code.replace(&"super::".repeat(depth), "crate::");
            if !code.split("crate::").skip(1).all(is_allowed) {
                violations.push(format!("{name}:{number}: {}", line.trim()));
            }
        }
    }
    violations.sort();
    violations
}

fn source_files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).collect()
}
