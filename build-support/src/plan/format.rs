//! A plan as text: one `key value` line for each fact, under a line that gives the format.

use std::path::Path;

use crate::host::target::Target;

use super::{Considered, Found, Missing, Plan};
use crate::catalog::Record;
use crate::config::LinkMode;
use crate::{Error, Library};

const MAGIC: &str = "rigup-plan";
const FORMAT: u32 = 1;

pub(crate) fn write(plan: &Plan) -> String {
    let mut text = format!("{MAGIC} {FORMAT}\n");
    let mut line = |key: &str, value: &str| text.extend([key, " ", &escape(value), "\n"]);
    let path = |path: &Path| path.to_string_lossy().into_owned();
    line("target", plan.target());
    plan.warnings().for_each(|warning| line("warning", warning));
    for found in &plan.found {
        line("found", found.library.name());
        found.version.iter().for_each(|version| line("version", &version.to_string()));
        line("origin", &found.origin);
        line("root", &path(&found.root));
        line("link", found.link.word());
        found.include_dirs.iter().for_each(|dir| line("include", &path(dir)));
        found.files.iter().for_each(|file| line("file", &path(file)));
        found.needs.iter().for_each(|need| line("needs", need.name()));
        found.system_libs.iter().for_each(|name| line("system-lib", name));
        found.defines.iter().for_each(|define| line("define", define));
        found.details().for_each(|(key, value)| line("detail", &format!("{key}={value}")));
        found
            .stamps
            .iter()
            .for_each(|(stamp, file)| line("stamp", &format!("{stamp} {}", path(file))));
    }
    for absent in &plan.absent {
        line("missing", absent.library.name());
        line("reason", &absent.reason);
        if let Some(reasons) = &absent.required {
            line("required", "");
            reasons.iter().for_each(|reason| line("required", reason));
        }
        absent.lacks.iter().for_each(|need| line("lacks", need.name()));
        absent.help.iter().for_each(|fix| line("help", fix));
        for rejected in plan.rejections(absent.library) {
            line("rejected", &path(&rejected.path));
            line("rejected-origin", &rejected.origin);
            line("rejected-reason", &rejected.reason);
        }
    }
    line("end", "");
    text
}

/// The same on one line, for `links` metadata. [`read`] takes both forms.
pub(crate) fn write_line(plan: &Plan) -> String {
    write(plan).replace('\n', ";")
}

pub(crate) fn read(text: &str) -> Result<Plan, String> {
    let lines = text
        .trim_start_matches('\u{feff}')
        .split(['\n', ';'])
        .map(|line| line.trim_end_matches('\r'));
    let mut lines = lines.zip(1..).filter(|(line, _)| !line.trim().is_empty());
    match lines.next().and_then(|(line, _)| line.trim().strip_prefix(MAGIC)?.trim().parse().ok()) {
        Some(FORMAT) => {}
        Some(other) => {
            return Err(format!(
                "it has format {other}, and this rigup reads up to {FORMAT}; update rigup"
            ));
        }
        None => return Err(format!("it does not begin with `{MAGIC} {FORMAT}`")),
    }
    let mut plan = None;
    for (line, number) in lines {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        let outcome = unescape(value).and_then(|value| match (&mut plan, key) {
            (None, "target") => {
                Target::parse(&value).map(|target| plan = Some(Plan::empty(target))).map_err(words)
            }
            (None, _) => Err("the target must come first".to_owned()),
            (Some(_), "end") => Ok(()),
            (Some(plan), _) => read_line(plan, key, value),
        });
        outcome.map_err(|reason| format!("line {number}: {reason}"))?;
        if key == "end" {
            return plan.ok_or_else(String::new);
        }
    }
    Err("it is cut short".to_owned())
}

fn words(error: Error) -> String {
    error.to_string()
}

fn read_line(plan: &mut Plan, key: &str, value: String) -> Result<(), String> {
    match (key, plan.found.last_mut(), plan.absent.last_mut()) {
        ("warning", ..) => plan.warnings.push(value),
        ("found", _, None) => plan.found.push(Found::blank(library(value)?)),
        ("missing", ..) => plan.absent.push(Missing::blank(library(value)?)),
        (_, Some(found), None) => return read_found(found, key, value),
        (_, _, Some(absent)) => {
            let considered = &mut plan.search_logs.entry(absent.library).or_default().considered;
            return read_absent(absent, considered, key, value);
        }
        _ => return Err(unknown(key)),
    }
    Ok(())
}

fn read_found(found: &mut Found, key: &str, value: String) -> Result<(), String> {
    if value.contains(char::is_control) {
        return Err(format!("{value:?} has a control character"));
    }
    match key {
        "version" => found.version = Some(value.parse().map_err(words)?),
        "origin" => found.origin = value,
        "root" => found.root = value.into(),
        "link" => {
            let link = LinkMode::WORDS.iter().find(|word| word.0 == value);
            found.link = link.ok_or_else(|| format!("{value:?} is not a link mode"))?.1;
        }
        "include" => found.include_dirs.push(value.into()),
        "file" => found.files.push(value.into()),
        "needs" => found.needs.push(library(value)?),
        "system-lib" => found.system_libs.push(value),
        "define" => found.defines.push(value),
        "stamp" => {
            let (stamp, file) = value.split_once(' ').ok_or("a stamp is followed by its file")?;
            found.stamps.push((stamp.to_owned(), file.into()));
        }
        "detail" => {
            let (key, value) = value.split_once('=').ok_or("a detail is written `key=value`")?;
            found.details.insert(key.to_owned(), value.to_owned());
        }
        _ => return Err(unknown(key)),
    }
    Ok(())
}

fn read_absent(
    absent: &mut Missing,
    considered: &mut Vec<Considered>,
    key: &str,
    value: String,
) -> Result<(), String> {
    match (key, considered.last_mut()) {
        ("reason", _) => absent.reason = value,
        ("required", _) => absent
            .required
            .get_or_insert_default()
            .extend(Some(value).filter(|reason| !reason.is_empty())),
        ("lacks", _) => {
            absent.lacks =
                Some(library(value)?).filter(|need| absent.library.record().needs.contains(need))
        }
        ("help", _) => absent.help.push(value),
        ("rejected", _) => {
            considered.push(Considered { path: value.into(), ..Considered::default() })
        }
        ("rejected-origin", Some(last)) => last.origin = value,
        ("rejected-reason", Some(last)) => last.reason = value,
        _ => return Err(unknown(key)),
    }
    Ok(())
}

fn unknown(key: &str) -> String {
    format!("{key:?} does not belong here")
}

/// A library of the catalogue, or a stand-in for another crate's record of that name.
fn library(name: String) -> Result<Library, String> {
    if let Some(listed) = Library::all().find(|library| library.name() == name) {
        return Ok(listed);
    }
    let record = Record::new(name.leak()).headers(&["unknown"]);
    record.check().map(|()| record.into())
}

/// Percent-encodes what would end a line in either form.
fn escape(value: &str) -> String {
    let mut text = String::with_capacity(value.len());
    for c in value.chars() {
        match c == '%' || c == ';' || c.is_ascii_control() {
            true => text.push_str(&format!("%{:02X}", c as u8)),
            false => text.push(c),
        }
    }
    text
}

fn unescape(text: &str) -> Result<String, String> {
    let mut pieces = text.split('%');
    let mut value = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let byte =
            piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()).filter(u8::is_ascii);
        value.push(byte.ok_or("a `%` must be written `%25`")?.into());
        value.push_str(&piece[2..]);
    }
    Ok(value)
}
