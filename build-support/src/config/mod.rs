//! Joins a request with the variables by which the final application steers it.

mod cpu;
pub(crate) mod setting;
mod typos;

use std::collections::BTreeMap;

use crate::config::setting::{SWITCH, Setting, choice};
use crate::host::Host;
use crate::host::target::{Os, Target};
use crate::text::{self, one_line};

use crate::catalog::Role;
use crate::discover::roots::SearchContext;
use crate::request::{Level, Request};
use crate::version::VersionBounds;
use crate::{Error, Library};
pub(crate) use cpu::{BLAS_PROVIDERS, Cpu, Threading};
#[cfg(feature = "probe")]
pub(crate) use typos::{VENDOR_VARIABLES, own_variables};

/// How a library gets into the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkMode {
    Shared,
    /// Shared, and loaded by its absolute path.
    Pinned,
    Static,
}

impl LinkMode {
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
pub(crate) struct Requirement {
    /// False for a library that is searched for only in case another one needs it.
    pub(crate) asked: bool,
    /// The reasons, perhaps none, if it is required.
    pub(crate) required: Option<Vec<String>>,
    /// What turned it off.
    pub(crate) off: Option<String>,
    pub(crate) link: Option<Setting<LinkMode>>,
    pub(crate) versions: Vec<Setting<VersionBounds>>,
    pub(crate) symbols: Vec<String>,
}

impl Requirement {
    pub(crate) fn link(&self) -> LinkMode {
        self.link.as_ref().map_or(LinkMode::Shared, |link| link.value)
    }
}

/// Everything that selection goes by, apart from the candidates.
pub(crate) struct Settings {
    pub(crate) target: Target,
    pub(crate) requirements: BTreeMap<Library, Requirement>,
    pub(crate) cpu: Cpu,
    pub(crate) installer: Installer,
    pub(crate) warnings: Vec<String>,
}

impl Settings {
    pub(crate) fn read(context: &SearchContext, request: &Request) -> Result<Self, Error> {
        let host = context.host;
        let mut requirements = BTreeMap::new();
        let mut levels = request.levels.clone();
        levels.sort();
        for (library, level) in levels.iter().rev() {
            add(host, &mut requirements, *library, Some(level))?;
        }
        let is_on = |requirements: &BTreeMap<Library, Requirement>, library| {
            requirements.get(&library).is_some_and(|requirement| requirement.off.is_none())
        };
        let cpu = Cpu::read(
            host,
            is_on(&requirements, Library::MKL),
            is_on(&requirements, Library::BLAS),
        )?;

        let mut helpers = Vec::new();
        if is_on(&requirements, Library::BLAS) {
            helpers.extend(BLAS_PROVIDERS);
        }
        let may_thread = |library: &Library| {
            library.record().role == Role::Plain && !library.record().libraries.is_empty()
        };
        if requirements.keys().any(|&library| may_thread(&library) && is_on(&requirements, library))
        {
            helpers.push(Library::OPENMP);
        }
        if cpu.threading.as_ref().is_some_and(|threading| threading.value == Threading::Tbb) {
            helpers.push(Library::TBB);
        }
        for library in helpers {
            add(host, &mut requirements, library, None)?;
        }
        for (&library, requirement) in requirements.iter_mut() {
            constrain(host, request, library, requirement)?;
        }
        let warnings = typos::typo_warnings(host, requirements.keys().copied());
        Ok(Self {
            target: context.target.clone(),
            requirements,
            cpu,
            installer: installer(context),
            warnings,
        })
    }
}

/// Adds `library` and all that it needs. With no `level`, it is only a helper of another library.
fn add(
    host: &Host,
    requirements: &mut BTreeMap<Library, Requirement>,
    library: Library,
    level: Option<&Level>,
) -> Result<(), Error> {
    check_record(requirements, library)?;
    let switch = switch(host, library)?;
    let is_new = !requirements.contains_key(&library);
    let requirement = requirements.entry(library).or_default();
    let mut require = |reason: Option<&String>| {
        let reasons = requirement.required.get_or_insert_default();
        reason.into_iter().for_each(|reason| text::push_new(reasons, one_line(reason)));
    };
    match (level, &switch) {
        (Some(Level::Required(reason)), _) => require(reason.as_ref()),
        (Some(_), Some(Setting { value: true, by })) => require(Some(by)),
        _ => {}
    }
    requirement.off = match (switch, level) {
        (Some(Setting { value: false, by }), _) => Some(format!("{by} turns it off")),
        (None, Some(Level::OptIn)) if is_new || !requirement.asked => {
            Some(format!("it is off until USE_{}=1", library.upper()))
        }
        (_, None) if !is_new => requirement.off.take(),
        _ => None,
    };
    let wanted = level.is_some() && requirement.off.is_none();
    requirement.asked |= level.is_some();
    let required = requirement.required.is_some();
    for &need in library.record().needs.iter().filter(|_| wanted) {
        let level = if required {
            Level::Required(Some(format!("{library} needs it")))
        } else {
            Level::Optional
        };
        add(host, requirements, need, Some(&level))?;
    }
    Ok(())
}

fn check_record(
    requirements: &BTreeMap<Library, Requirement>,
    library: Library,
) -> Result<(), Error> {
    library.record().check().map_err(Error::input)?;
    let namesake =
        Library::all().chain(requirements.keys().copied()).find(|&other| other == library);
    let files = |library: Library| (library.record().headers, library.record().libraries);
    match namesake {
        Some(other) if files(other) != files(library) => Err(Error::input(format!(
            "two records are called `{library}`; give yours another name"
        ))),
        _ => Ok(()),
    }
}

/// `RIGUP_USE_<LIB>`, else `USE_<LIB>` under any of the library's names.
fn switch(host: &Host, library: Library) -> Result<Option<Setting<bool>>, Error> {
    for prefix in ["RIGUP_USE_", "USE_"] {
        for name in library.spellings() {
            if let Some(chosen) = choice(host, &format!("{prefix}{name}"), SWITCH)? {
                return Ok(Some(chosen));
            }
        }
    }
    Ok(None)
}

fn constrain(
    host: &Host,
    request: &Request,
    library: Library,
    requirement: &mut Requirement,
) -> Result<(), Error> {
    let own_link = choice(host, &format!("RIGUP_{}_LINK", library.upper()), LinkMode::WORDS)?;
    requirement.link = own_link.or(choice(host, "RIGUP_LINK", LinkMode::WORDS)?);

    let of = |pairs: &[(Library, String)]| {
        let mut texts = pairs
            .iter()
            .filter(|pair| pair.0 == library)
            .map(|pair| pair.1.clone())
            .collect::<Vec<_>>();
        texts.sort();
        texts
    };
    requirement.symbols = of(&request.symbols);
    let variable = format!("RIGUP_{}_VERSION", library.upper());
    let asked = of(&request.versions).into_iter().map(|text| (text, "the build script".to_owned()));
    for (text, by) in asked.chain(host.text_var(&variable).map(|text| (text, variable.clone()))) {
        let value = VersionBounds::parse(&text)
            .map_err(|reason| Error::input(format!("{by}, for {library}: {reason}")))?;
        requirement.versions.push(Setting { value, by });
    }
    Ok(())
}

fn installer(context: &SearchContext) -> Installer {
    let (target, native) = (&context.target, Target::host(context.host));
    let is_debian =
        target.os() == Os::Elf && context.host.is_file(&context.root().join("etc/debian_version"));
    if is_debian && target.arch() != native.arch() {
        Installer::Apt(target.debian_suffix())
    } else if !context.venvs().is_empty() {
        Installer::Pip
    } else if context.host.var("CONDA_PREFIX").is_some() {
        Installer::Conda
    } else if is_debian {
        Installer::Apt("")
    } else {
        Installer::Pip
    }
}
