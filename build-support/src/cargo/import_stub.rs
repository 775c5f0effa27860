//! `RIGUP_LINK=pinned`: import stubs whose SONAME is the real library's absolute path.
//!
//! The linker copies a SONAME into the program, and the loader opens one with a slash in it as a
//! path. Unlike a run path, that works from a dependency.

use std::path::Path;

use crate::cargo::{directives, symbols};
use crate::host::Host;
use crate::text::show;

use super::loads::Load;
use crate::Error;

/// Builds the stub for `load` in `dir`, and returns its name there.
pub(super) fn build(host: &Host, dir: &Path, load: &Load) -> Result<String, Error> {
    let path = directives::path_text(&load.path)?;
    if path.contains('$') {
        return Err(Error::input(format!(
            "cannot pin {path}: the loader gives `$` a meaning; name a link to it instead"
        )));
    }
    let name = format!("pinned-{}-{}", symbols::tag(&path), load.soname);
    let (assembly, versions) = symbols::stub(&symbols::exports(host, &load.path)?);
    let (source, script) = (dir.join(format!("{name}.s")), dir.join(format!("{name}.map")));
    directives::write(&source, assembly)?;

    let failed = |words: String| {
        Error::build(format!("cannot build an import stub for {}: {words}", show(&load.path)))
    };
    let compiler =
        super::quiet_cc(dir).try_get_compiler().map_err(|error| failed(error.to_string()))?;
    let mut command = compiler.to_command();
    command.args(["-shared", "-nostdlib", "-g0", "-Xlinker", "-soname", "-Xlinker", path]);
    if !versions.is_empty() {
        directives::write(&script, versions)?;
        command.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(&script);
    }
    let output = command
        .arg(&source)
        .arg("-o")
        .arg(dir.join(&name))
        .output()
        .map_err(|error| failed(error.to_string()))?;
    match output.status.success() {
        true => Ok(name),
        false => Err(failed(String::from_utf8_lossy(&output.stderr).into_owned())),
    }
}
