//! A project's folder, and the files that tie its builds to what is installed.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use fs_err::{self as fs, File};
use rigup::host::Host;
use rigup::host::project::{self, MANIFEST_FILE, PROJECT_VARIABLE, ProjectInstalls, RECORD_FILE};
use rigup::host::target::CROSS_TARGETS;
use toml_edit::{InlineTable, Item};

use super::setup::Installed;
use crate::environment::store::Store;
use crate::error::{Advice, refuse, usage};
use crate::log::{Progress, Terminal};
use crate::own_files;
use crate::process::run_tool;
use crate::toml_file::TomlFile;

/// The folder of the store that has a file for each project, with that project's path.
const PROJECTS_DIR: &str = "projects";

pub(super) struct Project {
    pub(super) root: PathBuf,
}

impl Project {
    /// The root of the Cargo workspace. Outside any package, a folder with a `rigup.toml` is a project too.
    pub(super) fn around_working_dir() -> Result<Self> {
        let here =
            std::env::current_dir().context("cannot find the working folder").blame_input()?;
        let has = |dir: &Path, name: &str| dir.join(name).exists();
        let nearest =
            here.ancestors().find(|dir| has(dir, MANIFEST_FILE) || has(dir, "Cargo.toml"));
        let nearest = nearest.ok_or_else(|| {
            usage!("there is no project here\n  help: run this in a Cargo project, or in a folder with a {MANIFEST_FILE}, which may be empty")
        })?;
        if !has(nearest, "Cargo.toml") {
            return Ok(Self { root: nearest.to_owned() });
        }
        let mut locate = Command::new("cargo");
        locate.args(["locate-project", "--workspace", "--message-format", "plain"]);
        let manifest = run_tool(&mut locate, Duration::from_secs(60))
            .context("cannot find the workspace's root")
            .blame_input()?;
        let root = Path::new(&manifest).parent().unwrap_or(nearest).to_owned();
        check_no_member_has_manifest(nearest, &root)?;
        Ok(Self { root })
    }

    /// The project whose libraries a build of the workspace in `root` uses, if there is one.
    pub(super) fn of_workspace(root: &Path) -> Result<Option<Self>> {
        let host = Host::real();
        if project::is_turned_off(&host) {
            return Ok(None);
        }
        for dir in host.absolute("".as_ref()).ancestors().filter(|dir| dir.starts_with(root)) {
            check_no_member_has_manifest(dir, root)?;
        }
        let around = project::root(&host)?.filter(|dir| root.starts_with(dir));
        let own = root.join(MANIFEST_FILE).exists().then(|| root.to_owned());
        Ok(own.or(around).map(|root| Self { root }))
    }

    /// Keeps other commands from changing the project while the result exists. A read-only project
    /// needs no lock.
    pub(super) fn lock(&self) -> Result<Option<File>> {
        let record = self.root.join(RECORD_FILE);
        let dir = record.parent().unwrap_or(&self.root);
        match lock_folder(dir) {
            Ok(file) => Ok(Some(file)),
            Err(error) if own_files::is_read_only(&error) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn is_at(&self, dir: &Path) -> bool {
        fs::canonicalize(dir)
            .is_ok_and(|dir| fs::canonicalize(&self.root).is_ok_and(|own| own == dir))
    }

    /// Fails if the variable would send builds to another project. Until this project `is_configured`,
    /// the variable may come from the configuration of a project around it.
    pub(super) fn check_variable(&self, is_configured: bool) -> Result<()> {
        let named = PathBuf::from(std::env::var_os(PROJECT_VARIABLE).unwrap_or_default());
        let is_inherited =
            !is_configured && self.root.starts_with(&named) && named.join(MANIFEST_FILE).exists();
        if named.as_os_str().is_empty()
            || project::is_turned_off(&Host::real())
            || self.is_at(&named)
            || is_inherited
            || named.starts_with(super::views::dir(&Store::projects()?))
        {
            return Ok(());
        }
        Err(usage!(
            "{PROJECT_VARIABLE} names {}, so builds would not use the libraries of {}\n  help: unset the variable, or run this in the folder that it names",
            named.display(),
            self.root.display()
        ))
    }

    /// Cargo's configuration file and its new text, unless it already gives builds the project's folder.
    pub(super) fn cargo_config_edit(&self) -> Result<Option<(TomlFile, String)>> {
        // Where both names exist, Cargo reads the one without the extension.
        let old_name = Some(self.root.join(".cargo/config")).filter(|path| path.exists());
        let path = old_name.unwrap_or_else(|| self.root.join(".cargo/config.toml"));
        let file = TomlFile::read(&path)?;
        let mut document = file.document()?;
        let variables = super::manifest::table(&mut document, "env")
            .ok_or_else(|| usage!("`env` must be a table in {}", path.display()))?;
        if let Some(setting) = variables.get(PROJECT_VARIABLE) {
            let is_relative = setting.get("relative").and_then(Item::as_bool) == Some(true);
            let named = setting.get("value").and_then(Item::as_str).filter(|_| is_relative);
            if named.is_some_and(|dir| self.is_at(&self.root.join(dir))) {
                return Ok(None);
            }
            refuse!(
                "{} sets {PROJECT_VARIABLE}, so builds would not use this project's libraries; remove that line",
                path.display()
            );
        }
        let mut value = InlineTable::new();
        value.insert("value", ".".into());
        value.insert("relative", true.into());
        variables.insert(PROJECT_VARIABLE, Item::Value(value.into()));
        Ok(Some((file, document.to_string())))
    }

    /// Writes each of the project's files with its new text, and makes builds use what is `installed`. If that
    /// fails, the files are left as they were.
    pub(super) fn commit(
        &self,
        edits: &[(&TomlFile, String)],
        installed: Option<&Installed>,
        store: &Store,
    ) -> Result<()> {
        self.register(store)?;
        for (done, (file, text)) in edits.iter().enumerate() {
            file.write(text).map_err(|error| undo(&edits[..done], error))?;
        }
        installed
            .map_or(Ok(()), |own| own.write(&self.root))
            .map_err(|error| undo(edits, error.into()))
    }

    /// The records for other targets than the current one that go with the project's files.
    pub(super) fn other_records(&self) -> impl Iterator<Item = PathBuf> {
        let host = Host::real();
        let own = self.root.join(project::record_file(&host, &crate::target::current()));
        let digest = project::digest_line(&host, &self.root);
        records(&self.root).filter(move |path| {
            *path != own && own_files::read(path).is_ok_and(|text| text.starts_with(&digest))
        })
    }

    /// Makes `record` go with the project's files as they are now.
    pub(super) fn renew(&self, record: &Path) -> io::Result<()> {
        let text = own_files::read(record)?;
        let (_, installs) = text.split_once('\n').unwrap_or_default();
        own_files::write(
            record,
            format!("{}\n{installs}", project::digest_line(&Host::real(), &self.root)),
        )
    }

    /// Notes in `store` that this project exists, which keeps its installs from being pruned.
    fn register(&self, store: &Store) -> Result<()> {
        let root = self
            .root
            .to_str()
            .ok_or_else(|| usage!("{} is not a UTF-8 path; rename it", self.root.display()))?;
        let dir = store.dir().join(PROJECTS_DIR);
        let note = dir.join(own_files::name_for(root));
        let outcome = own_files::create_dir(store.dir())
            .and_then(|()| own_files::create_dir(&dir))
            .and_then(|()| own_files::write(&note, root));
        match outcome {
            // What a read-only cache holds is up to its owner.
            Err(error) if !own_files::is_read_only(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// The records that the project in `root` may have.
fn records(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let others = CROSS_TARGETS.map(|triple| root.join(format!("{RECORD_FILE}-{triple}")));
    [root.join(RECORD_FILE)].into_iter().chain(others)
}

fn check_no_member_has_manifest(member: &Path, root: &Path) -> Result<()> {
    if member != root && member.join(MANIFEST_FILE).exists() {
        refuse!(
            "{} is in a member of a workspace, and all members share one set of libraries; move it to {}",
            member.join(MANIFEST_FILE).display(),
            root.display()
        );
    }
    Ok(())
}

/// Says which project this process and its children are to use.
pub(super) fn set_variable(value: Option<&OsStr>) {
    crate::process::set_variable(PROJECT_VARIABLE, value);
}

/// Does `work` in the project that `value` names.
pub(super) fn with_variable<T>(value: &OsStr, work: impl FnOnce() -> T) -> T {
    let earlier = std::env::var_os(PROJECT_VARIABLE);
    set_variable(Some(value));
    let result = work();
    set_variable(earlier.as_deref());
    result
}

fn lock_folder(dir: &Path) -> io::Result<File> {
    own_files::create_dir(dir)?;
    own_files::write(&dir.join(".gitignore"), "*\n")?;
    let file = own_files::open(&dir.join("lock"))?;
    Terminal.lock(&file, "another rigup in this project")?;
    Ok(file)
}

/// Restores the files of `edits` after `error`.
fn undo(edits: &[(&TomlFile, String)], mut error: anyhow::Error) -> anyhow::Error {
    for (file, _) in edits {
        if let Err(second) = file.restore() {
            error = anyhow!(
                "{error:#}\n  and a file that was already changed cannot be restored: {second}"
            );
        }
    }
    error
}

/// Whether a project still uses the environment `prefix` of `store`.
pub(crate) fn is_used(store: &Store, prefix: &Path) -> bool {
    let notes = crate::receipt::entries(&store.dir().join(PROJECTS_DIR));
    let roots = notes.filter_map(|note| fs::read_to_string(note).ok());
    roots.flat_map(|root| records(root.as_ref())).any(|record| match fs::read_to_string(record) {
        // The cache can be reached by several paths, so only the names are compared.
        Ok(record) => ProjectInstalls::parse(&record)
            .dirs()
            .any(|used| used.file_name() == prefix.file_name()),
        // Another user's project may be unreadable, and may need anything.
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    })
}

/// What the record of the project in `root` says, if it has one for the target that goes with its files.
pub(super) fn installs_of(root: &Path) -> Option<ProjectInstalls> {
    let (host, target) = (Host::real(), crate::target::current());
    let installs = with_variable(root.as_os_str(), || ProjectInstalls::for_target(&host, &target));
    installs.ok().filter(|_| root.join(project::record_file(&host, &target)).exists())
}

pub(super) fn is_installed(root: &Path) -> bool {
    installs_of(root).is_some()
}
