//! The libraries that `rigup install` has installed for a project.
//!
//! The command leaves a record in the project's `.rigup` folder, which is not committed. A build reads
//! only that record, and compares a digest in it with `rigup.toml` and `rigup.lock`.

use std::path::{Path, PathBuf};

use crate::digest::digest;
use crate::error::Error;
use crate::host::setting::SWITCH;
use crate::host::target::Target;
use crate::host::{FileError, Host};
use crate::text::{show, value_for};

/// Names the project's folder. Cargo's configuration sets it for every crate of the graph.
pub const PROJECT_VARIABLE: &str = "RIGUP_PROJECT";
/// `rigup run` sets this variable to its tree, which holds a saved plan.
pub const RUN_VARIABLE: &str = "RIGUP_RUN";
/// In a cross build, this names the tree for build scripts and procedural macros.
pub const HOST_RUN_VARIABLE: &str = "RIGUP_RUN_FOR_HOST";
/// The file in which a project lists its libraries.
pub const MANIFEST_FILE: &str = "rigup.toml";
/// The file that holds the exact packages.
pub const LOCK_FILE: &str = "rigup.lock";
/// The record of what is installed for this machine's own target. Another target's has a longer name.
pub const RECORD_FILE: &str = ".rigup/installed";
/// This file lists an install's packages. It is written last, so an interrupted install lacks it.
pub const COMPLETE_FILE: &str = "rigup-installed";

/// How the line of the lock begins that names its libraries, if each serves only some of the project's features.
const ON_DEMAND: &str = "on-demand = ";

const SIZE_LIMIT: u64 = 16 << 20;

/// Where a project's libraries are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProjectInstalls {
    /// Each venv or conda environment, with the names of the libraries that must come from it.
    pub prefixes: Vec<(PathBuf, Vec<String>)>,
    /// The libraries that are locked for other features than those that were installed.
    pub left_out: Vec<String>,
    /// The conda environment of a host compiler for nvcc. No library is taken from it.
    pub compiler: Option<PathBuf>,
}

impl ProjectInstalls {
    /// The installs of the project that is being built, for the build machine. There are none outside a project.
    pub fn current(host: &Host) -> Result<Self, Error> {
        Self::for_target(host, &Target::host(host))
    }

    /// A cross build has none unless the user has installed the project for its target.
    pub fn for_target(host: &Host, target: &Target) -> Result<Self, Error> {
        let Some(root) = root(host)? else { return Ok(Self::default()) };
        let stop = |cause: &str| {
            Error::missing(format!(
                "{cause}\n  help: run `{}` in {}, or build with `rigup cargo`\n  help: or set {PROJECT_VARIABLE}=off to use the libraries that this machine has",
                target.install_command(host),
                show(&root)
            ))
        };
        let not_installed = || stop("the libraries that rigup.toml lists are not installed");
        let record = match host.read_text(&root.join(record_file(host, target)), SIZE_LIMIT) {
            Ok(record) => record,
            Err(_) if !target.is_native(host) => return Ok(Self::default()),
            Err(_) => return Self::without_install(host, &root).ok_or_else(not_installed),
        };
        if !record.lines().any(|line| line == digest_line(host, &root)) {
            return Err(stop("rigup.toml or rigup.lock has changed since the last install"));
        }
        let mut installs = Self::parse(&record);
        // The sysroot has all the libraries, whatever was installed before it was named.
        if target.own_sysroot(host).is_some() {
            installs.prefixes.retain(|(_, names)| names == &["nvcc"]);
            installs.left_out.clear();
        }
        let is_whole = |prefix: &Path| host.file_len(&prefix.join(COMPLETE_FILE)).is_ok();
        if installs.dirs().all(is_whole) { Ok(installs) } else { Err(not_installed()) }
    }

    /// A project whose libraries all serve only some of its features can be built with none of them.
    fn without_install(host: &Host, root: &Path) -> Option<Self> {
        let lock = host.read_text(&root.join(LOCK_FILE), SIZE_LIMIT).ok()?;
        let names = lock.lines().find_map(|line| line.strip_prefix(ON_DEMAND))?;
        let left_out = names.trim().trim_matches('"').split(' ').map(str::to_owned).collect();
        Some(Self { left_out, ..Self::default() })
    }

    /// Reads a record. It passes over lines that it does not know, which a later release may add.
    pub fn parse(record: &str) -> Self {
        let mut installs = Self::default();
        for line in record.lines().filter_map(|line| line.split_once(' ')) {
            match (line, installs.prefixes.last_mut()) {
                (("prefix", path), _) => installs.prefixes.push((path.into(), Vec::new())),
                (("library", name), Some((_, libraries))) => libraries.push(name.to_owned()),
                (("left-out", name), _) => installs.left_out.push(name.to_owned()),
                (("compiler", path), _) => installs.compiler = Some(path.into()),
                _ => {}
            }
        }
        installs
    }

    /// Every environment that the project uses.
    pub fn dirs(&self) -> impl Iterator<Item = &Path> {
        self.prefixes.iter().map(|(prefix, _)| prefix).chain(&self.compiler).map(PathBuf::as_path)
    }

    /// The prefix that `library` must come from, if the project lists it.
    pub fn prefix_of(&self, library: &str) -> Option<&Path> {
        let has_it = |names: &[String]| names.iter().any(|name| name == library);
        self.prefixes.iter().find(|(_, names)| has_it(names)).map(|(prefix, _)| &**prefix)
    }
}

/// The path of the record for `target`, from the project's folder.
pub fn record_file(host: &Host, target: &Target) -> String {
    match target.is_native(host) {
        true => RECORD_FILE.to_owned(),
        false => format!("{RECORD_FILE}-{}", target.triple()),
    }
}

/// A build script goes by the variable alone, since a crate from a registry is not in the project's
/// folder and must get the same answer. Any other program also looks above its working folder.
pub fn root(host: &Host) -> Result<Option<PathBuf>, Error> {
    let has_manifest =
        |dir: &Path| !matches!(host.entry(&dir.join(MANIFEST_FILE)), Err(FileError::NotFound));
    Ok(match host.path_var(PROJECT_VARIABLE) {
        Some(_) if is_turned_off(host) => None,
        Some(dir) if !host.is_dir(&dir) => {
            return Err(Error::input(format!(
                "{PROJECT_VARIABLE} names {}, which is not a folder; give it the project's folder, or `off`",
                show(&dir)
            )));
        }
        Some(dir) if !has_manifest(&dir) => {
            return Err(Error::input(format!(
                "{PROJECT_VARIABLE} names {}, which has no {MANIFEST_FILE}\n  help: give it the project's folder, or `off`\n  help: if the project no longer has a {MANIFEST_FILE}, take the variable out of .cargo/config.toml",
                show(&dir)
            )));
        }
        Some(dir) => Some(dir),
        None if host.cargo_var("TARGET").is_some() => None,
        None => {
            let working_dir = host.absolute(Path::new(""));
            working_dir.ancestors().find(|dir| has_manifest(dir)).map(Path::to_owned)
        }
    })
}

/// Whether the variable tells builds to use no project's libraries.
pub fn is_turned_off(host: &Host) -> bool {
    let word = host.text_var(PROJECT_VARIABLE).unwrap_or_default();
    value_for(SWITCH, &word) == Some(false)
}

/// Comments, blank lines and line ends do not count, so that editing them needs no new install.
pub fn digest_line(host: &Host, root: &Path) -> String {
    let texts = [MANIFEST_FILE, LOCK_FILE]
        .map(|name| host.read_text(&root.join(name), SIZE_LIMIT).unwrap_or_default());
    let lines = texts.iter().flat_map(|text| text.trim_start_matches('\u{feff}').lines());
    let code = lines.flat_map(|line| line.split('#').next().unwrap_or(line).split_whitespace());
    format!("digest {:032x}", digest(code.collect::<String>()))
}
