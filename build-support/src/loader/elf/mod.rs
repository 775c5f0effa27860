//! Reads what an ELF file says about itself: machine, SONAME, NEEDED, run paths and exports.

mod file;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::BTreeMap;
use std::io::{Read, Seek};

pub(crate) use file::Source;
use file::{BIG_ENDIAN, File, Format, MAGIC, damaged, find, string};

const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const DT_NULL: u64 = 0;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;
const DT_VERDEFNUM: u64 = 0x6fff_fffd;
const SHT_DYNSYM: u64 = 11;
const SHT_GNU_VERDEF: u64 = 0x6fff_fffd;
const SHT_GNU_VERSYM: u64 = 0x6fff_ffff;
const SHN_UNDEF: u64 = 0;
const SHN_ABS: u64 = 0xfff1;
const STB_LOCAL: u8 = 0;
const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;
const STT_GNU_IFUNC: u8 = 10;
const VER_FLG_BASE: u64 = 1;
/// Marks an old version of a symbol, which only programs that were linked against it get.
const VERSYM_HIDDEN: u64 = 0x8000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Elf {
    pub(crate) machine: u16,
    pub(crate) soname: Option<String>,
    pub(crate) needed: Vec<String>,
    /// `DT_RPATH`, split at colons. The loader ignores it when there is a `DT_RUNPATH`.
    pub(crate) rpath: Vec<String>,
    pub(crate) runpath: Vec<String>,
    /// How many symbol versions the file defines. A C++ runtime gains some with each release.
    pub(crate) version_count: u32,
}

/// A symbol that a new link against the library can bind to.
#[derive(Clone, Debug)]
pub(crate) struct Export {
    pub(crate) name: String,
    /// The size of a variable. `None` for a function.
    pub(crate) size: Option<u64>,
    pub(crate) version: Option<String>,
}

pub(crate) fn read(source: &mut dyn Source) -> Result<Elf, String> {
    let mut file = File::open(source)?;
    let (format, word) = (file.format, file.format.word);
    let mut elf = Elf { machine: file.machine, ..Elf::default() };
    let (mut names, mut strings) = (Vec::new(), None);
    for entry in file.content(find(&file.segments, PT_DYNAMIC))?.chunks_exact(2 * word) {
        let value = format.number(entry, word, word);
        match format.number(entry, 0, word) {
            DT_NULL => break,
            DT_STRTAB => strings = Some(value),
            DT_VERDEFNUM => elf.version_count = value as u32,
            tag @ (DT_SONAME | DT_NEEDED | DT_RPATH | DT_RUNPATH) => names.push((tag, value)),
            _ => {}
        }
    }
    let Some(strings) = strings else { return Ok(elf) };
    for (tag, at) in names {
        let text = string_at(&mut file, strings.saturating_add(at))?;
        let dirs = text.split(':').filter(|dir| !dir.is_empty()).map(str::to_owned);
        match tag {
            DT_RPATH => elf.rpath.extend(dirs),
            DT_RUNPATH => elf.runpath.extend(dirs),
            DT_SONAME => elf.soname = Some(text),
            _ => elf.needed.push(text),
        }
    }
    Ok(elf)
}

/// Reads one string by its address. MKL's whole string table is a megabyte; a few names will do.
fn string_at(file: &mut File, address: u64) -> Result<String, String> {
    const LONGEST: u64 = 16 << 10;
    let window = file.segments.iter().find_map(|segment| {
        let skipped = address.checked_sub(segment.link)?;
        (segment.kind == PT_LOAD && skipped < segment.size)
            .then(|| (segment.offset.saturating_add(skipped), segment.size - skipped))
    });
    let (offset, size) = window.ok_or_else(|| damaged("a name is in no segment"))?;
    string(&file.bytes(offset, size.min(LONGEST))?, 0)
}

/// The machine of a static archive's first ELF object. `None` if its objects are of another format.
pub(crate) fn archive_machine(mut file: impl Read + Seek) -> Result<Option<u16>, String> {
    let mut magic = [0; 8];
    if file.read_exact(&mut magic).is_err() || ![b"!<arch>\n", b"!<thin>\n"].contains(&&magic) {
        return Err("it is not a static archive".to_owned());
    }
    // Each member has 60 bytes before it. The first two may be tables of symbols and of names.
    for _ in (0..3).filter(|_| magic[2] == b'a') {
        let mut head = [0; 80];
        file.read_exact(&mut head).map_err(|_| "it is empty or truncated".to_owned())?;
        if head[60..64] == *MAGIC {
            let read = if head[65] == BIG_ENDIAN { u16::from_be_bytes } else { u16::from_le_bytes };
            return Ok(Some(read([head[78], head[79]])));
        }
        let size = String::from_utf8_lossy(&head[48..58])
            .trim()
            .parse::<u32>()
            .ok()
            .filter(|_| head[0] == b'/');
        let Some(size) = size.map(i64::from) else { break };
        file.seek_relative(size + size % 2 - 20).map_err(|error| error.to_string())?;
    }
    Ok(None)
}

pub(crate) fn exports(source: &mut dyn Source) -> Result<Vec<Export>, String> {
    let mut file = File::open(source)?;
    let Some(table) = find(&file.sections, SHT_DYNSYM) else { return Ok(Vec::new()) };
    let (format, symbols) = (file.format, file.content(Some(table))?);
    let names = file.content(file.sections.get(table.link as usize).copied())?;
    let definitions = file.content(find(&file.sections, SHT_GNU_VERDEF))?;
    let versions = version_names(format, &definitions, &names)?;
    let marks = file.content(find(&file.sections, SHT_GNU_VERSYM))?;

    // The two widths order the fields of a symbol differently.
    let (len, info_at, size_at) = if format.word == 8 { (24, 4, 16) } else { (16, 12, 8) };
    let mut exports = Vec::new();
    for (index, symbol) in symbols.chunks_exact(len).enumerate() {
        let (binding, kind) = (symbol[info_at] >> 4, symbol[info_at] & 15);
        let size = match kind {
            STT_FUNC | STT_GNU_IFUNC => None,
            STT_OBJECT => Some(format.number(symbol, size_at, format.word)),
            _ => continue,
        };
        let is_placed = !matches!(format.number(symbol, info_at + 2, 2), SHN_UNDEF | SHN_ABS);
        let mark = marks.get(2 * index..2 * index + 2).map_or(0, |mark| format.number(mark, 0, 2));
        if is_placed && binding != STB_LOCAL && mark & VERSYM_HIDDEN == 0 {
            let name = string(&names, format.number(symbol, 0, 4))?;
            exports.push(Export { name, size, version: versions.get(&mark).cloned() });
        }
    }
    Ok(exports)
}

/// The versions that a file defines, by their numbers. The one that is the file's own name is none.
fn version_names(
    format: Format,
    table: &[u8],
    names: &[u8],
) -> Result<BTreeMap<u64, String>, String> {
    let field = |at: u64, len: usize| {
        let bytes = usize::try_from(at).ok().and_then(|at| table.get(at..)?.get(..len));
        bytes
            .map(|bytes| format.number(bytes, 0, len))
            .ok_or_else(|| damaged("a version is cut short"))
    };
    let (mut versions, mut next) = (BTreeMap::new(), Some(0).filter(|_| !table.is_empty()));
    while let Some(at) = next {
        if field(at + 2, 2)? & VER_FLG_BASE == 0 {
            let name = field(at + field(at + 12, 4)?, 4)?;
            versions.insert(field(at + 4, 2)?, string(names, name)?);
        }
        next = Some(at + field(at + 16, 4)?).filter(|&next| next != at);
    }
    Ok(versions)
}
