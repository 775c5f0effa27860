//! Tells from a build script's sources whether it could see a tree.
//!
//! A script can learn of the tree only through a variable, or through a program that it runs, and it links a
//! library only by telling Cargo to. Each of those leaves a string in its code, or in that of one of its
//! dependencies. A needless match costs only time.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use rigup::Plan;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::graph::BuildCode;
use crate::prefix::{Additions, Presentation};

/// The directives that bring a library into a program.
const DIRECTIVES: [&str; 4] =
    ["rustc-link-lib", "rustc-link-search", "rustc-flags", "rustc-link-arg=-l"];
/// The programs that see nothing of a tree.
const BLIND_PROGRAMS: [&str; 3] = ["git", "rustc", "rustfmt"];

/// What one tree shows to the programs under it.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Signs {
    variables: BTreeSet<String>,
    /// The names of its libraries, in lower case.
    libraries: BTreeSet<String>,
}

impl Signs {
    pub(super) fn new(plan: &Plan, additions: &Additions, tree: &Presentation) -> Self {
        let mut variables: BTreeSet<String> =
            tree.variables.iter().map(|(name, _)| name.clone()).collect();
        variables.extend(additions.variables.iter().map(|(name, _)| name.clone()));
        variables.remove("PATH");
        Self {
            variables,
            libraries: plan.found().map(|found| found.library().name().to_owned()).collect(),
        }
    }

    pub(super) fn packages_that_see<'a>(&self, packages: &'a [BuildCode]) -> BTreeSet<&'a str> {
        let (mut seeing, mut verdicts) = (BTreeSet::new(), HashMap::new());
        for BuildCode { package, script, helpers, macros, declares_needs } in packages {
            let mut sees = |root: &'a PathBuf, is_script| {
                *verdicts.entry((root, is_script)).or_insert_with(|| {
                    sources_beside(root).any(|text| self.shows_in(&text, is_script))
                })
            };
            if *declares_needs
                || script
                    .iter()
                    .flat_map(|root| modules_of(root))
                    .any(|text| self.shows_in(&text, true))
                || helpers.iter().any(|root| sees(root, true))
                || macros.iter().any(|root| sees(root, false))
            {
                seeing.insert(package.as_str());
            }
        }
        seeing
    }

    /// A macro that only names a library is taken to generate code for it.
    fn shows_in(&self, source: &str, is_script: bool) -> bool {
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        let strings = code.flat_map(|line| line.split('"').skip(1));
        for text in strings {
            let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            if words
                .any(|word| self.variables.contains(word) || is_script && self.names_library(word))
                || is_script && DIRECTIVES.iter().any(|directive| text.contains(directive))
            {
                return true;
            }
        }
        source.split("Command::new(").skip(1).any(|rest| may_see(rest.trim_start(), source))
    }

    /// `CUDA_HOME` and `libcudart` name CUDA.
    fn names_library(&self, word: &str) -> bool {
        let word = word.to_ascii_lowercase();
        let word = word.strip_prefix("lib").unwrap_or(&word);
        self.libraries.iter().any(|name| word.starts_with(name.trim_start_matches("lib")))
    }
}

/// Whether a program could see the tree. `argument` is the code in `source` from its name on.
fn may_see(argument: &str, source: &str) -> bool {
    // Many scripts ask the tools of other systems for their versions.
    let is_here = |name: &str| {
        !BLIND_PROGRAMS.contains(&name) && (name.contains('/') || which::which(name).is_ok())
    };
    if let Some(name) = argument.strip_prefix('"').and_then(|rest| rest.split('"').next()) {
        return is_here(name);
    }
    if let Some(names) = literal_values(argument, source) {
        return names.into_iter().any(is_here);
    }
    // Many more ask rustc, perhaps through Cargo's wrapper of it.
    let name = argument.split([';', '\n']).next().unwrap_or_default().to_lowercase();
    !(source.contains("\"RUSTC") && (name.contains("rustc") || name.contains("wrapper")))
}

/// The strings among which `argument` chooses, if it is a variable that is bound once, to nothing but those.
fn literal_values<'a>(argument: &str, source: &'a str) -> Option<Vec<&'a str>> {
    let binding = format!("let {} =", argument.split_once(')')?.0);
    let [_, rest] = <[&str; 2]>::try_from(Vec::from_iter(source.split(&binding))).ok()?;
    let value = rest.split_once(';')?.0;
    let is_literal = value.contains('"') && !value.replace("cfg!(", "").contains('(');
    is_literal.then(|| value.split('"').skip(1).step_by(2).collect())
}

/// The text of each Rust file in the folder of a library's root, and below it.
fn sources_beside(root: &Path) -> impl Iterator<Item = String> {
    let entries = WalkDir::new(root.parent().unwrap_or(root)).into_iter();
    let entries = entries.filter_entry(|entry| !entry.path().join("CACHEDIR.TAG").exists());
    let files =
        entries.flatten().filter(|entry| entry.path().extension().is_some_and(|own| own == "rs"));
    files.filter_map(|file| fs::read_to_string(file.path()).ok())
}

/// The text of a build script, and of the files that it declares as modules or names in a string.
fn modules_of(root: &Path) -> Vec<String> {
    let (mut pending, mut seen, mut texts) = (vec![root.to_owned()], BTreeSet::new(), Vec::new());
    while let Some(file) = pending.pop() {
        let Some(text) = file
            .canonicalize()
            .ok()
            .filter(|own| seen.insert(own.clone()))
            .and_then(|own| fs::read_to_string(own).ok())
        else {
            continue;
        };
        let names =
            text.split("mod ").skip(1).filter_map(|rest| Some(rest.split_once(';')?.0.trim()));
        for name in names.filter(|name| !name.contains(char::is_whitespace)) {
            for dir in [file.with_file_name(""), file.with_extension("")] {
                pending
                    .extend([dir.join(name).with_extension("rs"), dir.join(name).join("mod.rs")]);
            }
        }
        let paths = text.split('"').filter(|own| own.ends_with(".rs"));
        pending
            .extend(paths.map(|path| file.with_file_name("").join(path.trim_start_matches('/'))));
        texts.push(text);
    }
    texts
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_see_a_tree_is_noticed() {
        let names = |words: &str| words.split(' ').map(str::to_owned).collect();
        let signs =
            Signs { variables: names("DNNLROOT LIBRARY_PATH"), libraries: names("cuda libtorch") };
        for (code, is_noticed) in [
            (r#"let quote = '"'; env::var("DNNLROOT")"#, true),
            (r#"env::var(format!("{}_HOME", "CUDA"))"#, true),
            (r#"println!("cargo::rustc-link-lib={name}")"#, true),
            (r#"Command::new("sh").arg("configure")"#, true),
            (r#"Command::new(tool); println!("cargo::rustc-cfg=a"); env::var("RUSTC")"#, true),
            (r#"Command::new(env::var("CARGO").unwrap())"#, true),
            (r#"Command::new(env::var("RUSTC").unwrap())"#, false),
            (r#"Command::new("a-tool-of-another-system")"#, false),
            (
                r#"let tool = if cfg!(unix) { "absent" } else { "absent.bat" }; Command::new(tool)"#,
                false,
            ),
            (r#"let tool = dir.join("absent"); Command::new(tool)"#, true),
            (r#"// "CUDA" is not used"#, false),
            (r#"println!("cargo::rustc-cfg=has_i128")"#, false),
        ] {
            assert_eq!(signs.shows_in(code, true), is_noticed, "{code}");
        }
    }
}
