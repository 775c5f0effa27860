//! The layouts of a place: which of its folders could hold one installation of a library.

use std::path::{Path, PathBuf};

use crate::host::target::Os;
use crate::text::{digits, file_name, push_new};

use super::roots::{Ground, Place, Shape, Tier};
use crate::catalog::Record;

/// Folders that belong together. They may not exist.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub(crate) root: PathBuf,
    /// The same for all parts of one toolkit, however they were reached.
    pub(crate) install: PathBuf,
    pub(crate) include: Vec<PathBuf>,
    /// Include folders of other packages that complete the headers.
    pub(crate) include_with: Vec<PathBuf>,
    pub(crate) lib: Vec<PathBuf>,
    /// The one library or program to consider, where a variable named it.
    pub(crate) file: Option<PathBuf>,
    /// The names to consider, where they are fewer than the record's.
    pub(crate) names: Option<&'static [&'static str]>,
    /// The CUDA major version that a folder's name gives.
    pub(crate) cuda_major: Option<u32>,
    /// The `site-packages` folders whose wheels may have put files here.
    pub(crate) packages: Vec<PathBuf>,
}

pub(crate) fn sites(ground: &Ground, record: &Record, place: &Place) -> Vec<Site> {
    let mut sites = layouts(ground, record, place);
    if record.apart_includes.is_empty() {
        return sites;
    }
    let listed = ground.listed_include_dirs();
    let completes = |dir: &&PathBuf| {
        record.apart_includes.iter().any(|name| ground.door.is_taken(&dir.join(name)))
    };
    for site in sites.iter_mut().filter(|site| site.include.iter().any(|dir| listed.contains(dir)))
    {
        site.include_with.extend(listed.iter().filter(completes).cloned());
    }
    sites
}

fn layouts(ground: &Ground, record: &Record, place: &Place) -> Vec<Site> {
    match &place.shape {
        Shape::Prefix(root) if ground.door.is_dir(root) => {
            under_prefix(ground, record, root, place.tier)
        }
        Shape::Prefix(_) => Vec::new(),
        Shape::Folders { include, lib, names } => {
            let around = prefix(ground, record, &ground.root_of(place.path()));
            vec![Site { include: include.clone(), lib: lib.clone(), names: *names, ..around }]
        }
        Shape::File { file, include } => {
            let dir = file.parent().unwrap_or(file);
            let mut site = prefix(ground, record, &root_above(ground, record, dir));
            site.include.splice(0..0, include.clone());
            let cuda_major = site.cuda_major.or_else(|| digits(file_name(dir)));
            vec![Site { lib: vec![dir.to_owned()], file: Some(file.clone()), cuda_major, ..site }]
        }
    }
}

/// The root of which `dir` is a library folder, usual or not.
fn root_above(ground: &Ground, record: &Record, dir: &Path) -> PathBuf {
    let unusual = record.more_lib.iter().find(|lib| dir.ends_with(lib));
    let root = unusual.and_then(|lib| dir.ancestors().nth(lib.split('/').count()));
    root.map_or_else(|| ground.root_of(dir), Path::to_owned)
}

fn under_prefix(ground: &Ground, record: &Record, root: &Path, tier: Tier) -> Vec<Site> {
    // A folder of a CUDA 12 wheel is not complete without its siblings.
    if let Some(nvidia) = root.ancestors().take(2).find(|dir| file_name(dir) == "nvidia")
        && let Some(packages) = nvidia.parent().filter(|dir| file_name(dir).ends_with("-packages"))
        && wheel_tree_major(root).is_none()
    {
        return wheels(ground, record, packages);
    }
    let mut site = prefix(ground, record, root);
    if tier == Tier::Pin {
        site.include.push(root.to_owned());
        site.lib.push(root.to_owned());
    }
    if record.wheel_name.is_some() || !record.wheel_dirs.is_empty() || record.role.is_cuda() {
        site.packages = site_packages(ground, root);
    }
    let mut sites = subfolders(ground, record, &site);
    let in_wheels =
        site.packages.iter().flat_map(|dir| wheels(ground, record, dir)).collect::<Vec<_>>();
    sites.push(site);
    sites.extend(in_wheels);
    sites
}

/// The usual library folders under `root` that exist.
pub(crate) fn lib_dirs(ground: &Ground, root: &Path) -> Vec<PathBuf> {
    let nested = match (ground.target.os(), ground.target.arch()) {
        (Os::Windows, "aarch64") => vec!["arm64".to_owned()],
        (Os::Windows, _) => vec!["x64".to_owned(), "intel64".to_owned()],
        _ => vec![ground.target.multiarch(), "intel64".to_owned()],
    };
    let lib = root.join("lib");
    let mut dirs = vec![lib.clone(), root.join("lib64")];
    if ground.door.is_dir(&lib) {
        dirs.splice(0..0, nested.iter().map(|name| lib.join(name)));
    }
    dirs.retain(|dir| ground.door.is_dir(dir));
    dirs
}

/// The folders under `root` in which vendors put DLLs.
pub(crate) fn dll_dirs(root: &Path) -> [PathBuf; 4] {
    ["bin/x64", "bin/x86_64", "bin", "redist/intel64"].map(|dir| root.join(dir))
}

fn prefix(ground: &Ground, record: &Record, root: &Path) -> Site {
    let door = ground.door;
    let mut install = door.real_path(root);
    let mut roots = vec![root.to_owned()];
    if record.role.is_cuda() {
        let targets = ground.target.cuda_target_dirs().iter();
        roots.splice(0..0, targets.map(|name| root.join("targets").join(name)));
        // The HPC SDK keeps `cuda/12.9` beside `math_libs/12.9` and `comm_libs/12.9/nccl`, and
        // its `cuda/bin` is a link into the default release.
        if file_name(&install) == "cuda" {
            let release = door.real_path(&root.join("bin")).parent().map(Path::to_owned);
            install = release.filter(|dir| dir.parent() == Some(&install)).unwrap_or(install);
        }
        if let Some(sdk) =
            install.parent().filter(|dir| file_name(dir) == "cuda").and_then(Path::parent)
        {
            let release = file_name(&install);
            roots.push(sdk.join("math_libs").join(release));
            roots.push(sdk.join("comm_libs").join(release).join(record.name));
        }
    }
    let mut site = Site {
        root: root.to_owned(),
        cuda_major: wheel_tree_major(root),
        install,
        ..Site::default()
    };
    for root in roots.iter().filter(|root| door.is_dir(root)) {
        let include = root.join("include");
        if door.is_dir(&include) {
            site.include.extend([include.join(ground.target.multiarch()), include]);
        }
        site.lib.extend(lib_dirs(ground, root));
    }
    site.include.extend(record.more_include.iter().map(|dir| root.join(dir)));
    site.lib.extend(record.more_lib.iter().map(|dir| root.join(dir)));
    if ground.target.os() == Os::Windows {
        // Last, so that a DLL counts only where there is no import library.
        site.lib.extend(dll_dirs(root));
    }
    site.include.retain(|dir| door.is_dir(dir));
    site
}

/// A site for each of the record's subfolders that is there: `include/mkl`, `lib/libcusparseLt/13`.
fn subfolders(ground: &Ground, record: &Record, site: &Site) -> Vec<Site> {
    let mut sites = Vec::new();
    for pattern in record.subfolders {
        let mut names: Vec<PathBuf> = Vec::new();
        for base in site.include.iter().chain(&site.lib) {
            let found = ground.expand(base, pattern);
            let relative = found.iter().filter_map(|dir| dir.strip_prefix(base).ok());
            relative.for_each(|name| push_new(&mut names, name.to_owned()));
        }
        for name in names {
            let numbered = pattern.ends_with('*');
            let cuda_major =
                file_name(&name).split('.').next().and_then(digits).filter(|_| numbered);
            if numbered && cuda_major.is_none() {
                continue;
            }
            // Only one of the two may be nested: Debian has `include/mkl` and a plain `lib`.
            let nest = |bases: &[PathBuf]| {
                let nested =
                    bases.iter().flat_map(|base| [base.join(&name), base.join(&name).join("x64")]);
                let nested = nested.filter(|dir| ground.door.is_dir(dir)).collect::<Vec<_>>();
                if nested.is_empty() { bases.to_vec() } else { nested }
            };
            let (include, mut lib) = (nest(&site.include), nest(&site.lib));
            if !numbered && lib != site.lib && include != site.include {
                // Debian's `lib/mkl` exists too, and holds only links for other names.
                lib.extend(site.lib.iter().cloned());
            }
            sites.push(Site {
                include,
                lib,
                cuda_major: cuda_major.or(site.cuda_major),
                ..site.clone()
            });
        }
    }
    sites
}

/// The `site-packages` folders of a Python prefix, newest Python first.
fn site_packages(ground: &Ground, root: &Path) -> Vec<PathBuf> {
    let patterns: &[&str] = match ground.target.os() {
        Os::Windows => &["Lib/site-packages", "Python3*/site-packages"],
        Os::Apple => &["lib/python3*/site-packages", "lib/python/site-packages"],
        Os::Elf => &[
            "lib/python3*/site-packages",
            "lib/python3*/dist-packages",
            "lib64/python3*/site-packages",
        ],
    };
    let mut dirs =
        patterns.iter().flat_map(|pattern| ground.expand(root, pattern)).collect::<Vec<_>>();
    let mut seen = Vec::new();
    dirs.retain(|dir| {
        let real = ground.door.real_path(dir);
        let new = !seen.contains(&real);
        seen.push(real);
        new
    });
    dirs
}

/// 13 for `…/nvidia/cu13`, the one tree that the wheels of CUDA 13 and later share.
fn wheel_tree_major(root: &Path) -> Option<u32> {
    root.parent().filter(|parent| file_name(parent) == "nvidia")?;
    digits(file_name(root).strip_prefix("cu")?)
}

fn wheels(ground: &Ground, record: &Record, packages: &Path) -> Vec<Site> {
    let door = ground.door;
    let nvidia = packages.join("nvidia");
    let mut sites = Vec::new();
    if record.role.is_cuda() {
        let mut trees = ground.expand(&nvidia, "cu*");
        trees.retain(|tree| wheel_tree_major(tree).is_some());
        if trees.is_empty() && !door.is_dir(&nvidia.join("cuda_runtime")) {
            // The name of a tree that is yet to be installed is not known, so its parent is watched.
            door.watch(&nvidia);
        }
        sites.extend(trees.iter().map(|tree| prefix(ground, record, tree)));
    }
    for dir in record.wheel_dirs.iter().map(|dir| packages.join(dir)).filter(|dir| door.is_dir(dir))
    {
        let include_with =
            record.wheel_includes.iter().map(|dir| packages.join(dir).join("include"));
        let (include_with, install) = (include_with.collect::<Vec<_>>(), door.real_path(&nvidia));
        sites.push(Site { include_with, install, ..prefix(ground, record, &dir) });
    }
    sites
        .into_iter()
        .map(|site| Site { packages: vec![packages.to_owned()], ..site })
        .collect::<Vec<_>>()
}
