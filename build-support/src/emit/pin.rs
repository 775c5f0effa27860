//! `RIGUP_LINK=pinned`: import stubs whose SONAME is the real library's absolute path.
//!
//! The linker copies a SONAME into the program, and the loader opens one with a slash in it as a
//! path. Unlike a run path, that works from a dependency.

use std::fmt::Write;
use std::path::Path;

use rigup_io::cargo;
use rigup_io::door::Door;
use rigup_io::elf::Export;
use rigup_io::light::Map;
use rigup_io::text::show;

use super::keep;
use super::loads::Load;
use crate::Error;
use crate::error::Lift;

/// Builds the stub for `load` in `dir`, and returns its name there.
pub(super) fn import_stub(door: &Door, dir: &Path, load: &Load) -> Result<String, Error> {
    let path = cargo::path_text(&load.path).lift()?;
    if path.contains('$') {
        return Err(Error::input(format!(
            "cannot pin {path}: the loader gives `$` a meaning; name a link to it instead"
        )));
    }
    let name = format!("pinned-{}-{}", keep::tag(&path), load.soname);
    let (assembly, versions) = describe(&keep::exports(door, load)?);
    let (source, script) = (dir.join(format!("{name}.s")), dir.join(format!("{name}.map")));
    cargo::write(&source, assembly).lift()?;

    let failed = |words: String| {
        Error::build(format!("cannot build an import stub for {}: {words}", show(&load.path)))
    };
    let compiler =
        super::quiet_cc(dir).try_get_compiler().map_err(|error| failed(error.to_string()))?;
    let mut command = compiler.to_command();
    command.args(["-shared", "-nostdlib", "-g0", "-Xlinker", "-soname", "-Xlinker", path]);
    if !versions.is_empty() {
        cargo::write(&script, versions).lift()?;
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

/// Assembly, for any machine, that defines each symbol; and a script that gives each its version.
/// Without versions, a call would bind to a symbol's oldest form.
fn describe(exports: &[Export]) -> (String, String) {
    let mut assembly = String::from(".section .note.GNU-stack,\"\",%progbits\n");
    let mut versions: Map<&str, String> = Map::new();
    for Export { name, size, version } in exports {
        let _ = match size {
            None => {
                writeln!(assembly, ".text\n.globl {name}\n.type {name},%function\n{name}: .long 0")
            }
            Some(size) => writeln!(
                assembly,
                ".bss\n.balign 16\n.globl {name}\n.type {name},%object\n.size {name},{size}\n{name}: .zero {}",
                size.max(&1)
            ),
        };
        let is_plain = |version: &&str| keep::is_plain_symbol(&version.replace('.', "_"));
        if let Some(version) = version.as_deref().filter(is_plain) {
            let _ = write!(versions.or_insert(version, String::new()), " {name};");
        }
    }
    let script =
        versions.iter().map(|(version, names)| format!("{version} {{ global:{names} }};\n"));
    (assembly, script.collect())
}
