//! `rigup check`: compiles, links and runs a small program for each library of the plan.

mod nvcc;
mod programs;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rigup::host::{Host, compiler};
use rigup::tools::libclang;
use rigup::{Found, Library, Plan};

use crate::driver::{Gpu, gpus, release_of_number};
use crate::error::describe;
use crate::flags::flags;
use crate::output::{BAD, GOOD, Table, or_dash, print, warning};
use crate::process::run_tool;
use crate::query::Query;
use crate::report;

/// A linker lists every symbol of a library that is missing, after it has named that library.
const MOST_LINES: usize = 25;

const TIME_LIMIT: Duration = Duration::from_secs(120);

pub(crate) fn run(query: &Query) -> Result<()> {
    let plan = query.request().resolve()?;
    let scratch = crate::own_files::scratch_dir()?;
    let mut table = Table::new(&["library", "version", "result"]);
    let (mut failures, mut warnings, mut driver) = (Vec::new(), Vec::new(), None);
    for found in plan.found() {
        let needs_nvcc = [Library::NVCC, Library::CUTLASS].contains(&found.library());
        let outcome = if needs_nvcc && plan.has(Library::NVCC) {
            nvcc::check(&plan, found, scratch.path(), &mut warnings)
        } else {
            check_library(&plan, found, scratch.path())
        };
        if found.library() == Library::CUDA {
            driver = outcome.as_deref().ok().and_then(programs::driver_version);
        }
        let (library, version) = (found.library(), or_dash(found.version()));
        match outcome {
            Ok(output) => table.add(GOOD, &[&library, &version, &format!("ok: {output}")]),
            Err(error) => {
                table.add(BAD, &[&library, &version, &"FAILED"]);
                let text = describe(&error);
                let lines = Vec::from_iter(text.lines().take(MOST_LINES));
                failures.push(format!("{library}: {}", lines.join("\n")));
            }
        }
    }
    let mut text = match plan.found().next() {
        None => {
            "No library was found. `rigup explain` says where each was looked for.\n".to_owned()
        }
        Some(_) => table.text(),
    };
    if let Some(toolkit) = plan.get(Library::CUDA).and_then(Found::version) {
        text += &describe_gpus(toolkit, driver.unwrap_or(0), &mut warnings);
    }
    if !has_libclang() {
        warnings.push(
            "no libclang was found, which only the -sys crates need; `rigup install` in a project brings one, as does `pip install libclang`"
                .to_owned(),
        );
    }
    warnings.dedup();
    text.extend(warnings.iter().map(warning));
    print(&(text + &report::warnings(&plan)))?;
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}

fn check_library(plan: &Plan, found: &Found, dir: &Path) -> Result<String> {
    if found.detail("source").is_some() {
        return Ok("a source tree, which the build compiles".to_owned());
    }
    if plan.target().ends_with("-msvc") {
        bail!("`rigup check` cannot drive MSVC; build a crate to try this plan");
    }
    let flags = flags(plan, &[found.library()])?;
    let host = Host::real();
    let compiler = compiler::words(&host, &plan.target);
    // It is run in another folder.
    let program = host.which(&compiler[0]).unwrap_or_else(|| compiler[0].clone().into());
    fs_err::write(dir.join("check.c"), programs::source(found))?;
    let cc = |args: &[&str], flags: &[String]| {
        run_tool(
            Command::new(&program).args(&compiler[1..]).current_dir(dir).args(args).args(flags),
            TIME_LIMIT,
        )
    };
    cc(&["-c", "check.c"], &flags.compile)?;
    cc(&["check.o", "-o", "check"], &flags.link)?;
    match (found.detail("stub"), plan.target.is_native(&host)) {
        (Some(_), _) => Ok("links against the stub; no driver is installed".to_owned()),
        (_, false) => Ok("links; it is for another machine, so it was not run".to_owned()),
        _ => run_tool(&mut Command::new(dir.join("check")), TIME_LIMIT)
            .map(|output| output.lines().last().unwrap_or_default().to_owned()),
    }
}

fn has_libclang() -> bool {
    let host = Host::real();
    match host.path_var(libclang::VARIABLE) {
        Some(path) => libclang::is_at(&host, &path),
        None => !libclang::copies(&host).is_empty(),
    }
}

/// `driver` is the newest CUDA that the driver serves, as `major * 1000 + minor * 10`, or 0.
fn describe_gpus(toolkit: rigup::Version, driver: u32, warnings: &mut Vec<String>) -> String {
    let describe = |(index, Gpu { name, arch, driver })| {
        format!("GPU {index}: {name}, {arch:?}, driver {driver}\n")
    };
    let gpus: String = gpus().into_iter().enumerate().map(describe).collect();
    let fit = match release_of_number(driver) {
        None => "No driver answers, so programs build here and run elsewhere.".to_owned(),
        Some(serves) if serves.major() < toolkit.major() => {
            warnings.push(format!("programs built with CUDA {toolkit} will not run on this driver; update it, or set RIGUP_CUDA_VERSION={}", serves.major()));
            format!("The driver serves CUDA up to {serves}, which is too old.")
        }
        Some(serves) if serves < toolkit.release() => {
            warnings.push(format!("this driver cannot compile PTX from CUDA {toolkit}; embed a fatbin or a cubin, or update the driver"));
            format!(
                "The driver serves CUDA up to {serves}, so it runs this toolkit's machine code only."
            )
        }
        Some(serves) => format!("The driver serves CUDA up to {serves}, which fits the toolkit."),
    };
    format!("\n{}{fit}\n", if gpus.is_empty() { "nvidia-smi names no GPU.\n" } else { &gpus })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_toolkit_that_is_newer_than_the_driver_gets_a_warning() {
        for (driver, warning) in
            [(13_020, ""), (13_010, ""), (13_000, "cannot compile PTX"), (12_090, "will not run")]
        {
            let mut warnings = Vec::new();
            super::describe_gpus(rigup::Version::new(13, 1, 0), driver, &mut warnings);
            assert!(
                warnings.concat().contains(warning) && warnings.is_empty() == warning.is_empty(),
                "{driver}: {warnings:?}"
            );
        }
    }
}
