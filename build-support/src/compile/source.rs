//! Which files a builder compiles, and what each is called.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use rigup_io::door::Door;
use rigup_io::light::{CollectVec, Order, Set};
use rigup_io::text::{file_name, show};

use super::{Kernels, Options, option_setters};
use crate::Error;

/// One source file, with options that come after its builder's.
///
/// ```no_run
/// use rigup::{Kernels, Source};
///
/// Kernels::new().dir("src").source(Source::new("src/wgmma.cu").archs("90a")).archive("kernels");
/// ```
#[derive(Clone, Debug)]
#[must_use = "pass it to `Kernels::source`"]
pub struct Source {
    pub(super) path: PathBuf,
    pub(super) name: Option<String>,
    pub(super) options: Options,
}

impl Source {
    /// The file at `path`, with no options of its own.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), name: None, options: Options::default() }
    }

    /// Names its constant. With a name each, one file can be compiled several times over.
    pub fn name(mut self, constant: impl Into<String>) -> Self {
        self.name = Some(constant.into());
        self
    }

    option_setters!();
}

const MATCH: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// `path` from the crate's folder where it is inside it, so that checkouts share cache entries.
pub(super) fn relative(crate_dir: &Path, path: &Path) -> PathBuf {
    let path = path.strip_prefix(crate_dir).unwrap_or(path);
    let tidy: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    if tidy.as_os_str().is_empty() { ".".into() } else { tidy }
}

/// The builder's sources, sorted by path, each with a name of its own.
pub(super) fn collect(
    door: &Door,
    crate_dir: &Path,
    kernels: &Kernels,
) -> Result<Vec<(String, Source)>, Error> {
    let mut sources: Vec<Source> = Vec::new();
    for source in &kernels.sources {
        let source = Source { path: relative(crate_dir, &source.path), ..source.clone() };
        sources.retain(|earlier| (&earlier.path, &earlier.name) != (&source.path, &source.name));
        sources.push(source);
    }
    for pattern in &kernels.globs {
        for path in matching(door, crate_dir, pattern)? {
            if !sources.iter().any(|source| source.path == path) {
                sources.push(Source::new(path));
            }
        }
    }
    for exclusion in &kernels.excludes {
        let pattern = compile(&relative(crate_dir, Path::new(exclusion)).to_string_lossy())?;
        let is_out = |path: &Path| {
            pattern.matches_with(file_name(path), MATCH) || pattern.matches_path_with(path, MATCH)
        };
        sources.retain(|source| !source.path.ancestors().any(is_out));
    }
    if sources.is_empty() {
        return Err(Error::input(
            "there is no CUDA source to compile; add one with `file`, `dir` or `glob`, or exclude less",
        ));
    }
    for source in &sources {
        let path = crate_dir.join(&source.path);
        door.file_len(&path)
            .map_err(|reason| Error::input(format!("cannot compile {}: {reason}", show(&path))))?;
    }
    sources.order_by(&|a, b| (&a.path, &a.name).cmp(&(&b.path, &b.name)));
    Ok(names(&sources)?.into_iter().zip(sources).collect_vec())
}

fn compile(pattern: &str) -> Result<Pattern, Error> {
    Pattern::new(pattern)
        .map_err(|error| Error::input(format!("{pattern:?} is not a glob: {}", error.msg)))
}

fn matching(door: &Door, crate_dir: &Path, typed: &str) -> Result<Vec<PathBuf>, Error> {
    let escaped_crate = PathBuf::from(Pattern::escape(&crate_dir.to_string_lossy()));
    let path = relative(&escaped_crate, Path::new(typed));
    let pattern = compile(&path.to_string_lossy())?;
    let is_literal =
        |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
    let base: PathBuf =
        path.parent().unwrap_or(&path).components().take_while(is_literal).collect();
    let depth = if typed.contains("**") {
        usize::MAX
    } else {
        path.components().count() - base.components().count()
    };

    let mut walk = Walk { door, crate_dir, entered: Set::new(), files: Vec::new() };
    walk.enter(&base, depth);
    walk.files.retain(|file| pattern.matches_path_with(file, MATCH));
    match walk.files.is_empty() {
        true => Err(Error::input(format!("no file matches {typed:?} in {}", show(crate_dir)))),
        false => Ok(walk.files),
    }
}

struct Walk<'a> {
    door: &'a Door,
    crate_dir: &'a Path,
    entered: Set<PathBuf>,
    files: Vec<PathBuf>,
}

impl Walk<'_> {
    fn enter(&mut self, dir: &Path, depth: usize) {
        let (door, full) = (self.door, self.crate_dir.join(dir));
        let names = door.list(&full);
        // Cargo marks its target folder in this way.
        let is_build_output = |names: &[String]| names.iter().any(|name| name == "CACHEDIR.TAG");
        if depth == 0 || is_build_output(&names) || !self.entered.insert(door.real_path(&full)) {
            return;
        }
        // Cargo watches a folder with all that is in it, so one that holds the build is left out.
        let out_dir = door.cargo_var("OUT_DIR").map(PathBuf::from).unwrap_or_default();
        if !out_dir.starts_with(&full)
            && !full.starts_with(&out_dir)
            && !self.crate_dir.starts_with(&full)
        {
            door.watch(&full);
        } else if !full.starts_with(&out_dir) {
            rigup_io::cargo::warn(&format!(
                "a new source directly in {} is noticed only when the build script next runs; keep sources in a subfolder",
                show(&full)
            ));
        }
        for name in names.iter().filter(|name| !name.starts_with('.')) {
            match door.is_dir(&full.join(name)) {
                true => self.enter(&dir.join(name), depth - 1),
                false => self.files.push(dir.join(name)),
            }
        }
    }
}

/// A name for each source that serves as a Rust constant and, in any case, as a file name: its
/// stem; with its folders if stems collide; and with a number if that is not enough.
fn names(sources: &[Source]) -> Result<Vec<String>, Error> {
    let mut taken = Set::new();
    for name in sources.iter().filter_map(|source| source.name.as_ref()) {
        if constant(name) != *name || !taken.insert(name.clone()) {
            return Err(Error::input(format!(
                "{name:?} cannot name a source; use A-Z, 0-9 and `_`, and each name once"
            )));
        }
    }
    let stem =
        |source: &Source| constant(&source.path.file_stem().unwrap_or_default().to_string_lossy());
    let wished = |source: &Source| {
        let namesakes =
            || sources.iter().filter(|other| other.name.is_none() && stem(other) == stem(source));
        let shared = source
            .path
            .ancestors()
            .skip(1)
            .find(|dir| namesakes().all(|other| other.path.starts_with(dir)));
        let own = shared.and_then(|dir| source.path.strip_prefix(dir).ok()).unwrap_or(&source.path);
        constant(&own.with_extension("").to_string_lossy())
    };
    let wishes = sources.iter().map(wished).collect_vec();
    let settle = |(source, wish): (&Source, &String)| {
        source.name.clone().unwrap_or_else(|| {
            let numbered = (2..)
                .map(|number| format!("{wish}_{number}"))
                .filter(|name| !wishes.contains(name));
            std::iter::once(wish.clone())
                .chain(numbered)
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default()
        })
    };
    Ok(sources.iter().zip(&wishes).map(settle).collect_vec())
}

fn constant(text: &str) -> String {
    let name: String = text
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' })
        .collect();
    match name.starts_with(|c: char| c.is_ascii_digit())
        || name.len() < 2 && !name.starts_with(char::is_alphabetic)
    {
        true => format!("_{name:_<1}"),
        false => name,
    }
}
