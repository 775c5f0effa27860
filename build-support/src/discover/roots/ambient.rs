//! Places that nobody named for this library: the active environment, tools, and conventions.

use std::path::{Path, PathBuf};

use crate::host::target::Os;

use super::{Ground, Place, Shape, Tier};
use crate::Library;
use crate::catalog::{Record, Role};

const STANDARD: &str = "standard place";

pub(super) fn places(ground: &Ground, library: Library) -> Vec<Place> {
    let record = library.record();
    let mut places = active_environments(ground);
    if record.role.is_cuda() {
        // Under a sysroot, the host's own `/usr` is out of bounds however it is reached.
        let is_hidden = |nvcc: &PathBuf| {
            ground.sysroot.is_some() && nvcc.ancestors().nth(2).is_some_and(is_standard)
        };
        for nvcc in ground.door.which_all("nvcc").into_iter().filter(|nvcc| !is_hidden(nvcc)) {
            let shapes = ground.around_nvcc(library, &nvcc).into_iter();
            places.extend(shapes.map(|shape| Place::new(Tier::Tool, "nvcc on PATH", shape)));
        }
    }
    places.extend(search_paths(ground, record));
    places.extend(standard(ground, record));
    places
}

/// The prefix of the `python3` on `PATH`, and whether it is a virtual environment.
fn python_prefix(ground: &Ground) -> Option<(PathBuf, bool)> {
    let python = ground.door.which("python3").or_else(|| ground.door.which("python"))?;
    let prefix = match python.parent()? {
        dir if dir.ends_with("bin") || dir.ends_with("Scripts") => dir.parent()?,
        // Outside a venv, Windows has the program directly in its prefix.
        dir => Some(dir).filter(|_| ground.target.os() == Os::Windows)?,
    };
    Some((prefix.to_owned(), ground.door.is_file(&prefix.join("pyvenv.cfg"))))
}

impl Ground<'_> {
    /// The active virtual environment, and what shows that it is active.
    pub(crate) fn venvs(&self) -> Vec<(&'static str, PathBuf)> {
        let named = self.door.path_var("VIRTUAL_ENV").map(|root| ("VIRTUAL_ENV", root));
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
            true => self.door.paths_var(msvc),
            false => {
                let named = others.iter().flat_map(|name| self.door.paths_var(name));
                named.chain(flag_values(self, nix.0, nix.1)).collect::<Vec<_>>()
            }
        };
        dirs.retain(|dir| !is_system_root(&self.root_of(dir)));
        dirs
    }
}

fn active_environments(ground: &Ground) -> Vec<Place> {
    let conda = ground.door.path_var("CONDA_PREFIX").map(|root| ("CONDA_PREFIX", root));
    let mut places = Vec::new();
    for (origin, root) in ground.venvs().into_iter().chain(conda) {
        places.extend(environment(ground, Tier::ActiveEnvironment, origin, root));
    }
    places
}

/// On Windows, conda and wheels keep native libraries one level down.
fn environment(ground: &Ground, tier: Tier, origin: &str, root: PathBuf) -> Vec<Place> {
    let library = (ground.target.os() == Os::Windows).then(|| root.join("Library"));
    let roots = library.into_iter().chain([root]);
    roots.map(|root| Place::new(tier, origin, Shape::Prefix(root))).collect::<Vec<_>>()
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

fn search_paths(ground: &Ground, record: &Record) -> Vec<Place> {
    let door = ground.door;
    let mut places = Vec::new();
    let mut add = |tier, origin: &str, shape| places.push(Place::new(tier, origin, shape));
    let folders = |include, lib| Shape::Folders { include, lib, names: None };

    for root in door.paths_var("CMAKE_PREFIX_PATH") {
        add(Tier::Tool, "CMAKE_PREFIX_PATH", Shape::Prefix(ground.root_of(&root)));
    }
    // Without one of these variables pkg-config knows only the standard places of the host.
    let steered = ["PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"]
        .iter()
        .any(|name| door.var(name).is_some());
    if let Some(package) = record.pkg_config.filter(|_| steered || ground.sysroot.is_none())
        && let Some(dirs) = door.pkg_config(package)
    {
        let is_system = dirs.include.iter().chain(&dirs.lib).all(|dir| is_standard(dir));
        let tidy =
            |dirs: &[PathBuf]| dirs.iter().map(|dir| door.real_path(dir)).collect::<Vec<_>>();
        let tier = if is_system { Tier::LastResort } else { Tier::Tool };
        if !is_system || ground.sysroot.is_none() {
            add(tier, "pkg-config", folders(tidy(&dirs.include), tidy(&dirs.lib)));
        }
    }

    let compiler = ground.compiler_dirs();
    if let (Role::OpenMp, Some(own)) = (record.role, compiler) {
        let (include, lib) = (own.include.iter().cloned().collect::<Vec<_>>(), own.lib.clone());
        add(
            Tier::Tool,
            super::COMPILER_ORIGIN,
            Shape::Folders { include, lib, names: Some(own.openmp) },
        );
    }
    let include = ground.listed_include_dirs();
    let mut lib = ground.listed_dirs("LIB", &["LIBRARY_PATH"], ("NIX_LDFLAGS", "-L"));
    lib.extend(compiler.iter().flat_map(|own| &own.lib).filter(|dir| !is_standard(dir)).cloned());
    for dir in include.iter().chain(&lib) {
        add(Tier::Tool, "compiler search path", Shape::Prefix(ground.root_of(dir)));
    }
    if !include.is_empty() && !lib.is_empty() {
        add(Tier::Tool, "compiler search path", folders(include, lib));
    }
    if let Some((prefix, false)) = python_prefix(ground)
        && !is_standard(&prefix)
    {
        places.extend(environment(ground, Tier::LastResort, "python3 on PATH", prefix));
    }
    places
}

/// The folders that follow `flag` in a variable of compiler flags.
fn flag_values(ground: &Ground, variable: &str, flag: &str) -> Vec<PathBuf> {
    let text = ground.door.text_var(variable).unwrap_or_default();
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

fn standard(ground: &Ground, record: &Record) -> Vec<Place> {
    let toolkit = Library::CUDA.record().standard.iter().filter(|_| record.role.is_cuda());
    let own = record.standard.iter().filter(|_| record.role != Role::Toolkit);
    let (root, home, os) = (ground.root(), ground.door.home(), ground.target.os());
    let mut places = Vec::new();
    for pattern in own.chain(toolkit) {
        if pattern.starts_with("Program Files") != (os == Os::Windows) {
            continue;
        }
        let tier = if pattern.contains('*') { Tier::Standard } else { Tier::InstallerLink };
        let roots = match pattern.strip_prefix("~/") {
            Some(rest) => {
                home.iter().flat_map(|home| ground.expand(home, rest)).collect::<Vec<_>>()
            }
            None if tier == Tier::InstallerLink => vec![root.join(pattern)],
            None => ground.expand(&root, pattern),
        };
        places
            .extend(roots.into_iter().map(|root| Place::new(tier, STANDARD, Shape::Prefix(root))));
    }
    let prefixes: &[&str] = match os {
        Os::Elf => &["usr/local", "usr"],
        Os::Apple => &["opt/homebrew", "usr/local", "opt/local"],
        Os::Windows => &[],
    };
    let prefixes = prefixes.iter().map(|prefix| Shape::Prefix(root.join(prefix)));
    places.extend(prefixes.map(|shape| Place::new(Tier::Standard, STANDARD, shape)));

    for base in user_bases(ground) {
        places.extend(environment(ground, Tier::LastResort, "user site", base));
    }
    places
}

/// Where `pip install --user` puts things.
fn user_bases(ground: &Ground) -> Vec<PathBuf> {
    let door = ground.door;
    match (door.path_var("PYTHONUSERBASE"), ground.target.os(), door.home()) {
        (Some(base), ..) => vec![base],
        (_, Os::Windows, _) => {
            Vec::from_iter(door.path_var("APPDATA").map(|dir| dir.join("Python")))
        }
        (_, Os::Apple, Some(home)) => {
            [ground.expand(&home, "Library/Python/3.*"), vec![home.join(".local")]].concat()
        }
        (.., home) => Vec::from_iter(home.map(|home| home.join(".local"))),
    }
}
