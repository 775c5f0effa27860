//! `Plan`: the whole outcome of a request, as plain data.
//!
//! Every output reads a plan, and none of them searches the machine again.

pub mod format;
mod found;
#[cfg(feature = "serde")]
mod json;
pub(crate) mod rejection;
pub mod relocate;
pub(crate) mod report;
pub mod run_path;
pub mod saved;
mod search;

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;

use crate::catalog::{Library, blas};
pub use crate::discover::Origin;
use crate::discover::run_time::{self, Linked, RunTimeFiles};
pub use crate::discover::run_time::{Location, SharedObject};
use crate::discover::{SearchContext, SystemHeaders};
use crate::error::Error;
use crate::host::Host;
use crate::host::target::Target;
use crate::text::push_new;
pub use found::Found;
use rejection::Rejection;
pub(crate) use search::{LoggedCopy, Missing, SearchLog};

/// The libraries that rigup chose for a [`Request`](crate::Request), and the reasons for its
/// choice.
///
/// ```
/// use rigup::{Library, Request};
///
/// let plan = Request::new().optional(Library::MKL).resolve()?;
/// for found in plan.found() {
///     println!("{} is in {}", found.library(), found.root().display());
/// }
/// for (library, reason) in plan.missing() {
///     println!("{library} is missing: {reason}");
/// }
/// assert!(!plan.has(Library::CUDNN)); // Nothing asked for it.
/// # Ok::<(), rigup::Error>(())
/// ```
///
/// A plan holds the libraries that were asked for and found, and the libraries that those need.
/// They all work together, so a plan has at most one CUDA toolkit and one OpenMP runtime.
#[derive(Clone, Debug)]
pub struct Plan {
    #[doc(hidden)]
    pub target: Target,
    /// Each library comes after those that it needs.
    #[doc(hidden)]
    pub found: Vec<Found>,
    pub(crate) missing: Vec<Missing>,
    #[doc(hidden)]
    pub warnings: Vec<String>,
    #[doc(hidden)]
    pub system_headers: SystemHeaders,
    #[doc(hidden)]
    pub search_logs: BTreeMap<Library, SearchLog>,
}

// The search logs hold `io::Error`s, which lack these traits. They are only ever displayed.
impl UnwindSafe for Plan {}
impl RefUnwindSafe for Plan {}

impl Plan {
    #[doc(hidden)]
    pub fn empty(target: Target) -> Self {
        Self {
            target,
            found: Vec::new(),
            missing: Vec::new(),
            warnings: Vec::new(),
            system_headers: SystemHeaders::default(),
            search_logs: BTreeMap::new(),
        }
    }

    /// Returns the plan that the crate `rigup-plan` made for all the -sys crates of the program.
    ///
    /// ```no_run
    /// // The build script of a crate that depends on rigup-mkl-sys.
    /// rigup::Plan::inherited()?.cc().file("src/solver.c").compile("solver");
    /// # Ok::<(), rigup::Error>(())
    /// ```
    ///
    /// Cargo passes the plan only to direct dependents, so your crate must have `rigup-plan` or a
    /// `rigup-NAME-sys` crate under `[dependencies]`.
    ///
    /// # Errors
    ///
    /// Returns an [`Input`](crate::ErrorKind::Input) error if the crate has no such dependency, or
    /// if the plan that the dependency passed on cannot be read.
    pub fn inherited() -> Result<Self, Error> {
        crate::request::inherited()
    }

    /// Returns the chosen copy of `library`, or `None` if the library is not in the plan.
    pub fn get(&self, library: Library) -> Option<&Found> {
        self.found.iter().find(|found| found.library == library)
    }

    /// Returns whether `library` is in the plan.
    pub fn has(&self, library: Library) -> bool {
        self.get(library).is_some()
    }

    /// Lists the libraries of the plan. Each comes after the libraries that it needs.
    pub fn found(&self) -> impl Iterator<Item = &Found> {
        self.found.iter()
    }

    /// Lists the libraries that were asked for but are not in the plan, each with a one-line
    /// reason.
    pub fn missing(&self) -> impl Iterator<Item = (Library, &str)> {
        self.missing.iter().map(|missing| (missing.library, missing.reason.as_str()))
    }

    /// Returns the command that would install a missing library, such as `rigup install mkl`.
    ///
    /// The result is `None` if the library is not missing, if it has no package for the target, or
    /// if a variable tells rigup to look for it somewhere else.
    pub fn install_command(&self, library: Library) -> Option<String> {
        self.why_missing(library)?.install.clone()
    }

    /// Lists the warnings from the search, for example about variables that disagree.
    /// [`Request::run`](crate::Request::run) already shows them as Cargo's warnings.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// Returns the triple of the target that the libraries are for.
    pub fn target(&self) -> &str {
        self.target.triple()
    }

    /// Returns a report that lists the files of `library`, each place that was searched for it, and
    /// why each copy was chosen or rejected. The text is meant for people, and its form may change.
    pub fn explain(&self, library: Library) -> String {
        report::explanation(self, library)
    }

    /// Returns a builder for C or C++ code that uses the plan's libraries.
    ///
    /// ```no_run
    /// let plan = rigup::Request::new().require(rigup::Library::MKL).run();
    /// plan.cc().file("src/solver.c").compile("solver");
    /// ```
    ///
    /// The builder has the libraries' include folders and macros. If the plan has an OpenMP
    /// runtime, the code is compiled for OpenMP and runs on that runtime.
    ///
    /// Cargo runs the build script again when a source that the builder compiles changes, or a
    /// header that such a source includes. rigup learns of the sources through
    /// [`cc::Build::message_logger`], so a script that sets a logger of its own must print those
    /// `rerun-if-changed` lines itself.
    #[must_use]
    pub fn cc(&self) -> cc::Build {
        crate::tools::cc(self)
    }

    /// Returns a builder for the CMake project in the folder `source`.
    ///
    /// ```no_run
    /// let plan = rigup::Request::new().require(rigup::Library::BLAS).run();
    /// let installed = plan.cmake("native").build();
    /// println!("cargo::rustc-link-search={}", installed.join("lib").display());
    /// ```
    ///
    /// In that project, `find_package` gives the plan's libraries for CUDAToolkit, BLAS, LAPACK and
    /// OpenMP. If the project uses CUDA, require [`Library::NVCC`], so that CMake gets the plan's
    /// nvcc.
    ///
    /// Cargo runs the build script again when a file in `source` changes, apart from Rust code, and
    /// when a source, a header or a CMake file changes that the project takes from elsewhere.
    #[must_use]
    #[cfg(feature = "cmake")]
    pub fn cmake(&self, source: impl AsRef<std::path::Path>) -> cmake::Config {
        crate::tools::cmake::config(self, source.as_ref())
    }

    /// Returns a bindgen builder that has the plan's include folders and macros, and loads libclang
    /// for it.
    ///
    /// ```no_run
    /// let plan = rigup::Request::new().require(rigup::Library::CUBLAS).run();
    /// let bindings = plan.bindgen()?.header("wrapper.h").generate()?;
    /// let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    /// bindings.write_to_file(out_dir.join("bindings.rs"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// libclang may come from `LIBCLANG_PATH`, a wheel, conda or the system. If it has no
    /// `stddef.h` of its own, it uses the C compiler's. Cargo runs the build script again when a
    /// header that bindgen has read changes.
    ///
    /// You can call this method on any thread, provided that the script got its first plan before
    /// it started other threads. rigup has to set a variable to load libclang, which is sound only
    /// while the process has one thread.
    ///
    /// # Errors
    ///
    /// Fails if there is no usable libclang, or if libclang cannot be loaded because the script
    /// started threads too early. The message says what to install or set. It also fails if the
    /// path of an include folder is not UTF-8 or has control characters.
    #[cfg(feature = "bindgen")]
    pub fn bindgen(&self) -> Result<bindgen::Builder, Error> {
        crate::bindings::generator::builder(self)
    }

    #[doc(hidden)]
    pub fn libraries(&self) -> Vec<Library> {
        self.found.iter().map(Found::library).collect()
    }

    pub(crate) fn why_missing(&self, library: Library) -> Option<&Missing> {
        self.missing.iter().find(|missing| missing.library == library)
    }

    /// Whether nothing is missing, and each library is pinned or came with one that is.
    pub(crate) fn is_pinned(&self) -> bool {
        let is_pinned = |found: &Found| {
            let log = self.search_logs.get(&found.implementation());
            log.is_some_and(|log| log.is_pinned) || found.is_bundled()
        };
        self.missing.is_empty() && self.found().all(is_pinned)
    }

    /// The logs that bear on `library`. For `blas` and `lapack`, those of their possible providers come first.
    fn logs_of(&self, library: Library) -> impl Iterator<Item = (Library, &SearchLog)> {
        let providers =
            blas::PROVIDERS.into_iter().filter(move |_| blas::STANDARDS.contains(&library));
        providers
            .chain([library])
            .filter_map(|library| Some((library, self.search_logs.get(&library)?)))
    }

    /// The copies of `library` that were not chosen.
    fn rejections(&self, library: Library) -> impl Iterator<Item = (&LoggedCopy, &Rejection)> {
        let copies = self.logs_of(library).flat_map(|(_, log)| &log.copies);
        copies.filter_map(|copy| Some((copy, copy.rejection.as_ref()?)))
    }

    /// `libraries` and all that they need, each after those that it needs.
    pub(crate) fn with_needs(&self, libraries: &[Library]) -> Vec<&Found> {
        let mut wanted = libraries.to_vec();
        for found in self.found.iter().rev() {
            if wanted.contains(&found.library) {
                wanted.extend(&found.needs);
            }
        }
        self.found.iter().filter(|found| wanted.contains(&found.library)).collect()
    }

    /// A plan of only `libraries` and what they need.
    #[doc(hidden)]
    pub fn subset(&self, libraries: &[Library]) -> Self {
        Self { found: self.with_needs(libraries).into_iter().cloned().collect(), ..self.clone() }
    }

    /// Adds the libraries of `earlier` that this plan lacks.
    pub(crate) fn extend(&mut self, earlier: &Self) {
        let lacking: Vec<Found> =
            earlier.found().filter(|found| !self.has(found.library)).cloned().collect();
        self.missing.retain(|missing| !earlier.has(missing.library));
        self.found.extend(lacking);
        self.found.sort_by_key(|found| found.library.position());
    }

    /// What `libraries` and their needs give the linker, in the linker's order: each library comes
    /// before those that it needs.
    #[doc(hidden)]
    pub fn link_order(&self, libraries: &[Library]) -> Vec<&Found> {
        self.with_needs(libraries).into_iter().rev().filter(|found| found.is_linked()).collect()
    }

    /// The files that `libraries` and their needs load while the program runs.
    #[doc(hidden)]
    pub fn run_time_files(&self, libraries: &[Library]) -> Result<RunTimeFiles, Error> {
        let mut files = RunTimeFiles::default();
        self.with_needs(libraries).iter().for_each(|found| files.merge(&found.run_time));
        match files.errors.first() {
            Some(error) => Err(Error::build(error)),
            None => Ok(files),
        }
    }

    /// The macros that C code must define in order to use the plan's libraries.
    #[doc(hidden)]
    pub fn defines(&self) -> Vec<&str> {
        let mut defines = Vec::new();
        self.found().flat_map(Found::defines).for_each(|define| push_new(&mut defines, define));
        defines
    }

    /// The include folders of all libraries. The toolkit's come first, so that no other `cuda.h`
    /// can win. Folders that the compiler searches anyway are left out, because naming them
    /// breaks `#include_next`.
    #[doc(hidden)]
    pub fn include_path(&self) -> Vec<PathBuf> {
        let is_built_in = |dir: &&PathBuf| {
            dir.as_os_str() == "/usr/include" || Some(*dir) == self.system_headers.compiler.as_ref()
        };
        let mut dirs = Vec::new();
        for dir in
            self.found().flat_map(|found| &found.include_dirs).filter(|dir| !is_built_in(dir))
        {
            push_new(&mut dirs, dir.clone());
        }
        dirs
    }

    /// Completes the plan with the files that follow from its choice of libraries: what each one
    /// loads, its extra files, and the system's headers. Call it again after changing `found`.
    pub(crate) fn add_supporting_files(&mut self, context: &SearchContext) {
        let linked = self.found.iter().filter(|found| found.is_linked());
        let linked: Vec<Linked> = linked
            .map(|found| Linked {
                library: found.library,
                version: found.version,
                root: &found.root,
                files: &found.files,
                link: found.link,
                system_libs: &found.system_libs,
            })
            .collect();
        let run_time = run_time::find(context, &linked);
        for (found, files) in self.found.iter_mut().filter(|found| found.is_linked()).zip(run_time)
        {
            found.run_time = files;
        }
        for found in &mut self.found {
            let record = found.implementation().record();
            found.extra_files =
                run_time::extra_files(context, record, &found.include_dirs, found.files.first());
        }
        self.system_headers = context.system_headers();
    }

    /// Returns the plan, or a report on each required library that it lacks.
    pub(crate) fn check_required(self) -> Result<Self, Error> {
        match report::failure(&self) {
            Some(report) => Err(Error::missing(report).with_plan(self)),
            None => Ok(self),
        }
    }

    /// Like [`check_required`](Self::check_required), but nothing is required on docs.rs, which
    /// has none of these libraries and links nothing.
    pub(crate) fn check_required_unless_docs(self, host: &Host) -> Result<Self, Error> {
        if host.is_docs_rs() { Ok(self) } else { self.check_required() }
    }
}
