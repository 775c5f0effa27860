//! Saved plans: `rigup --save FILE` writes one, and `RIGUP_PLAN=FILE` uses it in place of a search.

use std::path::Path;

use crate::config::setting::Setting;
use crate::host::{FileError, Host};
use crate::loader::elf;
use crate::text::show;

use super::{Found, Missing, Plan, format};
use crate::config::Settings;
use crate::{Error, Library};

const LARGEST: u64 = 16 << 20;

/// The plan as a file, with a stamp of each library and header by which to tell that it is stale.
#[cfg(feature = "probe")]
pub fn save(plan: &Plan) -> String {
    let (host, mut plan) = (Host::real(), plan.clone());
    for found in &mut plan.found {
        found.stamps = stamped_files(found)
            .into_iter()
            .filter_map(|file| Some((stamp(&host, &file).ok()?, file)))
            .collect::<Vec<_>>();
    }
    // Warnings and rejections are about the machine that searched.
    (plan.warnings, plan.search_logs) = Default::default();
    format::write(&plan)
}

#[cfg(feature = "probe")]
fn stamped_files(found: &Found) -> Vec<std::path::PathBuf> {
    let record = found.library.record();
    let version_headers = record.version.iter().filter_map(|source| source.header());
    let headers = record
        .headers
        .iter()
        .copied()
        .chain(version_headers)
        .filter_map(|name| Some(found.include_dirs.first()?.join(name)));
    found.files.iter().cloned().chain(headers).collect::<Vec<_>>()
}

/// The length, and a digest of the beginning, where a version or a build's identity is. Dates would
/// differ between two unpackings of one image.
fn stamp(host: &Host, file: &Path) -> Result<String, FileError> {
    let digest = crate::digest::digest(host.read_text(file, 64 << 10)?);
    Ok(format!("{}-{:016x}", host.file_len(file)?, digest as u64))
}

/// The part of the plan in `file` that `settings` asks for.
pub(crate) fn load(host: &Host, file: &Path, settings: &Settings) -> Result<Plan, Error> {
    let refuse = |reason: String| {
        Error::input(format!(
            "RIGUP_PLAN names {}, which cannot be used: {reason}\n  help: write it again with `rigup --save`, or unset RIGUP_PLAN",
            show(file)
        ))
    };
    let saved = host
        .read_text(file, LARGEST)
        .map_err(|error| error.to_string())
        .and_then(|text| format::read(&text))
        .map_err(refuse)?;
    if saved.target != settings.target {
        return Err(refuse(format!(
            "it is for {}, and the target is {}",
            saved.target(),
            settings.target.triple()
        )));
    }
    let mut asked = settings
        .requirements
        .iter()
        .filter(|(_, requirement)| requirement.asked)
        .map(|(&library, _)| library)
        .collect::<Vec<_>>();
    let mut plan =
        Plan { warnings: settings.warnings.clone(), ..Plan::empty(saved.target.clone()) };
    for &library in &asked {
        if let Some(reason) = objection(&saved, settings, library) {
            let help = vec![format!(
                "save a plan that has it: `rigup --save FILE {library}`, or unset RIGUP_PLAN"
            )];
            plan.absent.push(Missing {
                required: settings.requirements[&library].required.clone(),
                reason,
                help,
                ..Missing::blank(library)
            });
        }
    }
    asked.retain(|&library| plan.absent(library).is_none());
    for found in saved.with_needs(&asked) {
        check_fresh(host, found).map_err(|reason| refuse(format!("it is stale, as {reason}")))?;
        if let Some(by) = disagreement(host, settings, found) {
            return Err(refuse(format!("its {} was not saved as {by} asks", found.library)));
        }
        // The request's own record knows more than a name in a file does.
        let library = asked
            .iter()
            .copied()
            .find(|&library| library == found.library)
            .unwrap_or(found.library);
        plan.found.push(Found { library, stamps: Vec::new(), ..found.clone() });
    }
    Ok(plan)
}

fn objection(saved: &Plan, settings: &Settings, library: Library) -> Option<String> {
    let requirement = settings.requirements.get(&library)?;
    let Some(index) = saved.found.iter().position(|found| found.library == library) else {
        return requirement.off.clone().or(Some("the saved plan does not have it".to_owned()));
    };
    let (found, later) = (&saved.found[index], &saved.found[index..]);
    let unmet = requirement
        .versions
        .iter()
        .find(|bound| !found.version.is_some_and(|version| bound.value.accepts(version)));
    let unmet = unmet.map(|bound| {
        format!("{} asks for {}, and the saved plan has another version", bound.by, bound.value)
    });
    let need = || {
        // A library comes after its needs, so an edited file cannot lead in a circle.
        let mut needs =
            found.needs.iter().filter(|&&need| later.iter().all(|other| other.library != need));
        needs.find_map(|&need| {
            Some(format!("it needs {need}: {}", objection(saved, settings, need)?))
        })
    };
    requirement.off.clone().or(unmet).or_else(need)
}

/// The setting that `found` goes against. A saved plan is not changed, and no setting is ignored.
fn disagreement(host: &Host, settings: &Settings, found: &Found) -> Option<String> {
    fn unless<T>(chosen: Option<&Setting<T>>, holds: impl Fn(&T) -> bool) -> Option<String> {
        chosen.filter(|chosen| !holds(&chosen.value)).map(|chosen| chosen.by.clone())
    }
    let (cpu, requirement, record) =
        (&settings.cpu, settings.requirements.get(&found.library), found.library.record());
    let is = |key: &str, value: &str| found.detail(key).is_none_or(|saved| saved == value);
    let has_say = found.is_linked() && !record.never_static && found.library != Library::OPENMP;
    let width = if found.detail("threading").is_some() { &cpu.mkl_ilp64 } else { &cpu.ilp64 };
    let exports = |symbol: &&String| {
        found
            .files
            .iter()
            .flat_map(|file| elf::exports(host, file))
            .flatten()
            .any(|export| export.name == **symbol)
    };
    unless(requirement.and_then(|requirement| requirement.link.as_ref()), |&link| {
        link == found.link || !has_say
    })
    .or(unless(cpu.threading.as_ref(), |threading| is("threading", threading.word())))
    .or(unless(width.as_ref(), |&wide| is("interface", if wide { "ilp64" } else { "lp64" })))
    .or(unless(cpu.provider.as_ref(), |&provider| {
        is("provider", if provider == Library::BLAS { "generic" } else { provider.name() })
    }))
    .or_else(|| {
        requirement?
            .symbols
            .iter()
            .find(|symbol| !exports(symbol))
            .map(|symbol| format!("the need for {symbol}"))
    })
}

fn check_fresh(host: &Host, found: &Found) -> Result<(), String> {
    if let Some(gone) =
        found.files.iter().chain(&found.include_dirs).find(|path| host.entry(path).is_err())
    {
        return Err(format!("{} is gone", show(gone)));
    }
    match found.stamps.iter().find(|(saved, file)| stamp(host, file).ok().as_ref() != Some(saved)) {
        Some((_, file)) => Err(format!("{} has changed", show(file))),
        None => Ok(()),
    }
}
