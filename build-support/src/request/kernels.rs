//! The methods that compile kernels. They make the plan, and leave the rest to the `nvcc` module.

use crate::cargo::{directives, metadata, watch};
use crate::catalog::Library;
use crate::config::Request;
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::{Arch, Batch, Kernels, batch};
use crate::plan::Plan;
use crate::text::show;

impl Kernels {
    /// The architectures that this builder will compile for, oldest first. There is at least one.
    ///
    /// They come from [`archs`](Self::archs); else from `RIGUP_CUDA_ARCHS`, `CUDAARCHS`,
    /// `TORCH_CUDA_ARCH_LIST` or `CUDA_COMPUTE_CAP`; else from the GPUs of this machine; else they
    /// are one for each generation from Turing on.
    #[must_use]
    pub fn resolved_archs(&self) -> Vec<Arch> {
        let host = Host::real();
        batch::resolved_archs(&host, self, |kernels| plan(&host, &kernels.libraries))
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
        let outcome = self.build(&host, |kernels| plan(&host, &kernels.libraries));
        // A script may go on without its kernels. A source that failed left no list of what it
        // includes, so that script runs on every build, as it does when a watched file is missing.
        if outcome.as_ref().is_err_and(|error| error.kind() == crate::error::ErrorKind::Build) {
            directives::emit_path(
                "rerun-if-changed",
                "",
                &directives::folder(&host, "failed")?.join("never-written"),
            )?;
        }
        watch::watch(&host)?;
        outcome
    }
}

/// The plan that has nvcc and `libraries`, with the toolkit that the program already links, if any.
fn plan(host: &Host, libraries: &[Library]) -> Result<Plan, Error> {
    let wanted = || libraries.iter().copied().chain([Library::NVCC]);
    let mut known = metadata::own_plans().clone();
    known.extend(metadata::passed_on(host, "RIGUP_")?);
    if let Some(plan) = known.iter().find(|plan| wanted().all(|library| plan.has(library))) {
        return Ok(plan.clone());
    }
    let toolkit = known.iter().find_map(|plan| plan.get(Library::CUDA));
    let mut request = wanted().fold(Request::new(), |request, library| {
        request.require_for(library, "to compile CUDA sources")
    });
    if let Some(version) = toolkit.and_then(|toolkit| toolkit.version) {
        request = request.version(Library::CUDA, version.to_string());
    }
    let plan = request.plan(host)?.check_required()?;
    plan.warnings().for_each(directives::warn);
    match toolkit.zip(plan.get(Library::CUDA)) {
        Some((linked, own)) if host.real_path(&linked.root) != host.real_path(&own.root) => {
            Err(Error::input(format!(
                "the program links the toolkit in {}, and its kernels would use the one in {}; set CUDA_HOME to the one to use",
                show(&linked.root),
                show(&own.root)
            )))
        }
        _ => Ok(plan),
    }
}
