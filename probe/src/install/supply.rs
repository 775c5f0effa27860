//! Meets the needs of one of Cargo's commands, for `rigup cargo`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use rigup::host::project::{LOCK_FILE, MANIFEST_FILE};
use rigup::text::list;
use rigup::{Library, Plan, Version};

use super::change::{Change, NO_TOOLCHAIN, features_fix};
use super::lock::Locked;
use super::manifest::{Contents, Scope};
use super::project::{self, Project, installs_of, is_installed};
use super::setup::{Demand, Installed, Setup, from_names};
use super::{audit, candidates, choices, compiler, cross, views};
use crate::environment::store::{OFFLINE, Prefix, Store};
use crate::environment::wish::{self, Wish, Wishes};
use crate::error::Advice;
use crate::graph::Crate;
use crate::graph::invocation::Invocation;
use crate::needs::Needs;
use crate::needs::machine::{self, Provided, uses_cuda};
use crate::output::{note, warn};
use crate::target;

/// The needs of one command, and where they are to come from.
pub(crate) struct Supply<'a> {
    pub(crate) needs: Needs,
    /// In a cross build, the needs of the crates that run on this machine.
    host_needs: Option<Needs>,
    /// Whether `needs` are those, of a cross build.
    is_host_side: bool,
    invocation: &'a Invocation,
    /// The root of the workspace. `cargo install CRATE` has none.
    workspace: Option<PathBuf>,
    project: Option<Change>,
    /// Whether the project's files may be written.
    may_write: bool,
    /// Whether some of the needs are for this command only, so that none is recorded.
    is_temporary: bool,
    /// For a bundle, the oldest glibc that the libraries must run on.
    glibc: Option<Version>,
    store: Store,
}

impl<'a> Supply<'a> {
    /// `named` are needs from the command line.
    pub(crate) fn new(
        invocation: &'a Invocation,
        crates: &[Crate],
        workspace: Option<PathBuf>,
        named: &[(Library, Option<String>)],
    ) -> Result<Self> {
        let project = workspace.as_deref().map(Project::of_workspace).transpose()?.flatten();
        // A project around the workspace is not this graph's to change.
        let may_write = !invocation.cargo.is_locked
            && project.as_ref().map(|own| &own.root) == workspace.as_ref();
        let project = project.map(|project| Change::begin(project, !may_write)).transpose()?;
        let rules = project.as_ref().map(|own| own.contents().crates.clone()).unwrap_or_default();
        let (mut needs, mut host_needs) = Needs::of_each_side(crates, &rules)?;
        for (library, version) in named {
            let side = host_needs
                .as_mut()
                .filter(|_| crate::names::is_tool(*library))
                .unwrap_or(&mut needs);
            side.add_other(
                "`--with`",
                *library,
                Wish::of_version(version.as_deref().unwrap_or(wish::ANY)),
            );
        }
        let mut store = Store::projects()?;
        store.is_offline = invocation.cargo.is_offline;
        Ok(Self {
            needs,
            host_needs,
            is_host_side: false,
            invocation,
            workspace,
            project,
            may_write,
            is_temporary: !named.is_empty(),
            glibc: None,
            store,
        })
    }

    /// Meets the `needs` that a cross build has on this machine. With `is_recorded`, the project's record is
    /// written even where its lock may not change.
    pub(super) fn for_host(
        invocation: &'a Invocation,
        needs: Needs,
        workspace: Option<PathBuf>,
        is_recorded: bool,
    ) -> Result<Self> {
        let mut supply = Self::new(invocation, &[], workspace, &[])?;
        if let Some(change) =
            supply.project.as_mut().filter(|own| is_recorded && own.guard.is_none())
        {
            change.guard = change.project.lock()?;
        }
        Ok(Self { needs, is_host_side: true, ..supply })
    }

    /// The libraries that the project lists itself, if there is a project.
    pub(crate) fn listed(&self) -> Option<Wishes> {
        self.project.as_ref().map(|own| own.contents().wishes.clone())
    }

    /// What the project's `rigup.toml` says. That is nothing if it has none.
    pub(crate) fn contents(&self) -> Contents {
        self.project.as_ref().map(|own| own.contents().clone()).unwrap_or_default()
    }

    /// Installs the compiler and the C library for a bundle or a cross build. [`install`](Self::install) then
    /// takes only libraries that go with them, and writes them into the project's lock.
    pub(crate) fn install_toolchain(&mut self) -> Result<Prefix> {
        let shipping = self.contents().shipping;
        self.glibc = Some(shipping.glibc());
        let Some(mut change) = self.project.take() else {
            let wishes = shipping.toolchain()?;
            let packages =
                target::on_host(|| choices::unlocked(&wishes, &Provided::default(), &self.store));
            return cross::toolchain(&packages.context(NO_TOOLCHAIN)?, &self.store);
        };
        if change.toolchain()?.is_none() {
            self.allow_locking(
                anyhow::anyhow!("{LOCK_FILE} has no compiler for this build"),
                "run the command without `--locked`, and commit what it changes",
            )?;
            change.lock_listed(&[], &[])?;
            change.lock_toolchain()?;
        }
        let packages = change.toolchain()?.cloned().unwrap_or_default();
        self.project = Some(change);
        cross::toolchain(&packages, &self.store)
    }

    /// Installs what is missing, and makes the rest of this process and its children use the result.
    pub(crate) fn install(&mut self) -> Result<Installed> {
        let installed = match self.host_needs.take() {
            Some(host_needs) => self.install_cross(host_needs)?,
            None => self.install_own()?,
        };
        views::enter(&installed, &self.store)?;
        Ok(installed)
    }

    /// Installs for the current target alone.
    pub(super) fn install_own(&mut self) -> Result<Installed> {
        match self.project.take() {
            Some(change) => self.install_locked(change),
            None => self.install_unlocked(),
        }
    }

    fn install_cross(&mut self, host_needs: Needs) -> Result<Installed> {
        let toolchain = self.install_toolchain()?;
        // The compiler's own OpenMP runtime is to be found.
        let [_, variable, _] = target::current().spellings("CC");
        crate::process::set_variable(
            &variable,
            Some(super::shipping::program(&toolchain.dir, &target::current(), "gcc").as_os_str()),
        );
        let can_record =
            self.project.as_ref().is_some_and(|own| own.guard.is_some()) && !self.is_temporary;
        let mut installed = self.install_own()?;
        cross::add_host_side(
            &mut installed,
            toolchain,
            host_needs,
            self.invocation,
            self.workspace.clone(),
            false,
        )?;
        // A record that has just been written has no compilers yet.
        let lacks_compilers =
            |root: &&PathBuf| installs_of(root).is_none_or(|own| own.compiler.is_none());
        if let Some(root) = self.workspace.as_ref().filter(|_| can_record).filter(lacks_compilers) {
            installed.write(root)?;
        }
        Ok(installed)
    }

    /// Adds a host compiler for the nvcc of `plan`. Returns whether it could.
    pub(crate) fn add_host_compiler(&self, installed: &mut Installed, plan: &Plan) -> Result<bool> {
        let is_added = compiler::add(installed, plan, &self.store);
        views::enter(installed, &self.store)?;
        Ok(is_added)
    }

    /// Makes this process use what an earlier `rigup cargo` has installed for these needs, if all of that
    /// is there. A project's own installs serve for its default features.
    pub(crate) fn enter_if_installed(&mut self, is_default: bool) {
        self.store.is_offline = true;
        let has_own =
            is_default && self.project.as_ref().is_some_and(|own| is_installed(&own.project.root));
        if !has_own && self.needs.libraries().next().is_some() {
            // The caller then reports the libraries as missing.
            let _ = self.install();
        }
    }

    /// Splits the needs into those that the machine meets and those to install.
    fn demand(&self, contents: &Contents, platform: Option<&str>) -> Result<(Demand, Provided)> {
        let wishes = self.needs.wishes(&contents.wishes)?;
        let mut free = wishes.clone();
        free.retain(|&library, wish| {
            !platform.is_some_and(|own| contents.supplies(library, wish, own))
        });
        let mut provided = project::with_variable("off".as_ref(), || {
            machine::provided(&free, &self.needs, self.glibc)
        })?;
        // A lock has all of a toolkit or none, and a cross build's record can lead only to an installed nvcc.
        let lacks_cuda = free
            .iter()
            .any(|(&own, wish)| uses_cuda(own, wish) && !provided.libraries.contains(&own));
        if platform.is_some() && lacks_cuda || self.is_host_side {
            provided.forget_cuda(&free);
        }
        let has_sysroot = target::sysroot().is_some();
        let (at_hand, lacking): (Wishes, Wishes) = wishes
            .into_iter()
            .partition(|(own, _)| has_sysroot || provided.libraries.contains(own));
        let demand = Demand {
            installed: wish::by_name(&contents.installable(lacking)),
            provided: wish::by_name(&at_hand),
            variables: self.needs.variables(&contents.variables)?,
        };
        Ok((demand, provided))
    }

    fn install_unlocked(&self) -> Result<Installed> {
        let (demand, provided) = self.demand(&Contents::default(), None)?;
        let wishes = from_names(&demand.installed);
        let packages = choices::unlocked(&wishes, &provided, &self.store)
            .map_err(|error| self.needs.blame(error, &wishes))?;
        let setup = Setup {
            demand: Some(demand),
            workspace: self.workspace.clone(),
            packages,
            ..Setup::default()
        };
        Installed::get(setup, &[], &Locked::default(), &self.store)
    }

    fn install_locked(&self, mut change: Change) -> Result<Installed> {
        self.needs.overruled(&change.contents().wishes).into_iter().for_each(warn);
        let (mut demand, _) = self.demand(change.contents(), Some(change.platform))?;
        let mut wishes = change.contents().joined(&from_names(&demand.installed), Scope::InUse);
        if let Err(stale) = change.check_lock()
            && !wishes.is_empty()
        {
            self.allow_locking(stale, &features_fix())?;
            change.lock_listed(&[], &[])?;
        }
        if change.covering(&wishes).is_none() {
            let lacking = wishes.iter().filter(|&(&own, wish)| {
                change.covering(&Wishes::from([(own, wish.clone())])).is_none()
            });
            let names: Vec<&str> = lacking.map(|(library, _)| library.name()).collect();
            let what =
                if names.is_empty() { "set of packages".to_owned() } else { list(&names, "or") };
            self.allow_locking(
                self.needs.blame(
                    anyhow::anyhow!("{LOCK_FILE} has no {what} that suits this build"),
                    &wishes,
                ),
                &features_fix(),
            )?;
            if !self.is_temporary {
                note(format!("recording the crates' needs in {MANIFEST_FILE} and {LOCK_FILE}"));
            }
            let Invocation { cargo, selection, .. } = self.invocation;
            let selected =
                change.contents().installable(self.needs.wishes(&change.contents().wishes)?);
            let candidates = candidates::of(cargo, change.contents(), selection, selected)?;
            change.lock_needs(candidates).map_err(|error| self.needs.blame(error, &wishes))?;
            (demand, _) = self.demand(change.contents(), Some(change.platform))?;
            wishes = change.contents().joined(&from_names(&demand.installed), Scope::InUse);
        }

        let root = &change.project.root;
        let Setup { packages: earlier, demand: earlier_demand, .. } = Setup::read(root);
        // The project's record for this machine serves its native builds too.
        if let Some(other) = earlier_demand.filter(|_| self.is_host_side) {
            demand.absorb(other);
        }
        let is_locked = |part: &Locked| {
            earlier.all_packages().all(|own| part.all_packages().any(|locked| locked == own))
        };
        let is_covered = audit::covers(&earlier, &wishes)
            && !wishes.is_empty()
            && change.locked.parts().any(is_locked);
        let packages = if is_covered {
            Locked { asked: wish::by_name(&wishes), ..earlier }
        } else {
            choices::subset(
                change.covering(&wishes).context("the lock lacks a package")?,
                &wishes,
                &self.store,
            )?
        };
        let wheels = audit::check_wishes(&packages, &wishes)?;
        let variables = change.contents().variables.clone();
        let setup =
            Setup { demand: Some(demand), variables, workspace: Some(root.clone()), packages };
        let installed = Installed::get(setup, &wheels, &change.locked, &self.store)?;
        let is_in_use = !self.is_temporary && (!wishes.is_empty() || self.glibc.is_some());
        // `rigup run --target` takes this machine's side from the project's own record.
        let is_stale = !is_installed(root) || self.is_host_side && !is_covered;
        if change.guard.is_some() && is_in_use && (change.has_edits()? || is_stale) {
            change.warn(&installed.setup.packages);
            installed.check()?;
            change.commit(Some(&installed), &self.store)?;
        }
        Ok(installed)
    }

    /// Fails with `reason` if the lock may not be changed.
    fn allow_locking(&self, reason: anyhow::Error, help: &str) -> Result<()> {
        if !self.may_write {
            return Err(reason).help(help);
        }
        if self.store.is_offline {
            bail!("{reason}, {OFFLINE}");
        }
        Ok(())
    }
}
