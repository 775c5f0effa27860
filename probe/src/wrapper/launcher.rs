//! Stands between a build and ccache or sccache, so that a C or C++ source hits from any folder.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;

use super::paths;
use crate::own_files::{self, name_for};
use crate::process::hand_over;

/// The hidden subcommand that the launcher's script runs.
pub(crate) const SUBCOMMAND: &str = "wrap-cc";
/// The folder of rigup's cache in which ccache keeps its results.
pub(crate) const CCACHE_FOLDER: &str = "ccache";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// ccache or sccache
    cache: PathBuf,
    /// The compiler, and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let (compiler, given) = (&options.command[0], &options.command[1..]);
    let arguments: Option<Vec<String>> =
        given.iter().map(|word| word.to_str().map(str::to_owned)).collect();
    // CMake remembers the launcher, and the cache's own install may have been pruned since.
    let is_cached =
        |words: &Vec<String>| words.iter().any(|word| word == "-c") && options.cache.exists();
    let Some(arguments) = arguments.filter(is_cached) else {
        return hand_over(Command::new(compiler).args(given));
    };
    let mut cache = Command::new(&options.cache);
    cache.arg(compiler).args(paths::relative(&arguments, &env::current_dir()?));

    let defaults = [
        // A compiler has another date on each machine.
        ("CCACHE_COMPILERCHECK", "content"),
        // Without the preprocessor, neither cache would notice a new header that hides an old one.
        ("CCACHE_NODIRECT", "1"),
        ("SCCACHE_DIRECT", "false"),
    ];
    cache.envs(defaults.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    if !has_own_ccache_settings() {
        cache.env("CCACHE_DIR", own_files::cache_dir()?.join(CCACHE_FOLDER));
    }
    // A cache may be restored on, or shared with, a machine that has another processor.
    if arguments.iter().any(|word| word.starts_with("-m") && word.ends_with("=native")) {
        for name in ["CCACHE_NAMESPACE", "SCCACHE_C_CUSTOM_CACHE_BUSTER"] {
            let mut value = env::var_os(name).unwrap_or_default();
            value.push(processor());
            cache.env(name, value);
        }
    }
    hand_over(&mut cache)
}

/// With another folder, ccache would not read the user's configuration.
fn has_own_ccache_settings() -> bool {
    let home = env::home_dir().unwrap_or_default();
    let config = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let dirs =
        [config.join("ccache"), home.join(".ccache"), home.join("Library/Preferences/ccache")];
    env::var_os("CCACHE_DIR").is_some() || dirs.iter().any(|dir| dir.join("ccache.conf").exists())
}

/// A name for this machine's kind of processor.
fn processor() -> String {
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let first = text.lines().take_while(|line| !line.is_empty());
    let facts = first.filter(|line| {
        ["model", "flags", "Features", "CPU "].iter().any(|own| line.starts_with(own))
    });
    name_for(facts.collect::<String>())
}
