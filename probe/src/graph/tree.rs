//! Reads what `cargo tree` prints.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};

use super::{Crate, Package};

/// With these, Cargo prints lines such as `|   |-- #default,std|cudarc v0.19.10`, and a heading in brackets
/// before each kind of dependency but the first.
pub(super) const OPTIONS: [&str; 4] =
    ["--prefix=indent", "--charset=ascii", "--format=#{f}|{p}", "--color=never"];
const INDENT: usize = 4;

/// A crate above the current line.
struct Parent<'a> {
    name: &'a str,
    is_for_host: bool,
    /// Whether its build-dependencies are being listed.
    is_at_build: bool,
}

pub(super) fn read_tree(tree: &str, packages: &[Package]) -> Result<Vec<Crate>> {
    let by_name: BTreeMap<_, _> =
        packages.iter().map(|own| ((&*own.name, &own.version), own)).collect();
    let (mut crates, mut route, mut seen) = (Vec::new(), Vec::<Parent>::new(), BTreeMap::new());
    for line in tree.lines().filter(|line| !line.is_empty()) {
        if let Some((indent, heading)) = line.split_once('[').filter(|_| !line.contains('#')) {
            if let Some(parent) = route.get_mut(indent.len() / INDENT) {
                parent.is_at_build = heading.starts_with("build");
            }
            continue;
        }
        let (depth, features, name, version) = read_line(line)
            .with_context(|| format!("cannot read the line {line:?} of `cargo tree`"))?;
        route.truncate(depth);
        let index = *seen.entry((name, version.clone(), features)).or_insert(crates.len());
        if index == crates.len() {
            crates.push(Crate {
                name: name.to_owned(),
                manifest: by_name
                    .get(&(name, &version))
                    .map(|own| own.manifest())
                    .unwrap_or_default(),
                version,
                features: features.split_terminator(',').map(str::to_owned).collect(),
                route: route.iter().map(|parent| parent.name.to_owned()).collect(),
                is_for_host: false,
                is_for_target: false,
            });
        }
        let is_for_host = line.contains(" (proc-macro)")
            || route.last().is_some_and(|parent| parent.is_for_host || parent.is_at_build);
        crates[index].is_for_host |= is_for_host;
        crates[index].is_for_target |= !is_for_host;
        route.push(Parent { name, is_for_host, is_at_build: false });
    }
    Ok(crates)
}

/// `roots`, and every crate that is below one of them anywhere in `tree`.
pub(super) fn reached_from<'a>(
    mut roots: Vec<(&'a str, semver::Version)>,
    tree: &'a str,
) -> BTreeSet<(&'a str, semver::Version)> {
    let (mut below, mut route) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (depth, _, name, version) in tree.lines().filter_map(read_line) {
        route.truncate(depth);
        below.entry(route.last().cloned()).or_default().push((name, version.clone()));
        route.push((name, version));
    }
    let mut reached = BTreeSet::new();
    while let Some(own) = roots.pop() {
        roots.extend(below.remove(&Some(own.clone())).unwrap_or_default());
        reached.insert(own);
    }
    reached
}

/// The names of the packages that `tree` starts from.
pub(super) fn tops(tree: &str) -> Vec<&str> {
    let lines = tree.lines().filter_map(read_line);
    lines.filter(|(depth, ..)| *depth == 0).map(|(_, _, name, _)| name).collect()
}

fn read_line(line: &str) -> Option<(usize, &str, &str, semver::Version)> {
    let (indent, rest) = line.split_once('#')?;
    let (depth, (features, package)) = (indent.len() / INDENT, rest.split_once('|')?);
    let mut words = package.split(' ');
    Some((depth, features, words.next()?, words.next()?.strip_prefix('v')?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_is_listed_once_for_each_set_of_features() {
        let tree = "#gpu|app v0.1.0 (/a b|c#[d])
|-- #2d,std|draw v1.0.0-rc.1
|   `-- #|sys v0.2.0
|   [build-dependencies]
|   `-- #|cc v1.0.0
|       `-- #|sys v0.2.0
[dev-dependencies]
`-- #|check v1.0.0

#|other v0.1.0 (proc-macro)
`-- #std|sys v0.2.0
";
        let describe = |own: &Crate| {
            let sides = [own.is_for_host, own.is_for_target].map(u8::from);
            format!("{} {:?} {sides:?} {}", own.name, own.features, own.route.join(">"))
        };
        assert_eq!(
            read_tree(tree, &[]).unwrap().iter().map(describe).collect::<Vec<_>>(),
            [
                r#"app {"gpu"} [0, 1] "#,
                r#"draw {"2d", "std"} [0, 1] app"#,
                "sys {} [1, 1] app>draw",
                "cc {} [1, 0] app>draw",
                "check {} [0, 1] app",
                "other {} [1, 0] ",
                r#"sys {"std"} [1, 0] other"#
            ]
        );
    }
}
