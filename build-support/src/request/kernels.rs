//! The methods that compile kernels. They make the plan, and leave the rest to the `nvcc` module.

use super::script::{self, Script};
use crate::cargo::{directives, metadata, watch};
use crate::catalog::Library;
use crate::config::{Chooser, Request};
use crate::error::{Error, ErrorKind};
use crate::host::Host;
use crate::nvcc::mode::Mode;
use crate::nvcc::{Arch, Batch, Kernels, batch};
use crate::plan::Plan;

impl Kernels {
    /// Returns the architectures that this builder will compile for, oldest first.
    ///
    /// ```no_run
    /// let marlin = rigup::Kernels::new().dir("cuda/marlin").only_for(">=80");
    /// if marlin.resolved_archs().is_empty() {
    ///     println!("cargo::warning=Marlin needs Ampere, so it is left out");
    /// }
    /// marlin.archive("marlin");
    /// ```
    ///
    /// rigup takes them from the first of these that gives an answer:
    ///
    /// - the list that you gave to [`archs`](Self::archs);
    /// - `RIGUP_CUDA_ARCHS`, `CUDAARCHS`, `TORCH_CUDA_ARCH_LIST` or `CUDA_COMPUTE_CAP`;
    /// - the GPUs of this machine;
    /// - a default list, which covers each generation from Turing on.
    ///
    /// The result is empty only if none of them meets the condition of
    /// [`only_for`](Self::only_for). If nobody named the architectures, a source that has code of
    /// its own for another GPU, as under `#if __CUDA_ARCH__ >= 890`, is compiled for that one too.
    ///
    /// On failure, this method prints a report and ends the build script. That happens, for
    /// example, if nvcc is missing or does not support an architecture that was asked for.
    #[must_use]
    pub fn resolved_archs(&self) -> Vec<Arch> {
        let host = Host::real();
        // The script may go on to add libraries that call for another toolkit, so nothing is fixed yet.
        let mut script = Script::current().clone();
        batch::resolved_archs(&host, self, || plan(&host, &mut script, [self]))
            .unwrap_or_else(|error| error.exit())
    }

    /// Returns the plan with the toolkit, the nvcc and the libraries that this builder compiles
    /// with.
    ///
    /// ```no_run
    /// use rigup::{Kernels, Library};
    ///
    /// let kernels = Kernels::new().dir("cuda").library(Library::CUTLASS);
    /// let plan = kernels.resolved_plan();
    /// if let Some(version) = plan.get(Library::CUTLASS).and_then(|cutlass| cutlass.version()) {
    ///     println!("cargo::rustc-env=CUTLASS_VERSION={version}");
    /// }
    /// kernels.archive("attention");
    /// ```
    ///
    /// Later calls in the build script get the same copies, so the answer is the same before and
    /// after compiling.
    ///
    /// If a library is missing, or if an argument or a variable is invalid, this method prints a
    /// report and ends the build script. On docs.rs and under `RIGUP_KERNELS=skip`, a missing
    /// library is only absent from the plan.
    #[must_use]
    pub fn resolved_plan(&self) -> Plan {
        let host = Host::real();
        let plan = plan(&host, &mut Script::current(), [self]);
        plan.and_then(|plan| watch::watch(&host).map(|()| plan))
            .unwrap_or_else(|error| error.exit())
    }

    /// Compiles the sources into a static library called `name`, and tells Cargo to link it
    /// together with the CUDA and C++ runtimes.
    ///
    /// On failure, this method prints a report and ends the build script. [`Batch::try_run`] lists
    /// the causes.
    pub fn archive(self, name: &str) {
        Batch::new().archive(self, name).run();
    }

    /// Compiles each source to PTX for the oldest architecture, and writes a Rust file called
    /// `file` into `OUT_DIR`.
    ///
    /// The file has a `&str` constant for each source, so `src/rms-norm.cu` becomes `RMS_NORM`.
    /// Nothing is linked. Prefer [`fatbin`](Self::fatbin) if you can, because a driver that is
    /// older than the toolkit cannot compile the PTX.
    ///
    /// On failure, this method prints a report and ends the build script. It fails if a source has
    /// different code for two of the build's architectures, as under `#if __CUDA_ARCH__ >= 800`,
    /// and for the causes that [`Batch::try_run`] lists.
    pub fn ptx(self, file: &str) {
        Batch::new().ptx(self, file).run();
    }

    /// Compiles each source to a fatbin, which has code for all of the build's architectures, and
    /// writes a Rust file called `file` into `OUT_DIR`.
    ///
    /// ```no_run
    /// rigup::Kernels::new().file("src/rms-norm.cu").fatbin("kernels.rs");
    /// ```
    ///
    /// Include the file with `include!(concat!(env!("OUT_DIR"), "/kernels.rs"))`. It has a `&[u8]`
    /// constant for each source, which here is `RMS_NORM`. Nothing is linked.
    ///
    /// If `rigup store` has put fatbins of these very sources and options into the crate, and they
    /// cover the GPUs of the build, rigup takes those and needs no toolkit.
    ///
    /// On failure, this method prints a report and ends the build script. [`Batch::try_run`] lists
    /// the causes.
    pub fn fatbin(self, file: &str) {
        Batch::new().fatbin(self, file).run();
    }

    /// Does the same as [`fatbin`](Self::fatbin), but each `&[u8]` constant holds machine code for
    /// exactly one architecture.
    ///
    /// On failure, this method prints a report and ends the build script. It fails if a source has
    /// several architectures, and for the causes that [`Batch::try_run`] lists.
    pub fn cubin(self, file: &str) {
        Batch::new().cubin(self, file).run();
    }
}

impl Batch {
    /// Compiles the sources of all builders, and writes their outputs.
    ///
    /// On failure, this method prints a report and ends the build script. Use
    /// [`try_run`](Self::try_run) to handle the failure yourself.
    pub fn run(self) {
        self.try_run().unwrap_or_else(|error| error.exit());
    }

    /// Does the same as [`run`](Self::run), but returns an error instead of ending the build
    /// script.
    ///
    /// ```no_run
    /// use rigup::{Batch, Kernels};
    ///
    /// if let Err(error) = Batch::new().archive(Kernels::new().dir("cuda"), "gpu").try_run() {
    ///     eprintln!("building without kernels: {error}");
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Missing`](ErrorKind::Missing): nvcc or a required library was not found, or there is no
    ///   host compiler that nvcc accepts.
    /// - [`Input`](ErrorKind::Input): a builder has no sources, a source does not exist, two
    ///   outputs have the same name, nvcc does not support an architecture, an option or a variable
    ///   is invalid, or the caller is not a build script.
    /// - [`Build`](ErrorKind::Build): a source does not compile or needs more architectures than
    ///   its output holds, another tool fails, or a file cannot be read or written.
    pub fn try_run(self) -> Result<(), Error> {
        let host = Host::real();
        let outcome = self.build(&host, |builders| {
            let mut script = Script::current();
            // The libraries of all builders are chosen together, so that their order does not matter.
            plan(&host, &mut script, builders.iter().copied())?;
            builders.iter().map(|&kernels| plan(&host, &mut script, [kernels])).collect()
        });
        // A script may go on without its kernels. What a failed source includes is not known, so
        // there is nothing to watch.
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Build) {
            watch::always_rerun(&host)?;
        }
        watch::watch(&host)?;
        outcome
    }
}

/// A request for nvcc and for the libraries of `builders`, within all their bounds.
fn request<'a>(builders: impl IntoIterator<Item = &'a Kernels>) -> (Request, Vec<Library>) {
    let (mut request, mut wanted) = (Request::new(), vec![Library::NVCC]);
    for kernels in builders {
        wanted.extend(&kernels.libraries);
        request.versions.extend(kernels.versions.iter().cloned());
    }
    let require =
        |request: Request, &library| request.require_for(library, "to compile CUDA sources");
    (wanted.iter().fold(request, require), wanted)
}

/// The plan for `builders`, which is then binding for the rest of `script`.
///
/// It has the toolkit that the program's dependencies link. Their other libraries are not binding,
/// because two crates may need different releases of a header library such as CUTLASS.
fn plan<'a>(
    host: &Host,
    script: &mut Script,
    builders: impl IntoIterator<Item = &'a Kernels>,
) -> Result<Plan, Error> {
    let (own_request, wanted) = request(builders);
    let mut request = script.constrain(host, own_request.clone());
    let inherited = metadata::passed_on(host, "RIGUP_")?;
    let toolkit = inherited.iter().find_map(|plan| plan.get(Library::CUDA));
    if !request.fixed.iter().any(|fixed| fixed.library == Library::CUDA) {
        request.fixed.extend(toolkit.map(|toolkit| script::fix(toolkit, Chooser::Dependency)));
    }
    let serves = |plan: &Plan| {
        wanted.iter().all(|&library| plan.has(library)) && script::satisfies(plan, &request)
    };
    let known = metadata::own_plans().clone().into_iter().chain(inherited).find(serves);
    let plan = match known {
        Some(plan) => plan,
        None => {
            let plan = request.plan(host)?;
            let plan = if Mode::current(host)?.compiles() { plan.check_required()? } else { plan };
            plan.warnings().for_each(directives::warn);
            plan
        }
    };
    script.record(host, &own_request, &plan.subset(&wanted));
    Ok(plan)
}
