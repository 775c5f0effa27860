//! Variables that take a word or a size.

use crate::Error;
use crate::host::Host;
use crate::text::{self, one_line};

/// A value, and the words that chose it, such as `RIGUP_LINK=static`.
#[derive(Clone, Debug)]
pub(crate) struct Setting<T> {
    pub(crate) value: T,
    pub(crate) by: String,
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

/// A variable that takes one of `words`, in any case.
pub(crate) fn choice<T: Copy + PartialEq>(
    host: &Host,
    name: &str,
    words: &[(&str, T)],
) -> Result<Option<Setting<T>>, Error> {
    let Some(typed) = host.text_var(name) else { return Ok(None) };
    let by = format!("{name}={}", one_line(&typed));
    match words.iter().find(|word| word.0.eq_ignore_ascii_case(&typed)) {
        Some(&(_, value)) => Ok(Some(Setting { value, by })),
        None => {
            let is_first = |(index, word): &(usize, &(&str, T))| {
                !words[..*index].iter().any(|other| other.1 == word.1)
            };
            let known = words
                .iter()
                .enumerate()
                .filter(is_first)
                .map(|(_, word)| word.0)
                .collect::<Vec<_>>();
            Err(Error::input(format!(
                "{by} is not understood; set it to {}",
                text::list(&known, "or")
            )))
        }
    }
}

/// A variable that gives a number of bytes: `500M`, `2G`, `1.5 GiB`.
pub(crate) fn size(host: &Host, name: &str) -> Result<Option<u64>, Error> {
    let Some(typed) = host.text_var(name) else { return Ok(None) };
    let text = typed.to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let power = ['K', 'M', 'G', 'T']
        .iter()
        .position(|&unit| text.ends_with(unit))
        .map_or(0, |index| index + 1);
    let number = text[..text.len() - power.min(1)]
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && *number >= 0.0);
    let bytes = number.map(|number| Some((number * 1024f64.powi(power as i32)) as u64));
    bytes.ok_or_else(|| {
        Error::input(format!(
            "{name}={} is not a size; write one like 500M or 2G",
            one_line(&typed)
        ))
    })
}
