//! The layouts of a place: which of its folders could hold one installation of a library.

use std::path::{Path, PathBuf};

use crate::host::target::Os;
use crate::text::{digits, file_name, push_new};

use super::roots::{Priority, RootKind, SearchContext, SearchRoot};
use crate::catalog::Record;

/// Folders that belong together. They may not exist.
#[derive(Clone, Debug, Default)]
pub(crate) struct InstallLayout {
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
    /// The `layout-packages` folders whose wheels may have put files here.
    pub(crate) packages: Vec<PathBuf>,
}

pub(crate) fn layouts(
    context: &SearchContext,
    record: &Record,
    place: &SearchRoot,
) -> Vec<InstallLayout> {
    let mut layouts = by_root_kind(context, record, place);
    if record.apart_includes.is_empty() {
        return layouts;
    }
    let listed = context.listed_include_dirs();
    let completes = |dir: &&PathBuf| {
        record.apart_includes.iter().any(|name| context.host.exists(&dir.join(name)))
    };
    for layout in
        layouts.iter_mut().filter(|layout| layout.include.iter().any(|dir| listed.contains(dir)))
    {
        layout.include_with.extend(listed.iter().filter(completes).cloned());
    }
    layouts
}

fn by_root_kind(
    context: &SearchContext,
    record: &Record,
    place: &SearchRoot,
) -> Vec<InstallLayout> {
    match &place.kind {
        RootKind::Prefix(root) if context.host.is_dir(root) => {
            under_prefix(context, record, root, place.priority)
        }
        RootKind::Prefix(_) => Vec::new(),
        RootKind::Folders { include, lib, names } => {
            let around = prefix(context, record, &context.root_of(place.path()));
            vec![InstallLayout {
                include: include.clone(),
                lib: lib.clone(),
                names: *names,
                ..around
            }]
        }
        RootKind::File { file, include } => {
            let dir = file.parent().unwrap_or(file);
            let mut layout = prefix(context, record, &root_above(context, record, dir));
            layout.include.splice(0..0, include.clone());
            let cuda_major = layout.cuda_major.or_else(|| digits(file_name(dir)));
            vec![InstallLayout {
                lib: vec![dir.to_owned()],
                file: Some(file.clone()),
                cuda_major,
                ..layout
            }]
        }
    }
}

/// The root of which `dir` is a library folder, usual or not.
fn root_above(context: &SearchContext, record: &Record, dir: &Path) -> PathBuf {
    let unusual = record.more_lib.iter().find(|lib| dir.ends_with(lib));
    let root = unusual.and_then(|lib| dir.ancestors().nth(lib.split('/').count()));
    root.map_or_else(|| context.root_of(dir), Path::to_owned)
}

fn under_prefix(
    context: &SearchContext,
    record: &Record,
    root: &Path,
    priority: Priority,
) -> Vec<InstallLayout> {
    // A folder of a CUDA 12 wheel is not complete without its siblings.
    if let Some(nvidia) = root.ancestors().take(2).find(|dir| file_name(dir) == "nvidia")
        && let Some(packages) = nvidia.parent().filter(|dir| file_name(dir).ends_with("-packages"))
        && wheel_tree_major(root).is_none()
    {
        return wheels(context, record, packages);
    }
    let mut layout = prefix(context, record, root);
    if priority == Priority::Pin {
        layout.include.push(root.to_owned());
        layout.lib.push(root.to_owned());
    }
    if record.wheel_name.is_some() || !record.wheel_dirs.is_empty() || record.role.is_cuda() {
        layout.packages = site_packages(context, root);
    }
    let mut layouts = subfolders(context, record, &layout);
    let in_wheels =
        layout.packages.iter().flat_map(|dir| wheels(context, record, dir)).collect::<Vec<_>>();
    layouts.push(layout);
    layouts.extend(in_wheels);
    layouts
}

/// The usual library folders under `root` that exist.
pub(crate) fn lib_dirs(context: &SearchContext, root: &Path) -> Vec<PathBuf> {
    let nested = match (context.target.os(), context.target.arch()) {
        (Os::Windows, "aarch64") => vec!["arm64".to_owned()],
        (Os::Windows, _) => vec!["x64".to_owned(), "intel64".to_owned()],
        _ => vec![context.target.multiarch(), "intel64".to_owned()],
    };
    let lib = root.join("lib");
    let mut dirs = vec![lib.clone(), root.join("lib64")];
    if context.host.is_dir(&lib) {
        dirs.splice(0..0, nested.iter().map(|name| lib.join(name)));
    }
    dirs.retain(|dir| context.host.is_dir(dir));
    dirs
}

/// The folders under `root` in which vendors put DLLs.
pub(crate) fn dll_dirs(root: &Path) -> [PathBuf; 4] {
    ["bin/x64", "bin/x86_64", "bin", "redist/intel64"].map(|dir| root.join(dir))
}

fn prefix(context: &SearchContext, record: &Record, root: &Path) -> InstallLayout {
    let host = context.host;
    let mut install = host.real_path(root);
    let mut roots = vec![root.to_owned()];
    if record.role.is_cuda() {
        let targets = context.target.cuda_target_dirs().iter();
        roots.splice(0..0, targets.map(|name| root.join("targets").join(name)));
        // The HPC SDK keeps `cuda/12.9` beside `math_libs/12.9` and `comm_libs/12.9/nccl`, and
        // its `cuda/bin` is a link into the default release.
        if file_name(&install) == "cuda" {
            let release = host.real_path(&root.join("bin")).parent().map(Path::to_owned);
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
    let mut layout = InstallLayout {
        root: root.to_owned(),
        cuda_major: wheel_tree_major(root),
        install,
        ..InstallLayout::default()
    };
    for root in roots.iter().filter(|root| host.is_dir(root)) {
        let include = root.join("include");
        if host.is_dir(&include) {
            layout.include.extend([include.join(context.target.multiarch()), include]);
        }
        layout.lib.extend(lib_dirs(context, root));
    }
    layout.include.extend(record.more_include.iter().map(|dir| root.join(dir)));
    layout.lib.extend(record.more_lib.iter().map(|dir| root.join(dir)));
    if context.target.os() == Os::Windows {
        // Last, so that a DLL counts only where there is no import library.
        layout.lib.extend(dll_dirs(root));
    }
    layout.include.retain(|dir| host.is_dir(dir));
    layout
}

/// A site for each of the record's subfolders that is there: `include/mkl`, `lib/libcusparseLt/13`.
fn subfolders(
    context: &SearchContext,
    record: &Record,
    layout: &InstallLayout,
) -> Vec<InstallLayout> {
    let mut layouts = Vec::new();
    for pattern in record.subfolders {
        let mut names: Vec<PathBuf> = Vec::new();
        for base in layout.include.iter().chain(&layout.lib) {
            let found = context.expand(base, pattern);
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
                let nested = nested.filter(|dir| context.host.is_dir(dir)).collect::<Vec<_>>();
                if nested.is_empty() { bases.to_vec() } else { nested }
            };
            let (include, mut lib) = (nest(&layout.include), nest(&layout.lib));
            if !numbered && lib != layout.lib && include != layout.include {
                // Debian's `lib/mkl` exists too, and holds only links for other names.
                lib.extend(layout.lib.iter().cloned());
            }
            layouts.push(InstallLayout {
                include,
                lib,
                cuda_major: cuda_major.or(layout.cuda_major),
                ..layout.clone()
            });
        }
    }
    layouts
}

/// The `layout-packages` folders of a Python prefix, newest Python first.
fn site_packages(context: &SearchContext, root: &Path) -> Vec<PathBuf> {
    let patterns: &[&str] = match context.target.os() {
        Os::Windows => &["Lib/site-packages", "Python3*/site-packages"],
        Os::Apple => &["lib/python3*/site-packages", "lib/python/site-packages"],
        Os::Elf => &[
            "lib/python3*/site-packages",
            "lib/python3*/dist-packages",
            "lib64/python3*/site-packages",
        ],
    };
    let mut dirs =
        patterns.iter().flat_map(|pattern| context.expand(root, pattern)).collect::<Vec<_>>();
    let mut seen = Vec::new();
    dirs.retain(|dir| {
        let real = context.host.real_path(dir);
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

fn wheels(context: &SearchContext, record: &Record, packages: &Path) -> Vec<InstallLayout> {
    let host = context.host;
    let nvidia = packages.join("nvidia");
    let mut layouts = Vec::new();
    if record.role.is_cuda() {
        let mut trees = context.expand(&nvidia, "cu*");
        trees.retain(|tree| wheel_tree_major(tree).is_some());
        if trees.is_empty() && !host.is_dir(&nvidia.join("cuda_runtime")) {
            // The name of a tree that is yet to be installed is not known, so its parent is watched.
            host.watch(&nvidia);
        }
        layouts.extend(trees.iter().map(|tree| prefix(context, record, tree)));
    }
    for dir in record.wheel_dirs.iter().map(|dir| packages.join(dir)).filter(|dir| host.is_dir(dir))
    {
        let include_with =
            record.wheel_includes.iter().map(|dir| packages.join(dir).join("include"));
        let (include_with, install) = (include_with.collect::<Vec<_>>(), host.real_path(&nvidia));
        layouts.push(InstallLayout { include_with, install, ..prefix(context, record, &dir) });
    }
    layouts
        .into_iter()
        .map(|layout| InstallLayout { packages: vec![packages.to_owned()], ..layout })
        .collect::<Vec<_>>()
}
