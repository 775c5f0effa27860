//! The tables of an ELF file, of either width and byte order. Every offset in them is checked.
//!
//! The `elf` crate does this too, but would add a twentieth to the clean build of rigup. The tests
//! compare this reader with it.

use std::io::{Read, Seek, SeekFrom};

pub(super) const MAGIC: &[u8] = b"\x7fELF";
/// The sixth byte of a file whose numbers begin with their highest byte.
pub(super) const BIG_ENDIAN: u8 = 2;
/// No table of a real library comes near this.
const LARGEST_TABLE: u64 = 1 << 30;

pub(super) fn damaged(what: &str) -> String {
    format!("it is truncated or damaged ({what})")
}

/// How a file writes its numbers.
#[derive(Clone, Copy)]
pub(super) struct Format {
    /// The bytes of an address: 4 or 8.
    pub(super) word: usize,
    is_big_endian: bool,
}

impl Format {
    /// The number of `len` bytes at `at`. `record` must be long enough.
    pub(super) fn number(self, record: &[u8], at: usize, len: usize) -> u64 {
        let mut bytes = [0; 8];
        if self.is_big_endian {
            bytes[8 - len..].copy_from_slice(&record[at..at + len]);
            return u64::from_be_bytes(bytes);
        }
        bytes[..len].copy_from_slice(&record[at..at + len]);
        u64::from_le_bytes(bytes)
    }
}

/// A segment or a section.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) kind: u64,
    pub(super) offset: u64,
    pub(super) size: u64,
    /// A segment's address in memory, or the index of a section's strings.
    pub(super) link: u64,
}

/// What a file is read from.
pub(crate) trait Source: Read + Seek {}
impl<S: Read + Seek> Source for S {}

pub(super) struct File<'a> {
    source: &'a mut dyn Source,
    pub(super) format: Format,
    pub(super) machine: u16,
    pub(super) segments: Vec<Part>,
    /// Their table is the last thing in a file, so reading it shows whether the file is whole.
    pub(super) sections: Vec<Part>,
}

impl<'a> File<'a> {
    pub(super) fn open(source: &'a mut dyn Source) -> Result<Self, String> {
        let mut header = [0; 64];
        if source.read_exact(&mut header[..4]).is_err() || !header.starts_with(MAGIC) {
            return Err("it is not an ELF file".to_owned());
        }
        let (Ok(()), class @ (1 | 2), order @ (1 | BIG_ENDIAN)) =
            (source.read_exact(&mut header[4..]), header[4], header[5])
        else {
            return Err(damaged("its header is cut short, or of no known kind"));
        };
        let format = Format { word: 4 * usize::from(class), is_big_endian: order == BIG_ENDIAN };
        let (word, field) = (format.word, |at, len| format.number(&header, at, len));
        let machine = field(18, 2) as u16;
        let mut file = Self { source, format, machine, segments: Vec::new(), sections: Vec::new() };
        // The header gives each table's offset, and further on the size of a record and their count.
        let mut table = |index: usize, len: usize| {
            let (offset, sizes) = (field(24 + (1 + index) * word, word), 30 + 3 * word + 4 * index);
            match (field(sizes, 2), field(sizes + 2, 2)) {
                // A library never has so many sections that their count is kept elsewhere.
                (_, 0) if offset == 0 || index == 0 => Ok(Vec::new()),
                (size, count @ 1..) if size == len as u64 => file.bytes(offset, count * size),
                _ => Err(damaged("a table has records of no known size or number")),
            }
        };
        let (segment_len, section_len) = (8 + 6 * word, 16 + 6 * word);
        let (segments, sections) = (table(0, segment_len)?, table(1, section_len)?);
        for record in segments.chunks(segment_len) {
            let [offset, link, size] = [1, 2, 4].map(|at| format.number(record, at * word, word));
            file.segments.push(Part { kind: format.number(record, 0, 4), offset, size, link });
        }
        for record in sections.chunks(section_len) {
            let [offset, size] = [2, 3].map(|at| format.number(record, 8 + at * word, word));
            let [kind, link] = [4, 8 + 4 * word].map(|at| format.number(record, at, 4));
            file.sections.push(Part { kind, offset, size, link });
        }
        Ok(file)
    }

    pub(super) fn bytes(&mut self, offset: u64, size: u64) -> Result<Vec<u8>, String> {
        let failed = |error: std::io::Error| error.to_string();
        let len = self.source.seek(SeekFrom::End(0)).map_err(failed)?;
        if offset > len || size > (len - offset).min(LARGEST_TABLE) {
            return Err(damaged(&format!("it has {len} bytes, and names {size} at {offset}")));
        }
        let mut bytes = vec![0; size as usize];
        self.source.seek(SeekFrom::Start(offset)).map_err(failed)?;
        self.source.read_exact(&mut bytes).map_err(failed)?;
        Ok(bytes)
    }

    /// What `part` holds. Without one, nothing.
    pub(super) fn content(&mut self, part: Option<Part>) -> Result<Vec<u8>, String> {
        part.map_or(Ok(Vec::new()), |part| self.bytes(part.offset, part.size))
    }
}

/// The first of this kind.
pub(super) fn find(parts: &[Part], kind: u64) -> Option<Part> {
    parts.iter().find(|part| part.kind == kind).copied()
}

/// The text that begins at `at` in a table of strings.
pub(super) fn string(table: &[u8], at: u64) -> Result<String, String> {
    let rest = usize::try_from(at).ok().and_then(|at| table.get(at..)).unwrap_or_default();
    match std::ffi::CStr::from_bytes_until_nul(rest) {
        Ok(text) => Ok(text.to_string_lossy().into_owned()),
        Err(_) => Err(damaged("a name has no end")),
    }
}
