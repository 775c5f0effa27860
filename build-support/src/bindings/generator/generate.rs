//! Turns headers into Rust.
//!
//! Cargo does not optimise bindgen, whose time grows with the number of parameters that it sees. So
//! libclang lists the functions, and bindgen translates each different type among them only once.
//! bindgen is given copies of the headers from which the functions have been erased.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bindgen::callbacks::{DeriveTrait, ImplementsTrait, ParseCallbacks, Token, TokenKind};
use quote::ToTokens;
use regex::Regex;
use syn::Item;

use super::unit::{Outline, Unit};
use crate::bindings::headers::Selection;
use crate::bindings::table::{Bindings, Function};
use crate::cargo::directives;
use crate::error::Error;
use crate::text::file_name;

/// The name under which libclang is given the source that includes the headers.
pub(super) const MAIN_FILE: &str = "rigup.h";
/// How the names begin of the typedefs that ask bindgen for a type's translation.
const SAMPLE: &str = "rigup_sample_";

/// All that decides a crate's bindings, apart from the content of the headers.
pub(super) struct Job {
    /// This includes the headers.
    pub source: String,
    /// The arguments for libclang that put the plan's headers before those that the user's name.
    pub(super) first_args: Vec<String>,
    /// The other arguments that only say where headers are.
    pub(super) search_args: Vec<String>,
    /// The folders among those that belong to the plan.
    pub include_dirs: BTreeSet<PathBuf>,
    pub(super) settings: Settings,
    /// A folder for the copies of the headers.
    pub(super) scratch: PathBuf,
}

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) args: Vec<String>,
    pub(super) selection: Selection,
    /// What a vendor has added to the usual names of the functions.
    pub(super) prefix: String,
    pub(super) suffix: String,
    /// What the target adds to every symbol, and Rust adds too.
    pub(super) symbol_prefix: &'static str,
}

impl Job {
    fn args(&self) -> Vec<String> {
        [&self.first_args[..], &self.settings.args, &self.search_args].concat()
    }

    pub(super) fn parse(&self) -> Result<Unit, Error> {
        Unit::parse(MAIN_FILE, &self.source, &self.args())
    }

    /// `headers` has the path of each file that `unit` includes.
    pub(super) fn generate(
        &self,
        unit: &Unit,
        headers: &BTreeSet<PathBuf>,
    ) -> Result<Bindings, Error> {
        let (mut functions, paths) = self.functions(unit)?;
        let copies = self.copy_without_functions(unit, &paths)?;
        let c_types =
            BTreeSet::from_iter(functions.iter_mut().flat_map(types_of).map(|own| own.clone()));
        let aliases = Arc::default();
        let run = |args| self.run_bindgen(headers, &c_types, args, Callbacks(Arc::clone(&aliases)));
        // Erasing only saves time. It breaks a header in which something else refers to a function.
        let source = run(copies).or_else(|error| {
            eprintln!("bindgen reads the whole headers, since it refuses them without their functions: {error}");
            run(Vec::new())
        })?;
        let Translation { types, samples, constants } = split(&source)?;
        let translation = |(index, c_type)| Some((c_type, samples.get(&index)?.clone()));
        let rust_types: HashMap<String, String> =
            c_types.into_iter().enumerate().filter_map(translation).collect();
        let mut identifiers = HashMap::new();
        let mut make_usable = |name: &mut String| {
            let is_free = || is_identifier(name) && !constants.contains(name);
            if !*identifiers.entry(name.clone()).or_insert_with(is_free) {
                name.push('_');
            }
        };
        for function in &mut functions {
            for own in types_of(function) {
                own.clone_from(rust_types.get(own).ok_or_else(|| {
                    Error::build(format!("bindgen has no Rust type for `{own}`"))
                })?);
            }
            for (index, (name, _)) in function.parameters.iter_mut().enumerate() {
                if name.is_empty() {
                    *name = format!("arg{}", index + 1);
                }
                make_usable(name);
            }
            make_usable(&mut function.name);
        }
        let names = BTreeSet::from_iter(functions.iter().map(|function| &function.name));
        let mut aliases = aliases.lock().map(|aliases| aliases.clone()).unwrap_or_default();
        aliases.retain(|alias, name| {
            names.contains(name) && !names.contains(alias) && is_identifier(alias)
        });
        Ok(Bindings { types, functions, aliases })
    }

    /// The selected functions, each once and under its usual name, and the files that they are in.
    fn functions(&self, unit: &Unit) -> Result<(Vec<Function>, BTreeSet<String>), Error> {
        let Settings { selection, prefix, suffix, symbol_prefix, .. } = &self.settings;
        let (files, items) = (any_of(&selection.files)?, any_of(&selection.items)?);
        let (shared, skipped) =
            (any_of(&selection.shared_files)?, any_of(&selection.skipped_functions)?);
        let (mut verdicts, mut seen, mut paths) =
            (HashMap::new(), BTreeSet::new(), BTreeSet::new());
        let mut functions = unit.functions(|path, name| {
            let [is_selected, is_shared] = *verdicts.entry(path.to_owned()).or_insert_with(|| {
                [&files, &shared].map(|pattern| pattern.is_match(file_name(Path::new(path))))
            });
            let is_wanted =
                (is_selected || items.is_match(name)) && !is_shared && !skipped.is_match(name);
            paths.extend(is_wanted.then(|| path.to_owned()));
            is_wanted
        })?;
        for Function { name, symbol, .. } in &mut functions {
            let usual = name.strip_prefix(prefix).unwrap_or(name);
            *name = usual.strip_suffix(suffix).unwrap_or(usual).to_owned();
            *symbol = symbol.strip_prefix(symbol_prefix).unwrap_or(symbol).to_owned();
        }
        functions.retain(|function| seen.insert(function.name.clone()));
        Ok((functions, paths))
    }

    /// Copies the headers in `paths`, and all that are not the system's. Returns the arguments that make
    /// libclang read the copies in their place.
    fn copy_without_functions(
        &self,
        unit: &Unit,
        paths: &BTreeSet<String>,
    ) -> Result<Vec<String>, Error> {
        // An inline function that is left may call one that is gone.
        let mut args = vec!["-Wno-everything".to_owned()];
        for (index, (path, outline)) in unit.outlines().into_iter().enumerate() {
            let is_chosen = paths.contains(&path) || !outline.is_system;
            if is_chosen && !outline.functions.is_empty() && !path.contains(';') {
                let copy = self.scratch.join(format!("{index}.h"));
                directives::write(&copy, erase_functions(outline))?;
                let pair = format!("{path};{}", directives::path_text(&copy)?);
                args.extend(["-Xclang", "-remap-file", "-Xclang", &pair].map(str::to_owned));
            }
        }
        Ok(args)
    }

    /// The selected types and constants, and a sample of each of `c_types`.
    fn run_bindgen(
        &self,
        headers: &BTreeSet<PathBuf>,
        c_types: &BTreeSet<String>,
        more_args: Vec<String>,
        callbacks: Callbacks,
    ) -> Result<String, Error> {
        let mut source = self.source.clone();
        for (index, c_type) in c_types.iter().enumerate() {
            let _ = writeln!(source, "typedef void (*{SAMPLE}{index})({c_type});");
        }
        let Selection { files, items, statuses, shared_files, .. } = &self.settings.selection;
        // bindgen matches whole paths, so a pattern would also match the names of folders.
        let paths_matching = |patterns| {
            let pattern = any_of(patterns)?;
            let matches = headers.iter().filter(|path| pattern.is_match(file_name(path)));
            let escaped: Vec<_> =
                matches.map(|path| regex::escape(&path.to_string_lossy())).collect();
            Ok::<_, Error>(escaped.join("|"))
        };
        any_of(statuses)?;
        let mut builder = bindgen::builder()
            .header_contents(MAIN_FILE, &source)
            .clang_args(self.args())
            .detect_include_paths(false)
            .clang_args(more_args)
            .ignore_functions()
            .record_matches(false)
            .allowlist_type(format!("{SAMPLE}.*"))
            .allowlist_file(paths_matching(files)?)
            .blocklist_file(paths_matching(shared_files)?)
            // The fields of `FILE` are private to the C library, and differ between its releases.
            .opaque_type("_IO_FILE")
            .parse_callbacks(Box::new(callbacks))
            .prepend_enum_name(false)
            .ctypes_prefix("ctypes")
            .derive_default(true)
            .wrap_unsafe_ops(true)
            .generate_comments(false)
            .layout_tests(false)
            .rust_edition(bindgen::RustEdition::Edition2024)
            .formatter(bindgen::Formatter::None);
        builder = items.iter().fold(builder, bindgen::Builder::allowlist_item);
        builder = statuses.iter().fold(builder, bindgen::Builder::newtype_global_enum);
        let bindings =
            builder.generate().map_err(|error| Error::caused_by("bindgen failed", error))?;
        Ok(bindings.to_string())
    }
}

/// The preprocessor's lines stay, and so does a function whose text also declares something else.
fn erase_functions(Outline { mut text, functions, others, .. }: Outline) -> Vec<u8> {
    for function in functions {
        let overlaps =
            |other: &Range<usize>| other.start < function.end && function.start < other.end;
        let bytes = text.get_mut(function.clone()).filter(|_| !others.iter().any(overlaps));
        let mut is_continued = false;
        for line in bytes.into_iter().flat_map(|bytes| bytes.split_mut(|&byte| byte == b'\n')) {
            if is_continued || line.trim_ascii_start().starts_with(b"#") {
                is_continued = line.trim_ascii_end().ends_with(b"\\");
            } else {
                line.fill(b' ');
            }
        }
    }
    text
}

fn types_of(function: &mut Function) -> impl Iterator<Item = &mut String> {
    function.parameters.iter_mut().map(|(_, own)| own).chain(&mut function.output)
}

fn is_identifier(name: &str) -> bool {
    name != "gen" && syn::parse_str::<syn::Ident>(name).is_ok()
}

fn any_of(patterns: &[String]) -> Result<Regex, Error> {
    Regex::new(&format!("^({})$", patterns.join("|")))
        .map_err(|error| Error::input(format!("a pattern of the build script is wrong: {error}")))
}

/// What bindgen wrote.
#[derive(Default)]
struct Translation {
    /// The source of the types and constants.
    types: String,
    /// The Rust type that each sample stands for, by the sample's number.
    samples: BTreeMap<usize, String>,
    /// Rust would read a parameter that has one of these names as a pattern.
    constants: BTreeSet<String>,
}

fn split(source: &str) -> Result<Translation, Error> {
    let invalid = |error| Error::caused_by("bindgen wrote invalid Rust", error);
    let Translation { mut types, mut samples, mut constants } = Translation::default();
    for item in syn::parse_file(source).map_err(invalid)?.items {
        let text = item.to_token_stream().to_string();
        let index =
            |alias: &syn::ItemType| alias.ident.to_string().strip_prefix(SAMPLE)?.parse().ok();
        if let Item::Const(constant) = &item {
            constants.insert(constant.ident.to_string());
        }
        match &item {
            Item::ForeignMod(_) => {}
            // A sample reads `pub type NAME = Option<unsafe extern "C" fn(arg1: TYPE)>;`.
            Item::Type(alias) if index(alias).is_some() => {
                let inside = text.split_once("arg1 : ").and_then(|(_, rest)| rest.rsplit_once(')'));
                let rust_type =
                    inside.ok_or_else(|| Error::build(format!("cannot read `{text}`")))?.0;
                samples.extend(index(alias).zip(Some(tidy(rust_type))));
            }
            Item::Const(_) => types += &(text + "\n"),
            _ => types += &(tidy(&text) + "\n"),
        }
    }
    Ok(Translation { types, samples, constants })
}

/// Takes the spaces out of the commonest types in the text of tokens, which must have no string.
fn tidy(tokens: &str) -> String {
    let tight = [
        ("ctypes :: ", "ctypes::"),
        ("* mut", "*mut"),
        ("* const", "*const"),
        (" ,", ","),
        ("# [", "#["),
    ];
    tight.iter().fold(tokens.trim().to_owned(), |text, (spaced, own)| text.replace(spaced, own))
}

/// Collects the macros that stand for one word, since some are other names for functions.
#[derive(Debug)]
struct Callbacks(Arc<Mutex<BTreeMap<String, String>>>);

impl ParseCallbacks for Callbacks {
    fn modify_macro(&self, name: &str, tokens: &mut Vec<Token>) {
        if let ([_, word], Ok(mut aliases)) = (&tokens[..], self.0.lock())
            && word.kind == TokenKind::Identifier
        {
            aliases.insert(name.to_owned(), String::from_utf8_lossy(&word.raw).into_owned());
        }
    }

    /// The types that another crate has bound are C's, and so can be copied.
    fn blocklisted_type_implements_trait(
        &self,
        _: &str,
        own: DeriveTrait,
    ) -> Option<ImplementsTrait> {
        (own == DeriveTrait::Copy).then_some(ImplementsTrait::Yes)
    }
}
