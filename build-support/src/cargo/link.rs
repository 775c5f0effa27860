//! Link lines, and the folder of links that makes `cargo run` work.
//!
//! No install's own folder goes on the linker's path, where it could supply some other library.
//! Each chosen file gets a link in `OUT_DIR` instead, which Cargo also puts on the loader's path.
//! Windows, where a link may have to be a copy, does that for DLLs alone.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cargo::{directives, symbols};
use crate::host::Host;
use crate::host::target::Os;
use crate::loader::is_stub;
use crate::text::{file_name, list, show};

use super::loads::{Load, Loads, Walk};
use super::{alias, force_link, import_stub};
use crate::config::{BLAS_PROVIDERS, LinkMode};
use crate::plan::Found;
use crate::{Error, Library, Plan};

/// Links `libraries` and all that they need.
pub(crate) fn link(host: &Host, plan: &Plan, libraries: &[Library]) -> Result<(), Error> {
    let mut linked = plan.with_needs(libraries);
    linked.retain(|found| found.is_linked());
    // A linker wants each library before those that it needs.
    linked.reverse();
    if linked.is_empty() {
        return Ok(());
    }
    let blases = linked
        .iter()
        .filter(|found| BLAS_PROVIDERS.contains(&found.library))
        .map(|found| found.library.name())
        .collect::<Vec<_>>();
    if blases.len() > 1 {
        directives::warn(&format!(
            "{} are linked together; the names they share all go to {}",
            list(&blases, "and"),
            blases[0]
        ));
    }
    let folder = Folder { host, dir: directives::folder(host, "lib")? };
    directives::emit_path("rustc-link-search", "native=", &folder.dir)?;
    let loads = Walk::new(host, plan).through(libraries)?;
    loads.warnings.iter().for_each(|warning| directives::warn(warning));
    match plan.target.os() {
        Os::Elf => link_elf(&folder, plan, &linked, &loads),
        Os::Apple => link_apple(&folder, &linked, &loads),
        Os::Windows => link_windows(&folder, &linked, &loads),
    }
}

fn link_elf(folder: &Folder, plan: &Plan, linked: &[&Found], loads: &Loads) -> Result<(), Error> {
    let is_kept =
        |load: &&Load| load.pinned || load.owner.is_some_and(|owner| owner.record().force_link);
    force_link::force_link(
        folder.host,
        &folder.dir,
        &loads.files.iter().filter(is_kept).collect::<Vec<_>>(),
    )?;

    let archives = linked
        .iter()
        .filter(|found| found.link == LinkMode::Static)
        .flat_map(|found| &found.files)
        .collect::<Vec<_>>();
    if !archives.is_empty() {
        verbatim(&folder.add_group(&archives)?)?;
    }
    for load in loads.files.iter().rev() {
        alias::standard_names(folder.host, plan, &folder.dir, load)?
            .iter()
            .try_for_each(|name| verbatim(name))?;
        verbatim(&folder.add_shared(load)?)?;
    }
    loads.plugins.iter().try_for_each(|plugin| folder.add(file_name(plugin), plugin))?;
    loads.system_libs.iter().try_for_each(|name| verbatim(name))?;
    // MKL's layers do not name the parts of the C library that they use.
    ["m", "dl", "rt", "pthread"]
        .iter()
        .try_for_each(|name| directives::emit("rustc-link-lib", &format!("dylib={name}")))
}

fn link_apple(folder: &Folder, linked: &[&Found], loads: &Loads) -> Result<(), Error> {
    for (found, file) in
        linked.iter().flat_map(|found| found.files.iter().map(move |file| (found, file)))
    {
        let name = file_name(file);
        let stem = name.split('.').next().unwrap_or(name);
        if found.library.record().framework {
            directives::emit("rustc-link-lib", &format!("framework={stem}"))?;
            continue;
        }
        // Apple's linker has no `-l:FILE`, so the file gets the name that `-l` looks for too.
        let (kind, suffix) = if found.link == LinkMode::Static {
            ("static:-bundle", "a")
        } else {
            ("dylib", "dylib")
        };
        folder.add(name, file)?;
        folder.add(&format!("{stem}.{suffix}"), file)?;
        directives::emit(
            "rustc-link-lib",
            &format!("{kind}={}", stem.strip_prefix("lib").unwrap_or(stem)),
        )?;
    }
    loads.plugins.iter().try_for_each(|plugin| folder.add(file_name(plugin), plugin))
}

fn link_windows(folder: &Folder, linked: &[&Found], loads: &Loads) -> Result<(), Error> {
    let path = folder.host.paths_var("PATH");
    for dll in loads.files.iter().map(|load| &load.path).chain(&loads.plugins) {
        // These may have to be copied, so those that Windows finds anyway are left where they are.
        let mut on_path = path.iter().map(|dir| dir.join(file_name(dll)));
        if on_path.find(|file| folder.host.is_file(file)).as_ref() != Some(dll) {
            folder.add(file_name(dll), dll)?;
        }
    }
    for file in linked.iter().flat_map(|found| &found.files) {
        directives::emit_path("rustc-link-search", "native=", file.parent().unwrap_or(file))?;
        verbatim(file_name(file))?;
    }
    Ok(())
}

/// Always `dylib`, which puts the file at the end of the link line, after every crate that uses it.
fn verbatim(name: &str) -> Result<(), Error> {
    directives::emit("rustc-link-lib", &format!("dylib:+verbatim={name}"))
}

struct Folder<'a> {
    host: &'a Host,
    dir: PathBuf,
}

impl Folder<'_> {
    fn add(&self, name: &str, file: &Path) -> Result<(), Error> {
        let link = self.dir.join(name);
        if let Ok(earlier) = fs::read_link(&link) {
            return match self.host.real_path(&earlier) == self.host.real_path(file) {
                true => Ok(()),
                false => Err(Error::input(format!(
                    "this build script links both {} and {}; ask for all its libraries in one request, so that they are chosen together",
                    show(&earlier),
                    show(file)
                ))),
            };
        }
        #[cfg(unix)]
        let made = std::os::unix::fs::symlink(file, &link);
        #[cfg(not(unix))]
        let made = match fs::symlink_metadata(&link).is_ok() {
            true => Ok(()),
            false => fs::hard_link(file, &link).or_else(|_| fs::copy(file, &link).map(drop)),
        };
        made.map_err(Error::io("create", &link))
    }

    /// Adds a shared library, and returns the name to link it by.
    fn add_shared(&self, load: &Load) -> Result<String, Error> {
        // The loader knows best which of several drivers to take: WSL's, or a `compat` folder's.
        let is_system_driver = load.is_system && load.owner == Some(Library::CUDA_DRIVER);
        if is_system_driver || is_stub(self.host, &load.path) {
            // One folder down, the linker can be led to it and the loader cannot.
            let name = format!("link-only/{}", file_name(&load.path));
            fs::create_dir_all(self.dir.join("link-only"))
                .map_err(Error::io("create", &self.dir))?;
            return self.add(&name, &load.path).map(|()| name);
        }
        load.aliases
            .iter()
            .chain([&load.soname])
            .try_for_each(|name| self.add(name, &load.path))?;
        if load.pinned {
            import_stub::build(self.host, &self.dir, load)
        } else {
            Ok(load.soname.clone())
        }
    }

    /// Adds archives, and a linker script that searches them in a loop, as MKL's need.
    fn add_group(&self, archives: &[&PathBuf]) -> Result<String, Error> {
        let mut members = String::new();
        for archive in archives {
            self.add(file_name(archive), archive)?;
            members.push_str(&format!("-l:{} ", file_name(archive)));
        }
        let name = format!("rigup-group-{}.ld", symbols::tag(&members));
        directives::write(&self.dir.join(&name), format!("GROUP ( {members})\n"))?;
        Ok(name)
    }
}
