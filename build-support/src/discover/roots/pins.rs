//! Places that variables name: pins, which allow no other place, and hints, which only go first.

use std::path::{Path, PathBuf};

use crate::host::Door;
use crate::text::{file_name, show};

use super::{Ground, Place, Shape, Tier};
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

pub(super) fn places(ground: &Ground, library: Library) -> (Vec<Place>, Option<Pin>) {
    let record = library.record();
    let mut places = naming_variables(ground, library);
    let pin = places.split_first_mut().map(|(first, others)| {
        first.tier = Tier::Pin;
        let home = |place: &Place| ground.door.real_path(&home_of(ground, place));
        let differs = |other: &&Place| home(other) != home(first);
        let warn = |other: &Place| {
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
    places.extend(hints(ground, record));
    if record.role.is_cuda() {
        if record.role != Role::Toolkit {
            places.extend(naming_variables(ground, Library::CUDA));
            places.extend(hints(ground, Library::CUDA.record()));
        }
        for named in naming_variables(ground, Library::NVCC) {
            if let Shape::File { file, .. } = &named.shape {
                let shapes = ground.around_nvcc(library, file).into_iter();
                places.extend(shapes.map(|shape| Place { shape, ..named.clone() }));
            } else {
                places.push(named);
            }
        }
    }
    (places, pin)
}

fn home_of(ground: &Ground, place: &Place) -> PathBuf {
    match &place.shape {
        Shape::File { file, .. } => ground.root_of(file.parent().unwrap_or(file)),
        _ => ground.root_of(place.path()),
    }
}

/// A place for each variable that names this library's own, strongest first.
fn naming_variables(ground: &Ground, library: Library) -> Vec<Place> {
    let (door, record) = (ground.door, library.record());
    let place = |name: &str, path: PathBuf| {
        let shape = if door.is_file(&path) {
            let file = if record.program.is_some() { ground.working_nvcc(&path) } else { path };
            Shape::File { file, include: None }
        } else {
            Shape::Prefix(ground.root_of(&path))
        };
        Place::new(Tier::Variable, name, shape)
    };
    let own = ground.target.spellings(&format!("RIGUP_{}_ROOT", library.upper()));
    let own = own.iter().find_map(|name| Some(place(name, door.path_var(name)?)));
    let vendor = record.pins.iter().filter_map(|&name| match record.program {
        Some(_) => Some(place(name, nvcc_words(door, name)?.1)),
        // Nix fills `CUDAToolkit_ROOT` with a CMake list of every package. That names no one place.
        None => door
            .path_var(name)
            .filter(|path| !path.to_string_lossy().contains(";/") || door.is_taken(path))
            .map(|path| place(name, path)),
    });
    let mut vendor = vendor.collect::<Vec<_>>();
    if let Some(parts) = named_parts(ground, record, vendor.first()) {
        // The root, if one is named, has gone into it.
        vendor = vec![parts];
    }
    own.into_iter().chain(vendor).collect::<Vec<_>>()
}

/// The place given by variables such as `CUSPARSELT_INCLUDE_DIR` and `CUSPARSELT_LIBRARY`. Where
/// only one is set, the other half comes from `root`, or from the prefix of the one that is.
fn named_parts(ground: &Ground, record: &Record, root: Option<&Place>) -> Option<Place> {
    let door = ground.door;
    let first =
        |names: &[&'static str]| names.iter().find_map(|&name| Some((name, door.path_var(name)?)));
    let (include, library) = (first(record.include_pins), first(record.library_pins));
    let names = include.iter().chain(&library).map(|named| named.0).collect::<Vec<_>>();
    let (include, library) = (include.map(|named| named.1), library.map(|named| named.1));
    let given = library.as_ref().or(include.as_ref())?;
    let given_dir = if door.is_file(given) { given.parent().unwrap_or(given) } else { given };
    let root = root.map_or_else(|| ground.root_of(given_dir), |root| root.path().to_owned());
    let include = include.unwrap_or_else(|| root.join("include"));
    let shape = match library {
        Some(file) if door.is_file(&file) => Shape::File { file, include: Some(include) },
        library => {
            let lib = library
                .map_or_else(|| crate::discover::layouts::lib_dirs(ground, &root), |dir| vec![dir]);
            Shape::Folders { include: vec![include], lib, names: None }
        }
    };
    Some(Place::new(Tier::Variable, &names.join(" and "), shape))
}

fn hints(ground: &Ground, record: &Record) -> Vec<Place> {
    let mut places = Vec::new();
    for &(name, patterns) in record.hints {
        let Some(base) = ground.door.path_var(name) else { continue };
        let roots = patterns.iter().flat_map(|pattern| ground.expand(&base, pattern));
        places.extend(roots.map(|root| Place::new(Tier::Variable, name, Shape::Prefix(root))));
    }
    places
}

/// Splits `NVCC` or `CUDACXX` into a launcher's words, nvcc's path, and the flags after it.
pub(crate) fn nvcc_words(door: &Door, name: &str) -> Option<(Vec<String>, PathBuf, Vec<String>)> {
    let whole = door.path_var(name)?;
    if door.entry(&whole).is_ok() {
        return Some((vec![], whole, vec![]));
    }
    let mut launcher = shlex::split(&door.text_var(name)?).filter(|words| !words.is_empty())?;
    let is_nvcc = |word: &String| file_name(Path::new(word)).starts_with("nvcc");
    let mut rest = launcher.split_off(launcher.iter().position(is_nvcc).unwrap_or(0));
    let word = rest.remove(0);
    let nvcc = door.which(&word).or_else(|| door.typed_path(word.into()))?;
    Some((launcher, nvcc, rest))
}
