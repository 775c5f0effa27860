//! Saved plans. `rigup --save FILE` writes one, and `RIGUP_PLAN=FILE` uses it in place of a search.
//! `rigup run` saves one too, for the build scripts of its command.

use std::io;
use std::path::Path;

use super::{Found, Missing, Plan, format};
use crate::catalog::{Library, Role};
use crate::config::Config;
use crate::digest::digest;
use crate::error::Error;
use crate::host::elf;
use crate::host::project::RUN_VARIABLE;
use crate::host::setting::Setting;
use crate::host::{FileError, Host};
use crate::text::show;

const LARGEST: u64 = 16 << 20;
const STAMPED_LEN: u64 = 64 << 10;
pub const RUN_FILE: &str = "plan";

/// The file's length, and a hash of its beginning, where a version or a build ID is. Its date is
/// left out, because that differs between two unpackings of one container image.
pub fn stamp(host: &Host, file: &Path) -> Result<String, FileError> {
    Ok(stamp_of(host.file_len(file)?, &host.read(file, STAMPED_LEN)?))
}

fn stamp_of(len: u64, start: &[u8]) -> String {
    format!("{len}-{:016x}", digest(start) as u64)
}

/// In a plan that release 0.1.0 saved, the hash is that of the file's beginning as text.
fn has_stamp(host: &Host, file: &Path, saved: &str) -> Result<bool, FileError> {
    Ok(saved == stamp(host, file)?
        || saved == stamp_of(host.file_len(file)?, host.read_text(file, STAMPED_LEN)?.as_bytes()))
}

/// The part of the plan in `file` that `config` asks for.
pub(crate) fn load(host: &Host, file: &Path, config: &Config) -> Result<Plan, Error> {
    let refuse = |reason: String| {
        Error::input(format!(
            "RIGUP_PLAN names {}, which cannot be used: {reason}\n  help: write it again with `rigup --save`, or unset RIGUP_PLAN",
            show(file)
        ))
    };
    select(host, &read(host, file, refuse)?, config).map_err(refuse)
}

/// The part of the plan of `rigup run` that `config` asks for. `None` if that plan does not apply,
/// because the target is another or the user has since named another copy of a library.
pub(crate) fn load_from_run(
    host: &Host,
    tree: &Path,
    config: &Config,
) -> Result<Option<Plan>, Error> {
    let refuse = |reason: String| {
        Error::input(format!(
            "the plan of `rigup run` in {} cannot be used: {reason}\n  help: set variables before `rigup run` or `rigup env --run`, and run that again from a new shell",
            show(tree)
        ))
    };
    let saved = read(host, &tree.join(RUN_FILE), refuse)?;
    if saved.target != config.target || saved.found().any(|found| is_overruled(host, tree, found)) {
        return Ok(None);
    }
    select(host, &saved, config).map(Some).map_err(refuse)
}

/// Whether the strongest variable that says where a library is names neither the tree nor this copy.
fn is_overruled(host: &Host, tree: &Path, found: &Found) -> bool {
    let own = format!("RIGUP_{}_ROOT", found.library.upper());
    let mut names = [&*own].into_iter().chain(found.record().places.pins.iter().copied());
    names.find_map(|name| host.path_var(name)).is_some_and(|named| {
        // A variable for nvcc may have other words around the path.
        let is_in = |tree: &Path| named.to_string_lossy().contains(&*tree.to_string_lossy());
        // In a cross build the variables lead to the target's tree, in every build script.
        let is_in_tree = is_in(tree) || host.path_var(RUN_VARIABLE).is_some_and(|own| is_in(&own));
        let (named, root) = (host.real_path(&named), host.real_path(&found.root));
        !is_in_tree && !named.starts_with(&root) && !root.starts_with(&named)
    })
}

fn read(host: &Host, file: &Path, refuse: impl Fn(String) -> Error) -> Result<Plan, Error> {
    let text = host
        .read_text(file, LARGEST)
        .map_err(|error| refuse(error.to_string()).with_source(io::Error::from(error)))?;
    format::read(&text).map_err(refuse)
}

/// What `config` asks for of `saved`, or the reason why that plan cannot be used.
fn select(host: &Host, saved: &Plan, config: &Config) -> Result<Plan, String> {
    if saved.target != config.target {
        return Err(format!(
            "it is for {}, and the target is {}",
            saved.target(),
            config.target.triple()
        ));
    }
    let mut plan = Plan { warnings: config.warnings.clone(), ..Plan::empty(saved.target.clone()) };
    let mut available = Vec::new();
    for (&library, requirement) in
        config.requirements.iter().filter(|(_, requirement)| requirement.asked)
    {
        let Some(reason) = why_unavailable(saved, config, library) else {
            available.push(library);
            continue;
        };
        let fix =
            format!("save a plan that has it: `rigup --save FILE {library}`, or unset RIGUP_PLAN");
        let required = requirement.required.clone();
        plan.missing.push(Missing { required, reason, fixes: vec![fix], ..Missing::new(library) });
    }
    for found in saved.with_needs(&available) {
        check_unchanged(host, found).map_err(|reason| format!("it is stale, as {reason}"))?;
        if let Some(setting) = contradicted_setting(host, config, found) {
            return Err(format!("its {} was not saved as {setting} asks", found.library));
        }
        let mut found = found.clone();
        // The file has only a library's name, and the request has its whole record.
        found.library = available
            .iter()
            .copied()
            .find(|&library| library == found.library)
            .unwrap_or(found.library);
        found.stamps.clear();
        plan.found.push(found);
    }
    Ok(plan)
}

/// Why the saved plan cannot supply `library`, if it cannot.
fn why_unavailable(saved: &Plan, config: &Config, library: Library) -> Option<String> {
    let requirement = config.requirements.get(&library)?;
    if requirement.disabled.is_some() {
        return requirement.disabled.clone();
    }
    let Some(index) = saved.found.iter().position(|found| found.library == library) else {
        return Some("the saved plan does not have it".to_owned());
    };
    let (found, later) = (&saved.found[index], &saved.found[index..]);
    if let Some(bounds) = requirement.unmet_bounds(found.version) {
        return Some(format!(
            "{} asks for {}, and the saved plan has another version",
            bounds.source, bounds.value
        ));
    }
    // Only earlier libraries are followed, so that an edited file cannot lead in a circle.
    let mut needs = found.needs().filter(|&need| later.iter().all(|other| other.library != need));
    needs.find_map(|need| {
        Some(format!("it needs {need}: {}", why_unavailable(saved, config, need)?))
    })
}

/// A setting that `found` goes against. A saved plan is never changed to fit a setting, and a
/// setting is never ignored, so this is an error.
fn contradicted_setting(host: &Host, config: &Config, found: &Found) -> Option<String> {
    fn differs<T: PartialEq>(setting: &Option<Setting<T>>, saved: Option<T>) -> Option<String> {
        let (setting, saved) = setting.as_ref().zip(saved)?;
        (setting.value != saved).then(|| setting.source.clone())
    }
    let (blas, details, record) = (&config.blas, &found.details, found.record());
    let requirement = config.requirements.get(&found.library);
    // These libraries may stay shared in a static build.
    let link =
        found.link_mode().filter(|_| !record.linking.never_static && record.role != Role::OpenMp);
    let is_exported = |symbol: &String| {
        let mut exports = found.files.iter().flat_map(|file| elf::exports(host, file)).flatten();
        exports.any(|export| export.name == *symbol)
    };
    requirement
        .and_then(|requirement| differs(&requirement.link, link))
        .or(differs(&blas.threading, details.threading))
        .or(differs(&blas.interface, details.interface))
        .or(differs(&blas.provider, details.provider))
        .or_else(|| {
            let symbol = requirement?.symbols.iter().find(|symbol| !is_exported(symbol))?;
            Some(format!("the need for {symbol}"))
        })
}

fn check_unchanged(host: &Host, found: &Found) -> Result<(), String> {
    if let Some(gone) =
        found.files.iter().chain(&found.include_dirs).find(|path| host.entry(path).is_err())
    {
        return Err(format!("{} is gone", show(gone)));
    }
    match found.stamps.iter().find(|(saved, file)| !has_stamp(host, file, saved).unwrap_or(false)) {
        Some((_, file)) => Err(format!("{} has changed", show(file))),
        None => Ok(()),
    }
}
