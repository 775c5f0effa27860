//! Reads a command line of Cargo's, as far as it decides what is built.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use lexopt::Arg::{Long, Short, Value};
use lexopt::{Parser, ValueExt};

use super::{Cargo, Selection};
use crate::cargo_config;
use crate::error::refuse;

/// Cargo's own subcommands that compile crates.
const BUILDING: &[&str] = &[
    "bench", "build", "check", "clippy", "doc", "fix", "install", "package", "publish", "run",
    "rustc", "rustdoc", "test",
];

/// Its own subcommands that compile nothing. Any other subcommand is taken to build the tests too.
#[rustfmt::skip]
const NOT_BUILDING: &[&str] = &[
    "add", "clean", "config", "fetch", "fmt", "generate-lockfile", "help", "info", "init",
    "locate-project", "login", "logout", "metadata", "new", "owner", "pkgid", "read-manifest", "remove",
    "report", "rm", "search", "tree", "uninstall", "update", "vendor", "verify-project", "version", "yank",
];

const SHORT_NAMES: &[(&str, &str)] =
    &[("b", "build"), ("c", "check"), ("d", "doc"), ("r", "run"), ("t", "test")];

/// The options that have a value and do not matter here.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "artifact-dir", "color", "crate-type", "explain", "jobs", "lockfile-path", "message-format",
    "print", "root", "target-dir", "token",
];

/// Aliases may name each other.
const MOST_ALIASES: usize = 32;

#[derive(Default)]
pub(crate) struct Invocation {
    /// The subcommand, after its aliases have been replaced.
    pub(crate) subcommand: Option<String>,
    pub(crate) cargo: Cargo,
    pub(crate) selection: Selection,
    /// For `cargo install`, the crates to download, each perhaps with `@VERSION`.
    pub(crate) published: Vec<String>,
    /// The options of `cargo install` that say where from, under their names as keys of a dependency.
    pub(crate) source: Vec<(&'static str, String)>,
    pub(crate) is_quiet: bool,
    /// The values of `--config`.
    pub(crate) configs: Vec<OsString>,
    profile: Option<String>,
    has_other_targets: bool,
    only_asks: bool,
}

impl Invocation {
    pub(crate) fn parse(words: &[OsString]) -> Result<Self> {
        let mut invocation = Self::default();
        invocation.cargo.is_offline = cargo_config::is_offline();
        let mut words = words.to_vec();
        if words.first().is_some_and(|word| word.as_encoded_bytes().starts_with(b"+")) {
            invocation.cargo.toolchain = Some(words.remove(0));
        }
        for _ in 0..MOST_ALIASES {
            // All that follows `--` is for another program.
            let own = words.iter().take_while(|word| *word != "--").cloned();
            match invocation.read(&mut Parser::from_args(own)) {
                Ok(Some(expanded)) => words = expanded,
                Ok(None) => {
                    invocation.selection.programs.take_if(|_| invocation.has_other_targets);
                    return Ok(invocation);
                }
                // Cargo says better what is wrong, and answers `--bin` with the choices.
                Err(_) => return Ok(Self { only_asks: true, ..invocation }),
            }
        }
        refuse!("an alias in Cargo's configuration leads back to itself; remove it from `[alias]`")
    }

    /// A `cargo build` of `selection`.
    pub(crate) fn build(selection: &Selection, is_locked: bool, is_offline: bool) -> Result<Self> {
        let mut invocation = Self::parse(&["build".into()])?;
        invocation.selection = selection.clone();
        invocation.cargo.is_locked = is_locked;
        invocation.cargo.is_offline |= is_offline;
        Ok(invocation)
    }

    /// Whether the command compiles anything.
    pub(crate) fn builds(&self) -> bool {
        self.subcommand.as_deref().is_some_and(|name| !NOT_BUILDING.contains(&name))
            && !self.only_asks
    }

    /// Whether the subcommand is one of Cargo's own that compile crates.
    pub(crate) fn is_plain_build(&self) -> bool {
        self.subcommand.as_deref().is_some_and(|name| BUILDING.contains(&name))
    }

    pub(crate) fn is(&self, subcommand: &str) -> bool {
        self.subcommand.as_deref() == Some(subcommand)
    }

    /// The name of the profile that the command builds with.
    pub(crate) fn profile(&self) -> String {
        let name = match (self.profile.as_deref(), self.subcommand.as_deref()) {
            // `cargo rustc` takes this for a mode.
            (Some("check"), _) => "dev",
            (Some(name), _) | (None, Some(name @ ("test" | "bench"))) => name,
            (None, Some("install")) => "release",
            _ => "dev",
        };
        name.to_owned()
    }

    pub(crate) fn has_toolchain(&self) -> bool {
        self.cargo.toolchain.is_some()
    }

    /// If it meets an alias, it returns the words that stand for that and for the rest of the line.
    fn read(&mut self, parser: &mut Parser) -> Result<Option<Vec<OsString>>> {
        while let Some(argument) = parser.next()? {
            match argument {
                Value(word) if self.subcommand.is_none() => {
                    let name = word.string()?;
                    let is_own = BUILDING.contains(&&*name) || NOT_BUILDING.contains(&&*name);
                    if let Some(words) = cargo_config::alias(&name).filter(|_| !is_own) {
                        return Ok(Some(
                            words.into_iter().map(Into::into).chain(parser.raw_args()?).collect(),
                        ));
                    }
                    self.set_subcommand(&name);
                    if !self.builds() {
                        break;
                    }
                }
                // The program's own arguments begin here.
                Value(_) if self.is("run") => break,
                Value(word) if self.is("install") => self.published.push(word.string()?),
                Value(_) => {}
                Short(letter) => self.read_option(long_name(letter), parser)?,
                Long(name) => {
                    let name = name.to_owned();
                    self.read_option(&name, parser)?;
                    // This passes over the value in `--option=value`, if that was not read.
                    parser.optional_value();
                }
            }
        }
        Ok(None)
    }

    fn set_subcommand(&mut self, name: &str) {
        let name = rigup::text::value_for(SHORT_NAMES, name).unwrap_or(name);
        self.selection.all_targets |=
            ["test", "bench"].contains(&name) || !BUILDING.contains(&name);
        if name == "run" {
            self.selection.programs = Some(Vec::new());
        }
        self.subcommand = Some(name.to_owned());
    }

    fn read_option(&mut self, name: &str, parser: &mut Parser) -> Result<()> {
        let (is_install, is_plain) =
            (self.is("install"), self.subcommand.is_none() || self.is_plain_build());
        let Self { cargo, selection, .. } = self;
        match name {
            "features" => selection.features.push(parser.value()?.string()?),
            "all-features" => selection.all_features = true,
            "no-default-features" => selection.no_default_features = true,
            "package" => selection.package.push(parser.value()?.string()?),
            "workspace" | "all" => selection.workspace = true,
            "exclude" if is_plain => selection.exclude.push(parser.value()?.string()?),
            "all-targets" | "tests" | "benches" | "examples" => selection.all_targets = true,
            "example" | "test" | "bench" if is_plain => {
                selection.all_targets = true;
                parser.value()?;
            }
            "bin" if is_plain => {
                selection.programs.get_or_insert_default().push(parser.value()?.string()?)
            }
            "lib" | "bins" => self.has_other_targets = true,
            "target" => cargo.targets.push(parser.value()?.string()?),
            "manifest-path" => cargo.manifest_path = Some(parser.value()?.into()),
            "locked" => cargo.is_locked = true,
            "offline" => cargo.is_offline = true,
            "frozen" => (cargo.is_locked, cargo.is_offline) = (true, true),
            "config" if is_plain => {
                let value = parser.value()?;
                cargo.options.extend(["--config".into(), value.clone()]);
                self.configs.push(value);
            }
            "profile" if is_plain => self.profile = Some(parser.value()?.string()?),
            "release" => self.profile = Some("release".to_owned()),
            "debug" if is_install => self.profile = Some("dev".to_owned()),
            "unstable" => cargo.options.extend(["-Z".into(), parser.value()?]),
            "quiet" => self.is_quiet = true,
            "help" | "list" => self.only_asks = true,
            "path" if is_install => {
                cargo.manifest_path = Some(PathBuf::from(parser.value()?).join("Cargo.toml"))
            }
            _ if is_plain && WITH_VALUE.contains(&name) => drop(parser.value()?),
            _ => {
                if let Some(key) = dependency_key(name).filter(|_| is_install) {
                    self.source.push((key, parser.value()?.string()?));
                }
            }
        }
        Ok(())
    }
}

fn long_name(letter: char) -> &'static str {
    match letter {
        'F' => "features",
        'h' => "help",
        'j' => "jobs",
        'p' => "package",
        'r' => "release",
        'q' => "quiet",
        'Z' => "unstable",
        _ => "",
    }
}

/// The key of a dependency that says the same as this option of `cargo install`.
fn dependency_key(option: &str) -> Option<&'static str> {
    match option {
        "vers" => Some("version"),
        "index" => Some("registry-index"),
        _ => ["version", "git", "branch", "tag", "rev", "registry"]
            .into_iter()
            .find(|key| *key == option),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn only_cargos_own_options_select() {
        for (line, options) in [
            (
                "r -rFa,b --features=c -p one",
                "normal,build --features=a --features=b --features=c --package=one",
            ),
            ("+beta --color never run --bin x -j -1 file --features a", "normal,build"),
            ("run --example x -- --all-features", "normal,build,dev"),
            ("build --timings=html --all --exclude x", "normal,build --exclude=x --workspace"),
            ("test name --no-default-features", "normal,build,dev --no-default-features"),
            ("nextest run -E test(a) -F a", "normal,build,dev --features=a"),
        ] {
            let invocation = parse(line);
            assert!(invocation.builds(), "{line}");
            assert_eq!(invocation.selection.tree_options().join(" "), format!("--edges={options}"));
        }
        for line in
            ["fmt --all", "--version", "build --help", "install --list", "add -F a b", "help run"]
        {
            assert!(!parse(line).builds(), "{line}");
        }
    }

    #[test]
    fn an_install_has_a_source() {
        let invocation = parse("install --root r --git url --frozen a@1 b");
        assert_eq!(invocation.published, ["a@1", "b"]);
        assert_eq!(invocation.source, [("git", "url".to_owned())]);
        assert!(invocation.cargo.is_locked && invocation.cargo.is_offline);
    }
}
