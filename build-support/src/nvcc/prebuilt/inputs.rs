//! What one source is compiled from, in terms that are the same on every machine and need no compiler.
//!
//! The toolkit's and the system's headers are left out, since a user of prebuilt kernels has none.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use crate::cargo::store;
use crate::digest::{Digest, digest};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::command::{defines, include_dirs};
use crate::nvcc::{Kernels, Options, Source};
use crate::plan::Plan;
use crate::text::show;

pub(super) struct Inputs<'a> {
    host: &'a Host,
    kernels: &'a Kernels,
    source: &'a Source,
    crate_dir: PathBuf,
    include_dirs: Vec<PathBuf>,
    /// The folders that differ between machines, each with how the labels of its files begin.
    roots: Vec<(PathBuf, String)>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(host: &'a Host, kernels: &'a Kernels, source: &'a Source) -> Self {
        let (crate_dir, options) = (store::crate_dir(host), [&kernels.options, &source.options]);
        let mut dirs = include_dirs(&crate_dir, &options);
        let flags = options.iter().flat_map(|own| &own.flags);
        dirs.extend(flags.filter_map(|flag| flag.strip_prefix("-I")).map(PathBuf::from));

        let out_dir = PathBuf::from(host.cargo_var("OUT_DIR").unwrap_or_default());
        let mut roots = vec![(out_dir, "$OUT_DIR/".to_owned()), (crate_dir.clone(), String::new())];
        // These may be the folders of a dependency.
        let others = dirs.iter().map(PathBuf::as_path).chain(source.path.parent());
        for (index, dir) in others.enumerate().filter(|(_, dir)| dir.is_absolute()) {
            roots.push((tidy(dir), format!("$DIR{index}/")));
        }
        let include_dirs = dirs.iter().map(|dir| crate_dir.join(dir)).collect();
        Self { host, kernels, source, crate_dir, include_dirs, roots }
    }

    /// Each option of the build script that has a say in the code.
    pub(super) fn settings(&self) -> Vec<String> {
        let options: [&Options; 2] = [&self.kernels.options, &self.source.options];
        let mut settings =
            vec![format!("source {}", self.label(&self.crate_dir.join(&self.source.path)))];
        settings.extend(self.include_dirs.iter().map(|dir| format!("include {}", self.label(dir))));
        for (name, value) in defines(&options) {
            let value = value.as_ref().map(|own| format!("={own}")).unwrap_or_default();
            settings.push(format!("define {name}{}", self.without_roots(&value)));
        }
        for own in options {
            let lists = [
                ("flag", &own.flags),
                ("host-flag", &own.host_flags),
                ("only-for", &own.conditions),
            ];
            for (kind, words) in lists {
                settings.extend(
                    words.iter().map(|word| format!("{kind} {}", self.without_roots(word))),
                );
            }
            settings.extend(own.archs.iter().map(|list| format!("archs {list}")));
        }
        settings.extend(self.kernels.libraries.iter().map(|library| format!("library {library}")));
        let versions = self.kernels.versions.iter();
        settings.extend(versions.map(|(library, bounds)| format!("version {library} {bounds}")));
        settings.extend(self.kernels.wants_signatures().then(|| "signatures".to_owned()));
        settings
    }

    /// The digests of the source, of `more` files, and of each file that one of their lines could include,
    /// whatever the conditions around that line. So a new header that would hide another one counts too.
    pub(super) fn files(&self, more: impl Iterator<Item = PathBuf>) -> BTreeMap<String, Digest> {
        let mut pending: Vec<PathBuf> =
            more.chain([self.crate_dir.join(&self.source.path)]).collect();
        let mut files = BTreeMap::new();
        while let Some(path) = pending.pop() {
            let (path, label) = (tidy(&path), self.label(&path));
            if files.contains_key(&label) {
                continue;
            }
            let Ok(bytes) = self.host.read(&path, u64::MAX) else { continue };
            files.insert(label, digest(&bytes));
            let dirs =
                path.parent().into_iter().chain(self.include_dirs.iter().map(PathBuf::as_path));
            for name in
                included_names(&String::from_utf8_lossy(&bytes)).filter(|name| name.is_relative())
            {
                pending.extend(dirs.clone().map(|dir| dir.join(name)));
            }
        }
        files
    }

    /// Those of the files that the compiler has read which belong to the build script, and not to `plan`.
    pub(super) fn own_among(&self, read: &[PathBuf], plan: &Plan) -> Result<Vec<PathBuf>, Error> {
        // An install may be inside the crate's folder, and the crate may be under an install's root.
        let installs =
            plan.found().flat_map(|found| found.include_dirs.iter().chain([&found.root]));
        let mut installs: Vec<PathBuf> = installs.map(|dir| self.host.real_path(dir)).collect();
        installs.retain(|dir| !self.host.real_path(&self.crate_dir).starts_with(dir));
        let mut files = Vec::new();
        for path in read.iter().map(|path| self.crate_dir.join(path)) {
            let real = self.host.real_path(&path);
            let is_named = self.roots.iter().any(|(root, _)| path.starts_with(root));
            if !is_named
                || installs.iter().any(|dir| real.starts_with(dir))
                || !self.host.is_file(&path)
            {
                continue;
            }
            if self.host.real_path(&tidy(&path)) != real {
                return Err(Error::input(format!(
                    "{} goes back out of a link, which a published crate would not have; name the real folder",
                    show(&path)
                )));
            }
            files.push(path);
        }
        Ok(files)
    }

    fn label(&self, path: &Path) -> String {
        let (path, mut up) = (tidy(path), String::new());
        let text = |rest: &Path| rest.to_string_lossy().replace('\\', "/");
        for (root, start) in &self.roots {
            if let Ok(rest) = path.strip_prefix(root) {
                return format!("{start}{}", text(rest));
            }
        }
        for dir in self.crate_dir.ancestors() {
            if let Ok(rest) = path.strip_prefix(dir) {
                return up + &text(rest);
            }
            up += "../";
        }
        text(&path)
    }

    pub(super) fn path_of(&self, label: &str) -> PathBuf {
        let mut named = self.roots.iter().filter(|(_, start)| !start.is_empty());
        let path = named.find_map(|(root, start)| Some(root.join(label.strip_prefix(start)?)));
        path.unwrap_or_else(|| self.crate_dir.join(label))
    }

    fn without_roots(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (root, start) in &self.roots {
            let label = if start.is_empty() { "." } else { start.trim_end_matches('/') };
            text = text.replace(&*root.to_string_lossy(), label);
        }
        text
    }
}

/// The names in `#include` and `__has_include`, and those for which a macro stands.
fn included_names(text: &str) -> impl Iterator<Item = &Path> {
    let included = text.split("include").skip(1).map(|rest| rest.trim_start_matches("_next"));
    let defined =
        text.split("define ").skip(1).filter_map(|rest| Some(rest.trim_start().split_once(' ')?.1));
    included.chain(defined).filter_map(|rest| {
        let rest = rest.trim_start_matches([' ', '\t', '(']);
        let (name, _) = rest.strip_prefix(['"', '<'])?.lines().next()?.split_once(['"', '>'])?;
        Some(Path::new(name))
    })
}

/// `path` without its `.` and `..`.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !tidy.pop() {
            tidy.push(part);
        }
    }
    tidy
}
