//! Bundles for Linux: the binaries at the top, and their libraries in `lib`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rigup::host::{Host, elf};
use rigup::{Library, Plan, Request};

use super::contents::{Contents, LIB};
use super::context::Context;
use super::data;
use super::generated::{self, STAND_INS, VARIABLES_LIBRARY};
use super::opened::{self, Strings};
use super::options::{Extra, Options};
use crate::environment::frameworks;
use crate::error::refuse;
use crate::library_files::{LibraryFiles, installed};
use crate::loader::inspect::{Cause, InspectOptions, Inspection, Installed, Needed, inspect};
use crate::loader::names::{is_compiler_runtime, is_driver, is_in_catalog, is_never_shipped};
use crate::loader::problems::{ProblemKind, system_has_versions};
use crate::loader::search::Route;
use crate::query::Query;

pub(super) fn gather(options: &Options, context: &Context) -> Result<Contents> {
    let request = Query::default().request().optional(Library::ONNXRUNTIME);
    let plan = options.extra_libraries().fold(request, Request::require).resolve()?;
    let gathering =
        Gathering { options, context, plan: &plan, installed: installed_with(&plan, context) };
    let (mut contents, mut strings, mut unresolved, mut drivers) =
        (Contents::default(), Vec::new(), BTreeSet::new(), BTreeSet::new());
    for binary in &options.binaries {
        contents.add_binary(binary)?;
        let own = Strings::of(binary);
        let (inspection, opened) = gathering.inspect(binary, &own, &mut contents)?;
        judge(binary, &inspection, options, &mut contents)?;
        gathering.add_libraries(&inspection, &opened, &mut contents)?;
        let at_start = inspection.libraries.iter().filter(|library| library.cause == Cause::Needed);
        drivers.extend(at_start.map(|library| file_name(&library.name).to_owned()));
        unresolved.extend(inspection.unresolved);
        strings.push(own);
    }
    for stand_in in STAND_INS.iter().filter(|own| drivers.contains(own.driver)) {
        if options.excludes(stand_in.name) {
            contents.excluded.insert(stand_in.name.to_owned(), false);
        } else {
            contents.items.insert(Path::new(LIB).join(stand_in.name), stand_in.item(&unresolved));
        }
    }
    if contents.has_required("libamdhip64.") {
        contents
            .requirements
            .push("libdrm with its part for AMD, and the amdgpu driver to use a GPU".to_owned());
    }
    if crate::target::is_cross() {
        contents.requirements.push(format!("an {} processor", crate::target::current().arch()));
    }
    for name in strings.iter().flat_map(Strings::file_names) {
        warn_if_absent(name, options, &mut contents);
    }
    data::add_variables(&mut contents, context, options, &plan, &strings)?;
    if !contents.variables.is_empty() {
        contents.items.insert(
            Path::new(LIB).join(VARIABLES_LIBRARY),
            generated::variables_item(&contents.variables),
        );
    }
    Ok(contents)
}

/// `name` is the file name of a library, which a binary has among its strings and may or may not open.
fn warn_if_absent(name: &str, options: &Options, contents: &mut Contents) {
    let stem = format!("{}.so", name.split(".so").next().unwrap_or(name));
    let is_there = contents.items.keys().any(|own| rigup::text::file_name(own).starts_with(&stem));
    let is_known = is_never_shipped(name) || is_compiler_runtime(name) || is_in_catalog(name);
    if options.excludes(name) {
        contents.excluded.entry(name.to_owned()).or_default();
    } else if !is_there && !is_known {
        contents.warnings.insert(format!(
            "the program has the name {name} in it; if it opens that library, add it with --with, and otherwise pass --exclude {stem}"
        ));
    }
}

/// The libraries of `plan`, and then those of the build and of the project's packages.
fn installed_with(plan: &Plan, context: &Context) -> Installed {
    let mut installed = installed(plan);
    for file in context
        .dirs
        .iter()
        .chain(&context.packages.lib_dirs)
        .flat_map(|dir| crate::receipt::entries(dir))
    {
        installed.files.push((rigup::text::file_name(&file).to_owned(), file));
    }
    installed
}

struct Gathering<'a> {
    options: &'a Options,
    context: &'a Context,
    plan: &'a Plan,
    installed: Installed,
}

impl Gathering<'_> {
    /// Inspects `binary` with all that it opens. Also returns the names and paths of those libraries.
    fn inspect(
        &self,
        binary: &Path,
        strings: &Strings,
        contents: &mut Contents,
    ) -> Result<(Inspection, Vec<String>)> {
        let mut search = InspectOptions {
            ignores_preload: true,
            ignores_driver: true,
            excluded: self.options.exclude.clone(),
            installed: Some(self.installed.clone()),
            ..InspectOptions::default()
        };
        let (mut wanted, install) = (strings.libraries(), crate::target::install_command());
        for library in Library::all().filter(|&library| strings.does_without(library)) {
            if !self.options.extra_libraries().any(|extra| extra == library) {
                contents.warnings.insert(format!(
                    "the program was built without {library}, and uses it only where the machine has it; to bundle it, run `{install} {library}` and build again"
                ));
            }
        }
        for library in self.options.extra_libraries() {
            search.opened.extend(self.files_of(library));
        }
        search.opened.extend(self.options.extra_files().map(str::to_owned));
        for extra in &self.context.opens {
            match extra {
                Extra::Library(library) => {
                    wanted.extend(strings.may_call(*library).then_some(library))
                }
                Extra::File(name) => search.opened.push(name.clone()),
            }
        }
        loop {
            let inspection = inspect(binary, &search)?;
            let required =
                || inspection.libraries.iter().filter(|own| own.cause != Cause::Optional);
            if required()
                .any(|own| own.path.is_some() && own.name == frameworks::ONNXRUNTIME_PROVIDER)
            {
                wanted.extend(frameworks::ONNXRUNTIME_LOADS);
            }
            let before = search.opened.len();
            for &library in &wanted {
                let is_own = |name: &str| opened::is_file_of(library, file_name(name));
                // A library that is loaded already may also be asked for by another name.
                let loaded = required().find(|own| is_own(&own.name)).map(|own| own.name.clone());
                let files = loaded.map_or_else(|| self.files_of(library), |name| vec![name]);
                let usual = format!(
                    "lib{}.so",
                    opened::entry_names(library).first().unwrap_or(&library.name())
                );
                if self.options.excludes(&usual) {
                    contents.excluded.entry(usual).or_default();
                } else if files.is_empty() {
                    bail!(
                        "{} opens {library} while it runs, and no copy of that was found\n  help: run `{install} {library}`, or give its file with --with\n  help: if the program can do without it, pass --exclude {usual}",
                        binary.display()
                    );
                } else {
                    files
                        .into_iter()
                        .for_each(|file| rigup::text::push_new(&mut search.opened, file));
                }
            }
            if search.opened.len() == before {
                return Ok((inspection, search.opened));
            }
        }
    }

    /// The files that a program opens in order to call `library`. A copy without headers will do.
    fn files_of(&self, library: Library) -> Vec<String> {
        let mut files = LibraryFiles::of(self.plan, library).entries;
        if files.is_empty() {
            let mut all = self
                .installed
                .dirs
                .iter()
                .flat_map(|dir| crate::receipt::entries(dir).collect::<BTreeSet<PathBuf>>());
            files
                .extend(all.find(|file| opened::is_file_of(library, rigup::text::file_name(file))));
        }
        files.iter().map(|file| file.to_string_lossy().into_owned()).collect()
    }

    fn add_libraries(
        &self,
        inspection: &Inspection,
        opened: &[String],
        contents: &mut Contents,
    ) -> Result<()> {
        for library in &inspection.libraries {
            let name = file_name(&library.name);
            if self.options.excludes(name) {
                *contents.excluded.entry(name.to_owned()).or_default() |=
                    library.cause == Cause::Needed;
            }
            let Some(path) =
                library.path.as_ref().filter(|path| !self.is_left_out(library, path, inspection))
            else {
                continue;
            };
            let is_opened = opened.contains(&library.name);
            let soname = elf::read(&Host::real(), path).ok().and_then(|elf| elf.soname);
            // A library that is asked for by a path will be asked for by its SONAME.
            let mut names = Vec::from_iter(
                soname.as_deref().map(file_name).filter(|_| is_opened || name != library.name),
            );
            names.push(name);
            // A program that opens a library by its own means may not give the version.
            let unversioned = name.split_once(".so.").map(|(stem, _)| format!("{stem}.so"));
            names.extend(unversioned.as_deref().filter(|_| is_opened));
            for own in names {
                contents.add_library(LIB, own, path)?;
            }
            data::add_library_data(contents, name, path, self.options)?;
            contents.opened.extend(is_opened.then(|| name.to_owned()));
            if library.cause != Cause::Optional {
                contents.require(path);
            }
        }
        Ok(())
    }

    fn is_left_out(&self, library: &Needed, path: &Path, inspection: &Inspection) -> bool {
        let name = file_name(&library.name);
        // The bundle's C++ runtime would also be used by the driver, which may need a newer one.
        let system_serves = || {
            let needs = inspection.versions.iter().filter(|need| file_name(&need.library) == name);
            let versions: Vec<&str> = needs.map(|need| &*need.version).collect();
            library.through == Some(Route::System) || system_has_versions(name, path, &versions)
        };
        // An old system's C++ library is older than the compiler's, but its libgcc_s serves a program without C++.
        let has_cxx = || inspection.libraries.iter().any(|own| own.name.starts_with("libstdc++."));
        let is_portable = self.context.portable.is_some();
        is_never_shipped(name)
            || is_compiler_runtime(name) && if is_portable { !has_cxx() } else { system_serves() }
    }
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// Refuses a binary that could not work even here, and keeps the lesser problems as warnings.
fn judge(
    binary: &Path,
    inspection: &Inspection,
    options: &Options,
    contents: &mut Contents,
) -> Result<()> {
    let mut errors = Vec::new();
    for problem in &inspection.problems {
        let name = problem.library.as_deref().unwrap_or_default();
        match problem.kind {
            _ if is_driver(name) || options.excludes(file_name(name)) => {}
            ProblemKind::OlderRuntime => {}
            ProblemKind::Interpreter if crate::target::is_cross() => {}
            // The symbol may be the driver's, which the other machine will have.
            ProblemKind::Symbol => {
                contents.warnings.insert(problem.message.clone());
            }
            ProblemKind::Missing if options.extra_files().any(|extra| extra == name) => {
                refuse!("cannot find {name}, which --with names; give its path");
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
    ensure!(
        errors.is_empty(),
        "cannot bundle {}\n  {}\n  help: bundle it in the environment that it was built in, or use --exclude for a library that it can do without",
        binary.display(),
        errors.join("\n  ")
    );
    Ok(())
}
