//! Bundles for Linux: the binaries at the top, and their libraries in `lib`.

use std::path::Path;

use rigup::internal::{
    Cause, InspectOptions, Inspection, Needed, ProblemKind, Route, VersionNeed, cuda_major,
    dynamic, inspect, installed, is_compiler_runtime, is_driver, is_never_shipped,
    is_relative_entry, run_time_files, system_has_versions,
};
use rigup::{Library, Version};

use super::contents::{Contents, Item};
use super::{Options, patchelf};
use crate::error::Error;
use crate::query::Query;

const LIB: &str = "lib";

pub(super) fn gather(options: &Options) -> Result<Contents, Error> {
    let named: Vec<Library> = options.with.iter().filter_map(|name| name.parse().ok()).collect();
    let plan = named
        .iter()
        .copied()
        .fold(Query::default().request(), rigup::Request::require)
        .resolve()?;
    // A library's own files come last among those that it loads.
    let files = named.iter().flat_map(|&library| run_time_files(&plan, library)[0].clone());
    let files: Vec<String> = files.map(|file| file.to_string_lossy().into_owned()).collect();
    let others = options.with.iter().filter(|name| name.parse::<Library>().is_err());
    let opened = files.iter().chain(others).cloned().collect();
    let search = InspectOptions {
        ignores_preload: true,
        opened,
        installed: Some(installed(&plan)),
        ..InspectOptions::default()
    };

    let (mut contents, mut versions, mut names) = (Contents::default(), Vec::new(), Vec::new());
    for binary in &options.binaries {
        contents.add_binary(binary)?;
        let inspection = inspect(binary, &search)?;
        judge(binary, &inspection, options, &mut contents)?;
        for library in &inspection.libraries {
            let name = file_name(&library.name);
            match &library.path {
                Some(path) if !is_left_out(library, path, &inspection, options) => {
                    contents.add_library(LIB, &name_in_bundle(&library.name, path), path)?;
                    contents.add_library(LIB, name, path)?;
                    // A program that opens a library by its own means may not give the version.
                    if let Some((stem, _)) =
                        name.split_once(".so.").filter(|_| files.contains(&library.name))
                    {
                        contents.add_library(LIB, &format!("{stem}.so"), path)?;
                    }
                }
                None if library.cause != Cause::Needed => {
                    contents.absent.insert(name.to_owned());
                }
                _ => {}
            }
            names.extend((library.cause != Cause::Optional).then(|| name.to_owned()));
        }
        versions.extend(inspection.versions);
    }
    contents.requirements = requirements(&contents, &versions, &names);
    Ok(contents)
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// A library that is asked for by a path will be asked for by its SONAME.
fn name_in_bundle(name: &str, path: &Path) -> String {
    let soname =
        dynamic(path).ok().and_then(|dynamic| dynamic.soname).filter(|_| name.contains('/'));
    file_name(soname.as_deref().unwrap_or(name)).to_owned()
}

fn is_left_out(library: &Needed, path: &Path, inspection: &Inspection, options: &Options) -> bool {
    let name = file_name(&library.name);
    // The bundle's C++ runtime would also be used by the driver, which may need a newer one.
    let system_serves = || {
        let needs = inspection.versions.iter().filter(|need| file_name(&need.library) == name);
        let versions: Vec<&str> = needs.map(|need| &*need.version).collect();
        library.through == Some(Route::System) || system_has_versions(name, path, &versions)
    };
    is_never_shipped(name) || options.excludes(name) || is_compiler_runtime(name) && system_serves()
}

/// Refuses a binary that could not start even here, and keeps the lesser problems as warnings.
fn judge(
    binary: &Path,
    inspection: &Inspection,
    options: &Options,
    contents: &mut Contents,
) -> Result<(), Error> {
    let mut errors = Vec::new();
    for problem in &inspection.problems {
        let name = problem.library.as_deref().unwrap_or_default();
        let is_essential = options.with.iter().any(|named| named == name)
            || inspection
                .libraries
                .iter()
                .any(|library| library.name == name && library.cause == Cause::Needed);
        match problem.kind {
            _ if is_driver(name) || options.excludes(file_name(name)) && !name.is_empty() => {}
            ProblemKind::OlderRuntime => {}
            // The symbol may be the driver's, which the other machine will have.
            ProblemKind::Symbol | ProblemKind::TwoRuntimes => {
                contents.warnings.insert(problem.message.clone());
            }
            ProblemKind::Missing if !is_essential => {
                contents.warnings.insert(problem.message.clone());
            }
            _ => errors.push(problem.message.as_str()),
        }
    }
    if let Some(loader) = inspection.interpreter.as_ref().filter(|path| !path.starts_with("/lib")) {
        contents.warnings.insert(format!(
            "{} starts only on a machine that has the loader {loader}",
            binary.display()
        ));
    }
    match errors.is_empty() {
        true => Ok(()),
        false => Err(Error::Unmet(format!(
            "cannot bundle {}\n  {}\n  help: bundle it in the environment that it was built in",
            binary.display(),
            errors.join("\n  ")
        ))),
    }
}

/// What the files of the bundle ask of those that are not in it. `names` are all that they load.
fn requirements(contents: &Contents, versions: &[VersionNeed], names: &[String]) -> Vec<String> {
    let has = |name: &str| {
        [Path::new(name).to_owned(), Path::new(LIB).join(name)]
            .iter()
            .any(|path| contents.items.contains_key(path))
    };
    let newest = |family: &str| {
        let outward =
            versions.iter().filter(|need| has(&need.by) && !has(file_name(&need.library)));
        outward.filter_map(|need| need.version.strip_prefix(family)?.parse::<Version>().ok()).max()
    };
    let glibc = newest("GLIBC_").map(|version| format!("glibc {version} or later"));
    let cxx = newest("GLIBCXX_").map(|version| format!("a libstdc++ with GLIBCXX_{version}"));
    let driver = match names.iter().filter_map(|name| cuda_major(name)).max() {
        Some(major) => Some(super::report::driver_for(major)),
        None => names
            .iter()
            .any(|name| name.starts_with("libcuda."))
            .then(|| "an NVIDIA driver".to_owned()),
    };
    [glibc, cxx, driver].into_iter().flatten().collect()
}

/// Makes each file in `dir` look for its libraries in the bundle. A file that does so is not touched.
pub(super) fn relocate(dir: &Path, contents: &Contents) -> Result<(), Error> {
    for (name, item) in &contents.items {
        let (Item::Binary(_) | Item::Library(_)) = item else { continue };
        let file = dir.join(name);
        let own = dynamic(&file)?;
        for needed in own.needed.iter().filter(|needed| needed.contains('/')) {
            patchelf::replace_needed(&file, needed, file_name(needed))?;
        }
        let entries = if own.runpath.is_empty() { &own.rpath } else { &own.runpath };
        let is_origin =
            |entry: &String| ["$ORIGIN", "${ORIGIN}"].contains(&entry.trim_end_matches(['/', '.']));
        let (wanted, is_fine) = match item {
            // Only `DT_RPATH` is passed down to the libraries that have no run path of their own.
            Item::Binary(_) => (
                "$ORIGIN/lib",
                own.needed.is_empty() || own.runpath.is_empty() && own.rpath == ["$ORIGIN/lib"],
            ),
            _ => (
                "$ORIGIN",
                entries.first().is_none_or(is_origin)
                    && entries.iter().all(|entry| is_relative_entry(entry)),
            ),
        };
        if !is_fine {
            patchelf::set_rpath(&file, wanted)?;
        }
    }
    Ok(())
}

/// Checks that with no variable set, the binaries in `dir` take from outside only what they are meant to.
pub(super) fn check(dir: &Path, contents: &Contents, options: &Options) -> Result<(), Error> {
    let bare = InspectOptions {
        ignores_library_path: true,
        ignores_preload: true,
        ..InspectOptions::default()
    };
    for (name, _) in contents.items.iter().filter(|(_, item)| matches!(item, Item::Binary(_))) {
        let inspection = inspect(&dir.join(name), &bare)?;
        let is_inside = |path: &Path| path.starts_with(dir);
        for Needed { name: library, by, cause, path, .. } in &inspection.libraries {
            let is_expected = is_never_shipped(library)
                || is_compiler_runtime(library)
                || options.excludes(library)
                || contents.absent.contains(library)
                || *cause == Cause::Optional
                // What a library from outside needs in turn is that machine's business.
                || !dir.join(by).exists() && !dir.join(LIB).join(by).exists();
            if !is_expected && !path.as_deref().is_some_and(is_inside) {
                return Err(Error::Unmet(format!(
                    "the bundle failed its check: {by} would not load {library} from it; name that library with --with"
                )));
            }
        }
    }
    Ok(())
}
