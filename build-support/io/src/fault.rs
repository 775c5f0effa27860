//! What can go wrong here. `rigup` turns it into its own error.

use std::io;
use std::path::Path;

use crate::text::show;

/// The cause and the fix, in words.
#[derive(Debug)]
pub enum Fault {
    /// An argument, a variable or a file holds something that cannot be used.
    Input(String),
    /// A tool failed, or a file could not be read or written.
    Build(String),
}

impl Fault {
    /// For `map_err`: `fs::write(path, text).map_err(Fault::io("write", path))`.
    pub fn io(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Build(format!("cannot {verb} {}: {error}", show(path)))
    }
}
