//! The table `[bundle]` of `rigup.toml`: which machines a bundle is for, and what else it holds.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use rigup::Version;
use rigup::host::target::Target;
use rigup::nvcc::arch::{Item, parse_list};
use serde::Deserialize;

use crate::environment::glibc;
use crate::environment::wish::{Wish, Wishes};
use crate::loader::cpu::Level;
use crate::names::{self, CONDA};
use crate::needs::VariableName;
use crate::target;
use crate::template::Template;

/// Every toolkit from CUDA 12.0 on accepts this GCC.
const GCC: u32 = 12;
/// Toolkits from CUDA 12.8 on accept this one. Mirrors of conda-forge may keep no older cross compiler.
const CROSS_GCC: u32 = 14;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Shipping {
    glibc: Option<String>,
    gcc: Option<u32>,
    pub(crate) cpu: Option<Level>,
    pub(crate) gpus: Option<String>,
    pub(crate) with: Vec<String>,
    pub(crate) exclude: Vec<String>,
    pub(crate) files: Vec<PathBuf>,
    pub(crate) env: BTreeMap<VariableName, Setting>,
}

/// The value of a variable, or `None` for `false`, which leaves it out.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct Setting(pub(crate) Option<Template>);

impl TryFrom<toml::Value> for Setting {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        match value {
            toml::Value::String(text) => Ok(Self(Some(text.try_into()?))),
            toml::Value::Boolean(false) => Ok(Self(None)),
            _ => Err(anyhow!("give the variable a value in quotes, or `false` to leave it out")),
        }
    }
}

impl Shipping {
    /// Says what is wrong with the table.
    pub(super) fn check(&self) -> Result<()> {
        if let Some(text) = &self.glibc {
            let version: Version = text.parse()?;
            ensure!(
                version.major() == 2 && version.to_string() == format!("2.{}", version.minor()),
                "{text:?} is not a version of glibc; write one like \"2.28\""
            );
        }
        if let Some(list) = &self.gpus {
            let items = parse_list(list).map_err(|reason| anyhow!("in `gpus`: {reason}"))?;
            ensure!(
                !items.iter().any(|item| matches!(item, Item::Native)),
                "`gpus` cannot be `native`; name the other machines' GPUs, as in \"80;90\""
            );
        }
        for file in &self.files {
            let is_inside = file
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            ensure!(
                is_inside && file.file_name().is_some(),
                "{} is not a path within the project",
                file.display()
            );
        }
        ensure!(
            !self.exclude.contains(&String::new()),
            "an empty entry of `exclude` would leave out everything"
        );
        Ok(())
    }

    pub(crate) fn glibc(&self) -> Version {
        self.glibc.as_ref().and_then(|text| text.parse().ok()).unwrap_or(glibc::BASELINE.release())
    }

    /// The compiler and the C library to build with. Very many programs link OpenSSL, whose system copy needs
    /// the system's glibc.
    pub(super) fn toolchain(&self) -> Result<Wishes> {
        let gcc = self.gcc.unwrap_or(if target::is_cross() { CROSS_GCC } else { GCC });
        let mut packages = vec![
            (format!("gxx_impl_{}", conda_platform()), gcc.to_string()),
            (format!("sysroot_{}", conda_platform()), self.glibc().to_string()),
        ];
        // The compiler's environment holds only this machine's libraries.
        packages.extend((!target::is_cross()).then(|| ("openssl".to_owned(), "3".to_owned())));
        let mut wishes = Wishes::new();
        for (package, version) in packages {
            wishes.insert(names::any(&format!("{CONDA}{package}"))?, Wish::of_version(&version));
        }
        Ok(wishes)
    }
}

/// How the names of conda-forge's compilers for the target end.
pub(super) fn conda_platform() -> String {
    format!("linux-{}", target::current().arch().replace("x86_64", "64"))
}

/// One of the programs for `target` in the environment of a [toolchain](Shipping::toolchain).
pub(crate) fn program(toolchain: &Path, target: &Target, name: &str) -> PathBuf {
    toolchain.join(format!("bin/{}-conda-linux-gnu-{name}", target.arch()))
}
