//! `rigup check`: compiles, links and runs a small program for each library of the plan.

mod programs;

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rigup::internal::{c_compiler, flags, nvcc_trial};
use rigup::{Arch, Found, Library, Plan};
use wait_timeout::ChildExt;

use crate::cli::Query;
use crate::report::{self, BAD, GOOD, HEADING, WARNING};
use crate::{Failure, print};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const QUESTION_TIME_LIMIT: Duration = Duration::from_secs(5);

pub(crate) fn run(query: &Query) -> Result<(), Failure> {
    let plan = query.request().resolve()?;
    let scratch = tempfile::tempdir().map_err(|error| {
        Failure::Unmet(format!("cannot make a temporary folder: {error}; set TMPDIR"))
    })?;
    let mut rows = vec![(HEADING, ["library", "version", "result"].map(str::to_owned))];
    let (mut failures, mut notes, mut driver) = (Vec::new(), Vec::new(), None);
    for found in plan.found() {
        let outcome = match found.library().name() {
            "nvcc" | "cutlass" if plan.has(Library::NVCC) => {
                check_nvcc(&plan, found, scratch.path(), &mut notes)
            }
            _ => check_library(&plan, found, scratch.path()),
        };
        if found.library() == Library::CUDA {
            driver = outcome
                .as_ref()
                .ok()
                .and_then(|words| words.split_once("driver ")?.1.parse::<u32>().ok());
        }
        let (style, result) = outcome
            .as_ref()
            .map_or((BAD, "FAILED".to_owned()), |words| (GOOD, format!("ok: {words}")));
        rows.push((
            style,
            [
                found.library().to_string(),
                found.version().map_or("-".to_owned(), |version| version.to_string()),
                result,
            ],
        ));
        failures.extend(outcome.err().map(|words| format!("{}: {words}", found.library())));
    }
    let mut text = match rows.len() {
        1 => "No library was found. `rigup explain` says where each was looked for.\n".to_owned(),
        _ => report::columns(&rows),
    };
    if let Some(toolkit) = plan.get(Library::CUDA).and_then(Found::version) {
        text += &describe_gpus(toolkit, driver.unwrap_or(0), &mut notes);
    }
    if !rigup::internal::has_libclang() {
        notes.push(
            "no libclang was found, which only the -sys crates need; pip install libclang"
                .to_owned(),
        );
    }
    notes.dedup();
    text.extend(notes.iter().map(|note| format!("{WARNING}warning{WARNING:#}: {note}\n")));
    print(&(text + &report::warnings(&plan)))?;
    if failures.is_empty() { Ok(()) } else { Err(Failure::Unmet(failures.join("\n"))) }
}

/// What the command printed, or that with how it failed.
fn output_of(command: &mut Command, limit: Duration) -> Result<String, String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let mut attempt = || {
        let mut log = tempfile::tempfile()?;
        let mut child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        let status = child.wait_timeout(limit)?;
        if status.is_none() {
            child.kill()?;
        }
        let mut bytes = Vec::new();
        log.rewind()?;
        log.take(1 << 16).read_to_end(&mut bytes)?;
        std::io::Result::Ok((status, String::from_utf8_lossy(&bytes).trim().to_owned()))
    };
    match attempt().map_err(|error| format!("cannot run {name}: {error}"))? {
        (Some(status), words) if status.success() => Ok(words),
        (Some(status), words) => {
            Err(format!("{name} failed ({status})\n  | {}", words.replace('\n', "\n  | ")))
        }
        (None, _) => Err(format!("{name} did not finish in {} s", limit.as_secs())),
    }
}

fn check_library(plan: &Plan, found: &Found, dir: &Path) -> Result<String, String> {
    if found.detail("source").is_some() {
        return Ok("a source tree, which the build compiles".to_owned());
    }
    if plan.target().ends_with("-msvc") {
        return Err("`rigup check` cannot drive MSVC; build a crate to try this plan".to_owned());
    }
    let flags = flags(plan, &[found.library()]).map_err(|error| error.to_string())?;
    let (compiler, runs_here) = c_compiler(plan);
    std::fs::write(dir.join("check.c"), programs::source(found))
        .map_err(|error| error.to_string())?;
    let cc = |args: &[&str], flags: &[String]| {
        output_of(
            Command::new(&compiler[0]).args(&compiler[1..]).current_dir(dir).args(args).args(flags),
            TIME_LIMIT,
        )
    };
    cc(&["-c", "check.c"], &flags.compile)?;
    cc(&["check.o", "-o", "check"], &flags.link)?;
    match (found.detail("stub"), runs_here) {
        (Some(_), _) => Ok("links against the stub; no driver is installed".to_owned()),
        (_, false) => Ok("links; it is for another machine, so it was not run".to_owned()),
        _ => output_of(&mut Command::new(dir.join("check")), TIME_LIMIT)
            .map(|words| words.lines().last().unwrap_or_default().to_owned()),
    }
}

fn check_nvcc(
    plan: &Plan,
    found: &Found,
    dir: &Path,
    notes: &mut Vec<String>,
) -> Result<String, String> {
    let header = if found.library() == Library::CUTLASS { "cutlass/cutlass.h" } else { "cmath" };
    let source =
        format!("#include <{header}>\n__global__ void kernel(float *x) {{ *x = expf(*x); }}\n");
    std::fs::write(dir.join("kernel.cu"), source).map_err(|error| error.to_string())?;
    let mut trial = nvcc_trial(plan, dir).map_err(|error| error.to_string())?;
    notes.append(&mut trial.warnings);
    output_of(&mut trial.command, TIME_LIMIT).map(|_| trial.summary)
}

/// `driver` is the newest CUDA that the driver serves, as `major * 1000 + minor * 10`, or 0.
fn describe_gpus(toolkit: rigup::Version, driver: u32, notes: &mut Vec<String>) -> String {
    let mut nvidia_smi = Command::new("nvidia-smi");
    let answer = output_of(
        nvidia_smi.args(["--query-gpu=compute_cap,name,driver_version", "--format=csv,noheader"]),
        QUESTION_TIME_LIMIT,
    );
    let describe = |(index, line): (usize, &str)| {
        let [arch, name, driver] = <[&str; 3]>::try_from(Vec::from_iter(line.split(", "))).ok()?;
        Some(format!("GPU {index}: {name}, {:?}, driver {driver}\n", arch.parse::<Arch>().ok()?))
    };
    let gpus: String =
        answer.unwrap_or_default().lines().enumerate().filter_map(describe).collect();
    let (major, minor) = (driver / 1000, driver % 1000 / 10);
    let fit = match (major, minor) {
        (0, _) => "No driver answers, so programs build here and run elsewhere.".to_owned(),
        _ if major < toolkit.major() => {
            notes.push(format!("programs built with CUDA {toolkit} will not run on this driver; update it, or set RIGUP_CUDA_VERSION={major}"));
            format!("The driver serves CUDA up to {major}.{minor}, which is too old.")
        }
        served if served < (toolkit.major(), toolkit.minor()) => {
            notes.push(format!("this driver cannot compile PTX from CUDA {toolkit}; embed a fatbin or a cubin, or update the driver"));
            format!(
                "The driver serves CUDA up to {major}.{minor}, so it runs this toolkit's machine code only."
            )
        }
        _ => format!("The driver serves CUDA up to {major}.{minor}, which fits the toolkit."),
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
            let mut notes = Vec::new();
            super::describe_gpus(rigup::Version::new(13, 1, 0), driver, &mut notes);
            assert!(
                notes.concat().contains(warning) && notes.is_empty() == warning.is_empty(),
                "{driver}: {notes:?}"
            );
        }
    }
}
