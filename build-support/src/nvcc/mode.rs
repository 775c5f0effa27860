//! Whether kernels are compiled, and how well.

use crate::cargo::{directives, store};
use crate::error::Error;
use crate::host::Host;
use crate::host::setting::choice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Optimized,
    /// Kernels compile fast, and run slower.
    Quick,
    /// Nothing is compiled, and the crate can be checked but not linked.
    Skip,
    /// Nothing is compiled, because this is docs.rs.
    Docs,
}

impl Mode {
    pub(crate) fn current(host: &Host) -> Result<Self, Error> {
        if host.is_docs_rs() {
            return Ok(Self::Docs);
        }
        let words = [("optimized", Self::Optimized), ("quick", Self::Quick), ("skip", Self::Skip)];
        Ok(choice(host, "RIGUP_KERNELS", &words)?.map_or(Self::Optimized, |own| own.value))
    }

    /// Whether nvcc runs, and so has to be there.
    pub(crate) fn compiles(self) -> bool {
        matches!(self, Self::Optimized | Self::Quick)
    }
}

/// Makes the linker refuse any program that has this crate in it. `cargo check` links nothing. `lack` says
/// what the crate is built without.
pub(crate) fn forbid_linking(host: &Host, lack: &str) -> Result<(), Error> {
    // The linker's message is the name of the library that it cannot find.
    const LIBRARY: &str = "no_kernels_because_RIGUP_KERNELS_is_skip__unset_it_and_build_again";
    // `rigup store` sets the variable itself.
    if host.var(store::VARIABLE).is_none() {
        directives::warn(&format!(
            "RIGUP_KERNELS=skip is set, so this crate can be checked, but a program with it will not link: {lack}"
        ));
    }
    // The first reaches the crates that depend on this one, and the second its own programs.
    directives::emit("rustc-link-lib", LIBRARY)?;
    directives::emit("rustc-link-arg", LIBRARY)
}
