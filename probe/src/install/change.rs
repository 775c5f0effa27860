//! A change to a project's files.
//!
//! The files are written only after every package is installed and found to be usable, so a failure
//! changes nothing.

use anyhow::{Context as _, Result, bail};
use rigup::Library;
use rigup::host::project::{LOCK_FILE, MANIFEST_FILE, PROJECT_VARIABLE};

use super::audit;
use super::lock::{Lock, Locked};
use super::manifest::{Contents, Manifest, Scope, Sets};
use super::project::Project;
use super::resolve::Task;
use super::setup::Installed;
use crate::driver::Driver;
use crate::environment::choice::Settled;
use crate::environment::store::Store;
use crate::environment::wish::{self, Wishes};
use crate::environment::{platform, toolkit_warnings};
use crate::error::{Advice, describe};
use crate::output::{note, warn};
use crate::target;

pub(super) const NO_TOOLCHAIN: &str = "cannot get the compiler that builds for other machines";

fn commit_fix() -> String {
    format!("run `{}`, and commit what it changes", target::install_command())
}

pub(super) fn features_fix() -> String {
    format!(
        "run `{}` with the same features, and commit what it changes",
        target::install_command()
    )
}

/// What the crates need for one choice of features.
pub(super) struct Candidate {
    pub(super) name: String,
    pub(super) needs: Wishes,
    /// Whether it is the choice that is to be installed now.
    pub(super) is_selected: bool,
}

/// A project whose files have been read, and which no other command can change meanwhile.
pub(super) struct Change {
    pub(super) project: Project,
    pub(super) platform: &'static str,
    pub(super) manifest: Manifest,
    lock: Lock,
    /// The lock's new part for this platform.
    pub(super) locked: Locked,
    pub(super) guard: Option<fs_err::File>,
}

impl Change {
    pub(super) fn begin(project: Project, only_reads: bool) -> Result<Self> {
        let platform = platform()?;
        let guard = if only_reads { None } else { project.lock()? };
        let manifest = Manifest::read(&project.root)?;
        let lock = Lock::read(&project.root, &manifest.contents.wishes, platform)?;
        let locked = lock.platforms.get(platform).cloned().unwrap_or_default();
        Ok(Self { project, platform, manifest, lock, locked, guard })
    }

    pub(super) fn contents(&self) -> &Contents {
        &self.manifest.contents
    }

    pub(super) fn sets(&self) -> Sets {
        self.contents().needs.get(self.platform).cloned().unwrap_or_default()
    }

    /// Says why the lock does not serve `rigup.toml` on this platform, if it does not.
    pub(super) fn check_lock(&self) -> Result<()> {
        if self.lock.has_conflict {
            bail!("{LOCK_FILE} has a merge conflict");
        }
        let stale =
            format!("{LOCK_FILE} is not up to date with {MANIFEST_FILE} for {}", self.platform);
        let sets = self.sets();
        let Some(locked) =
            self.lock.platforms.get(self.platform).filter(|own| own.needs.keys().eq(sets.keys()))
        else {
            bail!(stale);
        };
        for (part, needs) in locked.parts().zip([&Wishes::new()].into_iter().chain(sets.values())) {
            let wishes = self.contents().joined(needs, Scope::All);
            if part.asked != wish::by_name(&wishes) {
                bail!(stale);
            }
            audit::check_part(part, &wishes).context(stale.clone())?;
        }
        audit::check_hashes(locked)
    }

    pub(super) fn check_committed_files(&self, with_config: bool) -> Result<()> {
        self.check_lock().help(&commit_fix())?;
        if with_config && self.project.cargo_config_edit()?.is_some() {
            bail!(
                "the project's .cargo/config.toml does not set {PROJECT_VARIABLE}\n  help: {}",
                commit_fix()
            );
        }
        Ok(())
    }

    /// Brings the lock up to date with `rigup.toml`. [`Task`] describes the arguments.
    pub(super) fn lock_listed(&mut self, required: &[Library], update: &[Library]) -> Result<()> {
        let (old, mut new) = self.lock_own_libraries(required, update)?;
        for (name, needs) in self.sets() {
            let part = self.part(&needs, old.needs.get(&name), &new, &[], update);
            new.needs.insert(
                name.clone(),
                part.with_context(|| format!("cannot lock the needs called `{name}`"))?,
            );
        }
        self.locked = new;
        Ok(())
    }

    /// Replaces this platform's needs with those of `candidates` that no earlier one covers, and locks them.
    pub(super) fn lock_needs(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        let (old, mut new) = self.lock_own_libraries(&[], &[])?;
        let (mut sets, mut failed) = (Sets::new(), Vec::new());
        for Candidate { name, needs, is_selected } in candidates {
            let wishes = self.contents().joined(&needs, Scope::All);
            let is_covered = new.needs.values().any(|part| audit::covers(part, &wishes));
            if needs.is_empty() || is_covered || !is_selected && failed.contains(&needs) {
                continue;
            }
            match self.part(&needs, old.needs.get(&name), &new, &[], &[]) {
                Ok(part) => {
                    new.needs.insert(name.clone(), part);
                    sets.insert(name, needs);
                }
                Err(error) if is_selected => return Err(error),
                Err(error) => {
                    warn(format!("the needs of `{name}` are not locked: {}", describe(&error)));
                    failed.push(needs);
                }
            }
        }
        let needs = &mut self.manifest.contents.needs;
        needs.insert(self.platform.to_owned(), sets);
        needs.retain(|_, sets| !sets.is_empty());
        self.locked = new;
        Ok(())
    }

    /// Returns the old lock of this platform, and a new one that has no needs yet.
    fn lock_own_libraries(
        &self,
        required: &[Library],
        update: &[Library],
    ) -> Result<(Locked, Locked)> {
        if self.lock.has_conflict {
            note(format!(
                "{LOCK_FILE} has a merge conflict, so it is written anew, with the versions of either side that still fit"
            ));
        }
        let old = self.locked.clone();
        let new = self.part(&Wishes::new(), Some(&old), &Locked::default(), required, update)?;
        let new = Locked { toolchain: old.toolchain.clone(), cross: old.cross.clone(), ..new };
        Ok((old, new))
    }

    /// The part for `needs` and the project's own libraries. That is `old` if it still serves. Otherwise
    /// it has the versions of `old`, of the parts in `new` and of the other old ones, as far as they fit.
    fn part(
        &self,
        needs: &Wishes,
        old: Option<&Locked>,
        new: &Locked,
        required: &[Library],
        update: &[Library],
    ) -> Result<Locked> {
        let wishes = &self.contents().joined(needs, Scope::All);
        if let Some(old) = old
            && !self.lock.has_conflict
            && update.is_empty()
            && required
                .iter()
                .all(|&named| old.source.contains_key(named.name()) || crate::names::is_tool(named))
            && old.asked == wish::by_name(wishes)
            && audit::check_part(old, wishes).is_ok()
        {
            audit::check_hashes(old)?;
            return Ok(Locked { needs: Default::default(), ..old.clone() });
        }
        let earlier = old.into_iter().chain(new.parts()).chain(self.locked.parts());
        let mut versions = Locked::default();
        let mut release = None;
        for part in earlier {
            versions.absorb(part);
            release = release.or_else(|| part.toolkit());
        }
        // A new platform gets the same CUDA as the others.
        let release = release.or_else(|| {
            self.lock.platforms.values().flat_map(Locked::parts).find_map(Locked::toolkit)
        });
        let part = Task { wishes, required, update, old: &versions, is_for_project: true }
            .resolve(Settled { release, ..Settled::default() })?;
        audit::check_part(&part, wishes)
            .with_context(|| format!("the client's answer does not suit {MANIFEST_FILE}"))?;
        audit::check_hashes(&part)?;
        Ok(part)
    }

    /// The locked toolchain that builds for the target here, whichever `[bundle]` it was locked for.
    fn locked_toolchain(&self) -> Result<Option<&Locked>> {
        Ok(match target::is_cross() {
            true => self.locked.cross.get(target::on_host(platform)?),
            false => self.locked.toolchain.as_deref(),
        })
    }

    /// The locked toolchain, if it is the one that `[bundle]` asks for.
    pub(super) fn toolchain(&self) -> Result<Option<&Locked>> {
        let wishes = self.contents().shipping.toolchain()?;
        Ok(self.locked_toolchain()?.filter(|locked| audit::covers(locked, &wishes)))
    }

    pub(super) fn lock_toolchain(&mut self) -> Result<()> {
        const HELP: &str = "`glibc` and `gcc` under [bundle] in rigup.toml must be versions that conda-forge has, such as \"2.17\", \"2.28\" or \"2.34\"";
        let (wishes, old) = (&self.contents().shipping.toolchain()?, &Locked::default());
        let task = Task { wishes, required: &[], update: &[], old, is_for_project: false };
        let locked = target::on_host(|| task.resolve(Settled::default()))
            .context(NO_TOOLCHAIN)
            .help(HELP)?;
        if target::is_cross() {
            self.locked.cross.insert(target::on_host(platform)?.to_owned(), locked);
        } else {
            self.locked.toolchain = Some(Box::new(locked));
        }
        Ok(())
    }

    pub(super) fn update_toolchain(&mut self) -> Result<()> {
        if self.locked_toolchain()?.is_some() { self.lock_toolchain() } else { Ok(()) }
    }

    /// The smallest part of the lock that has all of `wishes`.
    pub(super) fn covering(&self, wishes: &Wishes) -> Option<&Locked> {
        let covering = self.locked.parts().filter(|part| audit::covers(part, wishes));
        covering.min_by_key(|part| part.source.len())
    }

    /// Says what will not work with the packages that are to be `installed`.
    pub(super) fn warn(&self, installed: &Locked) {
        let Some(own) = installed.toolkit() else { return };
        toolkit_warnings(own, &Driver::detect()).into_iter().for_each(warn);
        for (name, other) in self.lock.platforms.iter().filter(|(name, _)| *name != self.platform) {
            let releases: Vec<_> = other.parts().filter_map(Locked::toolkit).collect();
            if let Some(theirs) = releases.first().filter(|_| !releases.contains(&own)) {
                warn(format!(
                    "{LOCK_FILE} has CUDA {own} for {} and {theirs} for {name}; to keep them alike, name one release, as in `{} cuda@{own}`",
                    self.platform,
                    target::install_command()
                ));
            }
        }
    }

    /// Whether `rigup.toml` or the lock would be written.
    pub(super) fn has_edits(&self) -> Result<bool> {
        let lock = self.lock.edit(self.platform, &self.locked, self.contents().is_on_demand())?;
        Ok(lock.is_some() || self.manifest.edit()?.is_some())
    }

    /// Writes the project's files, and makes its builds use what is `installed`.
    pub(super) fn commit(&self, installed: Option<&Installed>, store: &Store) -> Result<()> {
        let cargo_config = self.project.cargo_config_edit()?;
        let mut edits = Vec::new();
        edits.extend(cargo_config.as_ref().map(|(file, text)| (file, text.clone())));
        edits.extend(self.lock.edit(
            self.platform,
            &self.locked,
            self.contents().is_on_demand(),
        )?);
        edits.extend(self.manifest.edit()?);
        // The other targets' parts of the lock stay as they are.
        let others = self.project.other_records().filter(|_| !self.manifest.has_new_wishes());
        let others: Vec<_> = others.collect();
        self.project.commit(&edits, installed, store)?;
        others.iter().try_for_each(|record| self.project.renew(record))?;
        if cargo_config.is_some() {
            let root = self.project.root.display();
            note(format!("commit {MANIFEST_FILE}, {LOCK_FILE} and .cargo/config.toml in {root}"));
        }
        Ok(())
    }
}
