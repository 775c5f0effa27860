//! A plan as text. The first line gives the format, and each further line is `key value`.
//!
//! Format 1 has the choice of libraries, and is what `rigup --save` writes. Format 2 adds users'
//! records and the supporting files, and is what one build script passes to the next.

mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

use crate::catalog::ExtraFile;
use crate::discover::run_time::Location;

const MAGIC: &str = "rigup-plan";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    Choice = 1,
    Whole = 2,
}

const LOCATIONS: &[(&str, Location)] = &[
    ("install", Location::Install),
    ("system", Location::System),
    ("on-path", Location::OnPath),
    ("stub", Location::Stub),
];

const EXTRA_FILES: &[(&str, ExtraFile)] = &[
    ("cblas-header", ExtraFile::CblasHeader),
    ("lapacke-header", ExtraFile::LapackeHeader),
    ("device-runtime", ExtraFile::DeviceRuntime),
];

/// The plan on one line, for `links` metadata. [`read`] takes this form too.
pub(crate) fn write_line(plan: &super::Plan, format: Format) -> String {
    write(plan, format).replace('\n', ";")
}

/// Percent-encodes the characters that would end a line in either form.
fn escape(value: &str) -> String {
    let mut text = String::with_capacity(value.len());
    for c in value.chars() {
        if c == '%' || c == ';' || c.is_ascii_control() {
            text.push_str(&format!("%{:02X}", c as u8));
        } else {
            text.push(c);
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
