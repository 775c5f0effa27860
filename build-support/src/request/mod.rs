//! The entry points, which call the other modules in order.

pub(crate) mod graph;
mod kernels;
mod rpath;
pub(crate) mod script;
mod sys_crate;

use crate::cargo::{self, directives, metadata, watch};
use crate::catalog::{Interface, Library, Threading};
use crate::config::{Config, Request};
use crate::discover::{SearchContext, discover};
use crate::error::{Error, ErrorKind};
use crate::host::Host;
use crate::host::project::{HOST_RUN_VARIABLE, ProjectInstalls, RUN_VARIABLE};
use crate::host::target::{Os, Target};
use crate::nvcc::mode::{self, Mode};
use crate::plan::{Found, Plan, saved};
use crate::resolve::resolve;
use crate::tools::onednn;
pub use rpath::rpath;
use script::Script;
pub use sys_crate::SysCrate;

impl Request {
    /// Finds and chooses the libraries, then tells Cargo how to link them, which cfgs to set and
    /// when to run the build script again.
    ///
    /// If an earlier `Request` or [`Kernels`](crate::Kernels) in this build script has chosen a
    /// library, this request gets the same copy. Its other libraries must be compatible with that
    /// copy.
    ///
    /// If the request fails, this method prints a report and ends the build script. Use
    /// [`try_run`](Self::try_run) to handle the failure yourself. On docs.rs, a missing library is
    /// not a failure. Nor is it under `RIGUP_KERNELS=skip`, but the program then does not link.
    pub fn run(self) -> Plan {
        let outcome = self.try_run().or_else(|error| excuse_if_skipped(&Host::real(), error));
        outcome.unwrap_or_else(|error| error.exit())
    }

    /// Does the same as [`run`](Self::run), but returns an error instead of ending the build
    /// script.
    ///
    /// ```no_run
    /// use rigup::{Library, Request};
    ///
    /// if let Err(error) = Request::new().require(Library::CUBLAS).try_run() {
    ///     eprintln!("building without cuBLAS: {error}");
    /// }
    /// ```
    ///
    /// If a required library is missing, nothing is linked. rigup asks Cargo to watch the places
    /// that it searched, so the build script normally runs again once the library is installed. On
    /// Windows, run `cargo clean` after installing it.
    ///
    /// # Errors
    ///
    /// - [`Missing`](crate::ErrorKind::Missing): a required library has no usable copy, or the
    ///   project has a `rigup.toml` whose libraries are not installed.
    /// - [`Input`](crate::ErrorKind::Input): an argument, a [`Record`](crate::Record), a `RIGUP_`
    ///   variable or a saved plan is invalid. Linking also gives this error outside a build script,
    ///   when a program that is built with `crt-static` needs a shared library, and when a BLAS has
    ///   64-bit integers and the request does not allow for that.
    /// - [`Build`](crate::ErrorKind::Build): a tool that is needed for linking fails, or a file
    ///   cannot be read or written.
    pub fn try_run(self) -> Result<Plan, Error> {
        let host = Host::real();
        // The script may go on after any failure, and the crate may then test these cfgs.
        cargo::declare_cfgs(Library::all())?;
        let mut script = Script::current();
        let request = script.constrain(&host, self.clone());
        let outcome = request.plan(&host).and_then(|plan| apply(&host, &request, plan));
        outcome.iter().for_each(|plan| script.record(&host, &self, plan));
        let watched = watch::watch(&host);
        outcome.and_then(|plan| watched.map(|()| before_user_code(plan)))
    }

    /// Finds and chooses the libraries, but links nothing and prints nothing for Cargo.
    ///
    /// ```
    /// use rigup::{Library, Request};
    ///
    /// let plan = Request::new().optional(Library::MKL).resolve()?;
    /// println!("{}", plan.explain(Library::MKL));
    /// # Ok::<(), rigup::Error>(())
    /// ```
    ///
    /// This method also works outside a build script. It keeps to the copies that earlier calls
    /// have chosen, but later calls do not have to keep to its result.
    ///
    /// # Errors
    ///
    /// - [`Missing`](crate::ErrorKind::Missing): a required library has no usable copy, or the
    ///   project has a `rigup.toml` whose libraries are not installed.
    /// - [`Input`](crate::ErrorKind::Input): an argument, a [`Record`](crate::Record), a `RIGUP_`
    ///   variable or a saved plan is invalid.
    pub fn resolve(self) -> Result<Plan, Error> {
        let host = Host::real();
        let request = Script::current().constrain(&host, self);
        request.plan(&host)?.check_required().map(before_user_code)
    }

    /// Makes the plan. Required libraries may be missing from it.
    pub(crate) fn plan(&self, host: &Host) -> Result<Plan, Error> {
        // Editors and terminals have different `PATH`s, so it is a trigger only where it has a say.
        let is_command = |name: &&str| host.path_var(name).is_some_and(|path| !host.is_file(&path));
        let looked_for_nvcc = |plan: &Plan| {
            plan.has(Library::CUDA) && Library::NVCC.record().places.pins.iter().any(is_command)
        };
        let is_settled = |plan: &Result<Plan, _>| {
            plan.as_ref().is_ok_and(|plan| plan.is_pinned() && !looked_for_nvcc(plan))
        };
        host.without_trigger_if("PATH", || self.search(host), is_settled)
    }

    fn search(&self, host: &Host) -> Result<Plan, Error> {
        let mut config = Config::read(host, self)?;
        let saved_plan = host.path_var("RIGUP_PLAN");
        let mut context = SearchContext::new(host, config.target.clone());
        if saved_plan.is_none() && config.target.takes_installs(host) && !host.is_docs_rs() {
            let installs = ProjectInstalls::for_target(host, &config.target)?;
            config.leave_out(host, &installs.left_out);
            context = context.in_project(installs);
        }
        let search = || resolve(&config, &discover(&context, &config));
        let for_host = host.path_var(HOST_RUN_VARIABLE).filter(|_| config.target.is_native(host));
        let mut plan = match (saved_plan, for_host.or_else(|| host.path_var(RUN_VARIABLE))) {
            (Some(file), _) => saved::load(host, &file, &config)?,
            (None, Some(tree)) => match saved::load_from_run(host, &tree, &config)? {
                Some(given) => complete(given, search),
                None => search(),
            },
            (None, None) => search(),
        };
        if config.is_extension {
            check_extension(&plan)?;
        }
        plan.add_supporting_files(&context);
        plan.warnings.extend(host.take_warnings());
        Ok(plan)
    }
}

/// Under `RIGUP_KERNELS=skip`, a crate can be checked without its libraries. Returns as much of the plan as
/// there is, or else `error`.
fn excuse_if_skipped(host: &Host, error: Error) -> Result<Plan, Error> {
    if error.kind() != ErrorKind::Missing || Mode::current(host)? != Mode::Skip {
        return Err(error);
    }
    mode::forbid_linking(host, error.summary())?;
    Ok(error.plan().cloned().unwrap_or_else(|| Plan::empty(Target::current(host))))
}

pub(crate) fn inherited() -> Result<Plan, Error> {
    metadata::inherited(&Host::real()).map(before_user_code)
}

/// The plan that `rigup run` gave, with whatever else a search finds, such as a user's own record. The
/// variables of `rigup run` keep that search to the same toolkit and OpenMP runtime.
fn complete(given: Plan, search: impl FnOnce() -> Plan) -> Plan {
    if given.missing.is_empty() {
        return given;
    }
    let mut plan = search();
    plan.found.retain(|found| !given.has(found.library));
    plan.extend(&given);
    plan
}

/// Prints everything that follows from the plan, apart from the rerun triggers.
fn apply(host: &Host, request: &Request, plan: Plan) -> Result<Plan, Error> {
    // This adds the cfgs of the user's own records.
    let missing = plan.missing().map(|(library, _)| library);
    cargo::declare_cfgs(plan.libraries().into_iter().chain(missing))?;
    check_width(request, &plan)?;
    let plan = onednn::build_from_source(host, plan.check_required_unless_docs(host)?)?;
    cargo::link::link(host, &plan, &plan.libraries())?;
    cargo::set_cfgs(&plan)?;
    plan.warnings().for_each(directives::warn);
    metadata::pass_on(&plan)?;
    Ok(plan)
}

/// A Python extension shares its process with packages that load GCC's runtime, as PyTorch does.
fn check_extension(plan: &Plan) -> Result<(), Error> {
    let threading = plan.get(Library::MKL).and_then(Found::threading);
    if threading == Some(Threading::Intel) && plan.target.os() == Os::Elf {
        return Err(Error::input(
            "a Python extension cannot use MKL's `intel` threading, which gives wrong results once another package has loaded libgomp\n  help: build without RIGUP_MKL_THREADING=intel, and without a plan that was saved with it; the default also runs on Intel's OpenMP runtime",
        ));
    }
    Ok(())
}

/// Refuses 64-bit integers for code that has not said that it can pass them. They may come from a
/// variable, from a saved plan or from `rigup run`.
pub(crate) fn check_width(request: &Request, plan: &Plan) -> Result<(), Error> {
    match plan.found().find(|found| found.interface() == Some(Interface::Ilp64)) {
        Some(wide) if !request.takes_wide_integers() => Err(Error::input(format!(
            "{} would take 64-bit integers, and this crate has not said that it can pass them\n  help: build without RIGUP_BLAS_INTERFACE=ilp64, and without a plan that was saved with it\n  help: or, if the crate's code follows `Found::interface`, add `.any_interface()` to its request",
            wide.library
        ))),
        _ => Ok(()),
    }
}

/// Does what has to happen before the script gets its plan, and perhaps starts threads with it.
fn before_user_code(plan: Plan) -> Plan {
    #[cfg(feature = "bindgen")]
    crate::bindings::generator::libclang::preload();
    plan
}
