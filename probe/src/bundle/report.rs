//! Tells the user what a bundle holds, and what it needs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rigup::text::file_name;
use serde::Serialize;

use super::contents::{Contents, Item, LIB, ROOT_MARK};
use crate::loader::machine::Requirements;
use crate::output::{PLAIN, Table, size};

#[derive(Serialize)]
pub(super) struct Report {
    /// The version of the JSON.
    schema: u32,
    out: String,
    bytes: u64,
    /// The largest comes first.
    files: Vec<Entry>,
    variables: BTreeMap<String, String>,
    needs: Requirements,
    /// All that the other machine needs, in words.
    sentences: Vec<String>,
    warnings: Vec<String>,
}

/// A program, a library, or a folder of data.
#[derive(Serialize)]
struct Entry {
    path: String,
    bytes: u64,
    /// It is absent for what rigup has compiled, and for a folder.
    from: Option<String>,
    /// If the program works without it, the value of `--exclude` that leaves it out.
    exclude: Option<String>,
    optional: bool,
}

impl Report {
    /// `dir` is where the bundle is now, and `out` is where it will be.
    pub(super) fn new(out: &Path, dir: &Path, contents: &Contents, needs: Requirements) -> Self {
        let (mut files, mut folders, mut total) = (Vec::new(), BTreeMap::<PathBuf, u64>::new(), 0);
        for (name, item) in &contents.items {
            let bytes = dir.join(name).symlink_metadata().map_or(0, |metadata| metadata.len());
            total += bytes;
            match item {
                Item::Alias(_) => {}
                Item::File(_) | Item::Licence(_) => {
                    let depth = if name.starts_with(LIB) { 2 } else { 1 };
                    *folders.entry(name.iter().take(depth).collect()).or_default() += bytes
                }
                _ => {
                    let optional = contents.is_optional(item);
                    let from = item.source().map(|source| source.display().to_string());
                    let exclude = optional.then(|| file_name(name).to_owned());
                    files.push(Entry {
                        path: name.display().to_string(),
                        bytes,
                        from,
                        exclude,
                        optional,
                    });
                }
            }
        }
        for (path, bytes) in folders {
            files.push(Entry {
                path: path.display().to_string(),
                bytes,
                from: None,
                exclude: None,
                optional: false,
            });
        }
        files.sort_by_key(|entry| Reverse(entry.bytes));
        let variables = contents
            .variables
            .iter()
            .map(|(name, value)| (name.clone(), value.replace(ROOT_MARK, "BUNDLE")));
        Self {
            schema: 1,
            out: out.display().to_string(),
            bytes: total,
            files,
            variables: variables.collect(),
            sentences: [needs.texts(), contents.requirements.clone()].concat(),
            needs,
            warnings: contents.warnings.iter().cloned().collect(),
        }
    }

    pub(super) fn text(&self) -> String {
        let mut table = Table::new(&["file", "size", "from"]);
        for Entry { path, bytes, from, optional, .. } in &self.files {
            let mark = if *optional { " (optional)" } else { "" };
            table.add(
                PLAIN,
                &[&format!("{path}{mark}"), &size(*bytes), &from.as_deref().unwrap_or_default()],
            );
        }
        let mut text =
            format!("{}\nWrote {}, which takes {}.\n", table.text(), self.out, size(self.bytes));
        if let Some(name) = self.files.iter().find_map(|entry| entry.exclude.as_ref()) {
            text += &format!(
                "An optional file is used only if it is there. Leave one out as with `--exclude {name}`.\n"
            );
        }
        text.extend(
            self.variables.iter().map(|(name, value)| format!("It sets {name} to {value}.\n")),
        );
        text.extend(self.sentences.iter().map(|need| format!("It needs {need}.\n")));
        text
    }
}
