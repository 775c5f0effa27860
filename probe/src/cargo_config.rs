//! What Cargo's configuration gives a build in the working folder.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context as _, Result, bail, ensure};
use toml::Value;

use crate::error::describe;
use crate::output::warn;
use crate::toml_file::TomlFile;

/// The files joined as Cargo joins them. cargo-config2 does not follow `include`.
#[derive(Default)]
struct Config {
    env: BTreeMap<String, Setting>,
    targets: Vec<String>,
    rustc: Option<PathBuf>,
    aliases: BTreeMap<String, Vec<String>>,
    has_runner: bool,
    has_rustc_wrapper: bool,
    is_offline: bool,
    /// Every file that was read.
    files: Vec<PathBuf>,
}

#[derive(Default)]
struct Setting {
    /// The value, and the folder from which it starts if it is relative.
    value: Option<(String, PathBuf)>,
    force: bool,
    relative: bool,
}

impl Config {
    fn load() -> Result<Self> {
        let here = env::current_dir().context("no working folder")?;
        let files: Vec<PathBuf> = cargo_config2::Walk::new(&here).collect();
        let mut config = Self::default();
        for file in files.iter().rev() {
            config.add_file(file, &mut Vec::new())?;
        }
        Ok(config)
    }

    /// Adds what `path` includes, and then its own keys. Each overrides what was added before it.
    fn add_file(&mut self, path: &Path, seen: &mut Vec<PathBuf>) -> Result<()> {
        let real = fs_err::canonicalize(path)?;
        ensure!(!seen.contains(&real), "{} is included twice", path.display());
        seen.push(real);
        self.files.push(path.to_owned());
        let file = Value::Table(TomlFile::read(path)?.table()?);
        let dir = path.parent().unwrap_or(path);
        for include in file.get("include").and_then(Value::as_array).into_iter().flatten() {
            let named = include.get("path").unwrap_or(include).as_str();
            let named =
                dir.join(named.with_context(|| format!("{} includes no path", path.display()))?);
            if named.exists() {
                self.add_file(&named, seen)?;
            } else if switch(include, "optional") != Some(true) {
                bail!("{} includes {}, which does not exist", path.display(), named.display());
            }
        }
        let root = dir.parent().unwrap_or(dir);
        for (name, variable) in file.get("env").and_then(Value::as_table).into_iter().flatten() {
            let setting = self.env.entry(name.clone()).or_default();
            match variable.get("value").unwrap_or(variable) {
                Value::String(value) => setting.value = Some((value.clone(), root.to_owned())),
                Value::Table(_) => {}
                _ => bail!("in {}, the value of env.{name} needs quotes", path.display()),
            }
            setting.force = switch(variable, "force").unwrap_or(setting.force);
            setting.relative = switch(variable, "relative").unwrap_or(setting.relative);
        }
        for (name, words) in file.get("alias").and_then(Value::as_table).into_iter().flatten() {
            let split =
                words.as_str().map(|text| text.split_whitespace().map(str::to_owned).collect());
            self.aliases.extend(
                split.or_else(|| words.clone().try_into().ok()).map(|words| (name.clone(), words)),
            );
        }
        let mut targets = file.get("target").and_then(Value::as_table).into_iter().flatten();
        self.has_runner |= targets.any(|(_, target)| target.get("runner").is_some());
        self.is_offline =
            file.get("net").and_then(|net| switch(net, "offline")).unwrap_or(self.is_offline);
        let Some(build) = file.get("build") else { return Ok(()) };
        self.has_rustc_wrapper |= build.get("rustc-wrapper").is_some();
        match build.get("target") {
            Some(Value::String(target)) => self.targets = vec![target.clone()],
            Some(targets) => match targets.clone().try_into::<Vec<String>>() {
                Ok(targets) => self.targets.extend(targets),
                Err(_) => bail!("in {}, build.target must be a string or a list", path.display()),
            },
            None => {}
        }
        if let Some(rustc) = build.get("rustc").and_then(Value::as_str) {
            self.rustc = Some(program(root, rustc.into()));
        }
        Ok(())
    }
}

/// A key of an entry that may be a table. In an entry that is a plain value, every key is off.
fn switch(entry: &Value, key: &str) -> Option<bool> {
    if entry.is_table() { entry.get(key)?.as_bool() } else { Some(false) }
}

/// The configuration, which is empty after a warning if it cannot be read. The command may not be
/// about Cargo.
fn config() -> &'static Config {
    static CONFIG: OnceLock<Config> = OnceLock::new();
    CONFIG.get_or_init(|| {
        Config::load().unwrap_or_else(|error| {
            let error = describe(&error);
            warn(format!(
                "cannot read Cargo's configuration: {}\nso rigup goes on without it",
                error.trim_end()
            ));
            Config::default()
        })
    })
}

/// A bare name is looked for on `PATH`, and any other path starts from `dir`.
fn program(dir: &Path, path: PathBuf) -> PathBuf {
    if path.components().count() > 1 { dir.join(path) } else { path }
}

/// The name of a variable that [`set_variables`] has set, and the value that it had before.
pub(crate) type Replaced = (String, Option<OsString>);

/// Sets the variables of the `[env]` table, as Cargo does for a build script.
///
/// The programs that this one starts inherit them, Cargo among them. So those that steer Cargo, the
/// shell or the loader are left out.
///
/// # Safety
///
/// The process must have only one thread.
pub(crate) unsafe fn set_variables() -> Vec<Replaced> {
    let mut replaced = Vec::new();
    for (name, setting) in &config().env {
        let Some((value, root)) = &setting.value else { continue };
        let steers = name == "PATH"
            || ["CARGO", "RUST", "LD_", "DYLD_"].iter().any(|own| name.starts_with(own));
        if steers || name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            continue;
        }
        let earlier = env::var_os(name);
        if setting.force || earlier.is_none() {
            let value = if setting.relative { root.join(value) } else { value.into() };
            // SAFETY: no other thread can be reading the environment.
            unsafe { env::set_var(name, value) };
            replaced.push((name.clone(), earlier));
        }
    }
    replaced
}

/// The target that a plain `cargo build` is for, if the configuration names exactly one.
pub(crate) fn build_target() -> Option<String> {
    let named = env::var("CARGO_BUILD_TARGET").ok().filter(|target| !target.is_empty());
    match &named.map_or_else(|| config().targets.clone(), |target| vec![target])[..] {
        [triple] if !triple.ends_with(".json") && triple != "host-tuple" => Some(triple.clone()),
        _ => None,
    }
}

/// The Rust compiler that Cargo is told to run, if any is named.
pub(crate) fn rustc() -> Option<PathBuf> {
    let mut named = ["RUSTC", "CARGO_BUILD_RUSTC"].into_iter().filter_map(env::var_os);
    match named.find(|value| !value.is_empty()) {
        Some(value) => Some(program(&env::current_dir().unwrap_or_default(), value.into())),
        None => config().rustc.clone(),
    }
}

/// The words that Cargo takes the subcommand `name` for, if that is an alias of the user's.
pub(crate) fn alias(name: &str) -> Option<Vec<String>> {
    match env::var(format!("CARGO_ALIAS_{}", name.to_uppercase().replace('-', "_"))) {
        Ok(words) => Some(words.split_whitespace().map(str::to_owned).collect()),
        Err(_) => config().aliases.get(name).cloned(),
    }
}

/// Whether Cargo may be told to start programs through another.
pub(crate) fn has_runner() -> bool {
    let is_runner = |name: &str| name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER");
    config().has_runner || env::vars_os().any(|(name, _)| is_runner(&name.to_string_lossy()))
}

pub(crate) fn has_rustc_wrapper() -> bool {
    let names = ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"];
    config().has_rustc_wrapper || names.iter().any(|name| env::var_os(name).is_some())
}

pub(crate) fn is_offline() -> bool {
    env::var("CARGO_NET_OFFLINE").map_or(config().is_offline, |value| value == "true")
}

pub(crate) fn files() -> &'static [PathBuf] {
    &config().files
}
