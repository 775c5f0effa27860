//! Asks pkg-config where a package's files are.
//!
//! The `pkg-config` crate cannot stop a tool that hangs, so rigup runs the program itself. It obeys
//! the same variables as that crate, because users set them for other crates of the same build.

use std::path::PathBuf;
use std::process::Command;

use super::target::Target;
use super::{Host, ToolError};

/// The folders that pkg-config gives for a package.
#[derive(Debug)]
pub(crate) struct PackageDirs {
    pub(crate) include: Vec<PathBuf>,
    pub(crate) lib: Vec<PathBuf>,
}

/// Returns `None` if pkg-config is absent, is turned off, or does not know the package.
pub(crate) fn package_dirs(host: &Host, package: &str) -> Option<PackageDirs> {
    let mut command = command(host, package).filter(|_| !host.pkg_config_timed_out.get())?;
    let output = match host.system.run(&mut command) {
        Ok(output) => output,
        Err(error @ ToolError::TimedOut(_)) => {
            host.pkg_config_timed_out.set(true);
            host.warn(format!("pkg-config was passed over: {error}"));
            return None;
        }
        Err(_) => return None,
    };
    let flags = shlex::split(&output.stdout)?;
    let dirs =
        |option| flags.iter().filter_map(move |flag| Some(flag.strip_prefix(option)?.into()));
    Some(PackageDirs { include: dirs("-I").collect(), lib: dirs("-L").collect() })
}

fn command(host: &Host, package: &str) -> Option<Command> {
    let target = Target::current(host);
    let var = |name| target.tool_spellings(host, name).iter().find_map(|name| host.var(name));
    // An ordinary pkg-config knows only the build machine's packages.
    let serves_target = target.is_native(host)
        || match var("PKG_CONFIG_ALLOW_CROSS") {
            Some(allow) => allow != "0",
            None => var("PKG_CONFIG").or(var("PKG_CONFIG_SYSROOT_DIR")).is_some(),
        };
    let opt_out = format!("{}_NO_PKG_CONFIG", package.to_ascii_uppercase().replace('-', "_"));
    if !serves_target || host.var(&opt_out).is_some() {
        return None;
    }
    let program = match var("PKG_CONFIG") {
        Some(named) => host.which(named)?,
        None => host.which("pkg-config").or_else(|| host.which("pkgconf"))?,
    };
    let mut command = Command::new(program);
    command.args(["--libs", "--cflags", package]);
    for name in ["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"] {
        command.envs(var(name).map(|value| (name, value)));
    }
    command.env("PKG_CONFIG_ALLOW_SYSTEM_LIBS", "1").env("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1");
    Some(command)
}
