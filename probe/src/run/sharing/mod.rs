//! Stands in for Cargo, so that a build under a tree shares all the crates that cannot have seen the tree.
//!
//! `native` finds the packages whose code could see it, and `mark` gives those a build of their own for
//! each tree. Cargo then does the same for whatever depends on them. A command that this module does not
//! understand, or a Cargo that is started by its full path, keeps all of its crates apart instead.

pub(super) mod mark;
mod native;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use rigup::Plan;
use rigup::host::Host;
use rigup::host::setting::is_left_on;
use serde::{Deserialize, Serialize};

use self::native::Signs;
use super::rustc::{self, Settings};
use super::{command_without, programs};
use crate::cargo_config::{self, Replaced};
use crate::graph::invocation::Invocation;
use crate::own_files;
use crate::prefix::{Additions, Presentation};
use crate::process::hand_over;

/// The hidden subcommand that the tree's `cargo` runs.
pub(crate) const SUBCOMMAND: &str = "wrap-cargo";

/// The subcommands that build in the workspace's own target folder, and take `--config`.
const SHARED: [&str; 11] = [
    "bench", "build", "check", "clippy", "doc", "fix", "install", "run", "rustc", "rustdoc", "test",
];
/// Those of them that link nothing.
const CHECKING: [&str; 5] = ["check", "clippy", "doc", "fix", "rustdoc"];

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(last = true)]
    words: Vec<OsString>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Sharing {
    signs: Signs,
    /// The wrapper of rustc through which the cc crate reaches ccache or sccache.
    launcher: Option<PathBuf>,
}

/// Puts the tree's `cargo` on `PATH`.
pub(super) fn set_up(
    own_path: &str,
    plan: &Plan,
    additions: &Additions,
    launcher: Option<PathBuf>,
    tree: &mut Presentation,
) -> Result<Option<Sharing>> {
    if !cfg!(unix) || real_cargo().is_none() {
        return Ok(None);
    }
    let signs = Signs::new(plan, additions, tree);
    let script = programs::forwarding_script(&tree.root, "cargo", &[own_path, SUBCOMMAND])?;
    programs::prepend_to_path(script.parent().unwrap_or(&script), tree)?;
    Ok(Some(Sharing { signs, launcher }))
}

fn real_cargo() -> Option<PathBuf> {
    which::which_all("cargo").ok()?.find(|path| !own_files::is_forwarding(path.parent()))
}

/// Does what Cargo would do with the arguments.
pub(crate) fn run(options: &Options, from_cargo: &[Replaced]) -> Result<ExitCode> {
    let program = real_cargo().context("there is no cargo on PATH")?;
    let mut cargo = command_without(program.as_os_str(), from_cargo);
    let mut words = options.words.clone();
    // The user may have named another compiler inside the run.
    let link = cargo_config::rustc().unwrap_or_default();
    if let Some(settings) = Settings::of(&link)
        && let Some((sharing, shared_link)) = &settings.sharing
    {
        let names_wrapper = |word: &OsString| word.to_string_lossy().contains("rustc-wrapper");
        if !cargo_config::has_rustc_wrapper() && !words.iter().any(names_wrapper) {
            cargo.envs(sharing.launcher.iter().map(|script| ("RUSTC_WRAPPER", script)));
        }
        if is_left_on(&Host::real(), "RIGUP_SHARE_BUILD")?
            && let Some((at, added)) = options_for(&words, &settings, &sharing.signs, shared_link)
        {
            words.splice(at..at, added.iter().map(|own| format!("--config={own}").into()));
            rustc::stop_separating(&mut cargo, &link);
        }
    }
    hand_over(cargo.args(words))
}

/// The values of `--config` that let this command share its crates, and their place among `words`.
fn options_for(
    words: &[OsString],
    settings: &Settings,
    signs: &Signs,
    shared_link: &Path,
) -> Option<(usize, Vec<String>)> {
    let invocation = Invocation::parse(words).ok().filter(Invocation::builds)?;
    let subcommand = invocation.subcommand.as_deref().filter(|name| SHARED.contains(name))?;
    // These could hold settings that the marks would have to keep.
    let is_opaque = |value: &OsString| {
        value.to_str().is_none_or(|own| {
            !own.contains('=') || own.contains("profile") || own.contains("rustc")
        })
    };
    // Without `--locked`, `cargo install` may choose other crates than the workspace's.
    if invocation.is("install")
        && (invocation.cargo.manifest_path.is_none() || !invocation.cargo.is_locked)
        || invocation.configs.iter().any(is_opaque)
    {
        return None;
    }
    let at = place_for_options(words, &invocation)?;
    // Cargo itself is about to report any fault in the workspace.
    let graph =
        invocation.cargo.graph(&invocation.selection).ok().filter(|graph| graph.is_described)?;

    let mut packages: BTreeSet<&str> = signs.packages_that_see(&graph.build_code);
    // A program gets the tree's run path, and `cargo rustc` can make one of any package.
    if !CHECKING.contains(&subcommand) {
        let selected = graph.selected.keys().filter(|&name| {
            invocation.selection.all_targets
                || invocation.is("rustc")
                || graph.with_programs.contains(name)
        });
        packages.extend(selected.map(String::as_str));
    }
    let mut options = mark::options(&graph, &invocation.profile(), &packages, &settings.digest())?;
    options.push(format!("build.rustc={}", toml::Value::from(shared_link.to_str()?)));
    Some((at, options))
}

/// Cargo takes `--config` from only one side of the subcommand, and passes it to Clippy only from behind.
fn place_for_options(words: &[OsString], invocation: &Invocation) -> Option<usize> {
    let mut own = words.iter().take_while(|word| *word != "--");
    if invocation.is("clippy") {
        own.position(|word| word == "clippy").map(|at| at + 1)
    } else if invocation.configs.is_empty() {
        Some(invocation.has_toolchain().into())
    } else {
        own.position(|word| word.as_encoded_bytes().starts_with(b"--config"))
    }
}
