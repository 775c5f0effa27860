//! Brings a platform's part of the lock up to date, and changes as few versions as it can.

use rigup::Library;

use super::lock::{Lock, Locked};
use super::tools;
use crate::driver::Driver;
use crate::environment::choice::{self, is_cuda};
use crate::environment::wish::{Wish, Wishes};
use crate::environment::{Registry, Spec};
use crate::error::Error;
use crate::log::Progress;

/// The libraries that may move to their newest versions even though their wishes are the same.
pub(super) enum Update {
    Only(Vec<Library>),
    All,
}

impl Update {
    pub(super) const NONE: Self = Self::Only(Vec::new());

    pub(super) fn is_none(&self) -> bool {
        matches!(self, Self::Only(libraries) if libraries.is_empty())
    }

    fn covers(&self, library: Library) -> bool {
        match self {
            Self::Only(libraries) => libraries.contains(&library),
            Self::All => true,
        }
    }
}

/// `required` are the libraries that it is an error not to have packages for.
pub(super) fn resolve(
    wishes: &Wishes,
    required: &[Library],
    update: &Update,
    (lock, platform): (&Lock, &str),
    progress: &dyn Progress,
) -> Result<Locked, Error> {
    let old = lock.platforms.get(platform).cloned().unwrap_or_default();
    // A new platform gets the same CUDA as the others.
    let release = [&old].into_iter().chain(lock.platforms.values()).find_map(Locked::toolkit);
    let release = release.filter(|_| !update.covers(Library::CUDA));
    let mut choice = choice::choose(wishes, release, Driver::detect).map_err(Error::Usage)?;
    if let Some(reason) = required.iter().find_map(|library| choice.unavailable.get(library)) {
        return Err(Error::Unmet(reason.clone()));
    }
    choice.notes.iter().chain(choice.unavailable.values()).for_each(|note| progress.say(note));

    let keeps_toolkit = release.is_some() && choice.release == release;
    for (&library, source) in &mut choice.libraries {
        let bounds = [wishes.get(&library), old.asked.get(library.name())];
        let [now, before] = bounds.map(|wish| wish.and_then(Wish::bounds));
        if now == before && !update.covers(library) && (keeps_toolkit || !is_cuda(library)) {
            let hold = |spec: Spec| spec.held_at(old.packages(source.registry));
            source.specs = source.specs.drain(..).map(hold).collect();
        }
    }
    let resolve = |registry: Registry, specs: Vec<Spec>| {
        if !specs.is_empty() {
            let names = Vec::from_iter(specs.iter().map(Spec::to_string)).join(" ");
            progress.say(&format!("asking {} for {names}", registry.name()));
        }
        let advice = match specs.iter().any(Spec::is_held) {
            true => "\n  help: if a locked version is in the way, run `rigup update` first",
            false => "",
        };
        registry.resolve(&specs).map_err(|reason| Error::Unmet(format!("{reason}{advice}")))
    };
    let keeps_tools = !old.tools.is_empty() && !matches!(update, Update::All);
    let sources = choice.libraries.iter();
    Ok(Locked {
        asked: Locked::asked_for(wishes),
        source: sources.map(|(library, source)| (library.to_string(), source.registry)).collect(),
        pip: resolve(Registry::Pip, choice.specs(Registry::Pip))?,
        conda: resolve(Registry::Conda, choice.specs(Registry::Conda))?,
        tools: match keeps_tools {
            _ if choice.libraries.is_empty() => Vec::new(),
            true => old.tools.clone(),
            false => resolve(Registry::Pip, tools::specs().collect())?,
        },
    })
}
