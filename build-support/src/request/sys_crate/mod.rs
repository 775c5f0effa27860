//! `SysCrate`: the build script of a -sys crate.

mod output;

use super::{excuse_if_skipped, script};
use crate::bindings::stored::{self, Stored};
use crate::bindings::{Headers, generator, spare};
use crate::cargo::{directives, metadata, store, watch};
use crate::catalog::Library;
use crate::config::{Chooser, Config, Request};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::mode::{self, Mode};
use crate::plan::{Found, Plan};
use output::{Bound, Output};

/// The whole build script of a -sys crate.
///
/// It finds the library, and links it or arranges for it to be loaded at run time. The bindings are
/// generated from the headers that it found. If that cannot be done, they are the declarations that
/// `rigup store` has put into your crate.
///
/// ```no_run
/// use rigup::{Headers, Record, SysCrate};
///
/// let fftw = Record::new("fftw").headers(&["fftw3.h"]).libraries(&["fftw3"]);
/// SysCrate::new(fftw.into()).run(|_plan| Ok(Headers::new().include("fftw3.h")));
/// ```
///
/// Your crate depends on `rigup-plan`, and the whole of its `lib.rs` is `rigup_plan::bindings!();`.
/// Its manifest declares these features, from which its users choose:
///
/// ```toml
/// [features]
/// default = ["link"]
/// # Requires the library and links it.
/// link = ["link-stored", "rigup/bindgen"]
/// # Requires the library for the build, and opens it at the first call.
/// load = ["load-stored", "rigup/bindgen"]
/// # Opens the library at the first call, and builds without it too.
/// if-found = ["if-found-stored", "rigup/bindgen"]
/// # The same three, with no generator of bindings.
/// link-stored = []
/// load-stored = ["rigup-plan/load"]
/// if-found-stored = ["rigup-plan/load"]
/// ```
///
/// A further feature, `opt-in`, is for a library that `rigup-plan` looks for only if `USE_<LIB>=1`
/// is set. In other respects it works like `if-found`.
///
/// Your crate gets the cfg `bound` if it has bindings, whether generated or stored, and
/// `opens_library` if its `load` module opens the library while the program runs.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is run"]
pub struct SysCrate {
    /// The crate's own library comes first.
    libraries: Vec<Library>,
    is_lenient: bool,
    stored_bounds: Option<String>,
    other_sonames: Vec<String>,
}

/// Creates a [`SysCrate`] that is [lenient](SysCrate::lenient) while Cargo builds your crate for its
/// own sake.
///
/// `cargo test --workspace` then succeeds on a machine that lacks the library. A project that depends
/// on your crate still gets the error.
///
/// ```no_run
/// let headers = rigup::Headers::new().include("curand.h");
/// rigup::sys_crate!(rigup::Library::CURAND).run(|_plan| Ok(headers));
/// ```
#[macro_export]
macro_rules! sys_crate {
    ($library:expr) => {
        // Cargo sets this variable when it compiles a build script, and not when it runs one.
        $crate::SysCrate::new($library).lenient(option_env!("CARGO_PRIMARY_PACKAGE").is_some())
    };
}

impl SysCrate {
    /// Creates the build script of a crate that binds `library`.
    pub fn new(library: Library) -> Self {
        Self {
            libraries: vec![library],
            is_lenient: false,
            stored_bounds: None,
            other_sonames: Vec::new(),
        }
    }

    /// Adds another library whose functions the crate binds, as cuBLAS's crate does with cuBLASLt.
    pub fn with(mut self, library: Library) -> Self {
        self.libraries.push(library);
        self
    }

    /// Sets whether the crate may build without its library even under the features `link` and `load`.
    /// With `true`, a missing library or a failure to generate bindings gives only a warning.
    ///
    /// [`sys_crate!`](crate::sys_crate!) sets this for you.
    pub fn lenient(self, is_lenient: bool) -> Self {
        Self { is_lenient, ..self }
    }

    /// Sets the versions of the library that the crate's stored declarations are right for, such as
    /// `">=13, <14"`. `"*"` stands for every version, even an unknown one.
    ///
    /// By default they fit only the major and minor version that they were generated from. A build
    /// that has to use them refuses a copy of any other version.
    pub fn stored_fits(self, bounds: impl Into<String>) -> Self {
        Self { stored_bounds: Some(bounds.into()), ..self }
    }

    /// Adds a file that a program tries if its build did not find the library, and if the files of
    /// the stored release cannot be opened. That suits an interface that several libraries provide.
    pub fn also_opens(mut self, soname: impl Into<String>) -> Self {
        self.other_sonames.push(soname.into());
        self
    }

    /// Finds the library, and writes the bindings that `rigup_plan::bindings!` includes.
    ///
    /// If the library is found, rigup calls `headers` with the plan to learn what to bind. The closure
    /// may also compile C code. If the library is missing, the closure is not called.
    ///
    /// On failure, this method prints a report and ends the build script. Under the features `link`
    /// and `load`, it is a failure if the library is missing, or if bindings can neither be generated
    /// nor be taken from stored declarations that fit. Without those features the crate builds all
    /// the same, unless the library is missing and something else requires it, such as `USE_<LIB>=1`.
    /// On docs.rs, under `RIGUP_KERNELS=skip` and with [`lenient`](Self::lenient), none of these cases
    /// is a failure.
    pub fn run(self, headers: impl FnOnce(&Plan) -> Result<Headers, Error>) {
        self.try_run(&Host::real(), headers).unwrap_or_else(|error| error.exit());
    }

    /// The libraries without which there are no bindings. The first one has the headers.
    ///
    /// The headers of a driver are the toolkit's. Only the machine that runs the program has to have
    /// the driver itself, unless it is linked.
    fn needed(&self, host: &Host) -> Vec<Library> {
        let is_driver = |library: &Library| library.record().is_driver;
        let toolkit = self.libraries.iter().any(is_driver).then_some(Library::CUDA);
        let own = self.libraries.iter().filter(|own| !is_driver(own) || has_feature(host, "LINK"));
        toolkit.into_iter().chain(own.copied()).collect()
    }

    /// The plan of the dependency graph. If that knows nothing of the crate's libraries, they are
    /// chosen here, to fit it.
    fn plan(&self, host: &Host) -> Result<Plan, Error> {
        let (shared, needed) = (metadata::inherited(host)?, self.needed(host));
        let is_decided = |&own: &Library| shared.has(own) || shared.why_missing(own).is_some();
        let is_required = has_feature(host, "LINK") || has_feature(host, "LOAD");
        let is_wanted = is_required || has_feature(host, "IF_FOUND");
        if !is_wanted || needed.iter().all(is_decided) {
            return Ok(shared);
        }
        let ask = if is_required { Request::require } else { Request::optional };
        let mut request = needed.into_iter().fold(Request::new(), ask);
        request.fixed = script::fixed_copies(&shared, Chooser::Dependency).collect();
        let mut plan = request.plan(host).or_else(|error| excuse_if_skipped(host, error))?;
        plan.warnings().for_each(directives::warn);
        plan.extend(&shared);
        Ok(plan)
    }

    fn try_run(
        &self,
        host: &Host,
        headers: impl FnOnce(&Plan) -> Result<Headers, Error>,
    ) -> Result<(), Error> {
        let mut plan = self.plan(host)?;
        if self.libraries[0].record().places.source_tree.is_some() {
            plan = crate::tools::onednn::build_from_source(host, plan)?;
        }
        metadata::pass_on(&plan)?;
        let output = Output {
            host,
            plan: &plan,
            libraries: &self.libraries,
            needed: self.needed(host),
            has_link: has_feature(host, "LINK"),
            has_table: ["LOAD", "IF_FOUND", "OPT_IN"].iter().any(|name| has_feature(host, name)),
        };
        if let Some(dir) = store::destination(host) {
            let found = output.found()?;
            self.check_bounds(found)?;
            generator::check(host)?;
            check_no_own_macros(host)?;
            let bound = bind(&output, None, None, headers)?;
            let files = output.files_by_name()?;
            Stored::new(host, found, files, bound.additions.clone(), bound.bindings.clone())
                .write(&dir)?;
            output.write_found(&bound)?;
            return watch::watch(host);
        }
        let stored = Stored::read(host)?;
        match bind(&output, stored.as_ref(), self.stored_bounds.as_deref(), headers) {
            Ok(bound) => output.write_found(&bound)?,
            Err(error) => self.go_on_without(&output, stored.as_ref(), error)?,
        }
        watch::watch(host)
    }

    /// Declarations that are stored from `found` must at least fit that copy.
    fn check_bounds(&self, found: &Found) -> Result<(), Error> {
        let (library, bounds) = (found.library, self.stored_bounds.as_deref());
        match (bounds, found.version) {
            (Some(bounds), version) if stored::is_within(version, bounds) => Ok(()),
            (None, Some(_)) => Ok(()),
            (Some(bounds), Some(version)) => {
                version.matches(bounds)?;
                Err(Error::input(format!(
                    "the build found {library} {version}, and the build script has `stored_fits({bounds:?})`\n  help: change those bounds, or store from a release that is within them"
                )))
            }
            (_, None) => Err(Error::input(format!(
                "the version of {library} is not known, so nothing says which copies its stored declarations fit\n  help: call `Record::version_macros`, or `stored_fits(\"*\")` if they fit every copy"
            ))),
        }
    }

    /// Builds the crate although `error` keeps it from using a library of this machine, or fails.
    fn go_on_without(
        &self,
        output: &Output,
        stored: Option<&Stored>,
        error: Error,
    ) -> Result<(), Error> {
        let Output { host, plan, .. } = *output;
        let missing = output.needed.iter().find(|&&library| !plan.has(library));
        let is_required = output.has_link
            || has_feature(host, "LOAD")
            || missing
                .and_then(|&own| plan.why_missing(own))
                .is_some_and(|own| own.required.is_some());
        match Mode::current(host)? {
            Mode::Docs => {}
            Mode::Skip if is_required => mode::forbid_linking(host, error.summary())?,
            _ if is_required && !self.is_lenient => return Err(error),
            _ if is_required || missing.is_none() => {
                let report = error.to_string().replace("\n ", ";");
                directives::warn(&format!("built without {}: {report}", self.libraries[0]));
            }
            _ => {}
        }
        let reason = error.summary();
        let is_for_other_machines = missing.is_some() && !is_required && output.has_table;
        let Some(stored) = stored.filter(|_| is_for_other_machines) else {
            return output.write_refusing(stored, reason);
        };
        match stored.check_build(host) {
            Err(misfit) => output.write_refusing(Some(stored), &format!("{reason}, and {misfit}")),
            Ok(()) if stored.files.is_empty() || !self.is_allowed(host, stored)? => {
                output.write_refusing(Some(stored), reason)
            }
            Ok(()) => output.write_by_name(stored, &self.other_sonames, reason),
        }
    }

    /// Whether the user's variables leave the library on, and allow the stored release of it.
    fn is_allowed(&self, host: &Host, stored: &Stored) -> Result<bool, Error> {
        let ask = if has_feature(host, "IF_FOUND") { Request::optional } else { Request::opt_in };
        let needed = self.needed(host);
        let config = Config::read(host, &needed.iter().copied().fold(Request::new(), ask))?;
        let mut asked = config.requirements.values().filter(|own| own.asked);
        let own = config.requirements.get(&needed[0]);
        Ok(asked.all(|own| own.disabled.is_none())
            && own.is_none_or(|own| own.unmet_bounds(stored.version).is_none()))
    }
}

/// The bindings for the copy that the build found. Those of its own headers win over stored ones.
fn bind(
    output: &Output,
    stored: Option<&Stored>,
    bounds: Option<&str>,
    headers: impl FnOnce(&Plan) -> Result<Headers, Error>,
) -> Result<Bound, Error> {
    let (host, plan, found) = (output.host, output.plan, output.found()?);
    let Err(obstacle) = generator::check(host) else {
        let headers = headers(plan)?;
        let bindings = generator::generate(host, plan, output.libraries[0], &headers)?;
        let lacking = stored.map(|own| spare::lacking(&own.bindings.types, &bindings.types));
        let lacking = Some(lacking.unwrap_or_default());
        return Ok(Bound { bindings, additions: headers.additions, lacking });
    };
    let Some(stored) = stored else { return Err(obstacle) };
    let additions = headers(plan)?.additions;
    let fitting =
        stored.check_build(host).and_then(|()| stored.bindings_for(found, bounds, &additions));
    let bindings = fitting.map_err(|misfit| Error::missing(format!("{misfit}; {obstacle}")))?;
    if cfg!(feature = "bindgen") && host.var(crate::tools::libclang::VARIABLE).is_some() {
        directives::warn(&format!("using the crate's stored declarations: {}", obstacle.summary()));
    }
    eprintln!("using the stored declarations");
    Ok(Bound { bindings, additions, lacking: None })
}

/// Declarations that are stored must be what any user's build would generate.
fn check_no_own_macros(host: &Host) -> Result<(), Error> {
    for name in host.var_names().iter().filter(|name| name.starts_with("BINDGEN_EXTRA_CLANG_ARGS"))
    {
        let flags = host.text_var(name).unwrap_or_default();
        if flags.split_whitespace().any(|flag| flag.starts_with("-D") || flag.starts_with("-U")) {
            return Err(Error::input(format!(
                "{name} sets a macro, so the declarations would be wrong for other builds\n  help: unset it, or call `Headers::define`"
            )));
        }
    }
    Ok(())
}

/// Each way of reaching the library has two features, which differ only in what Cargo compiles.
fn has_feature(host: &Host, name: &str) -> bool {
    ["", "_STORED"]
        .iter()
        .any(|end| host.cargo_var(&format!("CARGO_FEATURE_{name}{end}")).is_some())
}
