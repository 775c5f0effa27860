//! A plan as the arguments of a C compiler, for builds outside Cargo.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::host::target::Os;

use crate::cargo::loads::Walk;
use crate::cargo::rpath::run_path;
use crate::config::LinkMode;
use crate::discover::roots::SearchContext;
use crate::{Error, Library, Plan};

/// What another build tool needs in order to use a plan.
pub struct Flags {
    /// Arguments for compiling.
    pub compile: Vec<String>,
    /// Arguments for linking, run path included.
    pub link: Vec<String>,
    /// The folders that the loader must be told.
    pub run_path: Vec<PathBuf>,
    /// CMake variables, with their values.
    pub cmake: Vec<(String, String)>,
}

/// The flags for `libraries` and all that they need.
///
/// # Errors
///
/// A file of the plan can no longer be read.
pub fn flags(plan: &Plan, libraries: &[Library]) -> Result<Flags, Error> {
    let (host, text) = (Host::real(), |path: &Path| path.to_string_lossy().into_owned());
    let mut plan =
        Plan { found: plan.with_needs(libraries).into_iter().cloned().collect(), ..plan.clone() };
    // Import stubs are Cargo's way. Here a run path does the same job.
    plan.found
        .iter_mut()
        .filter(|found| found.link == LinkMode::Pinned)
        .for_each(|found| found.link = LinkMode::Shared);

    let include_path = plan.include_path(&SearchContext::new(&host, plan.target.clone()));
    let mut compile: Vec<String> =
        include_path.iter().map(|dir| format!("-I{}", text(dir))).collect();
    compile.extend(plan.defines().map(|define| format!("-D{define}")));
    if plan.has(Library::OPENMP) {
        compile.extend(plan.openmp_flags().iter().map(|&flag| flag.to_owned()));
    }

    let linked = || plan.found.iter().rev().filter(|found| found.is_linked());
    let run_path = run_path(&host, std::slice::from_ref(&plan))?;
    let mut link: Vec<String> = Vec::new();
    if plan.target.os() != Os::Elf {
        link.extend(linked().flat_map(|found| &found.files).map(|file| text(file)));
    } else if linked().next().is_some() {
        let loads = Walk::new(&host, &plan).through(libraries)?;
        let archives: Vec<String> = linked()
            .filter(|found| found.link == LinkMode::Static)
            .flat_map(|found| &found.files)
            .map(|file| text(file))
            .collect();
        if !archives.is_empty() {
            link =
                [&["-Wl,--start-group".to_owned()], &archives[..], &["-Wl,--end-group".to_owned()]]
                    .concat();
        }
        link.push("-Wl,--push-state,--no-as-needed".to_owned());
        link.extend(loads.files.iter().rev().map(|load| text(&load.path)));
        link.extend(loads.system_libs.iter().map(|name| format!("-l:{name}")));
        link.extend(
            ["-lm", "-ldl", "-lrt", "-lpthread", "-Wl,--pop-state", "-Wl,--disable-new-dtags"]
                .map(str::to_owned),
        );
    }
    for dir in run_path.iter().filter(|_| plan.target.os() != Os::Windows) {
        link.extend(["-Xlinker", "-rpath", "-Xlinker", &text(dir)].map(str::to_owned));
    }
    Ok(Flags { compile, link, run_path, cmake: plan.cmake_variables() })
}
