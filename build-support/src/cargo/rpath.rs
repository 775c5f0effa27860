//! `rpath()`: writes the libraries' folders into a program.

use std::path::{Path, PathBuf};

use crate::cargo::directives;
use crate::host::Host;
use crate::host::target::{Os, Target};
use crate::loader::is_stub;
use crate::text::{push_new, show};

use super::loads::{Load, Walk};
use crate::catalog::Role;
use crate::discover::COMPILER_RUNTIMES;
use crate::{Error, Library, Plan, Request};

/// Makes the programs of this crate find their libraries when they are run outside Cargo.
///
/// Call it in the build script of the final crate, after any request that the script runs. A
/// linker argument from a dependency never reaches the binary, so a library cannot do this for you.
///
/// The folders of this script's plans and of those passed on by direct dependencies come first.
/// Cargo tells a build script nothing of deeper dependencies, so the folders that a fresh search
/// gives for the other libraries follow. It does nothing for Windows, which has no run path.
pub fn rpath() {
    let host = Host::real();
    if let Err(error) = emit(&host) {
        error.exit();
    }
}

fn emit(host: &Host) -> Result<(), Error> {
    let target = Target::current(host);
    if target.os() == Os::Windows || !target.has_shared_libraries() {
        return Ok(());
    }
    let mut plans = super::plans().clone();
    plans.extend(super::passed_on(host, "")?);
    plans.extend(guesses(host, &plans)?);
    let dirs = run_path(host, &plans)?;
    if target.os() == Os::Elf && !dirs.is_empty() {
        // `DT_RPATH`, unlike `DT_RUNPATH`, also serves what the libraries themselves load.
        directives::emit("rustc-link-arg", "-Wl,--disable-new-dtags")?;
    }
    for dir in &dirs {
        let text = directives::path_text(dir)?;
        // `-Wl,` would split the path at a comma.
        directives::emit_group("rustc-link-arg", &["-Xlinker", "-rpath", "-Xlinker", text]);
    }
    crate::cargo::watch::watch(host)
}

/// What dependencies further down will have found, for the libraries that no known plan has.
fn guesses(host: &Host, known: &[Plan]) -> Result<Vec<Plan>, Error> {
    let is_linkable = |library: &Library| {
        !library.record().libraries.is_empty() && *library != Library::CUDA_DRIVER
    };
    let unknown = Library::all()
        .filter(is_linkable)
        .filter(|&library| !known.iter().any(|plan| plan.has(library)));
    let mut plans = Vec::new();
    for library in unknown {
        // A CUDA library is asked for as a dependency would, since that can decide the toolkit.
        let request = match library.record().role {
            Role::OpenMp | Role::Plain => Request::new().optional(library),
            _ => Request::new().require(library),
        };
        // A variable that makes no sense for a library is that library's to report, if it is used.
        let Some(plan) = request.plan(host).ok().filter(|plan| plan.has(library)) else { continue };
        // Every conda environment has a runtime. That is no reason to put all its libraries first.
        let runtime = plan
            .get(Library::OPENMP)
            .filter(|_| library == Library::OPENMP)
            .and_then(|found| found.files.first());
        if runtime.is_none_or(|file| {
            Walk::new(host, &plan).in_loader_dirs(crate::text::file_name(file)).is_none()
        }) {
            plans.push(plan);
        }
    }
    Ok(plans)
}

/// The folders that the loader must be told, in order.
pub(crate) fn run_path(host: &Host, plans: &[Plan]) -> Result<Vec<PathBuf>, Error> {
    let mut loads: Vec<Load> = Vec::new();
    for plan in plans {
        let libraries = plan.found().map(|found| found.library).collect::<Vec<_>>();
        loads.extend(Walk::new(host, plan).through(&libraries)?.files.into_iter().rev());
    }
    loads.retain(|load| {
        !load.is_system
            && !load.pinned
            && !is_stub(host, &load.path)
            && load.owner != Some(Library::ACCELERATE)
    });
    let mut dirs = Vec::new();
    loads
        .iter()
        .filter_map(|load| load.path.parent())
        .for_each(|dir| push_new(&mut dirs, dir.to_owned()));
    if let Some(plan) = plans.first().filter(|plan| plan.target.os() != Os::Windows) {
        if let Some(dir) = dirs.iter().find(|dir| dir.to_string_lossy().contains([':', '$'])) {
            return Err(Error::input(format!(
                "{} cannot be a run path, as it has `:` or `$`; name a link to it instead",
                show(dir)
            )));
        }
        put_newer_runtime_first(&Walk::new(host, plan), host, &loads, &mut dirs);
    }
    Ok(dirs)
}

/// An environment's older C++ runtime would shadow the system's, and break whatever needs the newer.
fn put_newer_runtime_first(walk: &Walk, host: &Host, loads: &[Load], dirs: &mut Vec<PathBuf>) {
    let copies =
        dirs.iter().flat_map(|dir| COMPILER_RUNTIMES.iter().map(|name| (dir.join(name), *name)));
    let mut older = copies.filter(|(file, _)| {
        host.is_file(file) && walk.compare_with_system(file).is_some_and(|order| order.is_lt())
    });
    let Some((file, name)) = older.next() else { return };
    let Some(system) =
        walk.in_loader_dirs(name).as_deref().and_then(Path::parent).map(Path::to_owned)
    else {
        return;
    };
    let is_shadowed = |load: &&Load| {
        load.owner.is_some_and(|owner| owner != Library::OPENMP)
            && host.is_file(&system.join(&load.soname))
    };
    match loads.iter().find(is_shadowed) {
        None => dirs.insert(0, system),
        Some(load) => directives::warn(&format!(
            "{} is older than the system's and will be loaded in its place, since the system's folder has another {}; RIGUP_LINK=pinned avoids both",
            show(&file),
            load.soname
        )),
    }
}
