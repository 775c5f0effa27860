//! This reader against the `elf` crate, on the machine's libraries and on other kinds of file.

use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use ::elf::endian::AnyEndian;
use ::elf::{ElfBytes, abi};

type Symbol = (String, Option<u64>, Option<String>);

fn their_exports(file: &ElfBytes<AnyEndian>) -> Vec<Symbol> {
    let Some((symbols, names)) = file.dynamic_symbol_table().unwrap() else { return Vec::new() };
    let versions = file.symbol_version_table().unwrap();
    let export = |(index, symbol): (usize, ::elf::symbol::Symbol)| {
        let size = match symbol.st_symtype() {
            abi::STT_FUNC | abi::STT_GNU_IFUNC => None,
            abi::STT_OBJECT => Some(symbol.st_size),
            _ => return None,
        };
        let defined = versions.as_ref().and_then(|table| table.get_definition(index).unwrap());
        let is_offered = !symbol.is_undefined()
            && symbol.st_shndx != abi::SHN_ABS
            && symbol.st_bind() != abi::STB_LOCAL
            && defined.as_ref().is_none_or(|version| !version.hidden);
        let named = defined.filter(|version| version.flags & abi::VER_FLG_BASE == 0);
        let version = named.map(|mut version| version.names.next().unwrap().unwrap().to_owned());
        is_offered.then(|| (names.get(symbol.st_name as usize).unwrap().to_owned(), size, version))
    };
    symbols.iter().enumerate().filter_map(export).collect()
}

/// Returns what both read.
fn compare(path: &Path) -> (super::Elf, Vec<Symbol>) {
    let bytes = std::fs::read(path).unwrap();
    let theirs = ElfBytes::<AnyEndian>::minimal_parse(&bytes).unwrap();
    let common = theirs.find_common_data().unwrap();
    let values = |tag| {
        let entries = common.dynamic.iter().flat_map(|table| table.iter());
        entries.filter(move |entry| entry.d_tag == tag).map(|entry| entry.d_val() as usize)
    };
    let texts = |tag| {
        let texts = values(tag).map(|at| common.dynsyms_strs.unwrap().get(at).unwrap());
        Vec::from_iter(texts.flat_map(|text| text.split(':')).filter(|text| !text.is_empty()))
    };

    let ours = super::read(&mut Cursor::new(&bytes)).unwrap();
    assert_eq!(ours.machine, theirs.ehdr.e_machine, "{path:?}");
    assert_eq!(ours.soname.as_slice(), texts(abi::DT_SONAME), "{path:?}");
    assert_eq!(ours.needed, texts(abi::DT_NEEDED), "{path:?}");
    assert_eq!(ours.rpath, texts(abi::DT_RPATH), "{path:?}");
    assert_eq!(ours.runpath, texts(abi::DT_RUNPATH), "{path:?}");
    assert_eq!(ours.version_count as usize, values(abi::DT_VERDEFNUM).sum(), "{path:?}");
    let exports = super::exports(&mut Cursor::new(&bytes)).unwrap().into_iter();
    let exports = Vec::from_iter(exports.map(|it| (it.name, it.size, it.version)));
    assert!(exports == their_exports(&theirs), "{path:?}");
    assert!(super::read(&mut Cursor::new(&bytes[..bytes.len() / 2])).is_err(), "{path:?}");
    (ours, exports)
}

/// The C library has hidden versions, and functions that are chosen at run time.
#[test]
fn the_libraries_of_this_process_read_the_same() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let files = maps.lines().filter_map(|line| line.find('/').map(|at| &line[at..]));
    let files = std::collections::BTreeSet::from_iter(files.filter(|file| file.contains(".so")));
    let exports = files.iter().flat_map(|file| compare(Path::new(file)).1);
    assert!(Vec::from_iter(exports).iter().any(|export| export.0 == "malloc"));
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the C compiler may make no 32-bit code")]
fn both_widths_read_the_same() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.c"), "int table[3] = {1}; void run(void) {}").unwrap();
    std::fs::write(dir.path().join("versions"), "V1 { run; };").unwrap();
    for (width, tags) in [("-m32", "--enable-new-dtags"), ("-m64", "--disable-new-dtags")] {
        let mut cc = Command::new("cc");
        cc.current_dir(&dir).args([width, "-shared", "-fPIC", "-nostdlib", "a.c"]);
        cc.arg(format!("-Wl,-soname,liba.so.1,-rpath,/a:/b,--version-script,versions,{tags}"));
        assert!(cc.status().unwrap().success());
        let (elf, mut exports) = compare(&dir.path().join("a.out"));
        assert_eq!([elf.rpath, elf.runpath].concat(), ["/a", "/b"]);
        exports.sort();
        let run = ("run".to_owned(), None, Some("V1".to_owned()));
        assert_eq!(exports, [run, ("table".to_owned(), Some(12), None)]);
    }
}

#[test]
fn a_big_endian_header_gives_its_machine() {
    let mut header = [0; 64];
    header[..6].copy_from_slice(b"\x7fELF\x02\x02");
    header[19] = abi::EM_S390 as u8;
    assert_eq!(super::read(&mut Cursor::new(header)).unwrap().machine, abi::EM_S390);
}
