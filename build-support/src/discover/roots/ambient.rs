//! Places that nobody named for this library: the active environment, tools, and conventions.

use std::path::{Path, PathBuf};

use crate::host::pkg_config;
use crate::host::target::Os;

use super::{Priority, RootKind, SearchContext, SearchRoot};
use crate::Library;
use crate::catalog::{Record, Role};

const STANDARD: &str = "standard place";

pub(super) fn places(context: &SearchContext, library: Library) -> Vec<SearchRoot> {
    let record = library.record();
    let mut places = active_environments(context);
    if record.role.is_cuda() {
        // Under a sysroot, the host's own `/usr` is out of bounds however it is reached.
        let is_hidden = |nvcc: &PathBuf| {
            context.sysroot.is_some() && nvcc.ancestors().nth(2).is_some_and(is_standard)
        };
        for nvcc in context.host.which_all("nvcc").into_iter().filter(|nvcc| !is_hidden(nvcc)) {
            let kinds = context.around_nvcc(library, &nvcc).into_iter();
            places.extend(kinds.map(|kind| SearchRoot::new(Priority::Tool, "nvcc on PATH", kind)));
        }
    }
    places.extend(search_paths(context, record));
    places.extend(standard(context, record));
    places
}

/// The prefix of the `python3` on `PATH`, and whether it is a virtual environment.
fn python_prefix(context: &SearchContext) -> Option<(PathBuf, bool)> {
    let python = context.host.which("python3").or_else(|| context.host.which("python"))?;
    let prefix = match python.parent()? {
        dir if dir.ends_with("bin") || dir.ends_with("Scripts") => dir.parent()?,
        // Outside a venv, Windows has the program directly in its prefix.
        dir => Some(dir).filter(|_| context.target.os() == Os::Windows)?,
    };
    Some((prefix.to_owned(), context.host.is_file(&prefix.join("pyvenv.cfg"))))
}

impl SearchContext<'_> {
    /// The active virtual environment, and what shows that it is active.
    pub(crate) fn venvs(&self) -> Vec<(&'static str, PathBuf)> {
        let named = self.host.path_var("VIRTUAL_ENV").map(|root| ("VIRTUAL_ENV", root));
        let on_path = python_prefix(self).filter(|prefix| prefix.1);
        named
            .into_iter()
            .chain(on_path.map(|prefix| ("python3 on PATH", prefix.0)))
            .collect::<Vec<_>>()
    }

    /// The include folders that variables put on the C compiler's search path.
    pub(crate) fn listed_include_dirs(&self) -> Vec<PathBuf> {
        let nix = ("NIX_CFLAGS_COMPILE", "-isystem");
        self.listed_dirs("INCLUDE", &["CPATH", "C_INCLUDE_PATH"], nix)
    }

    /// `nix` is the variable whose flags Nix's compiler wrapper adds to every command, and a flag.
    fn listed_dirs(&self, msvc: &str, others: &[&str], nix: (&str, &str)) -> Vec<PathBuf> {
        let mut dirs = match self.target.is_msvc() {
            true => self.host.paths_var(msvc),
            false => {
                let named = others.iter().flat_map(|name| self.host.paths_var(name));
                named.chain(flag_values(self, nix.0, nix.1)).collect::<Vec<_>>()
            }
        };
        dirs.retain(|dir| !is_system_root(&self.root_of(dir)));
        dirs
    }
}

fn active_environments(context: &SearchContext) -> Vec<SearchRoot> {
    let conda = context.host.path_var("CONDA_PREFIX").map(|root| ("CONDA_PREFIX", root));
    let mut places = Vec::new();
    for (origin, root) in context.venvs().into_iter().chain(conda) {
        places.extend(environment(context, Priority::ActiveEnvironment, origin, root));
    }
    places
}

/// On Windows, conda and wheels keep native libraries one level down.
fn environment(
    context: &SearchContext,
    priority: Priority,
    origin: &str,
    root: PathBuf,
) -> Vec<SearchRoot> {
    let library = (context.target.os() == Os::Windows).then(|| root.join("Library"));
    let roots = library.into_iter().chain([root]);
    roots.map(|root| SearchRoot::new(priority, origin, RootKind::Prefix(root))).collect::<Vec<_>>()
}

/// Whether the standard places cover `path`. They rank by version and move with `RIGUP_SYSROOT`,
/// so a tool that also knows the path does not get to put it first.
fn is_standard(path: &Path) -> bool {
    let inside = [
        "/lib",
        "/lib64",
        "/usr/lib",
        "/usr/lib64",
        "/usr/include",
        "/usr/local/lib",
        "/usr/local/include",
    ];
    is_system_root(path) || inside.iter().any(|dir| path.starts_with(dir))
}

fn is_system_root(path: &Path) -> bool {
    ["/", "/usr", "/usr/local"].map(Path::new).contains(&path)
}

fn search_paths(context: &SearchContext, record: &Record) -> Vec<SearchRoot> {
    let host = context.host;
    let mut places = Vec::new();
    let mut add =
        |priority, origin: &str, kind| places.push(SearchRoot::new(priority, origin, kind));
    let folders = |include, lib| RootKind::Folders { include, lib, names: None };

    for root in host.paths_var("CMAKE_PREFIX_PATH") {
        add(Priority::Tool, "CMAKE_PREFIX_PATH", RootKind::Prefix(context.root_of(&root)));
    }
    // Without one of these variables pkg-config knows only the standard places of the host.
    let steered = ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"]
        .iter()
        .any(|name| host.var(name).is_some());
    if let Some(package) = record.pkg_config.filter(|_| steered || context.sysroot.is_none())
        && let Some(dirs) = pkg_config::package_dirs(host, package)
    {
        let is_system = dirs.include.iter().chain(&dirs.lib).all(|dir| is_standard(dir));
        let tidy =
            |dirs: &[PathBuf]| dirs.iter().map(|dir| host.real_path(dir)).collect::<Vec<_>>();
        let priority = if is_system { Priority::LastResort } else { Priority::Tool };
        if !is_system || context.sysroot.is_none() {
            add(priority, "pkg-config", folders(tidy(&dirs.include), tidy(&dirs.lib)));
        }
    }

    let compiler = context.compiler_dirs();
    if let (Role::OpenMp, Some(own)) = (record.role, compiler) {
        let (include, lib) = (own.include.iter().cloned().collect::<Vec<_>>(), own.lib.clone());
        add(
            Priority::Tool,
            super::COMPILER_ORIGIN,
            RootKind::Folders { include, lib, names: Some(own.openmp) },
        );
    }
    let include = context.listed_include_dirs();
    let mut lib = context.listed_dirs("LIB", &["LIBRARY_PATH"], ("NIX_LDFLAGS", "-L"));
    lib.extend(compiler.iter().flat_map(|own| &own.lib).filter(|dir| !is_standard(dir)).cloned());
    for dir in include.iter().chain(&lib) {
        add(Priority::Tool, "compiler search path", RootKind::Prefix(context.root_of(dir)));
    }
    if !include.is_empty() && !lib.is_empty() {
        add(Priority::Tool, "compiler search path", folders(include, lib));
    }
    if let Some((prefix, false)) = python_prefix(context)
        && !is_standard(&prefix)
    {
        places.extend(environment(context, Priority::LastResort, "python3 on PATH", prefix));
    }
    places
}

/// The folders that follow `flag` in a variable of compiler flags.
fn flag_values(context: &SearchContext, variable: &str, flag: &str) -> Vec<PathBuf> {
    let text = context.host.text_var(variable).unwrap_or_default();
    let mut words = text.split_whitespace();
    let mut dirs = Vec::new();
    while let Some(word) = words.next() {
        match word.strip_prefix(flag) {
            Some("") => dirs.extend(words.next().map(PathBuf::from)),
            Some(joined) => dirs.push(joined.into()),
            None => {}
        }
    }
    dirs
}

fn standard(context: &SearchContext, record: &Record) -> Vec<SearchRoot> {
    let toolkit = Library::CUDA.record().standard.iter().filter(|_| record.role.is_cuda());
    let own = record.standard.iter().filter(|_| record.role != Role::Toolkit);
    let (root, home, os) = (context.root(), context.host.home(), context.target.os());
    let mut places = Vec::new();
    for pattern in own.chain(toolkit) {
        if pattern.starts_with("Program Files") != (os == Os::Windows) {
            continue;
        }
        let priority =
            if pattern.contains('*') { Priority::Standard } else { Priority::InstallerLink };
        let roots = match pattern.strip_prefix("~/") {
            Some(rest) => {
                home.iter().flat_map(|home| context.expand(home, rest)).collect::<Vec<_>>()
            }
            None if priority == Priority::InstallerLink => vec![root.join(pattern)],
            None => context.expand(&root, pattern),
        };
        places.extend(
            roots
                .into_iter()
                .map(|root| SearchRoot::new(priority, STANDARD, RootKind::Prefix(root))),
        );
    }
    let prefixes: &[&str] = match os {
        Os::Elf => &["usr/local", "usr"],
        Os::Apple => &["opt/homebrew", "usr/local", "opt/local"],
        Os::Windows => &[],
    };
    let prefixes = prefixes.iter().map(|prefix| RootKind::Prefix(root.join(prefix)));
    places.extend(prefixes.map(|kind| SearchRoot::new(Priority::Standard, STANDARD, kind)));

    for base in user_bases(context) {
        places.extend(environment(context, Priority::LastResort, "user site", base));
    }
    places
}

/// Where `pip install --user` puts things.
fn user_bases(context: &SearchContext) -> Vec<PathBuf> {
    let host = context.host;
    match (host.path_var("PYTHONUSERBASE"), context.target.os(), host.home()) {
        (Some(base), ..) => vec![base],
        (_, Os::Windows, _) => {
            Vec::from_iter(host.path_var("APPDATA").map(|dir| dir.join("Python")))
        }
        (_, Os::Apple, Some(home)) => {
            [context.expand(&home, "Library/Python/3.*"), vec![home.join(".local")]].concat()
        }
        (.., home) => Vec::from_iter(home.map(|home| home.join(".local"))),
    }
}
