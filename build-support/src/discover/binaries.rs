//! Finds a library's shared object and static archive in a site, and checks that they can be linked.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::host::target::{Os, is_dll};
use crate::loader::elf::{self, Elf};
use crate::loader::is_stub;
use crate::text::{self, file_name};

use crate::catalog::Record;
use crate::discover::layouts::InstallLayout;
use crate::discover::roots::SearchContext;
use crate::{Library, Version};

/// One library, in the forms in which it is installed. It has at least one.
#[derive(Clone, Debug)]
pub(crate) struct Component {
    /// As `-l` takes it.
    pub(crate) name: &'static str,
    pub(crate) shared: Option<Shared>,
    pub(crate) archive: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Shared {
    /// The file under the name that the loader asks for, where that name exists.
    pub(crate) path: PathBuf,
    pub(crate) real: PathBuf,
    pub(crate) soname: String,
    pub(crate) needed: Vec<String>,
    pub(crate) elf: Elf,
}

impl Component {
    pub(crate) fn path(&self) -> &Path {
        let shared = self.shared.as_ref().map(|shared| shared.path.as_path());
        shared.or(self.archive.as_deref()).unwrap_or(Path::new(""))
    }
}

#[allow(clippy::large_enum_variant, reason = "a few are made, and none is kept")]
pub(super) enum Seen {
    Usable(Component),
    Unusable(PathBuf, String),
    Nothing,
}

/// The first usable library of one of `names`. With `major`, its SONAME must carry that number.
pub(super) fn find(
    context: &SearchContext,
    record: &Record,
    layout: &InstallLayout,
    names: &[&'static str],
    major: Option<u32>,
) -> Seen {
    let mut first_fault = Seen::Nothing;
    let mut archive_only = None;
    for dir in &layout.lib {
        for &name in names {
            match in_dir(context, record, layout, dir, name, major) {
                Seen::Usable(component) if component.shared.is_some() => {
                    return Seen::Usable(component);
                }
                Seen::Usable(component) => archive_only = archive_only.or(Some(component)),
                fault @ Seen::Unusable(..) if matches!(first_fault, Seen::Nothing) => {
                    first_fault = fault
                }
                _ => {}
            }
        }
    }
    match (first_fault, archive_only) {
        (Seen::Nothing, Some(component)) => Seen::Usable(component),
        (fault, _) => fault,
    }
}

fn in_dir(
    context: &SearchContext,
    record: &Record,
    layout: &InstallLayout,
    dir: &Path,
    name: &'static str,
    major: Option<u32>,
) -> Seen {
    let (archive, mut fault) = match archive(context, dir, name) {
        Some((file, Ok(()))) => (Some(file), None),
        Some((file, Err(reason))) => (None, Some(Seen::Unusable(file, reason))),
        None => (None, None),
    };
    let files = match &layout.file {
        _ if record.framework => Vec::from_iter(
            Some(dir.join(format!("{name}.tbd"))).filter(|file| context.host.is_file(file)),
        ),
        Some(file) if Some(file) == archive.as_ref() => Vec::new(),
        Some(file) => Vec::from_iter(
            file_name(file).trim_start_matches("lib").starts_with(name).then(|| file.clone()),
        ),
        None => shared_files(context, dir, name),
    };
    let is_driver = record.name == Library::CUDA_DRIVER.name();
    if !files.is_empty() {
        fault = None;
        // A listing leaves no trace of what it lacked, and archives come in packages of their own.
        context
            .target
            .archive_names(name)
            .iter()
            .for_each(|name| context.host.watch_for(&dir.join(name)));
    }
    for file in files {
        let opened = match !is_driver && is_stub(context.host, &file) {
            true => Err("it is a stub, which links and does not run".to_owned()),
            false => open(context, &file, name, major),
        };
        match opened {
            Ok(shared) => return Seen::Usable(Component { name, shared: Some(shared), archive }),
            Err(reason) => fault = fault.or(Some(Seen::Unusable(file, reason))),
        }
    }
    fault.unwrap_or(match archive {
        Some(_) => Seen::Usable(Component { name, shared: None, archive }),
        None => Seen::Nothing,
    })
}

/// A companion or layer in the folder of `main`. A layer must carry the same SONAME number.
pub(super) fn beside(
    context: &SearchContext,
    dir: &Path,
    name: &'static str,
    main: &Component,
    is_layer: bool,
) -> Option<Component> {
    let number = |shared: &Shared| soname_major(context, &shared.soname, main.name);
    let major = main.shared.as_ref().and_then(number).filter(|_| is_layer);
    let shared = shared_files(context, dir, name)
        .iter()
        .find_map(|file| open(context, file, name, major).ok());
    let archive =
        archive(context, dir, name).and_then(|(file, verdict)| verdict.ok().map(|()| file));
    (shared.is_some() || archive.is_some()).then_some(Component { name, shared, archive })
}

/// The files of the shared library `name`: the unversioned link or the import library, then the
/// newest first.
pub(crate) fn shared_files(context: &SearchContext, dir: &Path, name: &str) -> Vec<PathBuf> {
    let mut names = context.host.list_from(dir, &format!("lib{name}"));
    if context.target.os() == Os::Windows {
        names.extend(context.host.list_from(dir, name));
    }
    let version = |file: &str| context.target.match_shared(file, name).map(Version::from_parts);
    let versioned = names.into_iter().filter_map(|file| Some((version(&file)?, file)));
    let mut files = versioned.collect::<Vec<_>>();
    files.sort_by_key(|(version, file)| (is_dll(file), version.is_some(), Reverse(*version)));
    files.into_iter().map(|(_, file)| dir.join(file)).collect::<Vec<_>>()
}

/// The static archive of `name`, if there is one, and whether it can be linked.
fn archive(
    context: &SearchContext,
    dir: &Path,
    name: &str,
) -> Option<(PathBuf, Result<(), String>)> {
    let listed = context.host.list(dir);
    let file = dir.join(
        context
            .target
            .archive_names(name)
            .into_iter()
            .find(|name| listed.binary_search(name).is_ok())?,
    );
    let verdict = elf::archive_machine(context.host, &file)
        .map_err(|error| error.to_string())
        .and_then(|machine| match (machine, context.target.os()) {
            (Some(machine), Os::Elf) => context.target.check_machine(machine),
            (Some(_), _) => {
                Err(format!("it holds ELF objects; the target is {}", context.target.triple()))
            }
            (None, _) => Ok(()),
        });
    Some((file, verdict))
}

fn soname_major(context: &SearchContext, soname: &str, name: &str) -> Option<u32> {
    context.target.match_shared(soname, name)?.first().copied()
}

fn open(
    context: &SearchContext,
    file: &Path,
    name: &str,
    major: Option<u32>,
) -> Result<Shared, String> {
    let host = context.host;
    if !host.exists(file) {
        return Err("it is a link to nothing".to_owned());
    }
    let elf = match context.target.os() {
        Os::Elf => elf::read(host, file)
            .map_err(|error| error.to_string())
            .and_then(|elf| context.target.check_machine(elf.machine).map(|()| elf))?,
        _ => host.file_len(file).map(|_| Elf::default()).map_err(|error| error.to_string())?,
    };
    let soname = elf.soname.clone().unwrap_or_else(|| file_name(file).to_owned());
    if soname.contains(|c: char| !c.is_ascii_alphanumeric() && !"+-._".contains(c)) {
        return Err(format!("its SONAME, {soname:?}, is not a plain file name"));
    }
    if let (Some(wanted), Some(actual)) = (major, soname_major(context, &soname, name))
        && wanted != actual
    {
        return Err(format!(
            "it is of major version {actual}, and the headers with it are of {wanted}"
        ));
    }
    let real = host.real_path(file);
    // This name carries the full version, so it vanishes when a parent link moves to another one.
    host.watch(&file.with_file_name(file_name(&real)));
    let by_soname = [file.with_file_name(&soname), real.with_file_name(&soname)];
    let path =
        by_soname.into_iter().find(|path| host.is_file(path) && host.real_path(path) == real);
    // Wheels cannot hold links, so their `libdnnl.so` and `libdnnl.so.3` are copies of each other.
    let twin = || {
        Some(file.with_file_name(&soname))
            .filter(|twin| host.file_len(twin).ok() == host.file_len(file).ok())
    };
    let path = path.or_else(twin).unwrap_or_else(|| file.to_owned());
    Ok(Shared { real: host.real_path(&path), path, soname, needed: elf.needed.clone(), elf })
}

/// Where the library at `path` finds `needed` by its own run path, or beside itself.
/// The flag is true for the run path, which holds wherever the program is started.
pub(crate) fn resolve_needed(
    host: &Host,
    path: &Path,
    elf: &Elf,
    needed: &str,
) -> Option<(PathBuf, bool)> {
    if needed.contains('/') {
        return None;
    }
    let dir = path.parent()?;
    let entries = if elf.runpath.is_empty() { &elf.rpath } else { &elf.runpath };
    let own = entries.iter().map(|entry| (expand_origin(entry, path), true));
    let dirs = own.filter(|(dir, _)| dir.is_absolute()).chain([(dir.to_owned(), false)]);
    dirs.map(|(dir, own)| (dir.join(needed), own)).find(|(file, _)| host.is_file(file))
}

/// One folder of the run path of `file`.
pub(crate) fn expand_origin(entry: &str, file: &Path) -> PathBuf {
    let origin = file.parent().unwrap_or(file).to_string_lossy();
    Path::new(&entry.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))
        .components()
        .collect()
}

pub(super) fn check_symbols(
    context: &SearchContext,
    components: &[Component],
    symbols: &[String],
) -> Result<(), String> {
    if context.target.os() != Os::Elf {
        context.host.warn("required symbols are checked only in ELF libraries".to_owned());
        return Ok(());
    }
    let mut absent = symbols.iter().map(String::as_str).collect::<Vec<_>>();
    for shared in components.iter().filter_map(|component| component.shared.as_ref()) {
        if !absent.is_empty() {
            let exports =
                elf::exports(context.host, &shared.path).map_err(|error| error.to_string())?;
            absent.retain(|&symbol| !exports.iter().any(|export| export.name == symbol));
        }
    }
    match absent {
        absent if absent.is_empty() => Ok(()),
        absent => Err(format!("it does not export {}", text::one_line(&text::list(&absent, "or")))),
    }
}
