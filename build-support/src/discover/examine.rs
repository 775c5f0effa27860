//! Looks at one site, and says what copy of a library it holds.

use std::path::Path;

use crate::discover::macros;
use crate::loader::is_stub;
use crate::text::{self, digits, file_name, plain, show};

use super::binaries::{self, Component, Seen};
use super::headers::{self, Header};
use super::{Candidate, openmp};
use crate::catalog::{Record, Role, VersionIn};
use crate::discover::layouts::InstallLayout;
use crate::discover::roots::{SearchContext, SearchRoot};
use crate::{Library, Version};

pub(super) fn examine(
    context: &SearchContext,
    record: &'static Record,
    place: &SearchRoot,
    layout: &InstallLayout,
    symbols: &[String],
) -> Vec<Candidate> {
    let blank = |path: &Path| Candidate {
        priority: place.priority,
        origin: place.origin.clone(),
        root: layout.root.clone(),
        install: layout.install.clone(),
        path: path.to_owned(),
        cuda_major: layout.cuda_major,
        ..Candidate::default()
    };
    let names = layout.names.unwrap_or(record.libraries);
    let mut candidates: Vec<Candidate> = match (record.program, record.role) {
        (Some(name), _) => program(context, name, layout, blank).into_iter().collect::<Vec<_>>(),
        (None, Role::OpenMp) => names
            .chunks(1)
            .filter_map(|name| library(context, record, layout, name, blank))
            .collect::<Vec<_>>(),
        (None, _) => library(context, record, layout, names, blank).into_iter().collect::<Vec<_>>(),
    };
    for candidate in &mut candidates {
        read_wheel_names(context, record, layout, candidate);
        let paths = || candidate.include_dirs.iter().chain([&candidate.path, &candidate.root]);
        if paths().any(|path| plain(path).is_none()) {
            let fault = "Cargo cannot be given a path that has a control character or is not UTF-8";
            candidate.fault = Some(format!("{fault}; move it, or name a link to it"));
        }
        if candidate.fault.is_none() && !symbols.is_empty() {
            candidate.fault =
                binaries::check_symbols(context, &candidate.components, symbols).err();
        }
    }
    candidates
}

pub(super) const ONEDNN_SOURCE: &str = "RIGUP_ONEDNN_SOURCE";

/// oneDNN's source tree, whose version is in its `CMakeLists.txt`.
pub(super) fn source_tree(context: &SearchContext, tree: &Path) -> Candidate {
    let project =
        context.host.read_text(&tree.join("CMakeLists.txt"), 64 << 10).unwrap_or_default();
    let is_tree = !project.is_empty()
        && context.host.is_file(&tree.join("include/oneapi/dnnl/dnnl.h"))
        && plain(tree).is_some();
    Candidate {
        origin: ONEDNN_SOURCE.to_owned(),
        root: tree.to_owned(),
        path: tree.to_owned(),
        version: project
            .split_once("set(PROJECT_VERSION")
            .and_then(|(_, rest)| Version::find_in(rest)),
        is_source: true,
        runtime: super::Runtime { takes_any: true, ..Default::default() },
        fault: (!is_tree).then(|| {
            "it lacks the CMakeLists.txt and include/oneapi/dnnl of oneDNN 2 or 3".to_owned()
        }),
        ..Candidate::default()
    }
}

fn program(
    context: &SearchContext,
    name: &str,
    layout: &InstallLayout,
    blank: impl Fn(&Path) -> Candidate,
) -> Option<Candidate> {
    let host = context.host;
    let usual =
        || layout.root.join("bin").join(crate::host::target::Target::host(host).program_name(name));
    let path = context.working_nvcc(&layout.file.clone().unwrap_or_else(usual));
    if !host.exists(&path) {
        return None;
    }
    let answer = host
        .file_len(&path)
        .map_err(|error| error.to_string())
        .and_then(|_| host.run(&path, &["--version"]).map_err(|error| error.to_string()));
    let version = answer.and_then(|answer| {
        // "Cuda compilation tools, release 13.0, V13.0.88"
        let release =
            answer.split_once("release ").map(|(_, rest)| rest.lines().next().unwrap_or(rest));
        let full = release.and_then(|line| Version::find_in(line.split_once(", V")?.1));
        full.or_else(|| Version::find_in(release?))
            .ok_or("its --version names no release".to_owned())
    });
    Some(Candidate {
        cuda_major: version.as_ref().ok().map(|version| version.major()),
        version: version.as_ref().ok().copied(),
        fault: version.err(),
        ..blank(&path)
    })
}

fn library(
    context: &SearchContext,
    record: &'static Record,
    layout: &InstallLayout,
    names: &'static [&'static str],
    blank: impl Fn(&Path) -> Candidate,
) -> Option<Candidate> {
    let header = headers::find(context, record, layout);
    let written = header.as_ref().and_then(|header| header.version);
    let major = written.filter(|_| record.soname_is_major).map(Version::major);
    let seen = binaries::find(context, record, layout, names, major);
    // `cblas.h` and `omp.h` belong to many libraries, so alone they are no sign of this one.
    let shared_header = matches!(record.role, Role::OpenMp) || record.headers.contains(&"cblas.h");
    let mut candidate = match (&seen, &header) {
        (Seen::Usable(component), _) => blank(component.path()),
        (Seen::Unusable(path, _), _) => blank(path),
        (Seen::Nothing, Some(header)) if !shared_header => {
            await_library(context, layout, names, major);
            blank(&header.path)
        }
        (Seen::Nothing, _) => return None,
    };
    candidate.fault = fault(context, record, names, &seen, header.as_ref());
    candidate.version = written;
    if let Some(header) = header.filter(|header| header.fault.is_none()) {
        (candidate.include_dirs, candidate.lacks, candidate.ilp64) =
            (header.dirs, header.lacks, header.ilp64);
    }
    if let Seen::Usable(main) = seen {
        describe(context, record, main, &mut candidate);
    }
    if record.role == Role::OpenMp && candidate.include_dirs.is_empty() {
        // Code for a runtime that came without a header is compiled with the C compiler's.
        candidate.include_dirs.extend(context.compiler_dirs().and_then(|own| own.include.clone()));
    }
    if record.role == Role::Toolkit {
        candidate.cuda_major = candidate.version.map(Version::major).or(candidate.cuda_major);
        let wanted = Library::all().flat_map(|library| library.record().wanted_includes);
        let is_here = |header: &&str| {
            candidate.include_dirs.iter().any(|dir| context.host.is_file(&dir.join(header)))
        };
        candidate.offers = wanted.map(|wanted| wanted.0).filter(is_here).collect::<Vec<_>>();
    }
    Some(candidate)
}

/// Has the build run again when the library arrives beside headers that are there already.
fn await_library(
    context: &SearchContext,
    layout: &InstallLayout,
    names: &[&str],
    major: Option<u32>,
) {
    let Some(plain) = usual_file(context, names) else { return };
    let numbered = major.into_iter().chain(0..4).map(|number| format!("{plain}.{number}"));
    for name in numbered.chain([plain.clone()]) {
        layout.lib.iter().for_each(|dir| context.host.watch_for(&dir.join(&name)));
    }
}

/// Variants of a library add to its name, so the shortest is the usual one.
fn usual_file(context: &SearchContext, names: &[&str]) -> Option<String> {
    names.iter().min_by_key(|name| name.len()).map(|name| context.target.shared_name(name))
}

fn fault(
    context: &SearchContext,
    record: &Record,
    names: &[&str],
    seen: &Seen,
    header: Option<&Header>,
) -> Option<String> {
    match (seen, header) {
        (Seen::Unusable(_, reason), _) => Some(reason.clone()),
        (Seen::Nothing, _) if !names.is_empty() => {
            usual_file(context, names).map(|file| format!("no {file} with it"))
        }
        _ if record.role == Role::OpenMp => None,
        (_, Some(header)) => header.fault.clone(),
        (_, None) => {
            let header = record.headers.first()?;
            Some(format!("no {header} with it, so it is loadable but not buildable"))
        }
    }
}

/// Adds what the library's own file, and those beside it, say.
fn describe(
    context: &SearchContext,
    record: &'static Record,
    main: Component,
    candidate: &mut Candidate,
) {
    let dir = main.path().parent().unwrap_or(main.path()).to_owned();
    candidate.stub = is_stub(context.host, main.path());
    let in_name = main.shared.as_ref().and_then(|shared| version_in_name(&shared.real));
    let from_name = record.version.iter().any(|source| matches!(source, VersionIn::FileName));
    // GCC's runtime has no version in its header, so a header that gives one is another runtime's.
    if from_name && (candidate.version.is_none() || main.name == "gomp") {
        candidate.version = in_name;
    }
    if let Some(shared) = &main.shared {
        let own =
            (record.soname_is_major && record.role == Role::ToolkitPart).then_some(&shared.soname);
        let cuda =
            ["libcudart.so", "libcublas.so", "libcublasLt.so", "libnvrtc.so", "libnvJitLink.so"];
        let mut names = own.into_iter().chain(&shared.needed);
        let named = names.find(|name| cuda.iter().any(|prefix| name.starts_with(prefix)));
        let named = named.and_then(|name| version_in_name(Path::new(name))).map(Version::major);
        candidate.cuda_major = named.or(candidate.cuda_major);
        if !record.role.is_cuda() {
            candidate.runtime = openmp::needed_by(context, shared);
        }
    }
    if record.name == Library::ONEDNN.name() && main.shared.is_none() {
        let config =
            candidate.include_dirs.first().map(|dir| dir.join("oneapi/dnnl/dnnl_config.h"));
        let config = config
            .and_then(|file| context.host.read_text(&file, 64 << 10).ok())
            .unwrap_or_default();
        candidate.runtime.takes_any =
            macros::text(&config, "DNNL_CPU_THREADING_RUNTIME") == Some("DNNL_RUNTIME_OMP");
    }
    if record.name == Library::MKL.name() {
        candidate.runtime = openmp::beside_mkl(context, &dir, &candidate.root, candidate.version);
    }
    let others = record.companions.iter().chain(record.layers);
    let others = others.filter_map(|name| {
        binaries::beside(context, &dir, name, &main, record.layers.contains(name))
    });
    let others = others.collect::<Vec<_>>();
    candidate.components = std::iter::once(main).chain(others).collect::<Vec<_>>();
}

/// 13.1 for `libcublas.so.13.1` and `libcublas.13.1.dylib`.
fn version_in_name(path: &Path) -> Option<Version> {
    let (_, rest) = file_name(path).split_once('.')?;
    Version::from_parts(rest.split('.').filter_map(digits))
}

/// Learns the CUDA major version from a folder such as `nvidia_cusparselt_cu12-0.8.1.dist-info`.
/// An upgrade renames that folder, so watching it catches files that uv links in with old dates.
fn read_wheel_names(
    context: &SearchContext,
    record: &Record,
    layout: &InstallLayout,
    candidate: &mut Candidate,
) {
    let Some(prefix) = record.wheel_name else { return };
    let mut majors = Vec::new();
    for packages in &layout.packages {
        for name in context.host.list_from(packages, prefix) {
            let Some((package, version)) =
                name.strip_suffix(".dist-info").and_then(|name| name.split_once('-'))
            else {
                continue;
            };
            context.host.watch(&packages.join(&name).join("RECORD"));
            let same_release = match (Version::find_in(version), candidate.version) {
                (Some(wheel), Some(files)) => wheel.release() == files.release(),
                _ => true,
            };
            let major =
                package[prefix.len().min(package.len())..].strip_prefix("_cu").and_then(digits);
            if let Some(major) =
                major.filter(|_| same_release && candidate.path.starts_with(packages))
            {
                text::push_new(&mut majors, major);
            }
        }
    }
    match majors[..] {
        [major] => candidate.cuda_major = candidate.cuda_major.or(Some(major)),
        [a, b, ..] if candidate.cuda_major.is_none() => {
            let dir = show(&candidate.root);
            candidate.fault = Some(format!(
                "wheels for CUDA {a} and {b} both wrote to {dir}; reinstall one alone"
            ));
        }
        _ => {}
    }
}
