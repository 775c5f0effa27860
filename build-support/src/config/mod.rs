//! Joins a request with the variables by which the final application steers it.

mod cpu;
pub(crate) mod setting;
mod typos;

use std::collections::BTreeMap;

use crate::config::setting::{Chosen, SWITCH, choice};
use crate::host::Door;
use crate::host::target::{Os, Target};
use crate::text::{self, one_line};

use crate::catalog::Role;
use crate::discover::roots::Ground;
use crate::request::{Ask, Request};
use crate::version::Requirement;
use crate::{Error, Library};
pub(crate) use cpu::{BLAS_PROVIDERS, Cpu, Threading};
#[cfg(feature = "probe")]
pub(crate) use typos::{VENDOR_VARIABLES, own_variables};

/// How a library gets into the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Shared,
    /// Shared, and loaded by its absolute path.
    Pinned,
    Static,
}

impl Link {
    pub(crate) const WORDS: &[(&str, Self)] = &[
        ("shared", Self::Shared),
        ("pinned", Self::Pinned),
        ("static", Self::Static),
        ("dynamic", Self::Shared),
    ];

    pub(crate) fn word(self) -> &'static str {
        Self::WORDS.iter().find(|word| word.1 == self).map_or("", |word| word.0)
    }
}

/// The tool that installs packages into the user's environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Installer {
    Pip,
    Conda,
    /// With the suffix that names another architecture's packages, such as `:arm64`.
    Apt(&'static str),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Want {
    /// False for a library that is searched for only in case another one needs it.
    pub(crate) asked: bool,
    /// The reasons, perhaps none, if it is required.
    pub(crate) required: Option<Vec<String>>,
    /// What turned it off.
    pub(crate) off: Option<String>,
    pub(crate) link: Option<Chosen<Link>>,
    pub(crate) versions: Vec<Chosen<Requirement>>,
    pub(crate) symbols: Vec<String>,
}

impl Want {
    pub(crate) fn link(&self) -> Link {
        self.link.as_ref().map_or(Link::Shared, |link| link.value)
    }
}

/// Everything that selection goes by, apart from the candidates.
pub(crate) struct Settings {
    pub(crate) target: Target,
    pub(crate) wants: BTreeMap<Library, Want>,
    pub(crate) cpu: Cpu,
    pub(crate) installer: Installer,
    pub(crate) warnings: Vec<String>,
}

impl Settings {
    pub(crate) fn read(ground: &Ground, request: &Request) -> Result<Self, Error> {
        let door = ground.door;
        let mut wants = BTreeMap::new();
        let mut asks = request.asks.clone();
        asks.sort();
        for (library, ask) in asks.iter().rev() {
            add(door, &mut wants, *library, Some(ask))?;
        }
        let is_on = |wants: &BTreeMap<Library, Want>, library| {
            wants.get(&library).is_some_and(|want| want.off.is_none())
        };
        let cpu = Cpu::read(door, is_on(&wants, Library::MKL), is_on(&wants, Library::BLAS))?;

        let mut helpers = Vec::new();
        if is_on(&wants, Library::BLAS) {
            helpers.extend(BLAS_PROVIDERS);
        }
        let may_thread = |library: &Library| {
            library.record().role == Role::Plain && !library.record().libraries.is_empty()
        };
        if wants.keys().any(|&library| may_thread(&library) && is_on(&wants, library)) {
            helpers.push(Library::OPENMP);
        }
        if cpu.threading.as_ref().is_some_and(|threading| threading.value == Threading::Tbb) {
            helpers.push(Library::TBB);
        }
        for library in helpers {
            add(door, &mut wants, library, None)?;
        }
        for (&library, want) in wants.iter_mut() {
            constrain(door, request, library, want)?;
        }
        let warnings = typos::slips(door, wants.keys().copied());
        Ok(Self {
            target: ground.target.clone(),
            wants,
            cpu,
            installer: installer(ground),
            warnings,
        })
    }
}

/// Adds `library` and all that it needs. With no `ask`, it is only a helper of another library.
fn add(
    door: &Door,
    wants: &mut BTreeMap<Library, Want>,
    library: Library,
    ask: Option<&Ask>,
) -> Result<(), Error> {
    check_record(wants, library)?;
    let switch = switch(door, library)?;
    let is_new = !wants.contains_key(&library);
    let want = wants.entry(library).or_default();
    let mut require = |reason: Option<&String>| {
        let reasons = want.required.get_or_insert_default();
        reason.into_iter().for_each(|reason| text::push_new(reasons, one_line(reason)));
    };
    match (ask, &switch) {
        (Some(Ask::Required(reason)), _) => require(reason.as_ref()),
        (Some(_), Some(Chosen { value: true, by })) => require(Some(by)),
        _ => {}
    }
    want.off = match (switch, ask) {
        (Some(Chosen { value: false, by }), _) => Some(format!("{by} turns it off")),
        (None, Some(Ask::OptIn)) if is_new || !want.asked => {
            Some(format!("it is off until USE_{}=1", library.upper()))
        }
        (_, None) if !is_new => want.off.take(),
        _ => None,
    };
    let wanted = ask.is_some() && want.off.is_none();
    want.asked |= ask.is_some();
    let required = want.required.is_some();
    for &need in library.record().needs.iter().filter(|_| wanted) {
        let ask = if required {
            Ask::Required(Some(format!("{library} needs it")))
        } else {
            Ask::Optional
        };
        add(door, wants, need, Some(&ask))?;
    }
    Ok(())
}

fn check_record(wants: &BTreeMap<Library, Want>, library: Library) -> Result<(), Error> {
    library.record().check().map_err(Error::input)?;
    let namesake = Library::all().chain(wants.keys().copied()).find(|&other| other == library);
    let files = |library: Library| (library.record().headers, library.record().libraries);
    match namesake {
        Some(other) if files(other) != files(library) => Err(Error::input(format!(
            "two records are called `{library}`; give yours another name"
        ))),
        _ => Ok(()),
    }
}

/// `RIGUP_USE_<LIB>`, else `USE_<LIB>` under any of the library's names.
fn switch(door: &Door, library: Library) -> Result<Option<Chosen<bool>>, Error> {
    for prefix in ["RIGUP_USE_", "USE_"] {
        for name in library.spellings() {
            if let Some(chosen) = choice(door, &format!("{prefix}{name}"), SWITCH)? {
                return Ok(Some(chosen));
            }
        }
    }
    Ok(None)
}

fn constrain(
    door: &Door,
    request: &Request,
    library: Library,
    want: &mut Want,
) -> Result<(), Error> {
    let own_link = choice(door, &format!("RIGUP_{}_LINK", library.upper()), Link::WORDS)?;
    want.link = own_link.or(choice(door, "RIGUP_LINK", Link::WORDS)?);

    let of = |pairs: &[(Library, String)]| {
        let mut texts = pairs
            .iter()
            .filter(|pair| pair.0 == library)
            .map(|pair| pair.1.clone())
            .collect::<Vec<_>>();
        texts.sort();
        texts
    };
    want.symbols = of(&request.symbols);
    let variable = format!("RIGUP_{}_VERSION", library.upper());
    let asked = of(&request.versions).into_iter().map(|text| (text, "the build script".to_owned()));
    for (text, by) in asked.chain(door.text_var(&variable).map(|text| (text, variable.clone()))) {
        let value = Requirement::parse(&text)
            .map_err(|reason| Error::input(format!("{by}, for {library}: {reason}")))?;
        want.versions.push(Chosen { value, by });
    }
    Ok(())
}

fn installer(ground: &Ground) -> Installer {
    let (target, host) = (&ground.target, Target::host(ground.door));
    let is_debian =
        target.os() == Os::Elf && ground.door.is_file(&ground.root().join("etc/debian_version"));
    if is_debian && target.arch() != host.arch() {
        Installer::Apt(target.debian_suffix())
    } else if !ground.venvs().is_empty() {
        Installer::Pip
    } else if ground.door.var("CONDA_PREFIX").is_some() {
        Installer::Conda
    } else if is_debian {
        Installer::Apt("")
    } else {
        Installer::Pip
    }
}
