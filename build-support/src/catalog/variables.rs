//! The names of the variables, and warnings for misspellings of them.

use std::collections::BTreeSet;

use crate::catalog::Library;
use crate::host::Host;
use crate::text::{closest, one_line};

/// rigup's variables that belong to no one library.
const GENERAL: &[&str] = &[
    "RIGUP_LINK",
    "RIGUP_PLAN",
    "RIGUP_PROJECT",
    "RIGUP_RPATH",
    "RIGUP_RUN",
    "RIGUP_RUN_FOR_HOST",
    "RIGUP_ONEDNN_SOURCE",
    "RIGUP_ONEDNN_PRIMITIVES",
    "RIGUP_SYSROOT",
    "RIGUP_BLAS",
    "RIGUP_BLAS_INTERFACE",
    "RIGUP_MKL_THREADING",
    "RIGUP_CUDA_ARCHS",
    "RIGUP_NVCC_LAUNCHER",
    "RIGUP_JOB_MEMORY",
    "RIGUP_KERNELS",
    "RIGUP_PREBUILT",
    "RIGUP_STORE",
    "RIGUP_COMPILE_COMMANDS",
    "RIGUP_PROGRESS",
    "RIGUP_COMPILER_CACHE",
    "RIGUP_SHARE_BUILD",
    "RIGUP_CACHE",
    "RIGUP_CACHE_DIR",
    "RIGUP_CACHE_SIZE",
    "RIGUP_MATRIX_ROW",
    "RIGUP_MATRIX_FEATURES",
];

/// Every `RIGUP_` variable that is read for `libraries`, without target suffixes.
pub fn own_variables(libraries: impl Iterator<Item = Library>) -> BTreeSet<String> {
    let mut names: BTreeSet<String> = GENERAL.iter().map(|&name| name.to_owned()).collect();
    for library in libraries {
        names.extend(
            ["ROOT", "LINK", "VERSION"].map(|suffix| format!("RIGUP_{}_{suffix}", library.upper())),
        );
        names.extend(library.spellings().map(|name| format!("RIGUP_USE_{name}")));
    }
    names
}

/// A warning for each `RIGUP_` variable that is set, is not read, and is close to one that is.
pub(crate) fn typo_warnings(host: &Host, wanted: impl Iterator<Item = Library>) -> Vec<String> {
    const PREFIX: &str = "RIGUP_";
    let mut set = host.var_names();
    set.retain(|name| name.starts_with(PREFIX));
    if set.is_empty() {
        return Vec::new();
    }
    let known = own_variables(Library::all().chain(wanted));
    let is_read = |name: &str| {
        // A target suffix begins with a lower-case letter.
        let suffixed = name
            .split_once(|c: char| c.is_ascii_lowercase())
            .and_then(|(bare, _)| bare.strip_suffix('_'));
        known.iter().any(|known| known == name || Some(&**known) == suffixed)
    };
    let suggest = |name: &String| {
        // Reading the variable makes it a rerun trigger, so correcting it clears the warning.
        host.var(name)?;
        let meant = ["_HOME", "_DIR", "_PATH"]
            .iter()
            .find_map(|end| Some(format!("{}_ROOT", name.strip_suffix(end)?)));
        let meant = meant.filter(|meant| known.contains(meant)).unwrap_or_else(|| name.clone());
        let near =
            closest(&meant[PREFIX.len()..], known.iter().map(|known| &known[PREFIX.len()..]))?;
        Some(format!(
            "{} is set, and rigup does not read it; did you mean {PREFIX}{near}?",
            one_line(name)
        ))
    };
    set.iter().filter(|name| !is_read(name)).filter_map(suggest).collect::<Vec<_>>()
}
