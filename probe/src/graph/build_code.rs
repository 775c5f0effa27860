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
    /// The package's own library, if that is one of procedural macros.
    pub(crate) macros: Option<PathBuf>,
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
pub(super) fn of(crates: &[Crate], metadata: &Metadata) -> Vec<BuildCode> {
    let built: BTreeSet<_> = crates.iter().map(|own| (&own.name, &own.version)).collect();
    let packages =
        metadata.packages.iter().filter(|own| built.contains(&(&own.name, &own.version)));
    let packages: BTreeMap<&str, &Package> = packages.map(|own| (own.id.as_str(), own)).collect();
    let nodes = metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
    let nodes: BTreeMap<&str, &Node> = nodes.map(|node| (node.id.as_str(), node)).collect();

    let mut all = Vec::new();
    for (id, package) in &packages {
        let mut pending: Vec<&str> =
            nodes.get(id).iter().flat_map(|own| own.dependencies(Some("build"))).collect();
        let (mut seen, mut helpers) = (BTreeSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            if let Some(root) = packages
                .get(id)
                .filter(|_| seen.insert(id))
                .and_then(|own| own.root_of(&["lib", "rlib"]))
            {
                helpers.push(root);
                pending.extend(nodes.get(id).iter().flat_map(|own| own.dependencies(None)));
            }
        }
        let (script, macros) =
            (package.root_of(&["custom-build"]), package.root_of(&["proc-macro"]));
        if script.is_some() || macros.is_some() {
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
