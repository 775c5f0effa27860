//! `rigup bundle`: gathers programs and their libraries into a folder that runs on another machine.
//!
//! `build` makes the programs unless they are given, and `context` holds what else is known of them. `elf`
//! or `windows` works out the contents. `folder` writes them under another name, and puts the result in
//! place once `relocate` and `trial` have checked it.

mod build;
mod conda;
mod contents;
mod context;
mod data;
mod elf;
mod folder;
mod generated;
mod opened;
mod options;
mod patchelf;
mod relocate;
mod report;
mod trial;
mod windows;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail, ensure};
use rigup::text::{file_name, list};

use self::build::Outcome;
use self::contents::{Contents, Item};
use self::context::Context;
use self::folder::Folder;
pub(crate) use self::options::Options;
use self::patchelf::Patchelf;
use self::report::Report;
use crate::cargo_config::Replaced;
use crate::error::{Advice, refuse};
use crate::loader::machine::Requirements;
use crate::loader::names::is_in_catalog;
use crate::output::{print, print_json, warn};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Elf,
    Windows,
}

/// `from_cargo` are the variables that this process has taken from Cargo's configuration.
pub(crate) fn run(mut options: Options, from_cargo: &[Replaced]) -> Result<ExitCode> {
    let context = if options.binaries.is_empty() {
        // A build takes long, so a folder that cannot be used is refused first.
        folder::check_destination(&options.out)?;
        match build::build(&options, from_cargo)? {
            Outcome::Failed(status) => return Ok(status),
            Outcome::Built(binaries, context) => {
                options.binaries = binaries;
                *context
            }
        }
    } else {
        Context::of_binaries(&options.binaries)?
    };
    context.extend(&mut options)?;
    bundle(&options, &context).map(|()| ExitCode::SUCCESS)
}

fn bundle(options: &Options, context: &Context) -> Result<()> {
    let format = common_format(options)?;
    check_can_try(options)?;
    if format == Format::Windows && !(options.trials.is_empty() && context.shipping.env.is_empty())
    {
        refuse!("only a bundle for Linux can be tried, or can set variables");
    }
    let mut contents = match format {
        Format::Elf => elf::gather(options, context)?,
        Format::Windows => windows::gather(options)?,
    };
    data::add_files(&mut contents, context, options)?;
    contents.add_licences();
    contents.note_exclusions(&options.exclude);

    let folder = Folder::stage(&options.out, &contents)?;
    let mut needs = Requirements::default();
    if format == Format::Elf {
        detach_from_conda(folder.path(), &mut contents)?;
        let mut patchelf = Patchelf::new(context.portable.is_some(), context.is_offline);
        needs = relocate::relocate(folder.path(), &contents, options, &mut patchelf)?;
    }
    // With a sysroot, the bundle is for the machine that it was copied from.
    if context.portable.is_some() && crate::target::sysroot().is_none() {
        check_portable(&needs, context)?;
    }
    for trial in &options.trials {
        trial::run(folder.path(), trial)?;
    }
    let report = Report::new(&options.out, folder.path(), &contents, needs);
    folder.finish()?;
    contents.warnings.iter().for_each(warn);
    if options.json { print_json(&report) } else { print(&report.text()) }
}

fn check_can_try(options: &Options) -> Result<()> {
    if crate::target::is_cross() && !options.trials.is_empty() {
        refuse!("a bundle for another processor cannot be tried here; leave out --try");
    }
    Ok(())
}

fn detach_from_conda(dir: &Path, contents: &mut Contents) -> Result<()> {
    for (name, item) in &contents.items {
        let Item::Library(source) = item else { continue };
        // A vendor's file, or a wheel's, can have such a folder only from the machine that built it.
        if is_in_catalog(file_name(name)) || source.iter().any(|part| part == "site-packages") {
            continue;
        }
        for data in conda::detach(&dir.join(name), source)? {
            if !contents.items.keys().any(|own| own.starts_with(Path::new("conda").join(&data))) {
                contents.requirements.push(format!(
                    "/usr/{data} for {}, unless a variable under [bundle] leads that to \"${{conda}}/{data}\"",
                    file_name(name)
                ));
            }
        }
    }
    Ok(())
}

/// A library that rigup has not built may need more than the machines that the bundle is for have.
fn check_portable(needs: &Requirements, context: &Context) -> Result<()> {
    let wanted = context.shipping.glibc();
    if let Some(needed) = needs.glibc.filter(|needed| needed.release() > wanted) {
        bail!(
            "the bundle is for glibc {wanted}, and {needed} is needed by {}\n  help: take such a library from conda-forge, as in `{} conda:NAME`\n  help: or choose a later `glibc` under [bundle] in rigup.toml",
            list(&Vec::from_iter(&needs.glibc_users), "and"),
            crate::target::install_command()
        );
    }
    Ok(())
}

fn common_format(options: &Options) -> Result<Format> {
    let mut formats = Vec::new();
    for path in options.paths() {
        formats.push(
            format_of(path).context(format!("cannot bundle {}", path.display())).blame_input()?,
        );
    }
    if formats.iter().any(|&format| format != formats[0]) {
        refuse!("the binaries are for different systems; make a bundle for each");
    }
    Ok(formats[0])
}

fn format_of(path: &Path) -> Result<Format> {
    // Opening a FIFO would block.
    ensure!(path.metadata()?.is_file(), "it is not a file");
    let mut magic = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut magic)?;
    match magic[..] {
        [0x7f, b'E', b'L', b'F'] => Ok(Format::Elf),
        [b'M', b'Z', ..] => Ok(Format::Windows),
        _ => bail!("it is not a program or a library for Linux or Windows"),
    }
}
