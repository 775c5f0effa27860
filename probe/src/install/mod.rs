//! `rigup install`, `rigup update` and `rigup remove`: a project's own libraries.

mod audit;
mod candidates;
mod change;
mod choices;
mod compiler;
mod conflict;
mod cross;
pub(crate) mod helpers;
mod lock;
mod manifest;
mod project;
mod resolve;
pub(crate) mod setup;
pub(crate) mod shipping;
pub(crate) mod supply;
pub(crate) mod views;

use anyhow::{Context as _, Result, anyhow};
use clap::Args;
use rigup::Library;
use rigup::host::project::{LOCK_FILE, MANIFEST_FILE};

use self::change::{Change, features_fix};
use self::lock::Locked;
pub(crate) use self::manifest::Contents;
use self::manifest::Scope;
use self::project::Project;
pub(crate) use self::project::is_used;
use self::setup::{Demand, Installed, Setup, from_names};
use crate::environment::store::{self, Store};
use crate::environment::wish::{self, Wishes};
use crate::environment::{Package, Registry, choice, tools};
use crate::error::{Advice, describe, refuse};
use crate::graph::invocation::Invocation;
use crate::graph::{Cargo, Selection};
use crate::names;
use crate::needs::Needs;
use crate::output::{PLAIN, Table, note, or_dash, print, size, warn};
use crate::target::{self, TargetOption};

#[derive(Args)]
pub(crate) struct Options {
    /// Libraries to add, such as `mkl`, `cuda@12.9` or `conda:fftw`. With none, it adds what the crates need
    #[arg(value_name = "LIB[@VERSION]", value_parser = wish::named, conflicts_with = "Selection")]
    libraries: Vec<(Library, Option<String>)>,
    /// Also install the static archives of these libraries
    #[arg(long = "static", requires = "libraries")]
    is_static: bool,
    /// Take the builds of onnxruntime and libtorch for CUDA
    #[arg(long, requires = "libraries")]
    cuda: bool,
    /// Fail if rigup.lock would have to change
    #[arg(long, conflicts_with = "libraries")]
    locked: bool,
    /// Print the packages, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Write rigup.toml and rigup.lock, and install nothing
    #[arg(long, conflicts_with = "dry_run")]
    lock_only: bool,
    #[command(flatten)]
    target: TargetOption,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
pub(crate) struct UpdateOptions {
    /// The libraries to update. With none, all are
    #[arg(value_name = "LIB", value_parser = wish::library)]
    libraries: Vec<Library>,
    /// Print the packages, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: TargetOption,
}

#[derive(Args)]
pub(crate) struct RemoveOptions {
    /// The libraries to take out of rigup.toml
    #[arg(value_name = "LIB", required = true, value_parser = wish::library)]
    libraries: Vec<Library>,
    #[command(flatten)]
    target: TargetOption,
}

/// What is left to do once the packages are chosen.
#[derive(Default)]
struct Rest {
    /// What the crates need.
    demand: Option<Demand>,
    /// In a cross build, the needs of those that run on this machine, and the build that they are of.
    host_needs: Needs,
    invocation: Invocation,
    is_dry_run: bool,
    only_locks: bool,
}

/// What the `rigup.toml` in `root` says.
pub(crate) fn read_manifest(root: &std::path::Path) -> Result<Contents> {
    Ok(manifest::Manifest::read(root)?.contents)
}

fn begin(triple: Option<&str>, is_dry_run: bool) -> Result<Change> {
    target::choose(triple)?;
    let change = Change::begin(Project::around_working_dir()?, is_dry_run)?;
    change.project.check_variable(change.project.cargo_config_edit()?.is_none())?;
    Ok(change)
}

pub(crate) fn install(options: &Options) -> Result<()> {
    install_for(options.target.triple.as_deref(), &options.libraries, options)?;
    // A cross build also needs this machine's part of the lock.
    if options.lock_only && target::is_cross() && target::can_build() {
        install_for(Some("host-tuple"), &[], options)?;
    }
    Ok(())
}

/// `libraries` are those to add.
fn install_for(
    triple: Option<&str>,
    libraries: &[(Library, Option<String>)],
    options: &Options,
) -> Result<()> {
    let mut change = begin(triple, options.dry_run)?;
    if options.locked && change.manifest.exists() {
        change.check_committed_files(!options.dry_run)?;
    }
    let named: Vec<Library> = libraries.iter().map(|named| named.0).collect();
    if options.cuda
        && !named.is_empty()
        && !named.iter().any(|library| names::FRAMEWORKS.contains(library))
    {
        refuse!(
            "`--cuda` is for onnxruntime and libtorch; for the toolkit, name `cuda` as a library"
        );
    }
    for (library, version) in libraries {
        let wish = change.manifest.contents.wishes.entry(*library).or_default();
        wish.version = version.clone().unwrap_or_else(|| wish.version.clone());
        wish.is_static |= options.is_static;
        if options.cuda && names::FRAMEWORKS.contains(library) {
            wish.cuda = Some(true);
        }
    }
    let has_crates = change.project.root.join("Cargo.toml").exists();
    let mut rest =
        Rest { is_dry_run: options.dry_run, only_locks: options.lock_only, ..Rest::default() };
    rest.invocation = Invocation::build(&options.selection, options.locked, false)?;
    if named.is_empty() && has_crates && !(options.locked && change.sets().is_empty()) {
        let (demand, host_needs) = read_graph(&mut change, options)?;
        (rest.demand, rest.host_needs) = (Some(demand), host_needs.unwrap_or_default());
    } else {
        change.lock_listed(&named, &[])?;
        rest.demand = earlier_demand(&change);
    }
    finish(change, rest)
}

/// Locks the needs of every feature, unless the lock is to stay, and returns those of the selected ones, for
/// the target and for this machine.
fn read_graph(change: &mut Change, options: &Options) -> Result<(Demand, Option<Needs>)> {
    let mut cargo = Cargo::default();
    cargo.is_locked =
        (options.locked || options.dry_run) && change.project.root.join("Cargo.lock").exists();
    let (needs, host_needs) =
        Needs::of_each_side(&cargo.graph(&options.selection)?.crates, &change.contents().crates)?;
    let contents = change.contents();
    needs.overruled(&contents.wishes).into_iter().for_each(warn);
    needs.notes.iter().for_each(note);
    let variables = needs.variables(&contents.variables)?;
    let selected = contents.installable(needs.wishes(&contents.wishes)?);
    let is_at_hand = |(tool, wish): &(Library, wish::Wish)| {
        names::is_tool(*tool)
            && !contents.wishes.contains_key(tool)
            && tools::is_at_hand(*tool, wish)
    };
    let (provided, installed): (Wishes, Wishes) = project::with_variable("off".as_ref(), || {
        selected.clone().into_iter().partition(is_at_hand)
    });
    if !options.locked {
        let candidates = candidates::of(&cargo, contents, &options.selection, selected.clone())?;
        change.lock_needs(candidates).map_err(|error| needs.blame(error, &selected))?;
    } else if change.covering(&contents.joined(&installed, Scope::All)).is_none() {
        let error = anyhow!("{LOCK_FILE} is not up to date with what the crates need");
        return Err(needs.blame(error, &installed)).help(&features_fix());
    }
    let (installed, provided) = (wish::by_name(&installed), wish::by_name(&provided));
    Ok((Demand { installed, provided, variables }, host_needs))
}

/// The needs that were last installed, if the lock still has them.
fn earlier_demand(change: &Change) -> Option<Demand> {
    Setup::read(&change.project.root).demand.filter(|demand| {
        change
            .covering(&change.contents().joined(&from_names(&demand.installed), Scope::All))
            .is_some()
    })
}

pub(crate) fn update(options: &UpdateOptions) -> Result<()> {
    let mut change = begin(options.target.triple.as_deref(), options.dry_run)?;
    let parts = change.locked.parts();
    let locked: Vec<Library> = parts
        .flat_map(|part| part.asked.keys().chain(part.source.keys()))
        .filter_map(|name| names::any(name).ok())
        .collect();
    let mut libraries = options.libraries.clone();
    for library in libraries.iter().filter(|library| !locked.contains(library)) {
        check_listed(&change, *library)?;
    }
    if libraries.iter().any(|&library| choice::is_in_toolkit(library)) {
        libraries.push(Library::CUDA);
    }
    if libraries.is_empty() {
        libraries = names::all().chain(locked).collect();
        change.update_toolchain()?;
    }
    change.lock_listed(&[], &libraries)?;
    let demand = earlier_demand(&change);
    finish(change, Rest { demand, is_dry_run: options.dry_run, ..Rest::default() })
}

pub(crate) fn remove(options: &RemoveOptions) -> Result<()> {
    let mut change = begin(options.target.triple.as_deref(), false)?;
    options.libraries.iter().try_for_each(|&library| check_listed(&change, library))?;
    change.manifest.contents.wishes.retain(|library, _| !options.libraries.contains(library));
    change.lock_listed(&[], &[])?;
    let demand = earlier_demand(&change);
    finish(change, Rest { demand, ..Rest::default() })
}

fn check_listed(change: &Change, library: Library) -> Result<()> {
    let wishes = &change.contents().wishes;
    if wishes.contains_key(&library) {
        return Ok(());
    }
    if change.sets().values().any(|set| set.contains_key(&library)) {
        if names::is_package(library) {
            refuse!("{library} is a crate's need; take it out of `[crates]` in {MANIFEST_FILE}");
        }
        refuse!(
            "{library} is in {MANIFEST_FILE} only because a crate needs it; `rigup explain {library}` says which"
        );
    }
    let listed = Vec::from_iter(wishes.keys().map(|library| library.name()));
    let listed = if listed.is_empty() { "nothing".to_owned() } else { listed.join(", ") };
    refuse!("{library} is not in {MANIFEST_FILE}, which lists {listed}");
}

/// Installs the project's own libraries and those of its crates, and writes the project's files.
fn finish(mut change: Change, rest: Rest) -> Result<()> {
    let Rest { demand, host_needs, invocation, is_dry_run, only_locks } = rest;
    if target::is_cross() && target::can_build() && change.toolchain()?.is_none() {
        if invocation.cargo.is_locked {
            return Err(anyhow!("{LOCK_FILE} has no compiler for this target"))
                .help(&features_fix());
        }
        change.lock_toolchain()?;
    }
    let contents = change.contents();
    if !change.manifest.exists() && contents.wishes.is_empty() && contents.needs.is_empty() {
        refuse!(
            "{} has no {MANIFEST_FILE}, and no crate there is known to need anything; name a library, as in `{} {}`",
            change.project.root.display(),
            target::install_command(),
            if target::is_cross() { "cublas" } else { "mkl" }
        );
    }
    let store = Store::projects()?;
    let wishes =
        contents.joined(&from_names(demand.iter().flat_map(|own| &own.installed)), Scope::All);
    let part = change.covering(&wishes).unwrap_or(&change.locked);
    let mut packages = choices::subset(part, &wishes, &store)?;
    add_own_tools(&mut packages, part)?;
    let wheels = audit::check_wishes(&packages, &wishes).context("the lock lacks a package")?;
    change.warn(&packages);
    if is_dry_run {
        return print(&package_table(&packages));
    }
    if only_locks || !target::can_build() {
        change.commit(None, &store)?;
        note(format!("{} is locked, and nothing is installed for it", change.platform));
        return print(&package_table(&packages));
    }
    target::check_can_build()?;

    let setup = Setup { demand, variables: contents.variables.clone(), workspace: None, packages };
    let mut installed = Installed::get(setup, &wheels, &change.locked, &store)?;
    let table = installed.check()?;
    if target::is_cross() {
        let toolchain =
            cross::toolchain(&change.toolchain()?.cloned().unwrap_or_default(), &store)?;
        change.commit(Some(&installed), &store)?;
        let root = change.project.root.clone();
        drop(change);
        cross::add_host_side(
            &mut installed,
            toolchain,
            host_needs,
            &invocation,
            Some(root.clone()),
            true,
        )?;
        installed.write(&root)?;
        target::check_standard_library(None).unwrap_or_else(|error| warn(describe(&error)));
    } else {
        add_host_compiler(&mut installed, &store)?;
        change.commit(Some(&installed), &store)?;
    }
    helpers::add_ccache(installed.setup.asked().into_keys());
    if !installed.prefixes.is_empty() {
        let bytes = size(installed.prefixes.iter().map(|prefix| store::size(&prefix.dir)).sum());
        note(format!("the libraries take {bytes} in {}", store.dir().display()));
    }
    print(&table)
}

/// Adds the tools that rigup itself needs for these libraries, where the system lacks them.
fn add_own_tools(packages: &mut Locked, part: &Locked) -> Result<()> {
    let lacking = tools::own()
        .filter(|tool| !packages.source.is_empty() && !tools::is_in_system(tool.record()));
    for (_, spec) in tools::specs(&lacking.map(|tool| (tool, wish::Wish::default())).collect())? {
        packages.tools.extend(part.tools.iter().find(|package| spec.names(package)).cloned());
    }
    packages.tools.sort();
    packages.tools.dedup();
    Ok(())
}

fn add_host_compiler(installed: &mut Installed, store: &Store) -> Result<()> {
    if !installed.setup.packages.source.contains_key(Library::NVCC.name()) {
        return Ok(());
    }
    if let Some(plan) = installed.find(Library::NVCC)?.filter(crate::prefix::lacks_host_compiler) {
        compiler::add(installed, &plan, store);
    }
    Ok(())
}

fn package_table(locked: &Locked) -> String {
    let mut table = Table::new(&["package", "version", "from", "download"]);
    let wheels = [&locked.pip[..], &locked.tools].concat();
    for (registry, packages) in [(Registry::Pip, &wheels), (Registry::Conda, &locked.conda)] {
        for Package { name, version, size: bytes, .. } in packages {
            table.add(PLAIN, &[name, version, &registry.name(), &or_dash(bytes.map(size))]);
        }
    }
    table.text()
}
