//! Says what a tree has, and what a build might look for in it and not find.
//!
//! Unless it has read the crates, rigup cannot know what the command will ask for, and the tool that
//! fails will not know the fix.

use rigup::catalog::{Archives, Library, Role};
use rigup::plan::{Found, Plan};
use rigup::text::list;

use super::Context;
use super::tree::Tree;

/// `searched` is the plan with the libraries that were looked for and not found.
pub(super) fn notes(context: &Context, tree: &Tree, searched: &Plan) -> Vec<String> {
    if context.additions.needed.is_some() {
        return needed(context)
            .into_iter()
            .chain(crate::flags::import_library_warning(context.plan))
            .collect();
    }
    let has_file = |found: &Found, name: &str| {
        context.install_of(found).is_none_or(|dir| tree.get(&format!("{dir}/lib/{name}")).is_some())
    };
    let lacks_archive = |found: &&Found| {
        let record = found.record();
        let mut names = record
            .binary
            .names
            .iter()
            .flat_map(|name| record.archive_names(&searched.target, name));
        found.is_linked()
            && !record.linking.never_static
            && !names.any(|name| has_file(found, &name))
    };
    let without_archive: Vec<&Found> = context.plan.found().filter(lacks_archive).collect();

    let install = crate::target::install_command();
    let mut notes = vec![summary(context.plan)];
    notes.extend(crate::flags::import_library_warning(context.plan));
    if let Some(toolkit) = context.plan.get(Library::CUDA) {
        notes.extend((!context.plan.has(Library::NVCC)).then(|| no_nvcc(toolkit)));
        let is_absent = |library: &Library| {
            let record = library.record();
            let is_part = record.role == Role::ToolkitPart && record.program.is_none();
            is_part && !has_file(toolkit, &searched.target.shared_name(record.binary.names[0]))
        };
        let absent = searched.missing().map(|(library, _)| library).filter(is_absent);
        let names = Vec::from_iter(absent.map(Library::name));
        if !names.is_empty() {
            let (any, all) = (list(&names, "or"), names.join(" "));
            notes.push(format!(
                "the toolkit has no {any}; if the build needs one, run `{install} {all}`"
            ));
        }
        let parts = without_archive.iter().filter(|found| found.record().role == Role::ToolkitPart);
        let names = Vec::from_iter(parts.map(|found| found.library().name()));
        if !names.is_empty() {
            let (any, all) = (list(&names, "or"), names.join(" "));
            notes.push(format!("there is no static {any}, and wheels have none; if the build needs one, `{install} --static {all}` takes them from conda-forge"));
        }
    }
    for found in without_archive {
        if let Archives::In(package, _) = found.record().packages.pip.archives {
            notes.push(format!(
                "{} has no static archives here, and a crate that wants them may fail or download its own; run `{install} --static {0}`, or install {package} with pip or conda",
                found.library()
            ));
        }
    }
    notes
}

fn summary(plan: &Plan) -> String {
    let is_main = |found: &&Found| {
        let role = found.record().role;
        !matches!(role, Role::ToolkitPart | Role::BesideToolkit) && found.is_linked()
    };
    match Vec::from_iter(plan.found().filter(is_main).map(describe)) {
        names if names.is_empty() => "no library was found; `rigup LIB` says why".to_owned(),
        names => format!("using {}", list(&names, "and")),
    }
}

/// Names the libraries that are asked for, if there are any.
fn needed(context: &Context) -> Option<String> {
    let needed = context.plan.found().filter(|found| context.additions.is_needed(found.library()));
    let names: Vec<String> = needed.map(describe).collect();
    (!names.is_empty()).then(|| format!("using {}", list(&names, "and")))
}

fn describe(found: &Found) -> String {
    match (found.details.runtime, found.version()) {
        (Some(runtime), _) => format!("{} ({})", found.library(), runtime.name()),
        (None, Some(version)) => format!("{} {version}", found.library()),
        (None, None) => found.library().to_string(),
    }
}

pub(super) fn no_nvcc(toolkit: &Found) -> String {
    let install = crate::target::install_command();
    let release = toolkit.version().map(rigup::Version::release);
    let [own, conda] = ["@", " cuda-version="]
        .map(|start| release.map(|release| format!("{start}{release}")).unwrap_or_default());
    format!(
        "this CUDA toolkit has no nvcc, and CUDA's wheels have one only from version 13 on; to get it, run `{install} cuda{own}` or `conda install -c conda-forge cuda-nvcc{conda}`"
    )
}
