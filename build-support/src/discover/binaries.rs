//! Finds a library's shared object and static archive in a site, and checks that they can be linked.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use crate::host::Door;
use crate::host::target::{Os, is_dll};
use crate::loader::elf::Elf;
use crate::text::{self, file_name};

use crate::catalog::Record;
use crate::discover::layouts::Site;
use crate::discover::roots::Ground;
use crate::{Library, Version};

/// One library, in the forms in which it is installed. It has at least one.
#[derive(Clone, Debug)]
pub(crate) struct Part {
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

impl Part {
    pub(crate) fn path(&self) -> &Path {
        let shared = self.shared.as_ref().map(|shared| shared.path.as_path());
        shared.or(self.archive.as_deref()).unwrap_or(Path::new(""))
    }
}

#[allow(clippy::large_enum_variant, reason = "a few are made, and none is kept")]
pub(super) enum Seen {
    Usable(Part),
    Unusable(PathBuf, String),
    Nothing,
}

/// The first usable library of one of `names`. With `major`, its SONAME must carry that number.
pub(super) fn find(
    ground: &Ground,
    record: &Record,
    site: &Site,
    names: &[&'static str],
    major: Option<u32>,
) -> Seen {
    let mut first_fault = Seen::Nothing;
    let mut archive_only = None;
    for dir in &site.lib {
        for &name in names {
            match in_dir(ground, record, site, dir, name, major) {
                Seen::Usable(part) if part.shared.is_some() => return Seen::Usable(part),
                Seen::Usable(part) => archive_only = archive_only.or(Some(part)),
                fault @ Seen::Unusable(..) if matches!(first_fault, Seen::Nothing) => {
                    first_fault = fault
                }
                _ => {}
            }
        }
    }
    match (first_fault, archive_only) {
        (Seen::Nothing, Some(part)) => Seen::Usable(part),
        (fault, _) => fault,
    }
}

fn in_dir(
    ground: &Ground,
    record: &Record,
    site: &Site,
    dir: &Path,
    name: &'static str,
    major: Option<u32>,
) -> Seen {
    let (archive, mut fault) = match archive(ground, dir, name) {
        Some((file, Ok(()))) => (Some(file), None),
        Some((file, Err(reason))) => (None, Some(Seen::Unusable(file, reason))),
        None => (None, None),
    };
    let files = match &site.file {
        _ if record.framework => Vec::from_iter(
            Some(dir.join(format!("{name}.tbd"))).filter(|file| ground.door.is_file(file)),
        ),
        Some(file) if Some(file) == archive.as_ref() => Vec::new(),
        Some(file) => Vec::from_iter(
            file_name(file).trim_start_matches("lib").starts_with(name).then(|| file.clone()),
        ),
        None => shared_files(ground, dir, name),
    };
    let is_driver = record.name == Library::CUDA_DRIVER.name();
    if !files.is_empty() {
        fault = None;
        // A listing leaves no trace of what it lacked, and archives come in packages of their own.
        ground
            .target
            .archive_names(name)
            .iter()
            .for_each(|name| drop(ground.door.entry(&dir.join(name))));
    }
    for file in files {
        let opened = match !is_driver && ground.door.is_stub(&file) {
            true => Err("it is a stub, which links and does not run".to_owned()),
            false => open(ground, &file, name, major),
        };
        match opened {
            Ok(shared) => return Seen::Usable(Part { name, shared: Some(shared), archive }),
            Err(reason) => fault = fault.or(Some(Seen::Unusable(file, reason))),
        }
    }
    fault.unwrap_or(match archive {
        Some(_) => Seen::Usable(Part { name, shared: None, archive }),
        None => Seen::Nothing,
    })
}

/// A companion or layer in the folder of `main`. A layer must carry the same SONAME number.
pub(super) fn beside(
    ground: &Ground,
    dir: &Path,
    name: &'static str,
    main: &Part,
    is_layer: bool,
) -> Option<Part> {
    let number = |shared: &Shared| soname_major(ground, &shared.soname, main.name);
    let major = main.shared.as_ref().and_then(number).filter(|_| is_layer);
    let shared = shared_files(ground, dir, name)
        .iter()
        .find_map(|file| open(ground, file, name, major).ok());
    let archive =
        archive(ground, dir, name).and_then(|(file, verdict)| verdict.ok().map(|()| file));
    (shared.is_some() || archive.is_some()).then_some(Part { name, shared, archive })
}

/// The files of the shared library `name`: the unversioned link or the import library, then the
/// newest first.
pub(crate) fn shared_files(ground: &Ground, dir: &Path, name: &str) -> Vec<PathBuf> {
    let mut names = ground.door.list_from(dir, &format!("lib{name}"));
    if ground.target.os() == Os::Windows {
        names.extend(ground.door.list_from(dir, name));
    }
    let version = |file: &str| ground.target.match_shared(file, name).map(Version::from_parts);
    let versioned = names.into_iter().filter_map(|file| Some((version(&file)?, file)));
    let mut files = versioned.collect::<Vec<_>>();
    files.sort_by_key(|(version, file)| (is_dll(file), version.is_some(), Reverse(*version)));
    files.into_iter().map(|(_, file)| dir.join(file)).collect::<Vec<_>>()
}

/// The static archive of `name`, if there is one, and whether it can be linked.
fn archive(ground: &Ground, dir: &Path, name: &str) -> Option<(PathBuf, Result<(), String>)> {
    let listed = ground.door.list(dir);
    let file = dir.join(
        ground
            .target
            .archive_names(name)
            .into_iter()
            .find(|name| listed.binary_search(name).is_ok())?,
    );
    let verdict = ground.door.archive_machine(&file).and_then(|machine| {
        match (machine, ground.target.os()) {
            (Some(machine), Os::Elf) => ground.target.check_machine(machine),
            (Some(_), _) => {
                Err(format!("it holds ELF objects; the target is {}", ground.target.triple()))
            }
            (None, _) => Ok(()),
        }
    });
    Some((file, verdict))
}

fn soname_major(ground: &Ground, soname: &str, name: &str) -> Option<u32> {
    ground.target.match_shared(soname, name)?.first().copied()
}

fn open(ground: &Ground, file: &Path, name: &str, major: Option<u32>) -> Result<Shared, String> {
    let door = ground.door;
    if !door.is_taken(file) {
        return Err("it is a link to nothing".to_owned());
    }
    let elf = match ground.target.os() {
        Os::Elf => {
            door.elf(file).and_then(|elf| ground.target.check_machine(elf.machine).map(|()| elf))?
        }
        _ => door.file_len(file).map(|_| Elf::default())?,
    };
    let soname = elf.soname.clone().unwrap_or_else(|| file_name(file).to_owned());
    if soname.contains(|c: char| !c.is_ascii_alphanumeric() && !"+-._".contains(c)) {
        return Err(format!("its SONAME, {soname:?}, is not a plain file name"));
    }
    if let (Some(wanted), Some(actual)) = (major, soname_major(ground, &soname, name))
        && wanted != actual
    {
        return Err(format!(
            "it is of major version {actual}, and the headers with it are of {wanted}"
        ));
    }
    let real = door.real_path(file);
    // This name carries the full version, so it vanishes when a parent link moves to another one.
    door.watch(&file.with_file_name(file_name(&real)));
    let by_soname = [file.with_file_name(&soname), real.with_file_name(&soname)];
    let path =
        by_soname.into_iter().find(|path| door.is_file(path) && door.real_path(path) == real);
    // Wheels cannot hold links, so their `libdnnl.so` and `libdnnl.so.3` are copies of each other.
    let twin = || {
        Some(file.with_file_name(&soname)).filter(|twin| door.file_len(twin) == door.file_len(file))
    };
    let path = path.or_else(twin).unwrap_or_else(|| file.to_owned());
    Ok(Shared { real: door.real_path(&path), path, soname, needed: elf.needed.clone(), elf })
}

/// Where the library at `path` finds `needed` by its own run path, or beside itself.
/// The flag is true for the run path, which holds wherever the program is started.
pub(crate) fn resolve_needed(
    door: &Door,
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
    dirs.map(|(dir, own)| (dir.join(needed), own)).find(|(file, _)| door.is_file(file))
}

/// One folder of the run path of `file`.
pub(crate) fn expand_origin(entry: &str, file: &Path) -> PathBuf {
    let origin = file.parent().unwrap_or(file).to_string_lossy();
    Path::new(&entry.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))
        .components()
        .collect()
}

pub(super) fn check_symbols(
    ground: &Ground,
    parts: &[Part],
    symbols: &[String],
) -> Result<(), String> {
    if ground.target.os() != Os::Elf {
        ground.door.report_trouble("required symbols are checked only in ELF libraries".to_owned());
        return Ok(());
    }
    let mut absent = symbols.iter().map(String::as_str).collect::<Vec<_>>();
    for shared in parts.iter().filter_map(|part| part.shared.as_ref()) {
        if !absent.is_empty() {
            let exports = ground.door.exports(&shared.path)?;
            absent.retain(|&symbol| !exports.iter().any(|export| export.name == symbol));
        }
    }
    match absent {
        absent if absent.is_empty() => Ok(()),
        absent => Err(format!("it does not export {}", text::one_line(&text::list(&absent, "or")))),
    }
}
