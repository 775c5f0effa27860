//! A project's folder, and the files that tie its builds to what is installed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rigup::internal::{MANIFEST_FILE, PROJECT_VARIABLE, ProjectInstalls, RECORD_FILE, run_tool};
use toml_edit::{InlineTable, Item};

use crate::environment::store::Store;
use crate::error::Error;
use crate::log::Progress;
use crate::toml_file::{TomlFile, replace};

/// The folder of the store that has a file for each project, with that project's path.
const PROJECTS_DIR: &str = "projects";

pub(super) struct Project {
    pub(super) root: PathBuf,
}

impl Project {
    /// The root of the Cargo workspace. Outside any package, a folder with a `rigup.toml` is a project too.
    pub(super) fn around_working_dir() -> Result<Self, Error> {
        let here = std::env::current_dir()
            .map_err(|error| Error::Usage(format!("cannot find the working folder: {error}")))?;
        let has = |dir: &Path, name: &str| dir.join(name).exists();
        let nearest =
            here.ancestors().find(|dir| has(dir, MANIFEST_FILE) || has(dir, "Cargo.toml"));
        let nearest = nearest.ok_or_else(|| {
            Error::Usage(format!(
                "there is no project here\n  help: run this in a Cargo project, or in a folder with a {MANIFEST_FILE}, which may be empty"
            ))
        })?;
        if !has(nearest, "Cargo.toml") {
            return Ok(Self { root: nearest.to_owned() });
        }
        let mut locate = Command::new("cargo");
        locate.args(["locate-project", "--workspace", "--message-format", "plain"]);
        let manifest = run_tool(&mut locate, Duration::from_secs(60))
            .map_err(|error| Error::Usage(format!("cannot find the workspace's root: {error}")))?;
        let root = Path::new(&manifest).parent().unwrap_or(nearest).to_owned();
        if root != nearest && has(nearest, MANIFEST_FILE) {
            return Err(Error::Usage(format!(
                "{} is in a member of a workspace, and all members share one set of libraries; move it to {}",
                nearest.join(MANIFEST_FILE).display(),
                root.display()
            )));
        }
        Ok(Self { root })
    }

    /// Keeps other commands from changing the project while the result exists.
    pub(super) fn lock(&self, progress: &dyn Progress) -> Result<File, Error> {
        let record = self.root.join(RECORD_FILE);
        replace(&record.with_file_name(".gitignore"), "*\n")?;
        let path = record.with_file_name("lock");
        let lock = || {
            let file = File::create(&path)?;
            progress.lock(&file, "another rigup in this project").map(|()| file)
        };
        lock().map_err(|error| Error::Unmet(format!("cannot lock {}: {error}", path.display())))
    }

    /// Cargo's configuration file and its new text, unless it already gives builds the project's folder.
    pub(super) fn cargo_config_edit(&self) -> Result<Option<(TomlFile, String)>, Error> {
        // Where both names exist, Cargo reads the one without the extension.
        let old_name = Some(self.root.join(".cargo/config")).filter(|path| path.exists());
        let path = old_name.unwrap_or_else(|| self.root.join(".cargo/config.toml"));
        let file = TomlFile::read(&path)?;
        let mut document = file.document()?;
        let variables = super::manifest::table(&mut document, "env")
            .ok_or_else(|| Error::Usage(format!("`env` must be a table in {}", path.display())))?;
        if let Some(setting) = variables.get(PROJECT_VARIABLE) {
            return match setting.get("relative").and_then(Item::as_bool) {
                Some(true) => Ok(None),
                _ => Err(Error::Usage(format!(
                    "{} sets {PROJECT_VARIABLE}, so builds would not use this project's libraries; remove that line",
                    path.display()
                ))),
            };
        }
        let mut value = InlineTable::new();
        value.insert("value", ".".into());
        value.insert("relative", true.into());
        variables.insert(PROJECT_VARIABLE, Item::Value(value.into()));
        Ok(Some((file, document.to_string())))
    }

    /// Makes builds use `installs`, and keeps those from being pruned.
    pub(super) fn record(&self, installs: &ProjectInstalls, store: &Store) -> Result<(), Error> {
        let root = self.root.to_str().ok_or_else(|| {
            Error::Usage(format!("{} is not a UTF-8 path; rename it", self.root.display()))
        })?;
        let name = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(root.as_bytes()));
        replace(&store.dir().join(PROJECTS_DIR).join(name), root)?;
        replace(&self.root.join(RECORD_FILE), &installs.record(&self.root))
    }
}

/// Whether a project still uses the environment `prefix` of `store`.
pub(crate) fn is_used(store: &Store, prefix: &Path) -> bool {
    let entries = fs::read_dir(store.dir().join(PROJECTS_DIR)).into_iter().flatten().flatten();
    let mut roots = entries.filter_map(|entry| fs::read_to_string(entry.path()).ok());
    roots.any(|root| match fs::read_to_string(Path::new(&root).join(RECORD_FILE)) {
        // The cache can be reached by several paths, so only the names are compared.
        Ok(record) => (ProjectInstalls::parse(&record).prefixes.iter())
            .any(|(used, _)| used.file_name() == prefix.file_name()),
        // Another user's project may be unreadable, and may need anything.
        Err(error) => error.kind() == std::io::ErrorKind::PermissionDenied,
    })
}
