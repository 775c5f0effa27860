//! Keeps text as it is on its way through nvcc, which splits option values at commas and then
//! pastes them into shell commands.

use std::path::Path;

use crate::error::Error;
use crate::text::{plain, show};

pub(crate) fn is_inert(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./:@".contains(c))
}

/// `text` as one value of an nvcc option.
fn listed(text: &str) -> String {
    text.chars().flat_map(|c| "\\\",".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The nvcc argument that gives `flag` to the host compiler as one word.
pub fn host_flag(flag: &str) -> Result<String, Error> {
    if flag.contains(char::is_control) {
        return Err(Error::input(format!(
            "nvcc cannot be given {flag:?}, which has a control character"
        )));
    }
    let word = match flag {
        _ if is_inert(flag) => flag.to_owned(),
        _ if cfg!(windows) => format!("\"{}\"", flag.replace('"', "\\\"")),
        _ => shlex::try_quote(flag)
            .map_err(|error| Error::caused_by("cannot quote a flag", error))?
            .into_owned(),
    };
    Ok(format!("-Xcompiler={}", listed(&word)))
}

pub(crate) fn define(name: &str, value: Option<&str>) -> Result<String, Error> {
    if name.is_empty()
        || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_(),. ".contains(c))
    {
        return Err(Error::input(format!(
            "{name:?} cannot name a macro; give its value apart, as in `define(\"N\", \"4\")`"
        )));
    }
    let flag = value.map_or_else(|| format!("-D{name}"), |value| format!("-D{name}={value}"));
    // The host compiler preprocesses device code too, and only this way can be quoted.
    if is_inert(&flag) { Ok(flag) } else { host_flag(&flag) }
}

/// `path` as text, if nvcc can take it. It puts paths in double quotes, and has no way to escape them.
pub fn path(path: &Path) -> Result<&str, Error> {
    let active: &[char] = if cfg!(windows) { &['"', '%'] } else { &['"', '$', '`', '\\'] };
    plain(path).filter(|text| !text.contains(active)).ok_or_else(|| {
        Error::input(format!(
            "nvcc would pass {} to a shell, where its quotes, `$`, backslashes or control characters have a meaning; rename it",
            show(path)
        ))
    })
}

/// `-I` or `-L` with a folder.
pub(crate) fn folder(option: &str, dir: &Path) -> Result<String, Error> {
    match path(dir)? {
        // nvcc would put a backslash before the apostrophe, even inside double quotes.
        text if text.contains('\'') && option == "-I" => host_flag(&format!("-I{text}")),
        text if text.contains(',') => Ok(format!("{option}\"{text}\"")),
        text => Ok(format!("{option}{text}")),
    }
}

/// Splits a command or a list of flags as a shell would. `None` if a quote is not closed.
pub fn split(text: &str) -> Option<Vec<String>> {
    // On Windows a backslash is part of a path.
    if cfg!(windows) { shlex::split(&text.replace('\\', "\\\\")) } else { shlex::split(text) }
}
