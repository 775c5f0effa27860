//! `LinkMode`: how a library gets into a program.

use std::fmt;

/// How a library gets into the program. `RIGUP_LINK` and `RIGUP_<LIB>_LINK` choose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkMode {
    /// The program names the shared library, and the loader searches for it.
    Shared,
    /// The program names the shared library by its absolute path.
    Pinned,
    /// The library's static archives are copied into the program.
    Static,
}

impl LinkMode {
    /// The values that a variable may have.
    pub(crate) const WORDS: &[(&str, Self)] = &[
        ("shared", Self::Shared),
        ("pinned", Self::Pinned),
        ("static", Self::Static),
        ("dynamic", Self::Shared),
    ];

    pub(crate) fn as_str(self) -> &'static str {
        crate::text::word_for(Self::WORDS, self)
    }
}

/// The word that `RIGUP_LINK` and the JSON use, such as `static`.
impl fmt::Display for LinkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
