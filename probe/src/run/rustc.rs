//! Stands in for rustc, to give each program a run path and each tree a build of its own.
//!
//! Cargo takes rustc's flags from only one of several sources, so flags of rigup's would displace the
//! user's, or be displaced. Instead, `RUSTC` names a link to this command, which adds its flags to
//! whichever Cargo has chosen. It also adds a line to the compiler's version, by which Cargo keeps builds
//! apart. Without that, a build script that watches too little would keep what it found or compiled
//! under another plan, or under none.
//!
//! A second link leaves the version as it is. `sharing` gives that one to Cargo if it can name the packages
//! that have to be kept apart.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io};

use anyhow::Result;
use rigup::host::make_link;
use serde::{Deserialize, Serialize};

use super::cross::HostPaths;
use super::portable::Portable;
use super::sharing::{Sharing, mark};
use crate::cargo_config;
use crate::error::Advice;
use crate::output::print_verbatim;
use crate::own_files::{self, name_for};
use crate::prefix::Presentation;
use crate::process::{exit_code, hand_over};

/// The file beside the link that says what to do.
const SETTINGS_FILE: &str = "rigup-rustc.json";

const SEPARATE_NIGHTLIES: &str = "CARGO_UNSTABLE_SEPARATE_NIGHTLIES";
/// The variables from which Cargo takes rustc's flags, best first, each with what separates the flags.
const FLAG_SOURCES: [(&str, &str); 3] =
    [("CARGO_ENCODED_RUSTFLAGS", "\x1f"), ("RUSTFLAGS", " "), ("CARGO_BUILD_RUSTFLAGS", " ")];
const CLIPPY_FLAG: &str = "-Cmetadata=rigup-";

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Settings {
    /// The real compiler, if the user has named one.
    rustc: Option<PathBuf>,
    /// Only the programs for this target get the run path.
    target: String,
    /// Of two runs inside each other, the inner one's come first here and in `run_path`.
    trees: Vec<String>,
    run_path: Vec<PathBuf>,
    /// This is present in the build of a bundle.
    portable: Option<Portable>,
    /// This is present in a cross build.
    host_paths: Option<HostPaths>,
    /// What the tree's `cargo` needs, and the link that it is to use.
    pub(super) sharing: Option<(Sharing, PathBuf)>,
    /// Whether this is that second link.
    #[serde(default)]
    is_shared: bool,
}

impl Settings {
    /// The settings of `program`, if it is a stand-in for rustc.
    pub(crate) fn of(program: &Path) -> Option<Self> {
        program.file_stem().filter(|name| *name == "rustc")?;
        serde_json::from_slice(&std::fs::read(program.with_file_name(SETTINGS_FILE)).ok()?).ok()
    }

    /// A name for all that can make a build differ from one without rigup.
    pub(super) fn digest(&self) -> String {
        name_for(format!("{:?} {:?}", self.trees, self.run_path))
    }

    fn compiler(&self) -> &Path {
        self.rustc.as_deref().unwrap_or(Path::new("rustc"))
    }

    /// The flags to add to a call with these arguments.
    fn flags(&self, args: &[OsString]) -> Vec<OsString> {
        let mut target =
            if self.host_paths.is_some() { String::new() } else { self.target.clone() };
        let mut is_static = false;
        let mut args = args.iter().map(|arg| arg.to_string_lossy());
        while let Some(arg) = args.next() {
            match arg.strip_prefix("--target") {
                Some("") => target = args.next().unwrap_or_default().into_owned(),
                Some(rest) => target = rest.trim_start_matches('=').to_owned(),
                None if arg.contains("target-feature=") && arg.contains("crt-static") => {
                    is_static = arg.rfind("+crt-static") > arg.rfind("-crt-static");
                }
                None => {}
            }
        }
        // A static program that has a run path crashes when it starts.
        if cfg!(windows) || is_static || target != self.target {
            return Vec::new();
        }
        let mut words = Vec::new();
        // `DT_RPATH`, unlike `DT_RUNPATH`, also serves what the libraries themselves load.
        if !cfg!(target_vendor = "apple") {
            words.push(OsStr::new("-Wl,--disable-new-dtags"));
        }
        for dir in &self.run_path {
            // `-Wl,` would split the path at a comma.
            words.extend(["-Xlinker", "-rpath", "-Xlinker"].map(OsStr::new));
            words.push(dir.as_os_str());
        }
        words
            .into_iter()
            .map(|word| [OsStr::new("-Clink-arg="), word].join(OsStr::new("")))
            .collect()
    }

    /// Does what rustc would do with `args`.
    pub(crate) fn run(&self, args: &[OsString]) -> Result<ExitCode> {
        let mut command = Command::new(self.compiler());
        // rustup takes the name of a toolchain only as the first argument.
        let is_toolchain = |arg: &OsString| arg.as_encoded_bytes().starts_with(b"+");
        let (toolchain, args) = args.split_at(args.first().is_some_and(is_toolchain).into());
        command.args(toolchain);
        if let Some(paths) = self.host_paths.as_ref().filter(|_| !names_target(args)) {
            paths.apply(command.args(paths.rustc_flags()));
        }
        // The version and the flags of a bundle's build must be the same on every machine, since they
        // decide the names of its symbols. It has a target folder of its own instead.
        if let Some(portable) = &self.portable {
            return hand_over(command.args(portable.rustc_arguments(args, self.flags(args))?));
        }
        // Cargo gives its link to build scripts, and a Cargo that one of those starts has no marks.
        let is_shared = self.is_shared && env::var_os("CARGO_CFG_TARGET_ARCH").is_none();
        if args != ["-vV"] || is_shared {
            return hand_over(match mark::remove(args) {
                // Plain Cargo may reuse this crate, so it gets no run path.
                None if is_shared => command.args(args),
                unmarked => {
                    command.args(self.flags(args)).args(unmarked.as_deref().unwrap_or(args))
                }
            });
        }
        let status = crate::process::spawn(command.args(args)).and_then(|mut rustc| rustc.wait());
        let status = status.map_err(|error| crate::error::not_started(&command, error))?;
        print_verbatim(&format!("rigup-run: {}\n", self.digest()))?;
        Ok(exit_code(status))
    }
}

/// Cargo names no target for build scripts, procedural macros and their dependencies.
pub(super) fn names_target(args: &[OsString]) -> bool {
    args.iter().any(|word| word.as_encoded_bytes().starts_with(b"--target"))
}

/// In a cross build, makes a tool that a build script runs look for this machine's files.
pub(super) fn use_host_paths(tool: &mut Command) {
    let settings = cargo_config::rustc().as_deref().and_then(Settings::of);
    settings.and_then(|own| own.host_paths).into_iter().for_each(|paths| paths.apply(tool));
}

/// Puts the stand-in into the tree, and returns the variables that make Cargo use it.
pub(super) fn variables(
    own_path: &Path,
    target: &str,
    presentation: &Presentation,
    portable: Option<Portable>,
    sharing: Option<Sharing>,
    host_paths: Option<HostPaths>,
) -> Result<Vec<(String, OsString)>> {
    let rustc = cargo_config::rustc();
    let enclosing = rustc.as_deref().and_then(Settings::of);
    let mut settings = enclosing.unwrap_or(Settings { rustc, ..Settings::default() });
    (settings.target, settings.portable, settings.host_paths) =
        (target.to_owned(), portable, host_paths);
    prepend(&mut settings.trees, std::slice::from_ref(&presentation.id));
    prepend(&mut settings.run_path, &presentation.run_path);
    let install = |settings: &Settings| {
        install(own_path, settings, &presentation.root)
            .help("set RIGUP_CACHE_DIR to a folder that can be written")
    };
    (settings.sharing, settings.is_shared) = (None, false);
    if let Some(sharing) = sharing {
        settings.sharing =
            Some((sharing, install(&Settings { is_shared: true, ..settings.clone() })?));
    }
    let link = install(&settings)?;
    if settings.portable.is_some() {
        return Ok(vec![("RUSTC".to_owned(), link.into())]);
    }
    Ok(vec![
        ("RUSTC".to_owned(), link.into()),
        // Otherwise a nightly Cargo would reuse the folders of another tree's build. Others ignore it.
        (SEPARATE_NIGHTLIES.to_owned(), "true".into()),
        flag_for_clippy(&presentation.id),
    ])
}

/// Gives `RUSTC` the value that it had outside any `rigup run`.
///
/// # Safety
///
/// The process must have only one thread.
pub(crate) unsafe fn restore() {
    for name in ["RUSTC", "CARGO_BUILD_RUSTC"] {
        let Some(settings) = env::var_os(name).and_then(|link| Settings::of(link.as_ref())) else {
            continue;
        };
        // SAFETY: no other thread can be reading the environment.
        unsafe {
            match settings.rustc {
                Some(rustc) => env::set_var(name, rustc),
                None => env::remove_var(name),
            }
        }
    }
}

fn prepend<T: Clone + PartialEq>(list: &mut Vec<T>, first: &[T]) {
    list.retain(|item| !first.contains(item));
    list.splice(..0, first.iter().cloned());
}

/// Makes the link and its settings in a folder of `tree`, unless they are there. Returns the link.
fn install(own_path: &Path, settings: &Settings, tree: &Path) -> io::Result<PathBuf> {
    let json = serde_json::to_string(settings)?;
    // Cargo remembers what the compiler at a path has answered, so an update must give another path.
    let real = which::which(settings.compiler()).ok();
    let date = real.as_ref().and_then(|real| real.metadata().ok()?.modified().ok());
    let name = name_for(format!("{json} {own_path:?} {real:?} {date:?}"));
    let dir = tree.join(format!("rustc-{name}"));
    let link = dir.join("rustc").with_extension(env::consts::EXE_EXTENSION);
    if link.is_file() && Settings::of(&link).is_some() {
        return Ok(link);
    }
    own_files::create_dir(&dir)?;
    // The link comes last, and appears whole, so that another process never runs half of it.
    own_files::write(&dir.join(SETTINGS_FILE), &json)?;
    own_files::make_whole(&link, |path| make_link(own_path, path))?;
    Ok(link)
}

/// Clippy answers for the compiler's version itself, so its builds are kept apart by a flag. The flag
/// goes where it cannot displace any of the user's: Cargo joins the last of these variables with
/// `build.rustflags`, and prefers every other source to both.
fn flag_for_clippy(id: &str) -> (String, OsString) {
    let in_use = FLAG_SOURCES.into_iter().find(|(name, _)| env::var_os(name).is_some());
    let (name, separator) = in_use.unwrap_or(FLAG_SOURCES[2]);
    let earlier = env::var_os(name).unwrap_or_default();
    let mut flags = OsString::from(format!("{CLIPPY_FLAG}{id}"));
    if earlier.as_encoded_bytes().starts_with(flags.as_encoded_bytes()) {
        flags = earlier;
    } else if !earlier.is_empty() {
        flags.extend([OsStr::new(separator), &earlier]);
    }
    (name.to_owned(), flags)
}

/// Takes from `cargo` what keeps all of its crates apart from those of a plain build. It has to be given
/// the second link through `--config`, which a Cargo that its programs start does not inherit. That one gets
/// `link`.
pub(super) fn stop_separating(cargo: &mut Command, link: &Path) {
    cargo.env_remove("RUSTC").env("CARGO_BUILD_RUSTC", link).env_remove(SEPARATE_NIGHTLIES);
    for (name, separator) in FLAG_SOURCES {
        let Some(flags) = env::var(name).ok().filter(|flags| flags.contains(CLIPPY_FLAG)) else {
            continue;
        };
        let others = flags.split(separator).filter(|flag| !flag.starts_with(CLIPPY_FLAG));
        match others.collect::<Vec<_>>().join(separator) {
            flags if flags.is_empty() && name == FLAG_SOURCES[2].0 => cargo.env_remove(name),
            flags => cargo.env(name, flags),
        };
    }
}
