//! What is wanted, and who said so.
//!
//! A build script's [`Request`] is joined here with the `USE_` and `RIGUP_` variables, by which
//! the person who builds the final program has the last word.

mod blas;
mod link_mode;
mod request;
mod rpath;

use std::collections::BTreeMap;

use crate::catalog::{self, Library, Role, Threading};
use crate::error::Error;
use crate::host::Host;
use crate::host::setting::{SWITCH, Setting, choice};
use crate::host::target::Target;
use crate::text::{one_line, push_new};
use crate::version::{Version, VersionBounds};
use blas::BlasSettings;
pub use link_mode::LinkMode;
use request::Level;
pub use request::Request;
pub(crate) use request::{Chooser, FixedCopy};
pub use rpath::Rpath;
pub(crate) use rpath::RpathKind;

/// Everything that is asked of one library.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requirement {
    /// False if the library is searched for only in case another one turns out to need it.
    pub(crate) asked: bool,
    /// If the library is required, the reasons for that. There may be none.
    pub(crate) required: Option<Vec<String>>,
    /// If the library is turned off, a sentence that says by what.
    pub(crate) disabled: Option<String>,
    pub(crate) link: Option<Setting<LinkMode>>,
    pub(crate) versions: Vec<Setting<VersionBounds>>,
    pub(crate) symbols: Vec<String>,
    /// A copy that was installed without headers will do.
    pub(crate) is_headerless: bool,
    pub(crate) fixed: Option<FixedCopy>,
}

impl Requirement {
    pub(crate) fn link(&self) -> LinkMode {
        self.link.as_ref().map_or(LinkMode::Shared, |link| link.value)
    }

    /// The first version bounds that a copy of this version does not meet. A copy of no known
    /// version meets none.
    pub(crate) fn unmet_bounds(&self, version: Option<Version>) -> Option<&Setting<VersionBounds>> {
        self.versions
            .iter()
            .find(|bounds| !version.is_some_and(|version| bounds.value.accepts(version)))
    }
}

type Requirements = BTreeMap<Library, Requirement>;

/// A request with the variables applied to it.
pub(crate) struct Config {
    pub(crate) target: Target,
    pub(crate) requirements: Requirements,
    pub(crate) blas: BlasSettings,
    /// The libraries are for a Python extension.
    pub(crate) is_extension: bool,
    /// `RIGUP_LINK=static` is set.
    pub(crate) is_static: bool,
    pub(crate) warnings: Vec<String>,
}

impl Config {
    pub(crate) fn read(host: &Host, request: &Request) -> Result<Self, Error> {
        let named_target = request.target.as_deref().map(Target::parse).transpose()?;
        let target = named_target.unwrap_or_else(|| Target::current(host));
        let mut requirements = Requirements::new();
        let mut asked = request.libraries.clone();
        asked.sort();
        for (library, level) in asked.iter().rev() {
            add(host, &mut requirements, *library, Some(level))?;
        }
        let enabled: Vec<Library> = enabled(&requirements).collect();
        let is_extension = request.is_for_extension || Rpath::is_for_python(host)?;
        let blas = BlasSettings::read(host, &request.interfaces, &enabled, &target, is_extension)?;
        for library in possibly_needed(&enabled, &blas) {
            add(host, &mut requirements, library, None)?;
        }
        let with_headers = needing_headers(request);
        for (&library, requirement) in &mut requirements {
            requirement.is_headerless = !with_headers.contains(&library);
            constrain(host, request, is_extension, library, requirement)?;
        }
        let warnings = catalog::variables::typo_warnings(host, requirements.keys().copied());
        let link = choice(host, "RIGUP_LINK", LinkMode::WORDS)?;
        let is_static = link.is_some_and(|link| link.value == LinkMode::Static);
        Ok(Self { target, requirements, blas, is_extension, is_static, warnings })
    }

    /// Turns off the libraries that the project has locked and not installed, so that no other copy
    /// takes the place of the locked one unless the user names it.
    pub(crate) fn leave_out(&mut self, host: &Host, names: &[String]) {
        let reason = format!(
            "the project has locked it, and has not installed it for these features; build with `rigup cargo`, or give `{}` the same `--features`",
            self.target.install_command(host)
        );
        for (library, requirement) in &mut self.requirements {
            if names.iter().any(|name| name == library.name())
                && host.var(&format!("RIGUP_{}_ROOT", library.upper())).is_none()
            {
                requirement.disabled.get_or_insert_with(|| reason.clone());
            }
        }
    }

    /// The libraries to search for.
    pub(crate) fn enabled(&self) -> impl Iterator<Item = Library> {
        enabled(&self.requirements)
    }
}

fn enabled(requirements: &Requirements) -> impl Iterator<Item = Library> {
    let enabled = requirements.iter().filter(|(_, requirement)| requirement.disabled.is_none());
    enabled.map(|(&library, _)| library)
}

/// The libraries that `enabled` may turn out to need, depending on which copies are found.
fn possibly_needed(enabled: &[Library], blas: &BlasSettings) -> Vec<Library> {
    let mut libraries = Vec::new();
    if enabled.contains(&Library::BLAS) {
        libraries.extend(catalog::blas::PROVIDERS);
    }
    let mut records = enabled.iter().map(|library| library.record());
    if records.any(|record| record.role == Role::Plain && !record.binary.names.is_empty()) {
        libraries.push(Library::OPENMP);
    }
    if enabled.iter().any(|&library| blas::follows_mkl(library)) {
        libraries.push(Library::MKL);
    }
    if blas.asked_threading() == Some(Threading::Tbb) {
        libraries.push(Library::TBB);
    }
    libraries
}

/// The libraries whose headers are needed: those that are asked for with them, and all that they may use.
fn needing_headers(request: &Request) -> Vec<Library> {
    let asked = request.libraries.iter().map(|&(library, _)| library);
    let mut pending = Vec::from_iter(asked.filter(|own| !request.without_headers.contains(own)));
    let mut libraries = Vec::new();
    while let Some(library) = pending.pop() {
        pending.extend(library.record().needs);
        pending.extend(catalog::blas::PROVIDERS.iter().filter(|_| library == Library::BLAS));
        libraries.push(library);
    }
    libraries
}

/// Adds `library` and all that it needs. Without a `level`, nobody asked for it directly.
fn add(
    host: &Host,
    requirements: &mut Requirements,
    library: Library,
    level: Option<&Level>,
) -> Result<(), Error> {
    check_record(requirements, library)?;
    let switch = switch(host, library)?;
    let is_new = !requirements.contains_key(&library);
    let requirement = requirements.entry(library).or_default();
    let mut require = |reason: Option<&String>| {
        let reasons = requirement.required.get_or_insert_default();
        reason.into_iter().for_each(|reason| push_new(reasons, one_line(reason)));
    };
    match (level, &switch) {
        (Some(Level::Required(reason)), _) => require(reason.as_ref()),
        (Some(_), Some(Setting { value: true, source })) => require(Some(source)),
        _ => {}
    }
    requirement.disabled = match (switch, level) {
        (Some(Setting { value: false, source }), _) => Some(format!("{source} turns it off")),
        (None, Some(Level::OptIn)) if is_new || !requirement.asked => {
            Some(format!("it is off until USE_{}=1", library.upper()))
        }
        (_, None) if !is_new => requirement.disabled.take(),
        _ => None,
    };
    requirement.asked |= level.is_some();
    if level.is_none() || requirement.disabled.is_some() {
        return Ok(());
    }
    let level = match requirement.required {
        Some(_) => Level::Required(Some(format!("{library} needs it"))),
        None => Level::Optional,
    };
    library.record().needs.iter().try_for_each(|&need| add(host, requirements, need, Some(&level)))
}

fn check_record(requirements: &Requirements, library: Library) -> Result<(), Error> {
    library.record().check().map_err(Error::input)?;
    let namesake =
        Library::all().chain(requirements.keys().copied()).find(|&other| other == library);
    let files = |library: Library| (library.record().header.names, library.record().binary.names);
    match namesake {
        Some(other) if files(other) != files(library) => Err(Error::input(format!(
            "two records are called `{library}`; give yours another name"
        ))),
        _ => Ok(()),
    }
}

/// Reads `RIGUP_USE_<LIB>`, or else `USE_<LIB>`, under any of the library's names.
fn switch(host: &Host, library: Library) -> Result<Option<Setting<bool>>, Error> {
    for prefix in ["RIGUP_USE_", "USE_"] {
        for name in library.spellings() {
            if let Some(setting) = choice(host, &format!("{prefix}{name}"), SWITCH)? {
                return Ok(Some(setting));
            }
        }
    }
    Ok(None)
}

/// A shared library must not have an OpenMP runtime of its own. Another one in the same process may
/// have one too, and Intel's then ends the process.
fn openmp_link_in_static_build(host: &Host, is_extension: bool) -> LinkMode {
    if is_extension {
        LinkMode::Shared
    } else if has_cdylib(host) {
        LinkMode::Pinned
    } else {
        LinkMode::Static
    }
}

/// Cargo does not tell a build script which kinds of target its crate has, so this asks.
fn has_cdylib(host: &Host) -> bool {
    let Some((cargo, manifest)) =
        host.cargo_var("CARGO").zip(host.cargo_var("CARGO_MANIFEST_PATH"))
    else {
        return false;
    };
    host.watch(manifest.as_ref());
    let arguments = ["read-manifest", "--quiet", "--offline", "--manifest-path", &manifest];
    let answer = host.run(cargo.as_ref(), &arguments).unwrap_or_else(|error| {
        host.warn(format!("Cargo did not say whether this crate is a cdylib: {error}"));
        String::new()
    });
    let package = jzon::parse(answer.lines().next().unwrap_or_default()).unwrap_or(jzon::Null);
    package["targets"].members().any(|target| target["crate_types"].contains("cdylib"))
}

/// Adds the link mode, the version bounds and the symbols that a copy of `library` must meet.
fn constrain(
    host: &Host,
    request: &Request,
    is_extension: bool,
    library: Library,
    requirement: &mut Requirement,
) -> Result<(), Error> {
    let own_link = choice(host, &format!("RIGUP_{}_LINK", library.upper()), LinkMode::WORDS)?;
    let mut link = choice(host, "RIGUP_LINK", LinkMode::WORDS)?;
    if let Some(link) = link
        .as_mut()
        .filter(|link| link.value == LinkMode::Static && library.record().role == Role::OpenMp)
    {
        link.value = openmp_link_in_static_build(host, is_extension);
    }
    requirement.link = own_link.or(link);

    let values_in = |pairs: &[(Library, String)]| {
        let own = pairs.iter().filter(|pair| pair.0 == library);
        let mut values: Vec<String> = own.map(|pair| pair.1.clone()).collect();
        values.sort();
        values
    };
    requirement.symbols = values_in(&request.symbols);
    requirement.fixed = request.fixed.iter().find(|copy| copy.library == library).cloned();
    let variable = format!("RIGUP_{}_VERSION", library.upper());
    let from_script =
        values_in(&request.versions).into_iter().map(|text| (text, "the build script"));
    for (text, source) in from_script.chain(host.text_var(&variable).map(|text| (text, &*variable)))
    {
        let value = VersionBounds::parse(&text)
            .map_err(|reason| Error::input(format!("{source}, for {library}: {reason}")))?;
        requirement.versions.push(Setting { value, source: source.to_owned() });
    }
    Ok(())
}
