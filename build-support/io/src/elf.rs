//! Reads what an ELF file says about itself: machine, SONAME, NEEDED, run paths and exports.

use std::io::{Read, Seek};

use ::elf::endian::AnyEndian;
use ::elf::{ElfStream, ParseError, abi};

use crate::light::{CollectVec, PushAll};

#[derive(Clone, Debug, Default)]
pub struct Elf {
    pub machine: u16,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// `DT_RPATH`, split at colons. The loader ignores it when there is a `DT_RUNPATH`.
    pub rpath: Vec<String>,
    pub runpath: Vec<String>,
    /// How many symbol versions the file defines. A C++ runtime gains some with each release.
    pub version_count: u32,
}

/// A symbol that a new link against the library can bind to.
#[derive(Clone, Debug)]
pub struct Export {
    pub name: String,
    /// The size of a variable. `None` for a function.
    pub size: Option<u64>,
    pub version: Option<String>,
}

fn open<S: Read + Seek>(mut file: S) -> Result<ElfStream<AnyEndian, S>, String> {
    let mut magic = [0; 4];
    if file.read_exact(&mut magic).is_err() || magic != abi::ELFMAGIC {
        return Err("it is not an ELF file".to_owned());
    }
    ElfStream::open_stream(file).map_err(damaged)
}

fn damaged(error: ParseError) -> String {
    format!("it is truncated or damaged ({error})")
}

pub fn read(file: impl Read + Seek) -> Result<Elf, String> {
    read_dynamic(&mut open(file)?).map_err(damaged)
}

fn read_dynamic<S: Read + Seek>(stream: &mut ElfStream<AnyEndian, S>) -> Result<Elf, ParseError> {
    let mut elf = Elf { machine: stream.ehdr.e_machine, ..Elf::default() };
    let entries = stream.dynamic()?.into_iter().flatten().collect_vec();
    let value = |tag| entries.iter().find(|entry| entry.d_tag == tag).map(|entry| entry.d_val());
    elf.version_count = value(abi::DT_VERDEFNUM).unwrap_or(0) as u32;
    let Some(strings) = value(abi::DT_STRTAB) else { return Ok(elf) };
    for entry in &entries {
        let tags = [abi::DT_SONAME, abi::DT_NEEDED, abi::DT_RPATH, abi::DT_RUNPATH];
        if !tags.contains(&entry.d_tag) {
            continue;
        }
        let text = string_at(stream, strings.saturating_add(entry.d_val()))?;
        let dirs = text.split(':').filter(|dir| !dir.is_empty()).map(str::to_owned);
        match entry.d_tag {
            abi::DT_RPATH => elf.rpath.push_all(dirs),
            abi::DT_RUNPATH => elf.runpath.push_all(dirs),
            abi::DT_SONAME => elf.soname = Some(text),
            _ => elf.needed.push(text),
        }
    }
    Ok(elf)
}

/// Reads one string by its address. MKL's whole string table is a megabyte; a few names will do.
fn string_at<S: Read + Seek>(
    stream: &mut ElfStream<AnyEndian, S>,
    address: u64,
) -> Result<String, ParseError> {
    const LONGEST: u64 = 16 << 10;
    let mut window = *stream
        .segments()
        .iter()
        .filter(|segment| segment.p_type == abi::PT_LOAD)
        .find(|segment| {
            address.checked_sub(segment.p_vaddr).is_some_and(|at| at < segment.p_filesz)
        })
        .ok_or(ParseError::BadOffset(address))?;
    let skipped = address - window.p_vaddr;
    window.p_offset = window.p_offset.saturating_add(skipped);
    window.p_filesz = (window.p_filesz - skipped).min(LONGEST);
    let bytes = stream.segment_data(&window)?;
    let text = std::ffi::CStr::from_bytes_until_nul(bytes);
    Ok(text.map_err(|_| ParseError::StringTableMissingNul(address))?.to_string_lossy().into_owned())
}

/// The machine of a static archive's first ELF object. `None` if its objects are of another format.
pub fn archive_machine(mut file: impl Read + Seek) -> Result<Option<u16>, String> {
    let mut magic = [0; 8];
    if file.read_exact(&mut magic).is_err() || ![b"!<arch>\n", b"!<thin>\n"].contains(&&magic) {
        return Err("it is not a static archive".to_owned());
    }
    // Each member has 60 bytes before it. The first two may be tables of symbols and of names.
    for _ in (0..3).filter(|_| magic[2] == b'a') {
        let mut head = [0; 80];
        file.read_exact(&mut head).map_err(|_| "it is empty or truncated".to_owned())?;
        if head[60..64] == abi::ELFMAGIC {
            let read =
                if head[65] == abi::ELFDATA2MSB { u16::from_be_bytes } else { u16::from_le_bytes };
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

pub fn exports(file: impl Read + Seek) -> Result<Vec<Export>, String> {
    read_exports(&mut open(file)?).map_err(damaged)
}

fn read_exports<S: Read + Seek>(
    stream: &mut ElfStream<AnyEndian, S>,
) -> Result<Vec<Export>, ParseError> {
    let mut defined = Vec::new();
    if let Some((symbols, names)) = stream.dynamic_symbol_table()? {
        for (index, symbol) in symbols.iter().enumerate() {
            let size = match symbol.st_symtype() {
                abi::STT_FUNC | abi::STT_GNU_IFUNC => None,
                abi::STT_OBJECT => Some(symbol.st_size),
                _ => continue,
            };
            let placed = !symbol.is_undefined() && symbol.st_shndx != abi::SHN_ABS;
            if placed && symbol.st_bind() != abi::STB_LOCAL {
                let name = names.get(symbol.st_name as usize)?.to_owned();
                defined.push((index, Export { name, size, version: None }));
            }
        }
    }
    let versions = stream.symbol_version_table()?;
    let mut exports = Vec::with_capacity(defined.len());
    for (index, mut export) in defined {
        let table = versions.as_ref();
        if let Some(mut definition) = table.map_or(Ok(None), |table| table.get_definition(index))? {
            if definition.hidden {
                continue;
            }
            if definition.flags & abi::VER_FLG_BASE == 0 {
                export.version = definition.names.next().transpose()?.map(str::to_owned);
            }
        }
        exports.push(export);
    }
    Ok(exports)
}
