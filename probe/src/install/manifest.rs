//! `rigup.toml`: the libraries that a project asks for, and those that its crates need.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rigup::Library;
use rigup::catalog::Role;
use rigup::host::project::MANIFEST_FILE;
use serde::Deserialize;
use toml::Spanned;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::shipping::Shipping;
use crate::environment::choice::{is_cuda, with_needs};
use crate::environment::wish::{self, Wish, Wishes};
use crate::needs::{Rule, Rules, VariableName, Variables, machine};
use crate::template::Template;
use crate::toml_file::{self, ParseError, TomlFile};

const FORMAT: u32 = 2;
const LIBRARIES: &str = "libraries";
const NEEDS: &str = "needs";
const NEEDS_COMMENT: &str =
    "\n# What the crates need, for each choice of features. `rigup install` writes these tables.\n";

/// The sets of the crates' needs on one platform, by their names.
pub(super) type Sets = BTreeMap<String, Wishes>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: Option<u32>,
    libraries: wish::Table,
    env: BTreeMap<Spanned<VariableName>, Template>,
    crates: BTreeMap<Spanned<String>, Rule>,
    bundle: Option<Spanned<Shipping>>,
    needs: BTreeMap<String, BTreeMap<String, wish::Table>>,
}

#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub(crate) wishes: Wishes,
    pub(crate) variables: Variables,
    pub(crate) crates: Rules,
    pub(crate) shipping: Shipping,
    /// The sets for each platform.
    pub(super) needs: BTreeMap<String, Sets>,
}

/// Which of the project's own libraries to install.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    All,
    /// A library that is only [pinned](Contents::is_pinned) is left out unless it is needed now.
    InUse,
}

impl Contents {
    fn parse(text: &str) -> Result<Self, ParseError> {
        let document: Document = toml_file::from_str(text, FORMAT)?;
        let mut contents =
            Self { wishes: wish::from_table(document.libraries)?, ..Self::default() };
        for (name, value) in document.env {
            let (at, name) = (name.span().start, name.into_inner());
            if crate::variables::names().contains(&name.0) {
                return Err((
                    at,
                    format!(
                        "rigup itself reads {}, so set it under `[env]` in .cargo/config.toml",
                        name.0
                    ),
                ));
            }
            contents.variables.insert(name, value);
        }
        for (name, rule) in document.crates {
            rule.check().map_err(|error| (name.span().start, format!("{error:#}")))?;
            contents.crates.insert(name.into_inner(), rule);
        }
        if let Some(table) = document.bundle {
            table.get_ref().check().map_err(|error| (table.span().start, error.to_string()))?;
            contents.shipping = table.into_inner();
        }
        for (platform, sets) in document.needs {
            let own = contents.needs.entry(platform).or_default();
            for (name, table) in sets {
                own.insert(name, wish::from_table(table)?);
            }
        }
        Ok(contents)
    }

    /// Whether `library` is listed to say which version or build the crates get, for the features that need it.
    fn is_pinned(&self, library: Library) -> bool {
        self.wishes.get(&library).is_some_and(|wish| *wish != Wish::default())
            && self
                .needs
                .values()
                .flat_map(Sets::values)
                .any(|set| with_needs(set).contains_key(&library))
    }

    /// Whether a build may have no use for any of the project's libraries.
    pub(super) fn is_on_demand(&self) -> bool {
        self.wishes.keys().all(|&library| self.is_pinned(library))
    }

    /// Whether a need for `library` is met from the project's packages, whatever the machine has.
    pub(super) fn supplies(&self, library: Library, wish: &Wish, platform: &str) -> bool {
        if crate::names::is_tool(library) {
            return self.wishes.contains_key(&library);
        }
        let sets = self.needs.get(platform).into_iter().flat_map(Sets::values);
        let mut locked = sets.chain([&self.wishes]).flat_map(|set| with_needs(set).into_keys());
        locked.any(|own| {
            own == library
                || is_cuda(own)
                    && own.record().role != Role::BesideToolkit
                    && machine::uses_cuda(library, wish)
                || own.record().maths.has_interface && wish::provider(library) != library
        })
    }

    /// What to install for the crates' `needs` and the project's own libraries.
    pub(super) fn joined(&self, needs: &Wishes, scope: Scope) -> Wishes {
        let mut all = needs.clone();
        for (&library, wish) in &self.wishes {
            if scope == Scope::All || !self.is_pinned(library) {
                all.entry(library).or_default().join(wish);
            }
        }
        for library in with_needs(&all).into_keys() {
            if let Some(own) = self.wishes.get(&library) {
                let wish = all.entry(library).or_default();
                wish.join(own);
                wish.cuda = own.cuda.or(wish.cuda);
                if own.bounds().is_some() {
                    wish.version.clone_from(&own.version);
                }
            }
        }
        all
    }

    /// `blas` and `lapack` become OpenBLAS, unless another library provides them.
    pub(super) fn installable(&self, needs: Wishes) -> Wishes {
        let is_provider =
            |own: &Library| own.record().maths.has_interface && wish::provider(*own) == *own;
        let has_provider = needs.keys().chain(self.wishes.keys()).any(is_provider);
        let mut wishes = Wishes::new();
        for (library, wish) in needs {
            if wish::provider(library) == library || !has_provider {
                wishes.entry(wish::provider(library)).or_default().join(&wish);
            }
        }
        wishes
    }
}

pub(super) struct Manifest {
    file: TomlFile,
    /// What the file has.
    saved: Contents,
    pub(super) contents: Contents,
}

impl Manifest {
    pub(super) fn read(root: &Path) -> Result<Self> {
        let file = TomlFile::read(&root.join(MANIFEST_FILE))?;
        let saved = file.parse(Contents::parse)?;
        Ok(Self { file, contents: saved.clone(), saved })
    }

    pub(super) fn exists(&self) -> bool {
        self.file.exists()
    }

    pub(super) fn has_new_wishes(&self) -> bool {
        self.contents.wishes != self.saved.wishes
    }

    /// The file and its new text, if wishes or needs have changed. The rest of the text stays as it is.
    pub(super) fn edit(&self) -> Result<Option<(&TomlFile, String)>> {
        let (old, new) = (&self.saved, &self.contents);
        if new.wishes == old.wishes && new.needs == old.needs {
            return Ok(None);
        }
        let mut document = self.file.document()?;
        if document.is_empty() || new.needs != old.needs {
            set_value(document.entry("format").or_insert(Item::None), i64::from(FORMAT).into());
        }
        if new.wishes != old.wishes
            && let Some(libraries) = table(&mut document, LIBRARIES)
        {
            for &library in old.wishes.keys().filter(|library| !new.wishes.contains_key(library)) {
                libraries.remove(&key_of(libraries, library));
            }
            let changed =
                new.wishes.iter().filter(|(library, wish)| old.wishes.get(library) != Some(wish));
            for (&library, wish) in changed {
                set(libraries.entry(&key_of(libraries, library)).or_insert(Item::None), wish);
            }
        }
        if new.needs != old.needs {
            write_needs(&mut document, &new.needs);
        }
        Ok(Some((&self.file, document.to_string())))
    }
}

/// Replaces the tables of needs. What the user has written above the first of them stays.
fn write_needs(document: &mut DocumentMut, needs: &BTreeMap<String, Sets>) {
    let mut above = String::new();
    for table in document
        .remove(NEEDS)
        .iter()
        .flat_map(inner_tables)
        .flat_map(inner_tables)
        .filter_map(Item::as_table)
    {
        let text = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
        above += text.replace("\r\n", "\n").replace(NEEDS_COMMENT, "").trim_end();
    }
    above += document.trailing().as_str().unwrap_or_default().trim_end();
    above.extend((!above.is_empty()).then_some('\n'));
    if needs.is_empty() {
        return document.set_trailing(above);
    }
    document.set_trailing("");
    let mut above = Some(above + NEEDS_COMMENT);
    let mut platforms = implicit_table();
    for (platform, sets) in needs {
        let mut tables = implicit_table();
        for (name, wishes) in sets {
            let mut table = Table::new();
            table.decor_mut().set_prefix(above.take().unwrap_or_else(|| "\n".to_owned()));
            for (library, wish) in wishes {
                set(table.entry(library.name()).or_insert(Item::None), wish);
            }
            tables.insert(name, Item::Table(table));
        }
        platforms.insert(platform, Item::Table(tables));
    }
    document.insert(NEEDS, Item::Table(platforms));
}

fn inner_tables(item: &Item) -> impl Iterator<Item = &Item> {
    item.as_table().into_iter().flatten().map(|(_, inner)| inner)
}

/// A table that has no heading of its own.
fn implicit_table() -> Table {
    let mut table = Table::new();
    table.set_implicit(true);
    table
}

/// The key under which `library` is listed, which may be one of its aliases.
fn key_of(libraries: &dyn TableLike, library: Library) -> String {
    let mut keys = libraries.iter().map(|(key, _)| key);
    keys.find(|key| wish::library(key).ok() == Some(library)).unwrap_or(library.name()).to_owned()
}

fn set(item: &mut Item, wish: &Wish) {
    let mut keys = vec![("version", Value::from(&wish.version))];
    keys.extend(wish.is_static.then(|| ("static", true.into())));
    keys.extend(wish.cuda.map(|cuda| ("cuda", cuda.into())));
    match item.as_table_like_mut() {
        Some(table) => {
            for (key, value) in keys {
                set_value(table.entry(key).or_insert(Item::None), value);
            }
        }
        None if keys.len() > 1 => set_value(item, InlineTable::from_iter(keys).into()),
        None => set_value(item, Value::from(&wish.version)),
    }
}

fn set_value(item: &mut Item, mut value: Value) {
    // A comment at the end of the line is part of the value.
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

/// The table called `name`, which is added at the end if need be. `None` if `name` is something else.
pub(super) fn table<'a>(
    document: &'a mut DocumentMut,
    name: &str,
) -> Option<&'a mut dyn TableLike> {
    if !document.contains_key(name) {
        // Comments at the end of the file belong to what stands before them.
        let comments = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        let comments = if comments.is_empty() { comments } else { comments + "\n" };
        let gap = if document.is_empty() && comments.is_empty() { "" } else { "\n" };
        let mut table = Table::new();
        table.decor_mut().set_prefix(comments + gap);
        document.set_trailing("");
        document.insert(name, Item::Table(table));
    }
    document.get_mut(name)?.as_table_like_mut()
}
