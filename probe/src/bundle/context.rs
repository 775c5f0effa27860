//! What a bundle knows beside its binaries: the project's wishes, the crates' needs, and how it was built.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rigup::host::project::{
    self, MANIFEST_FILE, PROJECT_VARIABLE, ProjectInstalls, RECORD_FILE, RUN_VARIABLE,
};
use rigup::host::target::{CROSS_TARGETS, Target};
use rigup::host::{Host, elf};
use rigup::plan::saved::RUN_FILE;

use super::options::{Extra, Options, parse_extra};
use crate::error::Advice;
use crate::install::setup::Setup;
use crate::install::shipping::Shipping;
use crate::install::{Contents, read_manifest};
use crate::needs::{Needs, Variables};
use crate::prefix::Additions;
use crate::run::portable::Portable;
use crate::template::Template;

#[derive(Default)]
pub(super) struct Context {
    pub(super) root: Option<PathBuf>,
    pub(super) shipping: Shipping,
    pub(super) packages: Additions,
    /// The libraries that crates say that they open.
    pub(super) opens: Vec<Extra>,
    /// The variables that the program is known to read.
    pub(super) variables: BTreeMap<String, Template>,
    /// The variables of the project's builds, some of which the program may read too.
    pub(super) build_variables: Variables,
    /// The folders whose libraries come before the system's.
    pub(super) dirs: Vec<PathBuf>,
    /// This is present if rigup's compilers have built the binaries.
    pub(super) portable: Option<Portable>,
    pub(super) is_offline: bool,
    /// The locks that keep the build's files in place.
    pub(super) held: Option<Box<dyn Any>>,
}

impl Context {
    /// The context for binaries that were built earlier.
    pub(super) fn of_binaries(binaries: &[PathBuf]) -> Result<Self> {
        let host = Host::real();
        let tools =
            binaries.first().map(|binary| cross_tools(&host, binary)).transpose()?.flatten();
        if let Some(tree) = binaries.iter().find_map(|binary| tree_of(&host, binary)) {
            crate::process::set_variable(RUN_VARIABLE, Some(tree.as_os_str()));
        }
        // Under `rigup cargo`, the project's own folder is not the one that builds are told of.
        let root = project::root(&host)?.map(|root| Setup::read(&root).workspace.unwrap_or(root));
        let root = root.filter(|root| root.join(MANIFEST_FILE).exists());
        let contents = root.as_deref().map(read_manifest).transpose()?.unwrap_or_default();
        // A project that only says how to bundle has nothing to install.
        if contents.wishes.is_empty()
            && tools.is_none()
            && root.as_ref().is_some_and(|root| !root.join(RECORD_FILE).exists())
        {
            crate::process::set_variable(PROJECT_VARIABLE, Some("off".as_ref()));
        }
        let dirs = tools.iter().flat_map(Portable::library_dirs).collect();
        Ok(Self { dirs, portable: tools, ..Self::of_project(root, contents)? })
    }

    pub(super) fn of_project(root: Option<PathBuf>, contents: Contents) -> Result<Self> {
        let packages =
            Additions::of(&ProjectInstalls::for_target(&Host::real(), &crate::target::current())?);
        Ok(Self {
            root,
            packages,
            shipping: contents.shipping,
            build_variables: contents.variables,
            ..Self::default()
        })
    }

    pub(super) fn add_needs(&mut self, needs: &Needs) -> Result<()> {
        for name in &needs.opens {
            self.opens.push(name.parse().map_or(Extra::File(name.clone()), Extra::Library));
        }
        let mut variables = needs.variables(&self.build_variables)?;
        variables.extend(self.build_variables.clone());
        for name in &needs.run_variables {
            self.variables.extend(variables.remove(name).map(|value| (name.0.clone(), value)));
        }
        Ok(())
    }

    /// Adds what `[bundle]` says to the command's own options.
    pub(super) fn extend(&self, options: &mut Options) -> Result<()> {
        for text in &self.shipping.with {
            let path = self
                .root
                .iter()
                .map(|root| root.join(text))
                .find(|path| text.contains('/') || path.is_file());
            let extra = path.map_or_else(
                || parse_extra(text),
                |path| Ok(Extra::File(path.display().to_string())),
            );
            options.with.push(
                extra
                    .help(&format!("correct `with` under [bundle] in {MANIFEST_FILE}"))
                    .blame_input()?,
            );
        }
        options.exclude.extend_from_slice(&self.shipping.exclude);
        Ok(())
    }
}

/// If the project is installed for the other processor that `binary` is for, makes that the target, and returns
/// its tools.
fn cross_tools(host: &Host, binary: &Path) -> Result<Option<Portable>> {
    let Ok(own) = elf::read(host, binary) else { return Ok(None) };
    for triple in CROSS_TARGETS {
        let target = Target::parse(triple)?;
        if target.has_machine(own.machine)
            && !target.is_native(host)
            && ProjectInstalls::for_target(host, &target)?.compiler.is_some()
        {
            crate::target::choose(Some(triple))?;
            let tools = crate::run::cross::tools()?;
            tools.enter();
            return Ok(Some(tools));
        }
    }
    Ok(None)
}

/// The tree that `binary` was built under, if its run path names one that is still there.
fn tree_of(host: &Host, binary: &Path) -> Option<PathBuf> {
    let own = elf::read(host, binary).ok()?;
    let trees = own.rpath.iter().chain(&own.runpath).filter_map(|entry| Path::new(entry).parent());
    trees.map(Path::to_owned).find(|tree| tree.is_absolute() && tree.join(RUN_FILE).is_file())
}
