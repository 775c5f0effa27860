//! The crates that one of Cargo's commands builds, with their features. Cargo itself works them out.
//!
//! `cargo tree` gives the features as a build has them, and `cargo metadata` gives the manifests.

mod build_code;
mod cache;
pub(crate) mod invocation;
mod published;
mod selection;
mod tree;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, anyhow};

use rigup::host::Host;
use rigup::host::target::Target;
use serde::{Deserialize, Serialize};

pub(crate) use self::build_code::BuildCode;
pub(crate) use self::published::of_published;
pub(crate) use self::selection::Selection;
use self::tree::{reached_from, read_tree, tops};
use crate::error::{refuse, with_status};
use crate::output::warn;
use crate::process;

/// A crate as it is built. One that is built for the program and for a build script may be here twice.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Crate {
    pub(crate) name: String,
    pub(crate) version: semver::Version,
    pub(crate) features: BTreeSet<String>,
    /// The crates through which it is first reached, from a package of the workspace down.
    pub(crate) route: Vec<String>,
    pub(crate) manifest: Manifest,
    /// Whether it goes into a build script or a procedural macro, and whether into anything else.
    pub(crate) is_for_host: bool,
    pub(crate) is_for_target: bool,
}

impl Crate {
    /// As on crates.io, `-` and `_` are alike.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.name.split(['-', '_']).eq(name.split(['-', '_']))
    }
}

/// What rigup reads of a crate's `Cargo.toml`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) links: Option<String>,
    /// Its `[package.metadata.rigup]`.
    pub(crate) table: Option<serde_json::Value>,
    /// The names of all its features, unless Cargo could not describe it.
    pub(crate) features: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Graph {
    pub(crate) crates: Vec<Crate>,
    /// The root of the workspace.
    pub(crate) root: PathBuf,
    pub(crate) target_dir: PathBuf,
    /// The manifests of the packages that were selected, by their names.
    pub(crate) selected: BTreeMap<String, PathBuf>,
    /// The names of the workspace's packages, and of those of them that have a program or a shared library.
    pub(crate) members: BTreeSet<String>,
    pub(crate) with_programs: BTreeSet<String>,
    pub(crate) build_code: Vec<BuildCode>,
    /// Whether Cargo could describe every crate.
    pub(crate) is_described: bool,
    /// The features of the workspace's packages.
    pub(crate) features: BTreeSet<String>,
}

/// A package, as `cargo metadata` and the `[package]` table both describe it.
#[derive(Deserialize)]
struct Package {
    #[serde(default)]
    id: String,
    name: String,
    version: semver::Version,
    links: Option<String>,
    source: Option<String>,
    #[serde(default)]
    manifest_path: PathBuf,
    #[serde(default)]
    metadata: serde_json::Value,
    #[serde(default)]
    features: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    targets: Vec<PackageTarget>,
}

#[derive(Deserialize)]
struct PackageTarget {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

impl Package {
    fn manifest(&self) -> Manifest {
        let (table, features) =
            (self.metadata.get("rigup").cloned(), self.features.keys().cloned());
        Manifest { links: self.links.clone(), table, features: Some(features.collect()) }
    }

    fn has_program(&self, names: &[String]) -> bool {
        // A name may be a pattern, which is left to Cargo.
        let is_named = |own: &String| {
            names.is_empty()
                || names.iter().any(|name| name == own || name.contains(['*', '?', '[']))
        };
        self.targets.iter().any(|target| target.kind == ["bin"] && is_named(&target.name))
    }
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    resolve: Option<build_code::Resolve>,
    workspace_members: Vec<String>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
    #[serde(default)]
    metadata: serde_json::Value,
}

/// Cargo, with the options that all its subcommands take.
#[derive(Default)]
pub(crate) struct Cargo {
    /// A word such as `+nightly`.
    pub(crate) toolchain: Option<OsString>,
    /// `--config` and `-Z`, with their values.
    options: Vec<OsString>,
    pub(crate) manifest_path: Option<PathBuf>,
    /// The values of `--target`.
    pub(crate) targets: Vec<String>,
    pub(crate) is_locked: bool,
    pub(crate) is_offline: bool,
    metadata: OnceCell<Metadata>,
}

impl Cargo {
    pub(crate) fn command(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new("cargo");
        cargo.args(&self.toolchain).arg(subcommand).args(&self.options);
        cargo
            .args(self.is_locked.then_some("--locked"))
            .args(self.is_offline.then_some("--offline"));
        if let Some(path) = &self.manifest_path {
            cargo.arg("--manifest-path").arg(path);
        }
        cargo
    }

    fn tree_command(&self, selection: &Selection) -> Command {
        let mut tree = self.command("tree");
        tree.args(tree::OPTIONS).args(selection.tree_options());
        tree.args(self.triples().iter().map(|triple| format!("--target={triple}")));
        tree
    }

    /// The targets that the graph is for. With none, it is for this machine's.
    fn triples(&self) -> Vec<String> {
        match crate::target::chosen() {
            Some(target) => vec![target.triple().to_owned()],
            None if self.targets.is_empty() => Vec::from_iter(crate::cargo_config::build_target()),
            None => self.targets.clone(),
        }
    }

    pub(crate) fn graph(&self, selection: &Selection) -> Result<Graph> {
        let mut tree = self.tree_command(selection);
        let key = cache::key(&tree, selection)?;
        if let Some(graph) = cache::get(key) {
            return Ok(graph);
        }
        let tree = ask(&mut tree)?;
        let metadata = match self.metadata.get() {
            Some(metadata) => metadata,
            None => self.read_metadata().map(|metadata| self.metadata.get_or_init(|| metadata))?,
        };
        let is_member = |package: &&Package| metadata.workspace_members.contains(&package.id);
        let members = metadata.packages.iter().filter(is_member);
        if metadata.metadata.get("rigup").is_some() {
            refuse!(
                "[workspace.metadata.rigup] is not read; move it to a package, or to `[crates.NAME]` in rigup.toml"
            );
        }
        let mut crates = read_tree(&tree, &metadata.packages)?;
        // The other packages still have their say in the features, but are not built.
        if let Some(names) = selection.programs.as_ref().filter(|_| !selection.all_targets) {
            let owners = members.clone().filter(|member| member.has_program(names));
            let reached = reached_from(
                owners.map(|member| (&*member.name, member.version.clone())).collect(),
                &tree,
            );
            crates.retain(|own| reached.contains(&(&*own.name, own.version.clone())));
        }
        let tops = tops(&tree);
        let selected = members.clone().filter(|member| tops.contains(&&*member.name));
        let is_described =
            |own: &Crate| metadata.packages.iter().any(|package| package.name == own.name);
        let with_programs =
            members.clone().filter(|member| member.root_of(&["bin", "cdylib", "dylib"]).is_some());
        let graph = Graph {
            members: members.clone().map(|member| member.name.clone()).collect(),
            with_programs: with_programs.map(|member| member.name.clone()).collect(),
            build_code: build_code::of(&crates, metadata),
            is_described: crates.iter().all(is_described),
            crates,
            selected: selected
                .map(|member| (member.name.clone(), member.manifest_path.clone()))
                .collect(),
            root: metadata.workspace_root.clone(),
            target_dir: metadata.target_directory.clone(),
            features: members.flat_map(|member| member.features.keys().cloned()).collect(),
        };
        if graph.is_described {
            cache::put(key, &graph, metadata);
        }
        Ok(graph)
    }

    /// Cargo describes only the crates that it has downloaded, and wants those of every feature and test.
    fn read_metadata(&self) -> Result<Metadata> {
        let mut metadata = self.command("metadata");
        metadata.args(["--format-version=1", "--all-features", "--filter-platform"]);
        metadata.arg(Target::host(&Host::real()).triple());
        metadata.args(self.triples().iter().map(|triple| format!("--filter-platform={triple}")));
        if self.is_offline && !process::output(&mut metadata)?.status.success() {
            warn(
                "Cargo cannot describe the dependencies while it is offline, so what their manifests declare is not read; run `cargo fetch` once",
            );
            metadata.arg("--no-deps");
        }
        serde_json::from_str(&ask(&mut metadata)?)
            .context("cannot read the answer of `cargo metadata`")
    }
}

/// Runs Cargo, which shows its own progress and errors, and returns its standard output.
fn ask(cargo: &mut Command) -> Result<String> {
    cargo.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::inherit());
    let output = process::spawn(cargo).and_then(Child::wait_with_output);
    let output = output.map_err(|error| crate::error::not_started(cargo, error))?;
    if !output.status.success() {
        return Err(with_status(101, anyhow!("Cargo cannot work out which crates to build")));
    }
    Ok(String::from_utf8(output.stdout)?)
}
