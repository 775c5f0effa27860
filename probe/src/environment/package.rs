//! A package as it is asked for, and as it is locked.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A package to ask a client for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spec {
    /// For pip, this may end in a list of extras.
    pub(crate) name: String,
    /// Bounds such as `>=12,<13`, or nothing.
    pub(crate) range: String,
    /// Whether to leave out the packages that it depends on.
    pub(crate) is_alone: bool,
}

impl Spec {
    pub(crate) fn new(name: &str, range: &str) -> Self {
        Self { name: name.to_owned(), range: range.to_owned(), is_alone: false }
    }

    /// The same package, at the version that it has in `locked` if it is there.
    pub(crate) fn held_at(self, locked: &[Package]) -> Self {
        let name = self.name.split('[').next().unwrap_or_default();
        match locked.iter().find(|package| package.name.0 == name) {
            Some(package) => Self { range: format!("=={}", package.version), ..self },
            None => self,
        }
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.range)
    }
}

/// One exact package. It has no address, so each machine gets it from its own mirror.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Package {
    pub(crate) name: Word,
    pub(crate) version: Word,
    /// Only conda's packages have this.
    pub(crate) build: Option<Word>,
    /// The size of the download in bytes, if the client told it.
    pub(crate) size: Option<u64>,
    /// A release on PyPI can have several files that fit the platform.
    pub(crate) sha256: Vec<Word>,
}

/// Text that a client cannot take for an option, or for part of its own notation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Word(pub(crate) String);

impl TryFrom<String> for Word {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+!".contains(c));
        match is_plain && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
            true => Ok(Self(text)),
            false => Err(format!("{text:?} is not the name, version or hash of a package")),
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
