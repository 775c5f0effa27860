//! Has a client install an environment, and verifies what it has made.

use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use fs_err::{self as fs, File};
use rigup::host::project::COMPLETE_FILE;
use rigup::host::target::Target;

use super::inventory::Inventory;
use super::package::{download_size, release};
use super::{Downloads, Package, Registry, Spec, conda, pip};
use crate::error::Advice;
use crate::log::Progress;
use crate::own_files;
use crate::receipt::Receipt;

/// What an environment is to hold.
pub(crate) struct Order<'a> {
    pub(super) registry: Registry,
    /// The packages, as the registry's clients take them.
    pub(super) specs: Vec<String>,
    /// The exact packages, unless the client is to choose them.
    pub(super) locked: Option<&'a [Package]>,
    /// What the exact packages were locked for.
    pub(super) needs: &'a [Spec],
    /// The target, unless it is this machine's.
    cross: Option<Target>,
}

/// The making of one environment.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) order: &'a Order<'a>,
    pub(super) dir: &'a Path,
    pub(super) downloads: Downloads,
    pub(super) lock: &'a File,
    pub(super) progress: &'a dyn Progress,
}

/// What a look at an environment has found.
pub(super) enum State {
    Whole,
    /// It has never been completed.
    Absent,
    Damaged(anyhow::Error),
}

fn cross() -> Option<Target> {
    crate::target::is_cross().then(crate::target::current)
}

impl<'a> Order<'a> {
    /// Leaves it to the client to choose packages for `specs`.
    pub(crate) fn loose(registry: Registry, specs: Vec<String>) -> Self {
        Self { registry, specs, locked: None, needs: &[], cross: cross() }
    }

    pub(crate) fn exact(registry: Registry, packages: &'a [Package], needs: &'a [Spec]) -> Self {
        let exact_spec =
            if registry == Registry::Pip { pip::exact_spec } else { conda::exact_spec };
        Self {
            registry,
            specs: packages.iter().map(exact_spec).collect(),
            locked: Some(packages),
            needs,
            cross: cross(),
        }
    }

    /// The text of the file that marks the environment as complete.
    pub(super) fn mark(&self) -> String {
        let mut sorted = self.specs.clone();
        sorted.sort();
        sorted.extend(self.cross.iter().map(|target| format!("# for {}", target.triple())));
        sorted.join("\n") + "\n"
    }

    pub(super) fn examine(&self, dir: &Path) -> State {
        let stored = Inventory::load(dir);
        if !own_files::read(&dir.join(COMPLETE_FILE)).is_ok_and(|mark| mark == self.mark()) {
            let why = anyhow!("{COMPLETE_FILE} is missing or has changed");
            return if stored.is_ok() { State::Damaged(why) } else { State::Absent };
        }
        let outcome = match &stored {
            Ok(inventory) => inventory.check(dir),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.verify(dir, Downloads::Cached)
            }
            Err(error) => Err(anyhow!("its list of files cannot be read: {error}")),
        };
        match outcome {
            Ok(inventory) => {
                if stored.ok().as_ref() != Some(&inventory) {
                    // This only saves time at the next look, and the cache may be read-only.
                    let _ = inventory.save(dir);
                }
                State::Whole
            }
            Err(why) => State::Damaged(why),
        }
    }

    fn verify(&self, dir: &Path, downloads: Downloads) -> Result<Inventory> {
        let mut receipts = self.registry.receipts(dir)?;
        self.check_packages(&receipts)?;
        // A venv gets these from its Python, whose distributor may have patched them.
        receipts.retain(|receipt| !["pip", "setuptools"].contains(&&*receipt.name));
        let inventory = Inventory::take(dir)?;
        inventory.check_receipts(&receipts, downloads)?;
        Ok(inventory)
    }

    fn check_packages(&self, receipts: &[Receipt]) -> Result<()> {
        let Some(locked) = self.locked else { return Ok(()) };
        for Package { name, version, sha256, .. } in locked {
            let receipt = receipts.iter().find(|receipt| receipt.name == name.0);
            let receipt = receipt.with_context(|| format!("{name} is missing"))?;
            if release(&receipt.version) != release(&version.0) {
                bail!("{name} is {}, and the lock has {version}", receipt.version);
            }
            // Not every client of conda-forge heeds the hash that it is given.
            let is_locked_file = sha256.iter().any(|hash| Some(&hash.0) == receipt.sha256.as_ref());
            if self.registry == Registry::Conda && !is_locked_file {
                bail!("the SHA-256 hash of {name} is not the one in the lock");
            }
        }
        // conda's clients add whatever the packages depend on. A venv may come with pip.
        for Receipt { name, .. } in receipts.iter().filter(|_| self.registry == Registry::Conda) {
            if !locked.iter().any(|package| package.name.0 == *name) {
                bail!("the lock lacks {name}, which its other packages need");
            }
        }
        Ok(())
    }

    fn summary(&self) -> String {
        let Some(packages) = self.locked else { return self.specs.join(" ") };
        let what = match packages {
            [only] => format!("{} {}", only.name, only.version),
            _ => format!("{} packages", packages.len()),
        };
        what + &download_size(packages)
    }
}

impl Job<'_> {
    /// Replaces a damaged environment. The caller must then call [`undo_repair`].
    pub(super) fn repair(self) -> Result<()> {
        let (trial, old) = (self.dir.with_extension("new"), self.dir.with_extension("old"));
        // This fills the client's cache, so the old folder stays in place during the downloads.
        Job { dir: &trial, ..self }.install()?;
        remove(&trial)?;
        fs::rename(self.dir, &old)?;
        self.fill(&Inventory::load(&old).unwrap_or_default())?;
        Ok(fs::rename(old, trial)?)
    }

    /// Installs the environment anew. The files that it had `earlier` must come out the same.
    pub(super) fn fill(self, earlier: &Inventory) -> Result<()> {
        let Self { order, dir, .. } = self;
        self.install()?;
        let verified = order.verify(dir, Downloads::Cached);
        let inventory = match verified.and_then(|new| new.check_against(earlier).map(|()| new)) {
            Ok(inventory) => inventory,
            Err(why) => self.download_again(&why).inspect_err(|_| drop(remove(dir)))?,
        };
        inventory.save(dir)?;
        Ok(own_files::write(&dir.join(COMPLETE_FILE), order.mark())?)
    }

    /// The clients make hard links, so a file that was changed has changed in their caches too.
    fn download_again(self, why: &anyhow::Error) -> Result<Inventory> {
        let Self { order, dir, .. } = self;
        if let Ok(receipts) = order.registry.receipts(dir) {
            let outcome = order.check_packages(&receipts);
            outcome.context("the client did not install what is locked").help(super::MEND_LOCK)?;
        }
        self.progress.say(&format!("{why:#}, so the packages are downloaded again"));
        Self { downloads: Downloads::Fresh, ..self }.install()?;
        // The client has just checked the downloads' hashes, and some packages misstate their files'.
        order
            .verify(dir, Downloads::Fresh)
            .context(format!(
                "the install in {} is damaged, even after a new download",
                dir.display()
            ))
            .help("check that the disk has room, and that the mirror has the publisher's files")
    }

    fn install(self) -> Result<()> {
        remove(self.dir)?;
        let registry = self.order.registry;
        self.progress.say(&format!(
            "installing from {}: {}",
            registry.name(),
            self.order.summary()
        ));
        match registry {
            Registry::Pip => pip::install(self),
            Registry::Conda => conda::install(self),
        }
    }

    /// Runs a client. It gets the lock as its input, and so keeps the lock if rigup is killed.
    pub(super) fn run(self, client: &mut Command) -> Result<()> {
        let name = super::program_name(client);
        client.stdin(self.lock.try_clone()?.into_file());
        let status = self.progress.run(client).with_context(|| format!("cannot run {name}"))?;
        let registry = self.order.registry.name();
        ensure!(status.success(), "{name} failed ({status}) to install from {registry}");
        Ok(())
    }
}

/// Clears what a repair of `dir` has left. If that failed or was killed, the old folder is put back.
pub(super) fn undo_repair(dir: &Path) -> io::Result<()> {
    let old = dir.with_extension("old");
    own_files::check_dir(&old)?;
    if old.exists() {
        remove(dir)?;
        fs::rename(old, dir)?;
    }
    remove(&dir.with_extension("new"))
}

/// The mark goes first, so that a removal that is cut short leaves nothing that looks complete.
pub(super) fn remove(dir: &Path) -> io::Result<()> {
    own_files::check_dir(dir)?;
    if dir.join(COMPLETE_FILE).is_file() {
        fs::remove_file(dir.join(COMPLETE_FILE))?;
    }
    if dir.exists() { fs::remove_dir_all(dir) } else { Ok(()) }
}
