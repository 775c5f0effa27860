//! Variables that take a word or a size.

use crate::error::Error;
use crate::host::Host;
use crate::text::{self, one_line};

/// A value, with the words that say where it came from, such as `RIGUP_LINK=static`.
#[derive(Clone, Debug)]
pub(crate) struct Setting<T> {
    pub(crate) value: T,
    pub(crate) source: String,
}

impl<T> Setting<T> {
    pub(crate) fn from_variable(value: T, name: &str, text: &str) -> Self {
        Self { value, source: format!("{name}={}", one_line(text)) }
    }
}

/// The ways in which people write on and off.
pub(crate) const SWITCH: &[(&str, bool)] = &[
    ("1", true),
    ("0", false),
    ("on", true),
    ("off", false),
    ("true", true),
    ("false", false),
    ("yes", true),
    ("no", false),
    ("y", true),
    ("n", false),
];

/// Reads a variable that takes one of `words`, in any letter case.
///
/// Any other value is an error in a variable of rigup's own. Other variables may be meant for another
/// tool, so there it gets a warning and counts as unset.
pub(crate) fn choice<T: Copy + PartialEq>(
    host: &Host,
    name: &str,
    words: &[(&'static str, T)],
) -> Result<Option<Setting<T>>, Error> {
    let Some(typed) = host.text_var(name) else { return Ok(None) };
    if let Some(value) = text::value_for(words, &typed) {
        return Ok(Some(Setting::from_variable(value, name, &typed)));
    }
    let mut usual_words = Vec::new();
    for &(_, value) in words {
        text::push_new(&mut usual_words, text::word_for(words, value));
    }
    let (typed, known) = (one_line(&typed), text::list(&usual_words, "or"));
    if is_own(name) {
        return Err(Error::input(format!("{name}={typed} is not understood; set it to {known}")));
    }
    host.warn(format!("rigup ignores {name}={typed}, since it understands only {known} there"));
    Ok(None)
}

/// Reads a switch that is on unless the user turns it off.
pub fn is_left_on(host: &Host, name: &str) -> Result<bool, Error> {
    Ok(choice(host, name, SWITCH)?.is_none_or(|switch| switch.value))
}

/// Whether no other tool reads the variable `name`.
pub(crate) fn is_own(name: &str) -> bool {
    name.starts_with("RIGUP_")
}

/// Reads a variable that gives a number of bytes, such as `500M`, `2G`, `1.5 GiB`.
pub(crate) fn size(host: &Host, name: &str) -> Result<Option<u64>, Error> {
    let Some(typed) = host.text_var(name) else { return Ok(None) };
    parse_size(&typed).map(Some).ok_or_else(|| {
        Error::input(format!(
            "{name}={} is not a size; write one like 500M or 2G",
            one_line(&typed)
        ))
    })
}

pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let power = ['K', 'M', 'G', 'T']
        .iter()
        .position(|&unit| text.ends_with(unit))
        .map_or(0, |index| index + 1);
    let number: f64 = text[..text.len() - power.min(1)].trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then(|| (number * 1024f64.powi(power as i32)) as u64)
}
