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
    /// The architectures that this builder will compile for, oldest first. The list is empty only if
    /// none meets the condition of [`only_for`](Self::only_for).
    ///
    /// They come from [`archs`](Self::archs); else from `RIGUP_CUDA_ARCHS`, `CUDAARCHS`,
    /// `TORCH_CUDA_ARCH_LIST` or `CUDA_COMPUTE_CAP`; else from the GPUs of this machine; else they
    /// are one for each generation from Turing on.
    ///
    /// ```no_run
    /// let marlin = rigup::Kernels::new().dir("cuda/marlin").only_for(">=80");
    /// if marlin.resolved_archs().is_empty() {
    ///     println!("cargo::warning=Marlin needs Ampere, so it is left out");
    /// }
    /// marlin.archive("marlin");
    /// ```
    #[must_use]
    pub fn resolved_archs(&self) -> Vec<Arch> {
        let host = Host::real();
        // The script may go on to add libraries that call for another toolkit, so nothing is fixed yet.
        let mut script = Script::current().clone();
        batch::resolved_archs(&host, self, || plan(&host, &mut script, [self]))
            .unwrap_or_else(|error| error.exit())
    }

    /// The toolkit, the nvcc and the libraries that this builder compiles with.
    ///
    /// A build script has one plan, so the answer is the same before and after compiling. If a
    /// library is missing, the script ends with a report, except on docs.rs and under
    /// `RIGUP_KERNELS=skip`.
    ///
    /// ```no_run
    /// use rigup::{Kernels, Library};
    ///
    /// let kernels = Kernels::new().dir("cuda").library(Library::CUTLASS);
    /// let cutlass = kernels.resolved_plan().get(Library::CUTLASS).and_then(|found| found.version());
    /// if cutlass.is_some_and(|version| version.major() >= 4) {
    ///     println!("cargo::rustc-cfg=cutlass_4");
    /// }
    /// kernels.archive("attention");
    /// ```
    #[must_use]
    pub fn resolved_plan(&self) -> Plan {
        let host = Host::real();
        let plan = plan(&host, &mut Script::current(), [self]);
        plan.and_then(|plan| watch::watch(&host).map(|()| plan))
            .unwrap_or_else(|error| error.exit())
    }

    /// Compiles a static library, and links it with the CUDA and C++ runtimes.
    pub fn archive(self, name: &str) {
        Batch::new().archive(self, name).run();
    }

    /// Compiles to PTX for the oldest architecture, and writes `OUT_DIR/FILE` with a `&str`
    /// constant for each source: `src/rms-norm.cu` gives `RMS_NORM`. Nothing is linked.
    pub fn ptx(self, file: &str) {
        Batch::new().ptx(self, file).run();
    }

    /// Like [`ptx`](Self::ptx), but each constant is a `&[u8]` with code for every architecture.
    pub fn fatbin(self, file: &str) {
        Batch::new().fatbin(self, file).run();
    }

    /// Like [`ptx`](Self::ptx), but each constant is a `&[u8]` of machine code for one architecture.
    pub fn cubin(self, file: &str) {
        Batch::new().cubin(self, file).run();
    }
}

impl Batch {
    /// Compiles everything. A failure ends the build script with a report.
    pub fn run(self) {
        self.try_run().unwrap_or_else(|error| error.exit());
    }

    /// Compiles everything, and returns a failure.
    ///
    /// # Errors
    ///
    /// There is no nvcc or no host compiler, an option makes no sense, or a source does not compile.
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
