//! Reads a plan from text.

use std::path::PathBuf;

use super::{EXTRA_FILES, Format, LOCATIONS, MAGIC, unescape};
use crate::catalog::openmp::Runtime;
use crate::catalog::{Interface, Library, Record, Threading, VersionIn, blas};
use crate::config::LinkMode;
use crate::discover::Origin;
use crate::discover::run_time::{OlderRuntime, RunTimeFiles, SharedObject};
use crate::error::Error;
use crate::host::target::Target;
use crate::plan::rejection::Rejection;
use crate::plan::{Found, Help, LoggedCopy, Missing, Plan};
use crate::text::value_for;

/// Reads a plan whose format is at most `newest`. The error says what is wrong with the text.
pub(crate) fn read(text: &str, newest: Format) -> Result<Plan, String> {
    let lines = text
        .trim_start_matches('\u{feff}')
        .split(['\n', ';'])
        .map(|line| line.trim_end_matches('\r'));
    let mut lines = lines.zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let newest = newest as u32;
    match lines.next().and_then(|(line, _)| line.trim().strip_prefix(MAGIC)?.trim().parse().ok()) {
        Some(format) if (1..=newest).contains(&format) => {}
        Some(format) => {
            return Err(format!(
                "it has format {format}, and this rigup reads up to {newest}; update rigup"
            ));
        }
        None => return Err(format!("it does not begin with `{MAGIC} {newest}`")),
    }
    let mut reader: Option<Reader> = None;
    for (line, number) in lines {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        let located = |reason: String| format!("line {number}: {reason}");
        let value = unescape(value).map_err(located)?;
        reader = Some(match (reader, key) {
            (None, "target") => {
                Reader::new(Target::parse(&value).map_err(|error| located(error.to_string()))?)
            }
            (None, _) => return Err(located("the target must come first".to_owned())),
            (Some(reader), "end") => return Ok(reader.plan),
            (Some(mut reader), _) => reader.line(key, value).map(|()| reader).map_err(located)?,
        });
    }
    Err("it is cut short".to_owned())
}

struct Reader {
    plan: Plan,
    /// The users' records that the text has described so far.
    records: Vec<Record>,
}

impl Reader {
    fn new(target: Target) -> Self {
        Self { plan: Plan::empty(target), records: Vec::new() }
    }

    /// A line belongs to the last `record`, `found` or `missing` line before it.
    fn line(&mut self, key: &str, value: String) -> Result<(), String> {
        let (plan, records) = (&mut self.plan, &mut self.records);
        match (key, plan.found.last_mut(), plan.missing.last_mut()) {
            ("warning", ..) => plan.warnings.push(value),
            ("compiler-headers", None, None) => plan.system_headers.compiler = Some(value.into()),
            ("target-headers", None, None) => plan.system_headers.target = Some(value.into()),
            ("record", None, None) => records.push(Record::new(value.leak())),
            ("found", _, None) => {
                plan.found.push(Found::new(
                    library(records, value)?,
                    Origin::variable(""),
                    PathBuf::new(),
                ));
            }
            ("missing", ..) => plan.missing.push(Missing::new(library(records, value)?)),
            (_, None, None) => {
                let record = records.pop().ok_or_else(|| misplaced(key))?;
                records.push(record_line(record, records, key, value)?);
            }
            (_, Some(found), None) => found_line(found, records, key, value)?,
            (_, _, Some(missing)) => {
                let copies = &mut plan.search_logs.entry(missing.library).or_default().copies;
                missing_line(missing, copies, key, value)?;
            }
        }
        Ok(())
    }
}

/// The library of this name in the catalog or among `records`. Format 1 describes no records, so
/// there a user's library gets a placeholder.
fn library(records: &[Record], name: String) -> Result<Library, String> {
    if let Some(listed) = Library::named(&name) {
        return Ok(listed);
    }
    let described = records.iter().find(|record| record.name == name).cloned();
    let record = described.unwrap_or_else(|| Record::new(name.leak()).headers(&["unknown"]));
    record.check().map(|()| record.into())
}

fn record_line(
    record: Record,
    earlier: &[Record],
    key: &str,
    value: String,
) -> Result<Record, String> {
    let value: &'static str = value.leak();
    let with =
        |names: &[&'static str]| -> &'static [&'static str] { [names, &[value]].concat().leak() };
    let Record { headers, libraries, version, pins, subfolders, wheel_dirs, needs, .. } = record;
    Ok(match (key, version) {
        ("record-header", _) => record.headers(with(headers)),
        ("record-library", _) => record.libraries(with(libraries)),
        ("record-version-header", _) => record.version_macros(value, &[]),
        ("record-version-macro", [VersionIn::Macros(header, macros)]) => {
            record.version_macros(header, with(macros))
        }
        ("record-variable", _) => record.variables(with(pins)),
        ("record-subfolder", _) => record.subfolders(with(subfolders)),
        ("record-wheel-folder", _) => record.wheel_folders(with(wheel_dirs)),
        ("record-pkg-config", _) => record.pkg_config(value),
        ("record-needs", _) => {
            record.needs([needs, &[library(earlier, value.to_owned())?]].concat())
        }
        _ => return Err(misplaced(key)),
    })
}

fn found_line(
    found: &mut Found,
    records: &[Record],
    key: &str,
    value: String,
) -> Result<(), String> {
    if value.contains(char::is_control) {
        return Err(format!("{value:?} has a control character"));
    }
    match key {
        "version" => found.version = Some(value.parse().map_err(|error: Error| error.to_string())?),
        "origin" => found.set_origin(value),
        "root" => found.root = value.into(),
        "link" => found.link = word(LinkMode::WORDS, &value, "a link mode")?,
        "include" => found.include_dirs.push(value.into()),
        "file" => found.files.push(value.into()),
        "needs" => found.needs.push(library(records, value)?),
        "system-lib" => found.system_libs.push(value),
        "define" => found.defines.push(value),
        "stamp" => {
            let (stamp, file) = value.split_once(' ').ok_or("a stamp is followed by its file")?;
            found.stamps.push((stamp.to_owned(), file.into()));
        }
        "detail" => {
            let (key, value) = value.split_once('=').ok_or("a detail is written `key=value`")?;
            set_detail(found, key, value)?;
        }
        _ => match value_for(EXTRA_FILES, key) {
            Some(kind) => found.extra_files.push((kind, value.into())),
            None => run_time_line(&mut found.run_time, records, key, value)?,
        },
    }
    Ok(())
}

fn set_detail(found: &mut Found, key: &str, value: &str) -> Result<(), String> {
    let details = &mut found.details;
    match key {
        "interface" => details.interface = Some(word(Interface::WORDS, value, "an integer width")?),
        "threading" => {
            details.threading = Some(word(Threading::WORDS, value, "a threading layer")?)
        }
        "provider" => details.provider = Some(word(blas::PROVIDER_WORDS, value, "a BLAS")?),
        "runtime" => {
            let runtime = Runtime::from_name(value);
            details.runtime =
                Some(runtime.ok_or_else(|| format!("{value:?} is not an OpenMP runtime"))?);
        }
        "symbol_prefix" => details.symbol_prefix = Some(value.to_owned()),
        "symbol_suffix" => details.symbol_suffix = Some(value.to_owned()),
        "source" => details.is_source = true,
        "stub" => details.is_stub = true,
        _ => return Err(format!("{key:?} is not a detail of any library")),
    }
    Ok(())
}

fn run_time_line(
    files: &mut RunTimeFiles,
    records: &[Record],
    key: &str,
    value: String,
) -> Result<(), String> {
    match (key, files.objects.last_mut(), files.older_runtimes.last_mut()) {
        ("object", ..) => files.objects.push(object(&value)?),
        ("object-soname", Some(object), _) => object.soname = value,
        ("object-alias", Some(object), _) => object.aliases.push(value),
        ("object-owner", Some(object), _) => object.owner = Some(library(records, value)?),
        ("object-pinned", Some(object), _) => object.is_pinned = true,
        ("object-namesake-in", Some(object), _) => object.namesake_dir = Some(value.into()),
        ("plugin", ..) => files.plugins.push(object(&value)?),
        ("from-system", ..) => files.system_libs.push(value),
        ("older-runtime", ..) => files
            .older_runtimes
            .push(OlderRuntime { path: value.into(), system_dir: PathBuf::new() }),
        ("older-runtime-than", _, Some(older)) => older.system_dir = value.into(),
        ("run-time-warning", ..) => files.warnings.push(value),
        ("run-time-error", ..) => files.errors.push(value),
        _ => return Err(misplaced(key)),
    }
    Ok(())
}

fn object(value: &str) -> Result<SharedObject, String> {
    let (location, path) = value.split_once(' ').ok_or("a location is followed by its file")?;
    Ok(SharedObject {
        location: word(LOCATIONS, location, "a location")?,
        ..SharedObject::at(path.into())
    })
}

fn missing_line(
    missing: &mut Missing,
    copies: &mut Vec<LoggedCopy>,
    key: &str,
    value: String,
) -> Result<(), String> {
    match (key, copies.last_mut()) {
        ("reason", _) => missing.reason = value,
        ("required", _) => missing
            .required
            .get_or_insert_default()
            .extend(Some(value).filter(|reason| !reason.is_empty())),
        // Only a real need is accepted, so that an edited file cannot make a report go in circles.
        ("lacks", _) => {
            missing.lacks =
                missing.library.record().needs.iter().copied().find(|need| need.name() == value)
        }
        ("help", _) => missing.help.push(Help::from_text(missing.library, value)),
        ("rejected", _) => copies.push(LoggedCopy { path: value.into(), ..LoggedCopy::default() }),
        ("rejected-origin", Some(copy)) => copy.origin = Origin::from_label(&value),
        ("rejected-reason", Some(copy)) => copy.rejection = Some(Rejection::Recorded(value)),
        _ => return Err(misplaced(key)),
    }
    Ok(())
}

fn word<T: Copy>(table: &[(&str, T)], value: &str, meaning: &str) -> Result<T, String> {
    value_for(table, value).ok_or_else(|| format!("{value:?} is not {meaning}"))
}

fn misplaced(key: &str) -> String {
    format!("{key:?} does not belong here")
}
