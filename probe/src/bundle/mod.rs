//! `rigup bundle`: gathers programs and their libraries into a folder that runs on another machine.
//!
//! `elf` or `windows` works out the contents. `folder` writes them under another name, and puts the
//! result in place once it has been checked.

mod contents;
mod elf;
mod folder;
mod options;
mod patchelf;
mod report;
mod windows;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::Error;
use crate::output::print;
use folder::Folder;
pub(crate) use options::Options;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Elf,
    Windows,
}

pub(crate) fn run(options: &Options) -> Result<(), Error> {
    let formats: Vec<Format> = options.paths().map(format_of).collect::<Result<_, _>>()?;
    if formats.iter().any(|&format| format != formats[0]) {
        return Err(Error::Usage(
            "the binaries are for different systems; make a bundle for each".to_owned(),
        ));
    }
    let mut contents = match formats[0] {
        Format::Elf => elf::gather(options)?,
        Format::Windows => windows::gather(options)?,
    };
    contents.add_licences();
    contents.note_exclusions(&options.exclude);

    let folder = Folder::stage(&options.out, &contents)?;
    if formats[0] == Format::Elf {
        elf::relocate(folder.path(), &contents)?;
        elf::check(folder.path(), &contents, options)?;
    }
    let summary = report::summary(&options.out, folder.path(), &contents);
    folder.finish()?;
    report::print_warnings(&contents);
    Ok(print(&summary)?)
}

fn format_of(path: &Path) -> Result<Format, Error> {
    let refuse = |reason: &dyn std::fmt::Display| {
        Error::Usage(format!("cannot bundle {}: {reason}", path.display()))
    };
    // Opening a FIFO would block.
    if !path.metadata().map_err(|error| refuse(&error))?.is_file() {
        return Err(refuse(&"it is not a file"));
    }
    let mut magic = Vec::new();
    File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut magic))
        .map_err(|error| refuse(&error))?;
    match magic[..] {
        [0x7f, b'E', b'L', b'F'] => Ok(Format::Elf),
        [b'M', b'Z', ..] => Ok(Format::Windows),
        _ => Err(refuse(&"it is not a program or a library for Linux or Windows")),
    }
}
