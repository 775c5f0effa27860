//! Joins the two trees of a cross build: the target's, and this machine's for build scripts and macros.
//!
//! Cargo gives every build script the same variables, so those lead to the target's tree. The stand-ins for
//! rustc and the C compilers put this machine's search paths back where they compile for it.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result};
use rigup::host::Host;
use rigup::host::project::{HOST_RUN_VARIABLE, ProjectInstalls};
use serde::{Deserialize, Serialize};

use super::portable::Portable;
use crate::error::Advice;
use crate::own_files;
use crate::prefix::Presentation;
use crate::target;

/// The lists of folders that hold files for only one of the two machines.
const SEARCH_PATHS: [&str; 6] = [
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "PKG_CONFIG_PATH",
    "CMAKE_PREFIX_PATH",
];

/// The value that each of the search paths has for this machine.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct HostPaths(Vec<(String, Option<OsString>)>);

impl HostPaths {
    pub(super) fn apply(&self, command: &mut Command) {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// A build script may take a folder of the target's from a variable such as `CUDA_HOME`. With these flags
    /// first, rustc finds this machine's copy of the library before that one.
    pub(super) fn rustc_flags(&self) -> Vec<OsString> {
        let list = self
            .0
            .iter()
            .find(|(name, _)| name == "LIBRARY_PATH")
            .and_then(|(_, value)| value.as_ref());
        let dirs = list.into_iter().flat_map(env::split_paths).filter(|dir| dir.is_dir());
        dirs.map(|dir| OsString::from_iter(["-Lnative=".as_ref(), dir.as_os_str()])).collect()
    }
}

/// The stand-ins for the compilers that are installed for the target.
pub(crate) fn tools() -> Result<Portable> {
    let toolchain = ProjectInstalls::for_target(&Host::real(), &target::current())?.compiler;
    let toolchain = toolchain
        .with_context(|| format!("nothing is installed for {} here", target::current().triple()))
        .help(&format!(
            "run `{}` in a project first, or build with `rigup cargo`",
            target::install_command()
        ))?;
    let (mut portable, dir) =
        (Portable::new(&toolchain), own_files::cache_dir()?.join("cross-tools"));
    own_files::create_dir(&dir)?;
    portable.write(&dir)?;
    Ok(portable)
}

/// Adds to the target's `tree` whatever of the one `for_host` does not get in its way.
pub(super) fn join(
    tree: &mut Presentation,
    for_host: Presentation,
    tools: &Portable,
) -> Result<HostPaths> {
    let paths = SEARCH_PATHS.map(|name| (name.to_owned(), value_in(&for_host, name)));
    // The loader passes over the libraries of another processor, and qemu's does too.
    let mut loader_dirs: Vec<PathBuf> = Vec::new();
    for side in [&*tree, &for_host] {
        for dir in value_in(side, "LD_LIBRARY_PATH").iter().flat_map(env::split_paths) {
            rigup::text::push_new(&mut loader_dirs, dir);
        }
    }
    loader_dirs.push(tools.runtime_dir.clone());
    tree.run_path.push(tools.runtime_dir.clone());
    tree.variables.retain(|(name, _)| name != "LD_LIBRARY_PATH");
    tree.variables.extend([
        ("LD_LIBRARY_PATH".to_owned(), env::join_paths(loader_dirs)?),
        (
            "HOST_CMAKE_PREFIX_PATH".to_owned(),
            value_in(&for_host, "CMAKE_PREFIX_PATH").unwrap_or_default(),
        ),
        (HOST_RUN_VARIABLE.to_owned(), for_host.root.into()),
    ]);
    for (name, value) in for_host.variables {
        if !SEARCH_PATHS.contains(&&*name) && tree.variables.iter().all(|(own, _)| *own != name) {
            tree.variables.push((name, value));
        }
    }
    tree.id += &for_host.id;
    tree.locks.extend(for_host.locks);
    Ok(HostPaths(paths.into()))
}

fn value_in(tree: &Presentation, name: &str) -> Option<OsString> {
    let own = tree.variables.iter().find(|(own, _)| own == name);
    own.map(|(_, value)| value.clone()).or_else(|| env::var_os(name))
}
