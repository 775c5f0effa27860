//! Turns command lines into the part of a key that is the same in every checkout.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cache::Stamp;
use crate::nvcc::quote;

/// nvcc's temporary files have this in their names, followed by a process number.
pub(super) const TEMPORARY: &str = "tmpxft_";

/// The value of each of these is a list of files that hold more flags. So is a word `@FILE`.
const FLAG_FILE_OPTIONS: &[&str] = &["--options-file", "-optf", "-specs", "--specs", "--config"];

/// The value of each of these is a file that steers a compiler without being preprocessed.
/// So is that of any option `-fNAME=VALUE`, such as `-fplugin`, if such a file exists.
const DATA_FILE_OPTIONS: &[&str] = &["--apply-controls"];

/// An option that begins with one of these names a file to write, and not one to read.
const REPORT_OPTIONS: &[&str] = &[
    "-fdevice-time-trace",
    "-fdump",
    "-fopt-info",
    "-foptimization-record",
    "-fprofile-note",
    "-ftime-",
];

/// A flag that begins with one of these makes a compiler write paths into its output. `-g` covers
/// the debug flags of GCC, Clang and cicc, and cicc's `-generate-line-info`.
const PATH_RECORDING: &[&str] = &[
    "-g",
    "--coverage",
    "-fcoverage-mapping",
    "-flto",
    "-fprofile",
    "-frecord",
    "-fsanitize",
    "-ftest-coverage",
    "-Z7",
    "-Zi",
    "/Z7",
    "/Zi",
];

/// The flags of several commands, and the files that they name.
#[derive(Default)]
pub(super) struct Flags {
    /// Every word, including those from flag files.
    pub(super) words: Vec<String>,
    pub(super) flag_files: Vec<PathBuf>,
    pub(super) data_files: Vec<PathBuf>,
}

impl Flags {
    /// Adds a command that runs in `dir`.
    pub(super) fn add(&mut self, words: &[String], dir: &Path) {
        self.words.extend_from_slice(words);
        self.words.push("\n".to_owned());
        self.data_files.extend(values(words, DATA_FILE_OPTIONS).map(|name| dir.join(name)));
        self.data_files
            .extend(words.iter().filter_map(|word| data_file(word)).map(|name| dir.join(name)));
        let lists = values(words, FLAG_FILE_OPTIONS);
        let names = lists.flat_map(|list| [list].into_iter().chain(list.split(',')));
        let names = names.chain(words.iter().filter_map(|word| word.strip_prefix('@')));
        for file in names.map(|name| dir.join(name)) {
            if Stamp::of(&file).is_some() && !self.flag_files.contains(&file) {
                let text =
                    String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
                self.flag_files.push(file);
                // Each compiler has its own rules for quotes, so the text also counts as it stands.
                self.words.extend(text.split_whitespace().map(str::to_owned));
                self.add(&quote::split(&text).unwrap_or_default(), dir);
            }
        }
    }

    /// Whether the output will hold the paths of the source and its headers.
    pub(super) fn record_paths(&self) -> bool {
        self.words.iter().any(|word| is_recording(word))
    }

    /// The folders that get other names in the output, each with that name. There are none unless only the
    /// host compiler's debug information holds paths, since nothing else obeys these options.
    pub(super) fn renamed_folders(&self) -> Vec<(&str, &str)> {
        let mut renamed = Vec::new();
        for command in self.words.split(|word| word == "\n") {
            let is_for_device =
                command.first().is_some_and(|own| own.contains("cicc") || own.contains("ptxas"));
            if command
                .iter()
                .any(|word| is_recording(word) && (is_for_device || !word.starts_with("-g")))
            {
                return Vec::new();
            }
            let maps = command.iter().filter_map(|word| word.strip_prefix("-fdebug-prefix-map="));
            renamed.extend(maps.filter_map(|map| map.split_once('=')));
        }
        renamed
    }

    /// The words without their absolute paths. What a path leads to is hashed by its content instead.
    pub(super) fn portable(&self) -> String {
        // The effect of this option is in the preprocessed text.
        let words = self.words.iter().filter(|word| !word.starts_with("-fmacro-prefix-map="));
        words.flat_map(|word| [without_path(word), "\0"]).collect()
    }
}

fn is_recording(word: &str) -> bool {
    PATH_RECORDING.iter().any(|flag| word.starts_with(flag)) && !word.starts_with("-gencode")
}

/// The value of an option such as `-fprofile-use=FILE`.
fn data_file(word: &str) -> Option<&str> {
    let (option, value) = word.split_once('=')?;
    let is_report = REPORT_OPTIONS.iter().any(|start| option.starts_with(start));
    (option.starts_with("-f") && !is_report).then_some(value)
}

/// The values of `options`, whether they follow an equals sign or are the next word.
fn values<'a>(words: &'a [String], options: &[&str]) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(|(index, word)| match word.split_once('=') {
        Some((option, value)) => options.contains(&option).then_some(value),
        None => words.get(index + 1).filter(|_| options.contains(&&**word)).map(String::as_str),
    })
}

/// What comes before the absolute path or the temporary file in `word`: `-I` of `-I/usr/include`.
fn without_path(word: &str) -> &str {
    let after_separators = word.match_indices(['=', ',', '"', '@']).map(|(at, _)| at + 1);
    let after_option = word.strip_prefix('-').and_then(|rest| {
        // `-I/usr` and `-isystem/usr` have a path, and `-Iinclude/usr` has none.
        let option = ["isystem", "idirafter", "I", "L", "B"]
            .iter()
            .find(|option| rest.starts_with(**option))?;
        Some(1 + option.len())
    });
    let mut starts = [0].into_iter().chain(after_option).chain(after_separators);
    let path = starts.find(|&at| Path::new(&word[at..]).is_absolute());
    &word[..path.or_else(|| word.find(TEMPORARY)).unwrap_or(word.len())]
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn only_absolute_paths_are_dropped() {
        for (word, kept) in [
            ("/venv/bin/ptxas", ""),
            ("-I/a b,c", "-I"),
            ("-Iinclude/x", "-Iinclude/x"),
            ("-DOUT=\"/target/out\"", "-DOUT=\""),
            ("-DHALF=1/2", "-DHALF=1/2"),
            ("--image3=kind=elf,sm=80,file=/tmp/a.cubin", "--image3=kind=elf,sm=80,file="),
            ("tmpxft_000024a7_00000000-3_a.fatbin.c", ""),
            ("cuda/a.cu", "cuda/a.cu"),
        ] {
            assert_eq!(without_path(word), kept);
        }
    }

    #[test]
    fn flag_files_are_followed_to_any_depth() {
        let dir = tempfile::tempdir().unwrap();
        let portable = |innermost: &str| {
            let files =
                [("a", "-O1 --options-file b,c"), ("b", "@a"), ("c", "@d"), ("d", innermost)];
            files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
            let mut flags = Flags::default();
            flags.add(&["ptxas".to_owned(), "-optf=a".to_owned()], dir.path());
            assert_eq!(flags.flag_files.len(), 4);
            flags.portable()
        };
        assert_ne!(portable("-O2"), portable("-O3"));
        assert_eq!(portable("-I/here"), portable("-I/there"));
    }
}
