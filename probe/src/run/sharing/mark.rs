//! Makes Cargo build a package apart for each tree, by giving it a setting of its own.
//!
//! Cargo keeps a separate build, with a separate `OUT_DIR`, for each profile of a package. The mark is a
//! number of codegen units that nobody would ask for. It holds the tree's name and the number that the user
//! did ask for, which rustc's stand-in puts back.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;

use toml::{Table, Value};

use crate::cargo_config;
use crate::graph::Graph;
use crate::toml_file::TomlFile;

const KEY: &str = "codegen-units";
const MARK: u32 = 1 << 31;
/// The low bits are the user's number, or 0 if there is none.
const OWN_BITS: u32 = 9;
const MOST_UNITS: u32 = (1 << OWN_BITS) - 1;

/// Values for `--config` that mark `packages` with `digest`, which is hexadecimal. It is `None` if the user's
/// profiles have settings that cannot be kept beside the marks.
pub(super) fn options(
    graph: &Graph,
    profile: &str,
    packages: &BTreeSet<&str>,
    digest: &str,
) -> Option<Vec<String>> {
    let chain = chain(graph, profile)?;
    let tag = u32::from_str_radix(digest.get(..8)?, 16).ok()? << OWN_BITS;
    let mut options = Vec::new();
    for &package in packages {
        // Cargo refuses two tables that name one package in different ways.
        let is_other_name = |key: &String| {
            key.strip_prefix(package).is_some_and(|rest| rest.starts_with(['@', ':']))
        };
        if chain
            .iter()
            .filter_map(|table| table.get("package")?.as_table())
            .flat_map(Table::keys)
            .any(is_other_name)
        {
            return None;
        }
        let units = units(&chain, package, graph.members.contains(package)).unwrap_or(0);
        let units = u32::try_from(units).ok().filter(|&units| units <= MOST_UNITS)?;
        let [profile, package] = [profile, package].map(Value::from);
        options.push(format!("profile.{profile}.package.{package}.{KEY}={}", MARK | tag | units));
    }
    Some(options)
}

/// The tables of `profile` and of those that it inherits from, each before those that it overrides.
fn chain(graph: &Graph, profile: &str) -> Option<Vec<Table>> {
    let mut files = Vec::new();
    for path in cargo_config::files().iter().rev().chain([&graph.root.join("Cargo.toml")]) {
        files.push(TomlFile::read(path).ok()?.table().ok()?);
    }
    let (mut chain, mut seen, mut name) = (Vec::new(), BTreeSet::new(), profile.to_owned());
    while seen.insert(name.clone()) {
        let variable = |key| {
            env::var(format!("CARGO_PROFILE_{}_{key}", name.to_uppercase().replace('-', "_"))).ok()
        };
        let units = variable("CODEGEN_UNITS").and_then(|text| text.parse::<i64>().ok());
        chain.extend(units.map(|units| Table::from_iter([(KEY.to_owned(), units.into())])));
        let tables = files.iter().filter_map(|file| file.get("profile")?.get(&name)?.as_table());
        chain.extend(tables.clone().cloned());
        let inherits = tables.filter_map(|table| table.get("inherits")?.as_str()).next();
        name = match &*name {
            "dev" | "release" => return Some(chain),
            "test" => "dev".to_owned(),
            "bench" => "release".to_owned(),
            _ => variable("INHERITS").or(inherits.map(str::to_owned))?,
        };
    }
    None
}

/// The number that Cargo would use for `package`.
fn units(chain: &[Table], package: &str, is_member: bool) -> Option<i64> {
    let of_package =
        |key: &str| chain.iter().find_map(|table| table.get("package")?.get(key)?.get(KEY));
    let value = of_package(package)
        .or_else(|| of_package("*").filter(|_| !is_member))
        .or_else(|| chain.iter().find_map(|table| table.get(KEY)));
    value?.as_integer()
}

/// rustc's arguments as they would be without the mark, if they have one.
pub(in crate::run) fn remove(arguments: &[OsString]) -> Option<Vec<OsString>> {
    let number_in =
        |word: &OsString| word.to_str()?.strip_prefix(KEY)?.strip_prefix('=')?.parse::<u32>().ok();
    let at = arguments
        .windows(2)
        .position(|pair| pair[0] == "-C" && number_in(&pair[1]) >= Some(MARK))?;
    let mut unmarked = arguments.to_vec();
    match number_in(&arguments[at + 1])? & MOST_UNITS {
        0 => drop(unmarked.drain(at..at + 2)),
        units => unmarked[at + 1] = format!("{KEY}={units}").into(),
    }
    Some(unmarked)
}
