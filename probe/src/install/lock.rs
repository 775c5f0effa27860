//! `rigup.lock`: the exact packages of a project, for each platform on which it has been installed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context as _, Result};
use rigup::Library;
use rigup::host::project::LOCK_FILE;
use serde::{Deserialize, Serialize};

use super::conflict;
use crate::driver::parse_release;
use crate::environment::choice::{Settled, TOOLKIT_CONDA, TOOLKIT_WHEEL};
use crate::environment::wish::{self, Wish, Wishes};
use crate::environment::{Package, Registry};
use crate::toml_file::{self, TomlFile};

const FORMAT: u32 = 2;
const HEADER: &str = "# `rigup install` writes this file. Commit it, and do not edit it.\n";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Document {
    format: u32,
    /// The libraries, if each serves only some features. A build reads this line where nothing is installed.
    on_demand: Option<String>,
    platform: BTreeMap<String, Locked>,
}

/// The packages for one list of wishes on one platform.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Locked {
    /// What `rigup.toml` asked for when this was locked.
    pub(super) asked: BTreeMap<String, Wish>,
    /// The registry of each library that is installed, whether it was asked for or is needed.
    pub(super) source: BTreeMap<String, Registry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pip: Vec<Package>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) conda: Vec<Package>,
    /// The wheels of tools, most of which are installed only on a machine that lacks them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tools: Vec<Package>,
    /// For each set of the crates' needs, the packages for those and for the project's own libraries.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) needs: BTreeMap<String, Locked>,
    /// The compiler and the C library with which bundles are built, once one has been.
    pub(super) toolchain: Option<Box<Locked>>,
    /// For each other platform that has built for this one, the cross compiler and the C library.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) cross: BTreeMap<String, Locked>,
}

impl Locked {
    /// This part, and those for the crates' needs.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.needs.values())
    }

    /// The name of each library of the catalog that any of its parts has.
    pub(super) fn libraries(&self) -> impl Iterator<Item = &str> {
        let names = self.parts().flat_map(|part| part.source.keys());
        names.map(String::as_str).filter(|name| name.parse::<Library>().is_ok())
    }

    pub(super) fn all_packages(&self) -> impl Iterator<Item = &Package> {
        self.pip.iter().chain(&self.conda).chain(&self.tools)
    }

    /// Adds what `other` has after its own, to make a list of versions to keep.
    pub(super) fn absorb(&mut self, other: &Self) {
        for (name, wish) in &other.asked {
            self.asked.entry(name.clone()).or_insert_with(|| wish.clone());
        }
        for (name, registry) in &other.source {
            self.source.entry(name.clone()).or_insert(*registry);
        }
        self.pip.extend_from_slice(&other.pip);
        self.conda.extend_from_slice(&other.conda);
        self.tools.extend_from_slice(&other.tools);
    }

    /// The decisions that led to these packages.
    pub(super) fn settled(&self) -> Settled {
        let has_torch_wheel = self.source.get(Library::LIBTORCH.name()) == Some(&Registry::Pip);
        Settled {
            release: self.toolkit(),
            registries: self.source.clone(),
            libtorch_wheels: if has_torch_wheel { self.pip.clone() } else { Vec::new() },
            ..Settled::default()
        }
    }

    pub(super) fn packages(&self, registry: Registry) -> &[Package] {
        match registry {
            Registry::Pip => &self.pip,
            Registry::Conda => &self.conda,
        }
    }

    pub(super) fn packages_mut(&mut self, registry: Registry) -> &mut Vec<Package> {
        match registry {
            Registry::Pip => &mut self.pip,
            Registry::Conda => &mut self.conda,
        }
    }

    pub(super) fn toolkit(&self) -> Option<rigup::Version> {
        let is_toolkit =
            |package: &&Package| [TOOLKIT_WHEEL, TOOLKIT_CONDA].contains(&&*package.name.0);
        parse_release(&self.pip.iter().chain(&self.conda).find(is_toolkit)?.version.0)
    }
}

pub(super) struct Lock {
    file: TomlFile,
    pub(super) platforms: BTreeMap<String, Locked>,
    /// Whether the file has a merge conflict. Its packages are then only versions to try to keep.
    pub(super) has_conflict: bool,
    on_demand: Option<String>,
}

impl Lock {
    /// `wishes` and `platform` decide what is taken from the two sides of a merge conflict.
    pub(super) fn read(root: &Path, wishes: &Wishes, platform: &str) -> Result<Self> {
        let file = TomlFile::read(&root.join(LOCK_FILE))?;
        let (platforms, has_conflict, on_demand) = file.parse(|text| {
            let (at, message) = match toml_file::from_str::<Document>(text, FORMAT) {
                Ok(document) => return Ok((document.platform, false, document.on_demand)),
                Err(error) => error,
            };
            let sides = conflict::sides(text).into_iter().flatten();
            let sides = sides.filter_map(|side| toml_file::from_str::<Document>(&side, FORMAT).ok());
            let sides: Vec<_> = sides.map(|document| document.platform).collect();
            match at {
                _ if !sides.is_empty() => Ok((merge(sides, wishes, platform), true, None)),
                0 => Err((at, message)),
                _ => Err((at, format!("{message}\n  help: restore the file from version control, or delete it to lock anew"))),
            }
        })?;
        Ok(Self { file, platforms, has_conflict, on_demand })
    }

    /// The file and its new text, unless it has `locked` for `platform` already.
    pub(super) fn edit(
        &self,
        platform: &str,
        locked: &Locked,
        is_on_demand: bool,
    ) -> Result<Option<(&TomlFile, String)>> {
        let mut platforms = self.platforms.clone();
        platforms.insert(platform.to_owned(), locked.clone());
        let names: BTreeSet<&str> = platforms.values().flat_map(Locked::libraries).collect();
        let on_demand = is_on_demand.then(|| Vec::from_iter(names).join(" "));
        if !self.has_conflict && platforms == self.platforms && on_demand == self.on_demand {
            return Ok(None);
        }
        let text = toml::to_string(&Document { format: FORMAT, on_demand, platform: platforms })
            .with_context(|| format!("cannot write {LOCK_FILE}"))?;
        Ok(Some((&self.file, format!("{HEADER}{text}"))))
    }
}

/// For each platform, takes the side that was locked for more of `wishes`, or else the first. The part
/// for `own_platform` is about to be locked anew, so it gets the other side's packages after its own.
fn merge(
    sides: Vec<BTreeMap<String, Locked>>,
    wishes: &Wishes,
    own_platform: &str,
) -> BTreeMap<String, Locked> {
    let asked = wish::by_name(wishes);
    let mut parts: Vec<(String, Locked)> = sides.into_iter().flatten().collect();
    parts.sort_by_key(|(_, part)| {
        asked.iter().filter(|&(name, wish)| part.asked.get(name) != Some(wish)).count()
    });
    let mut merged: BTreeMap<String, Locked> = BTreeMap::new();
    for (platform, part) in parts {
        match merged.get_mut(&platform) {
            Some(first) if platform == own_platform => {
                first.asked = asked.clone();
                first.pip.extend(part.pip);
                first.conda.extend(part.conda);
                for (name, needs) in part.needs {
                    first.needs.entry(name).or_default().absorb(&needs);
                }
            }
            Some(_) => {}
            None => drop(merged.insert(platform, part)),
        }
    }
    merged
}
