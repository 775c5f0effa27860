//! Finds a library's headers in a site, and reads its version from them.

use std::path::{Path, PathBuf};

use crate::discover::macros;
use crate::host::Host;
use crate::text::{file_name, push_new};

use crate::Version;
use crate::catalog::{Record, Role, VersionIn};
use crate::discover::layouts::InstallLayout;
use crate::discover::roots::SearchContext;

/// A larger file is not taken for a header.
const LARGEST: u64 = 32 << 20;
/// Vendors write versions and includes near the top, so only this much of a header is read.
const HEAD: u64 = 64 << 10;

pub(super) struct Header {
    pub(super) path: PathBuf,
    /// The include path that it needs, its own folder first.
    pub(super) dirs: Vec<PathBuf>,
    pub(super) version: Option<Version>,
    pub(super) ilp64: bool,
    pub(super) lacks: Vec<(&'static str, &'static str)>,
    pub(super) fault: Option<String>,
}

pub(super) fn find(
    context: &SearchContext,
    record: &Record,
    layout: &InstallLayout,
) -> Option<Header> {
    let host = context.host;
    let mut spots = layout
        .include
        .iter()
        .flat_map(|dir| record.headers.iter().map(move |name| (dir, dir.join(name))));
    let (dir, path) = spots.find(|(_, path)| host.exists(path))?;

    let mut dirs = vec![dir.clone()];
    for base in std::iter::once(dir).chain(&layout.include_with) {
        let nested = record.nested_includes.iter().map(|name| match name.strip_prefix("../") {
            Some(sibling) => base.with_file_name(sibling),
            None => base.join(name),
        });
        for dir in std::iter::once(base.clone()).chain(nested).filter(|dir| host.is_dir(dir)) {
            push_new(&mut dirs, dir);
        }
    }

    let mut header = Header { path, dirs, version: None, ilp64: false, lacks: vec![], fault: None };
    header.fault = read(host, record, &mut header).err();
    Some(header)
}

fn read(host: &Host, record: &Record, header: &mut Header) -> Result<(), String> {
    let text = head(host, &header.path, HEAD)?;
    for source in record.version {
        if header.version.is_none() {
            header.version = version(host, &header.dirs[0], source)?;
        }
    }
    let lacks = |other: &str| {
        macros::includes(&text, other)
            && !text.contains(&format!("__has_include(<{other}>)"))
            && !header.dirs.iter().any(|dir| host.is_file(&dir.join(other)))
    };
    let name = file_name(&header.path);
    if let Some(other) = record.vital_includes.iter().find(|other| lacks(other)) {
        return Err(format!("its {name} includes {other}, which is not installed with it"));
    }
    if record.role == Role::Toolkit && header.version.is_none() {
        return Err(format!("its {name} gives no version"));
    }
    header.lacks =
        record.wanted_includes.iter().filter(|wanted| lacks(wanted.0)).copied().collect::<Vec<_>>();
    // A generic `cblas.h` may be OpenBLAS's, and Nix builds that with 64-bit integers.
    const CONFIG: &str = "openblas_config.h";
    let config = match macros::includes(&text, CONFIG) {
        true => head(host, &header.dirs[0].join(CONFIG), HEAD).unwrap_or_default(),
        false => text,
    };
    header.ilp64 = macros::is_defined(&config, "OPENBLAS_USE64BITINT");
    Ok(())
}

fn head(host: &Host, path: &Path, limit: u64) -> Result<String, String> {
    let text = host.file_len(path).map_err(|error| error.to_string()).and_then(|len| {
        match len > LARGEST {
            true => Err(format!("it has {} MiB, too many for a header", len >> 20)),
            false => host.read_text(path, limit).map_err(|error| error.to_string()),
        }
    });
    text.map_err(|reason| format!("cannot read its {}: {reason}", file_name(path)))
}

fn version(host: &Host, dir: &Path, source: &VersionIn) -> Result<Option<Version>, String> {
    let Some(name) = source.header() else { return Ok(None) };
    let path = dir.join(name);
    if !host.exists(&path) {
        return Ok(None);
    }
    // BLIS is one flat header with its version deep inside.
    let text =
        head(host, &path, if matches!(source, VersionIn::Text(..)) { LARGEST } else { HEAD })?;
    Ok(match *source {
        VersionIn::Macros(_, names) => {
            Version::from_parts(names.iter().map_while(|name| macros::number(&text, name)))
        }
        VersionIn::CudaMacro(_, name) => macros::number(&text, name)
            .and_then(|packed| Version::from_parts([packed / 1000, packed % 1000 / 10])),
        VersionIn::Text(_, name) => macros::text(&text, name).and_then(Version::find_in),
        VersionIn::FileName => None,
    })
}
