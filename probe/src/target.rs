//! The target that a command installs and builds for.
//!
//! It is chosen once, like the working folder, and every module that asks for packages or plans follows it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use rigup::Request;
use rigup::host::Host;
use rigup::host::project::ProjectInstalls;
use rigup::host::target::{CROSS_TARGETS, Target};

use crate::cargo_config;
use crate::error::{Advice, refuse};
use crate::output::note;
use crate::process::run_tool;

static CHOSEN: Mutex<Option<Target>> = Mutex::new(None);

#[derive(Args)]
pub(crate) struct TargetOption {
    /// The target, such as aarch64-unknown-linux-gnu. The default is Cargo's build.target, or this machine's
    #[arg(long = "target", value_name = "TRIPLE")]
    pub(crate) triple: Option<String>,
}

/// Cargo's `build.target` counts if no target is `named`, and if rigup can build for it.
pub(crate) fn choose(named: Option<&str>) -> Result<()> {
    let host = Host::real();
    let target = match named {
        Some("host-tuple") => None,
        Some(triple) => Some(Target::parse(triple).blame_input()?),
        None => cargo_config::build_target()
            .and_then(|triple| Target::parse(&triple).ok())
            .filter(|own| own.takes_installs(&host) && !own.is_native(&host))
            .inspect(|own| {
                note(format!("the target is {}, which is Cargo's build.target", own.triple()))
            }),
    };
    replace(Some(target.unwrap_or_else(|| Target::host(&host))));
    Ok(())
}

fn replace(target: Option<Target>) -> Option<Target> {
    CHOSEN.lock().ok().and_then(|mut chosen| std::mem::replace(&mut chosen, target))
}

/// `None` in a command that does not choose one.
pub(crate) fn chosen() -> Option<Target> {
    CHOSEN.lock().ok()?.clone()
}

pub(crate) fn current() -> Target {
    chosen().unwrap_or_else(|| Target::host(&Host::real()))
}

pub(crate) fn is_cross() -> bool {
    !current().is_native(&Host::real())
}

/// Does `work` for this machine's own target.
pub(crate) fn on_host<T>(work: impl FnOnce() -> T) -> T {
    let earlier = replace(Some(Target::host(&Host::real())));
    let result = work();
    replace(earlier);
    result
}

/// A request for no library yet.
pub(crate) fn request() -> Request {
    Request::new().target(current().triple())
}

/// The project's installs. A project that is not installed is reported when a plan is made.
pub(crate) fn installs() -> ProjectInstalls {
    ProjectInstalls::for_target(&Host::real(), &current()).unwrap_or_default()
}

pub(crate) fn install_command() -> String {
    current().install_command(&Host::real())
}

pub(crate) fn sysroot() -> Option<PathBuf> {
    current().own_sysroot(&Host::real())
}

pub(crate) fn can_build() -> bool {
    current().takes_installs(&Host::real())
}

pub(crate) fn check_can_build() -> Result<()> {
    if !can_build() {
        let [one, other] = CROSS_TARGETS;
        refuse!(
            "rigup cannot build for {} on this machine; it cross-builds only between {one} and {other}",
            current().triple()
        );
    }
    match sysroot().filter(|dir| !dir.join("usr/include").is_dir()) {
        Some(dir) => refuse!(
            "the sysroot {} has no usr/include; give it a copy of the other machine's /usr and /lib",
            dir.display()
        ),
        None => Ok(()),
    }
}

/// `toolchain` is a word such as `+nightly`.
pub(crate) fn check_standard_library(toolchain: Option<&OsStr>) -> Result<()> {
    if !is_cross() {
        return Ok(());
    }
    let target = current();
    let triple = target.triple();
    let mut rustc = Command::new(cargo_config::rustc().unwrap_or("rustc".into()));
    rustc.args(toolchain).args(["--print=target-libdir", "--target", triple]);
    // Cargo reports a compiler that does not run.
    if run_tool(&mut rustc, Duration::from_secs(60)).is_ok_and(|dir| !Path::new(&dir).is_dir()) {
        refuse!(
            "Rust's standard library for {triple} is not installed\n  help: run `rustup target add {triple}`, or install rust-std-{triple} if Rust is from conda-forge"
        );
    }
    Ok(())
}
