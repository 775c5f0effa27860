//! Tries a plan's nvcc outside a build, for `rigup check`.

use std::path::Path;
use std::process::Command;

use super::Kernels;
use super::command::{Form, Recipe};
use super::toolchain::Toolchain;
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::quote;
use crate::plan::Plan;

/// How a build would compile a kernel here.
pub struct NvccTrial {
    /// Compiles `kernel.cu` to `kernel.o` in the folder that was given.
    pub command: Command,
    /// The host compiler and the architectures, in words.
    pub summary: String,
    /// What a build would warn of.
    pub warnings: Vec<String>,
}

/// Chooses the host compiler and the architectures as a build would. `dir` is a scratch folder.
///
/// # Errors
///
/// No host compiler fits, or a variable asks for an architecture that nvcc lacks.
pub fn nvcc_trial(plan: &Plan, dir: &Path) -> Result<NvccTrial, Error> {
    let (host, kernels, mut warnings) = (Host::real(), Kernels::new(), Vec::new());
    quote::path(dir)?;
    let toolchain = Toolchain::new(&host, plan.clone(), &kernels, dir, &mut warnings)?;
    let codes = toolchain.support(&host)?.choose(&[], &mut warnings)?;
    let recipe = Recipe {
        host: &host,
        toolchain: &toolchain,
        crate_dir: dir,
        form: Form::Object,
        wants_declarations: false,
    };
    let mut command = toolchain.nvcc.command();
    command
        .current_dir(dir)
        .args(recipe.arguments(&[&kernels.options], &codes, &mut warnings)?)
        .args(["kernel.cu", "-o", "kernel.o"]);
    let compiler = toolchain
        .compiler
        .path
        .as_deref()
        .map_or("its own host compiler".to_owned(), crate::text::show);
    let archs: Vec<String> = codes.iter().map(|code| format!("{:?}", code.arch)).collect();
    Ok(NvccTrial {
        command,
        summary: format!("compiles with {compiler} for {}", archs.join(" ")),
        warnings,
    })
}
