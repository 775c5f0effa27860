//! Brings a platform's part of the lock up to date, and changes as few versions as it can.

use anyhow::{Context as _, Result, bail, ensure};
use rigup::Library;
use rigup::host::target::Os;

use super::lock::Locked;
use crate::driver::Driver;
use crate::environment::choice::{self, Choice, Settled, is_cuda};
use crate::environment::wish::{self, Wish, Wishes};
use crate::environment::{Package, Registry, Spec, frameworks, tools};
use crate::error::Advice;
use crate::output::note;

/// The locking of one list of wishes.
pub(super) struct Task<'a> {
    pub(super) wishes: &'a Wishes,
    /// The libraries that it is an error not to have packages for.
    pub(super) required: &'a [Library],
    /// The libraries that may move to their newest versions even though their wishes are the same.
    pub(super) update: &'a [Library],
    /// The versions to keep.
    pub(super) old: &'a Locked,
    /// Whether this is for a project, which also locks the tools that rigup itself needs.
    pub(super) is_for_project: bool,
}

impl Task<'_> {
    pub(super) fn resolve(&self, mut settled: Settled) -> Result<Locked> {
        self.settle_libtorch(&mut settled)?;
        let choice = self.choose(&settled)?;
        let major = choice.newest_release.major();
        let is_in_conda =
            choice.libraries.get(&Library::CUDA).is_some_and(|own| own.registry == Registry::Conda);
        let error = match self.lock(choice, &settled) {
            Err(error) if is_in_conda && major > 12 && settled.cuda_bounds.is_none() => error,
            outcome => return outcome,
        };
        // conda-forge gets some packages, such as static archives, long after a major release.
        settled.cuda_bounds = Some(format!("<{major}"));
        let Ok(choice) = self.choose(&settled) else { return Err(error) };
        note(format!("that failed for CUDA {major}, so rigup tries CUDA {}", major - 1));
        self.lock(choice, &settled).map_err(|_| error)
    }

    fn choose(&self, settled: &Settled) -> Result<Choice> {
        if self.update.contains(&Library::CUDA) {
            let free = Settled { release: None, ..settled.clone() };
            let newest = choice::choose(self.wishes, &free, Driver::detect).blame_input()?;
            // An update on a machine with an old driver, or with none, must not take the team back.
            if settled.release.is_none_or(|locked| newest.newest_release >= locked) {
                return Ok(newest);
            }
        }
        choice::choose(self.wishes, settled, Driver::detect).blame_input()
    }

    /// Whether `library` is to stay at its old version.
    fn keeps(&self, library: Library) -> bool {
        let bounds = [self.wishes.get(&library), self.old.asked.get(library.name())];
        let [now, before] = bounds.map(|wish| wish.and_then(Wish::bounds));
        now == before && !self.update.contains(&library)
    }

    /// Chooses between conda-forge's libtorch for the CPU and PyTorch's wheel. The wheel then decides
    /// the release of CUDA.
    fn settle_libtorch(&self, settled: &mut Settled) -> Result<()> {
        let Some(wish) = self.wishes.get(&Library::LIBTORCH) else { return Ok(()) };
        let (name, packages) = (Library::LIBTORCH.name(), Library::LIBTORCH.record().packages);
        let (range, is_kept) = (wish.range()?, self.keeps(Library::LIBTORCH));
        let others = choice::with_needs(self.wishes);
        let has_cuda = others.keys().any(|&library| is_cuda(library));
        let wants_wheel = wish.cuda.unwrap_or_else(|| match self.old.source.get(name) {
            _ if has_cuda => true,
            Some(registry) if is_kept => *registry == Registry::Pip,
            _ => Driver::detect().serves.is_some(),
        });
        if crate::target::current().os() != Os::Elf {
            return Ok(());
        }
        if !wants_wheel {
            if ask(Registry::Conda, &[Spec::new(packages.conda.names, &range)]).is_ok() {
                note(format!(
                    "libtorch is the build for the CPU; `{} libtorch --cuda` takes the one for CUDA",
                    crate::target::install_command()
                ));
                settled.registries.insert(name.to_owned(), Registry::Conda);
                return Ok(());
            }
            note(
                "that libtorch for the CPU cannot be had from conda-forge, so rigup takes PyTorch's wheel, which also has CUDA",
            );
        }
        let spec = Spec { is_framework: true, ..Spec::new(packages.pip.names, &range) };
        let spec = if is_kept { spec.held_at(&self.old.pip) } else { spec };
        settled.libtorch_wheels = ask(Registry::Pip, &[spec])?;
        let Some(release) = frameworks::cuda_release(&settled.libtorch_wheels) else {
            return Ok(());
        };
        let cuda = others.get(&Library::CUDA).cloned().unwrap_or_default();
        ensure!(
            cuda.overlaps(&release.to_string()),
            "libtorch {} is built for CUDA {release}, and cuda has to be {}\n  help: choose versions that agree, or give libtorch `cuda = false` in rigup.toml",
            wish.version,
            cuda.version
        );
        settled.cuda_bounds = Some(release.to_string());
        Ok(())
    }

    fn lock(&self, mut choice: Choice, settled: &Settled) -> Result<Locked> {
        if let Some(reason) =
            self.required.iter().find_map(|library| choice.unavailable.get(library))
        {
            bail!("{reason}");
        }
        choice.notes.iter().chain(choice.unavailable.values()).for_each(note);
        let [free_pip, free_conda] = [Registry::Pip, Registry::Conda].map(|own| choice.specs(own));
        let keeps_toolkit = settled.release.is_some()
            && choice.release == settled.release
            && !self.update.contains(&Library::CUDA);
        for (&library, source) in &mut choice.libraries {
            if self.keeps(library) && (keeps_toolkit || !is_cuda(library)) {
                let hold = |spec: Spec| spec.held_at(self.old.packages(source.registry));
                source.specs = source.specs.drain(..).map(hold).collect();
            }
        }
        let sources = choice.libraries.iter();
        Ok(Locked {
            asked: wish::by_name(self.wishes),
            source: sources
                .map(|(library, source)| (library.to_string(), source.registry))
                .collect(),
            pip: self.packages(Registry::Pip, choice.specs(Registry::Pip), &free_pip)?,
            conda: self.packages(Registry::Conda, choice.specs(Registry::Conda), &free_conda)?,
            tools: self.tools(self.is_for_project && !choice.libraries.is_empty())?,
            ..Locked::default()
        })
    }

    /// `held` are the same specs as `free`, at their old versions where those are to be kept.
    fn packages(&self, registry: Registry, held: Vec<Spec>, free: &[Spec]) -> Result<Vec<Package>> {
        match ask(registry, &held) {
            Ok(found) if self.update.is_empty() => {
                Ok(keep_dependencies(registry, held, found, self.old.packages(registry)))
            }
            Err(_) if held != free => {
                note("that failed with the locked versions, so they may change too");
                ask(registry, free)
            }
            outcome => outcome,
        }
    }

    /// The tools' wheels depend on nothing, so each is kept or replaced by itself.
    fn tools(&self, with_own: bool) -> Result<Vec<Package>> {
        let mut wishes = self.wishes.clone();
        for tool in tools::own().filter(|_| with_own) {
            wishes.entry(tool).or_default();
        }
        let (mut packages, mut new) = (Vec::new(), Vec::new());
        for (tool, spec) in tools::specs(&wishes)? {
            match self.old.tools.iter().find(|old| spec.allows(old) && !self.update.contains(&tool))
            {
                Some(old) => packages.push(old.clone()),
                None => new.push(Spec { is_alone: true, ..spec }),
            }
        }
        packages.extend(ask(Registry::Pip, &new).context("cannot lock the tools")?);
        packages.sort();
        Ok(packages)
    }
}

fn ask(registry: Registry, specs: &[Spec]) -> Result<Vec<Package>> {
    if !specs.is_empty() {
        let names = Vec::from_iter(specs.iter().map(Spec::to_string)).join(" ");
        note(format!("asking {} for {names}", registry.name()));
    }
    registry.resolve(specs)
}

/// `found` is the answer to `specs`, in which dependencies may have moved from their `old` versions.
/// This asks again for those versions, and keeps `found` if they no longer fit.
pub(super) fn keep_dependencies(
    registry: Registry,
    mut specs: Vec<Spec>,
    found: Vec<Package>,
    old: &[Package],
) -> Vec<Package> {
    let mut has_moved = false;
    for package in &found {
        let before = old.iter().find(|before| before.name == package.name);
        if let Some(before) = before.filter(|_| !specs.iter().any(|spec| spec.names(package))) {
            has_moved |= before.version != package.version;
            specs.push(Spec::new(&before.name.0, &format!("=={}", before.version)));
        }
    }
    if !has_moved {
        return found;
    }
    note("trying to keep the locked versions of their dependencies");
    registry.resolve(&specs).unwrap_or_else(|_| {
        note("those no longer fit, so they change too");
        found
    })
}
