//! Keeps a graph for as long as the files that decide it stay the same. Asking Cargo for it takes
//! longer than a build that has nothing to do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result};
use rigup::cache::{Cache, Digest, Kind, digest};
use rigup::host::Host;

use super::{Graph, Metadata, Selection};
use crate::own_files::name_for;
use crate::toml_file::TomlFile;

/// Each file or folder that a graph was read from, with a digest of what it held.
type Inputs = Vec<(PathBuf, String)>;

/// Each of these gives a package a target by merely being there.
const IMPLIED_TARGETS: [&str; 3] = ["build.rs", "src/main.rs", "src/bin"];

/// A digest of all that decides which workspace `tree` is about, and how Cargo resolves it.
pub(super) fn key(tree: &Command, selection: &Selection) -> Result<Digest> {
    let here = env::current_dir().context("cannot find the working folder")?;
    let mut files: Vec<PathBuf> = here.ancestors().map(|dir| dir.join("Cargo.toml")).collect();
    files.extend_from_slice(crate::cargo_config::files());
    // `--config` may name a file.
    files.extend(tree.get_args().map(PathBuf::from).filter(|path| path.is_file()));
    let contents: Inputs = files.into_iter().map(with_digest).collect();
    let mut variables: Vec<_> = env::vars_os().collect();
    variables.retain(|(name, _)| {
        let name = name.to_string_lossy();
        name.starts_with("CARGO_") && name != "CARGO_MAKEFLAGS"
            || name.starts_with("RUST") && name != "RUST_LOG"
    });
    variables.sort();
    Ok(digest(format!(
        "graph {} {tree:?} {selection:?} {contents:?} {variables:?}",
        env!("CARGO_PKG_VERSION")
    )))
}

pub(super) fn get(key: Digest) -> Option<Graph> {
    let note = Cache::open(&Host::real()).ok()??.get(Kind::Note, key)?;
    let (inputs, graph): (Inputs, Graph) = serde_json::from_slice(&note).ok()?;
    inputs.into_iter().all(|(path, then)| with_digest(path).1 == then).then_some(graph)
}

/// If this fails, the next command only takes longer.
pub(super) fn put(key: Digest, graph: &Graph, metadata: &Metadata) {
    let root = &metadata.workspace_root;
    let mut paths = BTreeSet::from([root.join("Cargo.toml"), root.join("Cargo.lock")]);
    for package in metadata.packages.iter().filter(|package| package.source.is_none()) {
        // A manifest may inherit from a workspace above it.
        let dirs = package.manifest_path.ancestors().skip(1);
        paths.extend(dirs.map(|dir| dir.join("Cargo.toml")));
        paths.extend(IMPLIED_TARGETS.map(|name| package.manifest_path.with_file_name(name)));
    }
    paths.extend(pattern_folders(root).unwrap_or_default());
    let inputs: Inputs = paths.into_iter().map(with_digest).collect();
    if let (Ok(Some(cache)), Ok(note)) =
        (Cache::open(&Host::real()), serde_json::to_vec(&(inputs, graph)))
    {
        let _ = cache.put(Kind::Note, key, &note);
    }
}

/// The folders in which a pattern such as `crates/*` makes a member of each new package.
fn pattern_folders(root: &Path) -> Option<Vec<PathBuf>> {
    let manifest = TomlFile::read(&root.join("Cargo.toml")).ok()?.table().ok()?;
    let members = manifest.get("workspace")?.get("members")?.as_array()?;
    let mut folders = Vec::new();
    for member in members.iter().filter_map(toml::Value::as_str) {
        let Some((start, _)) = member.split_once(['*', '?', '[']) else { continue };
        folders.push(root.join(start.rsplit_once('/').map_or("", |(folder, _)| folder)));
    }
    Some(folders)
}

/// The digest of a folder is that of the list of packages in it.
fn with_digest(path: PathBuf) -> (PathBuf, String) {
    let digest = if IMPLIED_TARGETS.iter().any(|name| path.ends_with(name)) {
        path.exists().to_string()
    } else if path.is_dir() {
        let packages = crate::receipt::entries(&path).filter(|dir| dir.join("Cargo.toml").exists());
        name_for(format!("{:?}", packages.collect::<BTreeSet<_>>()))
    } else {
        fs::read(&path).map(name_for).unwrap_or_default()
    };
    (path, digest)
}
