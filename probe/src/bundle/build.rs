//! Builds the project for other machines.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use fs_err as fs;
use rigup::Library;
use rigup::host::Host;
use serde::Deserialize;

use super::Options;
use super::context::Context;
use super::options::Build;
use crate::cargo::missing::Advisor;
use crate::cargo::watch;
use crate::cargo_config::Replaced;
use crate::error::{Advice, refuse};
use crate::graph::invocation::Invocation;
use crate::graph::{Graph, Selection};
use crate::install::shipping::Shipping;
use crate::install::supply::Supply;
use crate::loader::cpu::Level;
use crate::log::{Progress, Terminal};
use crate::needs::Needs;
use crate::output::note;
use crate::own_files;
use crate::process::{self, exit_code};
use crate::run::cpu_flags::check_c_flags;
use crate::run::portable::Portable;
use crate::run::{Prepared, prepare};
use crate::target;

/// What a build has made, or the status with which Cargo has failed.
pub(super) enum Outcome {
    Built(Vec<PathBuf>, Box<Context>),
    Failed(ExitCode),
}

/// The fields of Cargo's messages that say what was built.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
    manifest_path: PathBuf,
    target: Kinds,
    /// The folders that a build script has given the linker.
    linked_paths: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kinds {
    kind: Vec<String>,
    crate_types: Vec<String>,
}

pub(super) fn build(options: &Options, from_cargo: &[Replaced]) -> Result<Outcome> {
    if !cfg!(target_os = "linux") {
        refuse!(
            "rigup builds for other machines only on Linux\n  help: build with `rigup cargo build --release`, and name the program"
        );
    }
    target::choose(
        options.build.target.clone().or_else(crate::cargo_config::build_target).as_deref(),
    )?;
    target::check_can_build()?;
    target::check_standard_library(None)?;
    super::check_can_try(options)?;
    if options.selection.all_targets {
        refuse!("a bundle holds no tests; name what to build with --bin or --example");
    }
    let programs = Some(options.build.bin.clone()).filter(|names| !names.is_empty());
    let selection = Selection {
        programs,
        all_targets: !options.build.example.is_empty(),
        ..options.selection.clone()
    };
    let invocation = Invocation::build(&selection, options.build.locked, options.build.offline)?;
    let graph = invocation.cargo.graph(&selection)?;
    let mut supply = Supply::new(&invocation, &graph.crates, Some(graph.root.clone()), &[])?;
    let (contents, listed) = (supply.contents(), supply.listed());
    let only_program = !selection.all_targets;
    let needs = Needs::of(
        &invocation.cargo.graph(&Selection { only_program, ..selection })?.crates,
        &contents.crates,
    )?;
    if needs.libraries().any(|own| {
        own.record().program.is_some() && own.record().role.is_cuda() && own != Library::NVCC
    }) {
        refuse!("the program runs one of the toolkit's compilers, which a bundle cannot hold yet");
    }

    let toolchain = supply.install_toolchain()?;
    let suffix =
        if target::is_cross() { format!("-{}", target::current().arch()) } else { String::new() };
    let dir = graph.target_dir.join(format!("rigup-bundle{suffix}"));
    own_files::create_dir(&dir)?;
    let lock = own_files::open(&dir.join("lock"))?;
    Terminal.lock(&lock, "another bundle's build")?;
    let portable = set_up_tools(&dir, &toolchain.dir, &graph, &contents.shipping)?;
    if let Some(gpus) = &contents.shipping.gpus {
        process::set_variable("RIGUP_CUDA_ARCHS", Some(gpus.as_ref()));
    }
    // The search for libraries asks the compiler. In a cross build it also searches for this machine.
    if !target::is_cross() {
        portable.enter();
    }
    let installed = supply.install()?;
    let mut prepared = prepare(&[], Some(portable.clone()))?;
    prepared.tree.notes.extend_from_slice(&supply.needs.notes);
    prepared.report(false);

    let target_dir =
        fresh_target_dir(&dir, &format!("{} {}", prepared.tree.id, portable.dir.display()))?;
    let messages = dir.join("messages");
    own_files::write(&messages, "")?;
    let mut cargo = cargo_command(options, &invocation, &prepared, from_cargo, &target_dir);
    watch::keep_terminal_style(cargo.stdout(own_files::open(&messages)?.into_file()));
    let (status, output) = watch::run(&mut cargo, String::new())?;
    if !status.success() {
        let advisor = Advisor {
            plan: &prepared.plan,
            listed: listed.as_ref(),
            words: &[],
            is_install: false,
        };
        let other = format!(
            "a bundle is built without this system's libraries; if the build lacks one, add it from conda-forge, as in `{} conda:alsa-lib`",
            target::install_command()
        );
        let other = crate::cargo::missing::lacks_something(&output).then_some(other);
        advisor.last_line(&output).or(other).into_iter().for_each(note);
        return Ok(Outcome::Failed(exit_code(status)));
    }
    let (binaries, mut dirs) = read_messages(&messages, &target_dir, &graph, &options.build)?;
    dirs.extend(portable.library_dirs());
    let mut context = Context::of_project(Some(graph.root), contents)?;
    context.add_needs(&needs)?;
    (context.dirs, context.portable, context.is_offline) =
        (dirs, Some(portable), invocation.cargo.is_offline);
    context.held = Some(Box::new((lock, toolchain, installed, prepared)));
    Ok(Outcome::Built(binaries, Box::new(context)))
}

/// Writes the scripts that stand in for the tools.
fn set_up_tools(
    dir: &Path,
    toolchain: &Path,
    graph: &Graph,
    shipping: &Shipping,
) -> Result<Portable> {
    let host = Host::real();
    let mut portable = Portable::new(toolchain);
    portable.cpu =
        (target::current().arch() == "x86_64").then(|| shipping.cpu.unwrap_or(Level::BASELINE));
    let cargo_home = host
        .var("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    for (folder, name) in [
        (Some(graph.root.clone()), "/project"),
        (cargo_home, "/cargo"),
        (host.cache_dir(), "/rigup"),
        (Some(dir.to_owned()), "/target"),
    ] {
        portable
            .folders
            .extend(folder.map(|folder| (folder.to_string_lossy().into_owned(), name.to_owned())));
    }
    check_c_flags(portable.cpu)?;
    portable.write(dir)?;
    Ok(portable)
}

/// Cargo's target folder for bundles. It is emptied if it was filled under another `key`, which stands for
/// the libraries and the tools.
fn fresh_target_dir(dir: &Path, key: &str) -> Result<PathBuf> {
    let (target, mark) = (dir.join("cargo"), dir.join("built-with"));
    own_files::check_dir(&target)?;
    if own_files::read(&mark).is_ok_and(|earlier| earlier != key) && target.exists() {
        fs::remove_dir_all(&target)?;
    }
    own_files::write(&mark, key)?;
    Ok(target)
}

fn cargo_command(
    options: &Options,
    invocation: &Invocation,
    prepared: &Prepared,
    from_cargo: &[Replaced],
    target_dir: &Path,
) -> Command {
    let mut cargo = prepared.command("cargo".as_ref(), from_cargo);
    let build = &options.build;
    cargo.args(invocation.cargo.command("build").get_args()).args(options.selection.options());
    cargo.args(build.bin.iter().map(|name| format!("--bin={name}")));
    cargo.args(build.example.iter().map(|name| format!("--example={name}")));
    cargo.arg(format!("--profile={}", build.profile.as_deref().unwrap_or("release")));
    cargo.args(["--message-format=json-render-diagnostics", "--target", prepared.plan.target()]);
    cargo.arg("--target-dir").arg(target_dir).env("CARGO_BUILD_BUILD_DIR", target_dir);
    // A cache in front of rustc would not see the flags that make the build portable.
    cargo.env("RUSTC_WRAPPER", "").env("CARGO_INCREMENTAL", "0").env("RIGUP_RPATH", "off");
    cargo
}

/// Returns the programs and the shared libraries that were asked for, and the folders in which the build
/// has put other libraries.
fn read_messages(
    file: &Path,
    target_dir: &Path,
    graph: &Graph,
    build: &Build,
) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut binaries, mut dirs) = (Vec::new(), Vec::new());
    let selected = Vec::from_iter(
        graph.selected.values().filter(|_| build.bin.is_empty() && build.example.is_empty()),
    );
    for line in fs::read_to_string(file)?.lines() {
        // A procedural macro may print anything.
        let message: Message = serde_json::from_str(line).unwrap_or_default();
        binaries.extend(message.executable);
        let is_asked_for =
            selected.contains(&&message.manifest_path) || message.target.kind == ["example"];
        if is_asked_for && message.target.crate_types.iter().any(|kind| kind == "cdylib") {
            binaries.extend(
                message
                    .filenames
                    .into_iter()
                    .filter(|file| file.extension().is_some_and(|own| own == "so")),
            );
        }
        let paths = message
            .linked_paths
            .iter()
            .map(|path| path.split_once('=').map_or(&**path, |(_, dir)| dir));
        dirs.extend(paths.map(PathBuf::from).filter(|dir| dir.starts_with(target_dir)));
    }

    binaries.sort();
    dirs.sort();
    let found = binaries.first().context("the build has made no program and no shared library");
    found
        .help("choose a package that has one with --package, or an example with --example")
        .blame_input()?;
    Ok((binaries, dirs))
}
