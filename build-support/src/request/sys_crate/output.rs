//! Writes a -sys crate's `bindings.rs`, and tells Cargo what goes with it.

use crate::bindings::headers::Additions;
use crate::bindings::spare;
use crate::bindings::stored::Stored;
use crate::bindings::table::{self, Access, Bindings, File};
use crate::cargo::{directives, layout, link};
use crate::catalog::{Library, Role};
use crate::config::LinkMode;
use crate::discover::run_time::{Location, SharedObject};
use crate::error::Error;
use crate::host::Host;
use crate::host::target::Os;
use crate::plan::{Found, Plan, report};
use crate::text::one_line;
use crate::version::Version;

pub(super) struct Output<'a> {
    pub(super) host: &'a Host,
    pub(super) plan: &'a Plan,
    /// The crate's own library comes first.
    pub(super) libraries: &'a [Library],
    /// The libraries that the build has to find. The first one has the headers.
    pub(super) needed: Vec<Library>,
    /// Whether the functions are at the crate's root.
    pub(super) has_link: bool,
    /// Whether the crate has the module `load`.
    pub(super) has_table: bool,
}

/// The bindings for a copy that the build found.
pub(super) struct Bound {
    pub(super) bindings: Bindings,
    pub(super) additions: Additions,
    /// If the bindings were generated, the crate's stored items that they lack.
    pub(super) lacking: Option<String>,
}

impl Output<'_> {
    /// The copy that has the headers, or the report on a library that is missing.
    pub(super) fn found(&self) -> Result<&Found, Error> {
        let copies = self.needed.iter().map(|&library| {
            self.plan.get(library).ok_or_else(|| {
                Error::missing(match self.plan.why_missing(library) {
                    Some(missing) => report::missing(self.plan, missing),
                    None => format!("{library} is missing: no feature asks for it"),
                })
            })
        });
        Ok(copies.collect::<Result<Vec<_>, _>>()?[0])
    }

    /// The crate calls the copy that the build found.
    pub(super) fn write_found(&self, bound: &Bound) -> Result<(), Error> {
        let Bound { bindings, additions, lacking } = bound;
        let found = self.found()?;
        self.describe(found)?;
        let mut source = self.types(bindings, additions, lacking.as_deref())?;
        let table = if self.is_linked() {
            link::link(self.host, self.plan, self.libraries)?;
            source += &self.externs(bindings);
            bindings.table(&Access::Linked)
        } else if self.has_table {
            self.loading_table(bindings, &self.files()?, &[])?
        } else {
            String::new()
        };
        name_version(found.version)?;
        self.finish(source, &table)
    }

    /// The program looks for the stored release on the machine that runs it. `reason` says why the build
    /// has no copy.
    pub(super) fn write_by_name(
        &self,
        stored: &Stored,
        others: &[String],
        reason: &str,
    ) -> Result<(), Error> {
        directives::emit("metadata", &format!("missing={}", one_line(reason)))?;
        name_version(stored.version)?;
        let source = self.types(&stored.bindings, &stored.additions, None)?;
        self.finish(source, &self.loading_table(&stored.bindings, &stored.files, others)?)
    }

    /// The crate has at most declarations, and can call nothing.
    pub(super) fn write_refusing(
        &self,
        stored: Option<&Stored>,
        reason: &str,
    ) -> Result<(), Error> {
        directives::emit("metadata", &format!("missing={}", one_line(reason)))?;
        let Some(Stored { bindings, additions, .. }) = stored else {
            return self.finish(String::new(), &table::refusal(reason));
        };
        let mut source = self.types(bindings, additions, None)?;
        if self.has_link {
            source += &self.externs(bindings);
        }
        self.finish(source, &bindings.table(&Access::Refused(reason)))
    }

    /// `lacking` is as in [`Bound`].
    fn types(
        &self,
        bindings: &Bindings,
        additions: &Additions,
        lacking: Option<&str>,
    ) -> Result<String, Error> {
        directives::emit("rustc-cfg", "bound")?;
        if let Some(symbol) = &additions.sgemm {
            directives::emit("rustc-env", &format!("RIGUP_SGEMM={symbol}"))?;
        }
        let inherited = spare::inherited(self.host, additions);
        spare::pass_on(self.host, &[&inherited, lacking.unwrap_or_default()].concat())?;
        let spare = if lacking.is_some() {
            String::new()
        } else {
            spare::lacking(&inherited, &bindings.types)
        };
        Ok(additions.source() + &bindings.types + &spare)
    }

    fn externs(&self, bindings: &Bindings) -> String {
        let export = if self.has_link { "pub use linked::*;\n" } else { "" };
        format!("mod linked {{ use super::*;\n{}}}\n{export}", bindings.externs())
    }

    fn loading_table(
        &self,
        bindings: &Bindings,
        files: &[File],
        others: &[String],
    ) -> Result<String, Error> {
        directives::emit("rustc-cfg", "opens_library")?;
        Ok(bindings.table(&Access::Loaded { name: self.libraries[0].name(), files, others }))
    }

    fn finish(&self, mut source: String, table: &str) -> Result<(), Error> {
        directives::emit("rustc-check-cfg", "cfg(bound, has_table, opens_library)")?;
        if self.has_table {
            directives::emit("rustc-cfg", "has_table")?;
            source += &format!("pub(crate) mod table {{ use super::*;\n{table}\n}}\n");
        }
        directives::write(&directives::out_dir(self.host)?.join("bindings.rs"), source)
    }

    fn own_copies(&self) -> impl Iterator<Item = &Found> {
        self.libraries.iter().filter_map(|&library| self.plan.get(library))
    }

    fn is_driver(&self) -> bool {
        self.libraries[0].record().is_driver
    }

    /// An archive cannot be opened later, and headers alone leave nothing to open.
    fn is_linked(&self) -> bool {
        let cannot_be_opened =
            |found: &Found| found.link == LinkMode::Static || found.files.is_empty();
        self.has_link || !self.is_driver() && self.own_copies().all(cannot_be_opened)
    }

    /// What `load` opens, with each file after those that it depends on.
    fn files(&self) -> Result<Vec<File>, Error> {
        let (plan, libraries) = (self.plan, self.libraries);
        // A driver is opened by its name alone, so that the running machine's is used.
        if self.is_driver() {
            let binary = &libraries[0].record().binary;
            return Ok(vec![match plan.target.os() {
                Os::Windows => File::by_name(binary.driver_dll),
                _ => File::by_name(&format!("lib{}.so.1", binary.names[0])),
            }]);
        }
        let (all, mut objects) =
            (plan.with_needs(libraries), plan.run_time_files(libraries)?.objects);
        // CUDA's libraries have its runtime built in, and need the toolkit only for its headers.
        let is_needless =
            |owner: Library| owner.record().role == Role::Toolkit && !libraries.contains(&owner);
        objects.retain(|object| !object.owner.is_some_and(is_needless));
        if plan.target.os() == Os::Elf {
            let needs = all.iter().flat_map(|found| found.record().linking.unnamed_needs);
            objects.splice(..0, needs.map(|need| SharedObject::at(need.soname.into())));
        }
        // The layers of a library find each other's symbols globally.
        let is_layered = all.iter().any(|found| found.record().has_layers());
        let mut files = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            // A stub must never be opened, so the loader is asked for the real library by its name.
            let is_stub = object.location == Location::Stub;
            files.push(File {
                soname: object.soname.clone(),
                path: if is_stub { object.soname.clone().into() } else { object.path.clone() },
                is_planned: object.owner.is_some(),
                is_global: is_layered && index + 1 < objects.len(),
            });
        }
        Ok(files)
    }

    /// Those of [`files`](Self::files) that a program has to open on another machine. The dynamic loader
    /// brings whatever that machine's copy depends on, except among layers.
    pub(super) fn files_by_name(&self) -> Result<Vec<File>, Error> {
        if let Some(found) = self.own_copies().find(|found| found.link == LinkMode::Static) {
            return Err(Error::input(format!(
                "{} is linked statically, so the names of its shared files are not known; store with RIGUP_LINK=shared",
                found.library
            )));
        }
        // A LAPACK is checked through its BLAS.
        let blas =
            self.plan.get(Library::BLAS).filter(|_| self.libraries.contains(&Library::LAPACK));
        let copies =
            self.own_copies().chain(blas).filter_map(|own| self.plan.get(own.implementation()));
        let own: Vec<&str> =
            copies.flat_map(|found| &found.files).map(|file| layout::stem(file)).collect();
        let mut files = self.files()?;
        files.retain(|file| {
            self.is_driver() || file.is_global || own.contains(&layout::stem(file.soname.as_ref()))
        });
        Ok(files)
    }

    /// Tells the crate's dependents about the headers of `found`.
    fn describe(&self, found: &Found) -> Result<(), Error> {
        let with_needs = self.plan.with_needs(&self.needed);
        let dirs = with_needs.iter().rev().flat_map(|found| &found.include_dirs);
        let include = std::env::join_paths(dirs).map_err(|error| {
            Error::input(format!("cannot list the include folders of {}: {error}", found.library))
        })?;
        directives::emit("metadata", &format!("version={}", found.version.unwrap_or(UNKNOWN)))?;
        directives::emit("metadata", &format!("include={}", include.to_string_lossy()))?;
        directives::emit_path("metadata", "root=", &found.root)?;
        for (key, value) in found.details() {
            directives::emit("metadata", &format!("{key}={value}"))?;
        }
        Ok(())
    }
}

const UNKNOWN: Version = Version::new(0, 0, 0);

fn name_version(version: Option<Version>) -> Result<(), Error> {
    directives::emit("rustc-env", &format!("RIGUP_BOUND_VERSION={}", version.unwrap_or(UNKNOWN)))
}
