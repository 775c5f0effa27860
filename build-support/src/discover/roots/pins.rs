//! Places that variables name: pins, which allow no other place, and hints, which only go first.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::text::{file_name, show};

use super::{Priority, RootKind, SearchContext, SearchRoot};
use crate::Library;
use crate::catalog::{Record, Role};

/// The variable that confines a library to one place.
#[derive(Clone, Debug)]
pub(crate) struct Pin {
    pub(crate) variable: String,
    pub(crate) path: PathBuf,
    /// A warning for each other variable that names a different place.
    pub(crate) disagreements: Vec<String>,
}

pub(super) fn places(context: &SearchContext, library: Library) -> (Vec<SearchRoot>, Option<Pin>) {
    let record = library.record();
    let mut places = naming_variables(context, library);
    let pin = places.split_first_mut().map(|(first, others)| {
        first.priority = Priority::Pin;
        let home = |place: &SearchRoot| context.host.real_path(&home_of(context, place));
        let differs = |other: &&SearchRoot| home(other) != home(first);
        let warn = |other: &SearchRoot| {
            format!(
                "{} ({}) and {} ({}) name different places for {library}; using {0}",
                first.origin,
                show(first.path()),
                other.origin,
                show(other.path()),
            )
        };
        Pin {
            variable: first.origin.clone(),
            path: first.path().to_owned(),
            disagreements: others.iter().filter(differs).map(warn).collect::<Vec<_>>(),
        }
    });
    places.extend(hints(context, record));
    if record.role.is_cuda() {
        if record.role != Role::Toolkit {
            places.extend(naming_variables(context, Library::CUDA));
            places.extend(hints(context, Library::CUDA.record()));
        }
        for named in naming_variables(context, Library::NVCC) {
            if let RootKind::File { file, .. } = &named.kind {
                let kinds = context.around_nvcc(library, file).into_iter();
                places.extend(kinds.map(|kind| SearchRoot { kind, ..named.clone() }));
            } else {
                places.push(named);
            }
        }
    }
    (places, pin)
}

fn home_of(context: &SearchContext, place: &SearchRoot) -> PathBuf {
    match &place.kind {
        RootKind::File { file, .. } => context.root_of(file.parent().unwrap_or(file)),
        _ => context.root_of(place.path()),
    }
}

/// A place for each variable that names this library's own, strongest first.
fn naming_variables(context: &SearchContext, library: Library) -> Vec<SearchRoot> {
    let (host, record) = (context.host, library.record());
    let place = |name: &str, path: PathBuf| {
        let kind = if host.is_file(&path) {
            let file = if record.program.is_some() { context.working_nvcc(&path) } else { path };
            RootKind::File { file, include: None }
        } else {
            RootKind::Prefix(context.root_of(&path))
        };
        SearchRoot::new(Priority::Variable, name, kind)
    };
    let own = context.target.spellings(&format!("RIGUP_{}_ROOT", library.upper()));
    let own = own.iter().find_map(|name| Some(place(name, host.path_var(name)?)));
    let vendor = record.pins.iter().filter_map(|&name| match record.program {
        Some(_) => Some(place(name, nvcc_words(host, name)?.1)),
        // Nix fills `CUDAToolkit_ROOT` with a CMake list of every package. That names no one place.
        None => host
            .path_var(name)
            .filter(|path| !path.to_string_lossy().contains(";/") || host.exists(path))
            .map(|path| place(name, path)),
    });
    let mut vendor = vendor.collect::<Vec<_>>();
    if let Some(components) = named_parts(context, record, vendor.first()) {
        // The root, if one is named, has gone into it.
        vendor = vec![components];
    }
    own.into_iter().chain(vendor).collect::<Vec<_>>()
}

/// The place given by variables such as `CUSPARSELT_INCLUDE_DIR` and `CUSPARSELT_LIBRARY`. Where
/// only one is set, the other half comes from `root`, or from the prefix of the one that is.
fn named_parts(
    context: &SearchContext,
    record: &Record,
    root: Option<&SearchRoot>,
) -> Option<SearchRoot> {
    let host = context.host;
    let first =
        |names: &[&'static str]| names.iter().find_map(|&name| Some((name, host.path_var(name)?)));
    let (include, library) = (first(record.include_pins), first(record.library_pins));
    let names = include.iter().chain(&library).map(|named| named.0).collect::<Vec<_>>();
    let (include, library) = (include.map(|named| named.1), library.map(|named| named.1));
    let given = library.as_ref().or(include.as_ref())?;
    let given_dir = if host.is_file(given) { given.parent().unwrap_or(given) } else { given };
    let root = root.map_or_else(|| context.root_of(given_dir), |root| root.path().to_owned());
    let include = include.unwrap_or_else(|| root.join("include"));
    let kind = match library {
        Some(file) if host.is_file(&file) => RootKind::File { file, include: Some(include) },
        library => {
            let lib = library.map_or_else(
                || crate::discover::layouts::lib_dirs(context, &root),
                |dir| vec![dir],
            );
            RootKind::Folders { include: vec![include], lib, names: None }
        }
    };
    Some(SearchRoot::new(Priority::Variable, &names.join(" and "), kind))
}

fn hints(context: &SearchContext, record: &Record) -> Vec<SearchRoot> {
    let mut places = Vec::new();
    for &(name, patterns) in record.hints {
        let Some(base) = context.host.path_var(name) else { continue };
        let roots = patterns.iter().flat_map(|pattern| context.expand(&base, pattern));
        places.extend(
            roots.map(|root| SearchRoot::new(Priority::Variable, name, RootKind::Prefix(root))),
        );
    }
    places
}

/// Splits `NVCC` or `CUDACXX` into a launcher's words, nvcc's path, and the flags after it.
pub(crate) fn nvcc_words(host: &Host, name: &str) -> Option<(Vec<String>, PathBuf, Vec<String>)> {
    let whole = host.path_var(name)?;
    if host.entry(&whole).is_ok() {
        return Some((vec![], whole, vec![]));
    }
    let mut launcher = shlex::split(&host.text_var(name)?).filter(|words| !words.is_empty())?;
    let is_nvcc = |word: &String| file_name(Path::new(word)).starts_with("nvcc");
    let mut rest = launcher.split_off(launcher.iter().position(is_nvcc).unwrap_or(0));
    let word = rest.remove(0);
    let nvcc = host.which(&word).or_else(|| host.typed_path(word.into()))?;
    Some((launcher, nvcc, rest))
}
