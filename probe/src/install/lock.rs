//! `rigup.lock`: the exact packages of a project, for each platform on which it has been installed.

use std::collections::BTreeMap;
use std::path::Path;

use rigup::internal::LOCK_FILE;
use serde::{Deserialize, Serialize};

use crate::driver::Release;
use crate::environment::choice::{TOOLKIT_CONDA, TOOLKIT_WHEEL};
use crate::environment::wish::{Wish, Wishes};
use crate::environment::{Package, Registry};
use crate::error::Error;
use crate::toml_file::{self, TomlFile};

const FORMAT: u32 = 1;
const HEADER: &str = "# `rigup install` writes this file. Commit it, and do not edit it.\n";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    format: u32,
    platform: BTreeMap<String, Locked>,
}

/// The packages for one platform.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Locked {
    /// What `rigup.toml` asked for when this was locked.
    pub(super) asked: BTreeMap<String, Wish>,
    /// The registry of each library that is installed, whether it was asked for or is needed.
    pub(super) source: BTreeMap<String, Registry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) pip: Vec<Package>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) conda: Vec<Package>,
    /// Wheels that are installed only on a machine that lacks the tool.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tools: Vec<Package>,
}

impl Locked {
    pub(super) fn asked_for(wishes: &Wishes) -> BTreeMap<String, Wish> {
        wishes.iter().map(|(library, wish)| (library.to_string(), wish.clone())).collect()
    }

    pub(super) fn packages(&self, registry: Registry) -> &[Package] {
        match registry {
            Registry::Pip => &self.pip,
            Registry::Conda => &self.conda,
        }
    }

    pub(super) fn toolkit(&self) -> Option<Release> {
        let is_toolkit =
            |package: &&Package| [TOOLKIT_WHEEL, TOOLKIT_CONDA].contains(&&*package.name.0);
        Release::parse(&self.pip.iter().chain(&self.conda).find(is_toolkit)?.version.0)
    }
}

pub(super) struct Lock {
    file: TomlFile,
    pub(super) platforms: BTreeMap<String, Locked>,
}

impl Lock {
    pub(super) fn read(root: &Path) -> Result<Self, Error> {
        let file = TomlFile::read(&root.join(LOCK_FILE))?;
        let document: Document = file.parse(|text| {
            toml_file::from_str(text, FORMAT).map_err(|(at, message)| match at {
                0 => (at, message),
                _ => (at, format!("{message}\n  help: restore the file from version control, or delete it to lock anew")),
            })
        })?;
        Ok(Self { file, platforms: document.platform })
    }

    /// Writes the file, unless it has `locked` for `platform` already.
    pub(super) fn save(mut self, platform: &str, locked: &Locked) -> Result<(), Error> {
        if self.platforms.insert(platform.to_owned(), locked.clone()).as_ref() == Some(locked) {
            return Ok(());
        }
        let text = toml::to_string(&Document { format: FORMAT, platform: self.platforms })
            .map_err(|error| Error::Unmet(format!("cannot write {LOCK_FILE}: {error}")))?;
        self.file.write(&format!("{HEADER}{text}"))
    }
}
