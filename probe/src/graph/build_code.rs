//! The code that each package runs while it is built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Crate, Metadata, Package};

/// Each path is the root file of a crate.
#[derive(Serialize, Deserialize)]
pub(crate) struct BuildCode {
    pub(crate) package: String,
    pub(crate) script: Option<PathBuf>,
    /// The libraries that the script depends on, to any depth.
    pub(crate) helpers: Vec<PathBuf>,
    /// If the package has procedural macros, its library and all that this depends on.
    pub(crate) macros: Vec<PathBuf>,
    /// Whether it has a `[package.metadata.rigup]`.
    pub(crate) declares_needs: bool,
}

#[derive(Default, Deserialize)]
pub(super) struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    deps: Vec<Edge>,
}

#[derive(Deserialize)]
struct Edge {
    pkg: String,
    dep_kinds: Vec<EdgeKind>,
}

#[derive(Deserialize)]
struct EdgeKind {
    /// An ordinary dependency has none.
    kind: Option<String>,
}

impl Node {
    fn dependencies<'a>(&'a self, kind: Option<&'a str>) -> impl Iterator<Item = &'a str> {
        let edges = self
            .deps
            .iter()
            .filter(move |edge| edge.dep_kinds.iter().any(|own| own.kind.as_deref() == kind));
        edges.map(|edge| edge.pkg.as_str())
    }
}

impl Package {
    pub(super) fn root_of(&self, kinds: &[&str]) -> Option<PathBuf> {
        let target =
            self.targets.iter().find(|own| own.kind.iter().any(|kind| kinds.contains(&&**kind)));
        target.map(|target| target.src_path.clone())
    }
}

/// Describes those of `crates` that run any code.
pub(super) fn of<'a>(crates: &[Crate], metadata: &'a Metadata) -> Vec<BuildCode> {
    let built: BTreeSet<_> = crates.iter().map(|own| (&own.name, &own.version)).collect();
    let packages =
        metadata.packages.iter().filter(|own| built.contains(&(&own.name, &own.version)));
    let packages: BTreeMap<&str, &Package> = packages.map(|own| (own.id.as_str(), own)).collect();
    let nodes = metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
    let nodes: BTreeMap<&str, &Node> = nodes.map(|node| (node.id.as_str(), node)).collect();

    let libraries = |mut pending: Vec<&'a str>| {
        let (mut seen, mut roots) = (BTreeSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            if let Some(package) = packages.get(id).filter(|_| seen.insert(id)) {
                roots.extend(package.root_of(&["lib", "rlib"]));
                pending.extend(nodes.get(id).iter().flat_map(|own| own.dependencies(None)));
            }
        }
        roots
    };

    let mut all = Vec::new();
    for (id, package) in &packages {
        let helpers = libraries(
            nodes.get(id).iter().flat_map(|own| own.dependencies(Some("build"))).collect(),
        );
        let mut macros = Vec::from_iter(package.root_of(&["proc-macro"]));
        if !macros.is_empty() {
            macros.extend(libraries(vec![id]));
        }
        let script = package.root_of(&["custom-build"]);
        if script.is_some() || !macros.is_empty() {
            let declares_needs = package.metadata.get("rigup").is_some();
            all.push(BuildCode {
                package: package.name.clone(),
                script,
                helpers,
                macros,
                declares_needs,
            });
        }
    }
    all
}
