//! Adds to a bundle what is no library: the project's files, ROCm's kernels, headers for NVRTC, and variables that lead to them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use path_clean::PathClean;
use rigup::host::Host;
use rigup::host::project::MANIFEST_FILE;
use rigup::tools::headers::own_headers;
use rigup::{Library, Plan};

use super::Options;
use super::contents::{Contents, Item, LIB, ROOT_MARK};
use super::context::Context;
use super::opened::Strings;
use crate::error::{Advice, usage};
use crate::loader::names::{data_folder, find_data_folder};
use crate::template::{Placeholder, Template};

/// Adds the files that `[bundle]` lists, each under the path that it has in the project.
pub(super) fn add_files(
    contents: &mut Contents,
    context: &Context,
    options: &Options,
) -> Result<()> {
    for file in &context.shipping.files {
        let source = context.root.as_deref().unwrap_or(Path::new("")).join(file);
        let outcome = add_tree(contents, &file.clean(), &source, options);
        outcome
            .help(&format!("correct `files` under [bundle] in {MANIFEST_FILE}"))
            .blame_input()?;
    }
    Ok(())
}

/// Adds the folder that the library `name` in `file` reads while it runs, if it has one.
pub(super) fn add_library_data(
    contents: &mut Contents,
    name: &str,
    file: &Path,
    options: &Options,
) -> Result<()> {
    let Some(folder) = data_folder(name) else { return Ok(()) };
    let source = find_data_folder(file)
        .with_context(|| {
            format!(
                "{} has no folder `{folder}` beside it, from which it reads its kernels",
                file.display()
            )
        })
        .help("install the library whole")?;
    add_tree(contents, &Path::new(LIB).join(folder), &source, options)
}

/// Adds a file, or a folder with all that it holds.
fn add_tree(contents: &mut Contents, name: &Path, source: &Path, options: &Options) -> Result<()> {
    let mut is_empty = true;
    for entry in walkdir::WalkDir::new(source).follow_links(true) {
        let entry = entry?;
        let name = name.join(entry.path().strip_prefix(source)?).clean();
        if entry.file_type().is_dir() {
            continue;
        }
        ensure!(entry.file_type().is_file(), "{} is not a file", entry.path().display());
        is_empty = false;
        if options.exclude.iter().any(|folder| name.starts_with(folder)) {
            contents.excluded.insert(name.to_string_lossy().into_owned(), false);
        } else {
            contents.add_file(name, entry.path())?;
        }
    }
    ensure!(!is_empty, "{} holds no file, and a bundle has no empty folders", source.display());
    Ok(())
}

/// Adds the variables that the binaries with these `strings` read, and what those variables lead to.
pub(super) fn add_variables(
    contents: &mut Contents,
    context: &Context,
    options: &Options,
    plan: &Plan,
    strings: &[Strings],
) -> Result<()> {
    let is_named = |name: &str| strings.iter().any(|own| own.has(name));
    let mut variables: BTreeMap<String, Template> = context.variables.clone();
    let of_builds = context.build_variables.iter().filter(|(name, _)| is_named(&name.0));
    variables.extend(of_builds.map(|(name, value)| (name.0.clone(), value.clone())));
    // NVRTC has none of the toolkit's headers, and a program that gives it those takes their folder from a variable.
    if contents.has_required("libnvrtc.") {
        let pins = Library::CUDA.record().places.pins;
        let mut named: Vec<&str> = pins.iter().copied().filter(|name| is_named(name)).collect();
        if named.is_empty() && is_named("#include <cuda") {
            named.extend(&pins[..2]);
            contents.warnings.insert("the program gives NVRTC sources that include CUDA's headers, and reads no variable that says where those are; have it read CUDA_HOME".to_owned());
        }
        for name in named {
            variables.entry(name.to_owned()).or_insert("${cuda}".to_owned().try_into()?);
        }
    }
    for (name, setting) in &context.shipping.env {
        variables.remove(&name.0);
        variables.extend(setting.0.clone().map(|value| (name.0.clone(), value)));
    }
    for (name, template) in variables {
        let value = add_targets(contents, context, options, plan, &template)
            .and_then(|()| {
                template
                    .fill(|placeholder| value_of(placeholder, plan))
                    .context("it refers to something that this build does not have")
            })
            .with_context(|| format!("the program reads {name}, and the bundle cannot supply it"))
            .help(&format!(
                "if it can do without, put `env.{name} = false` under [bundle] in {MANIFEST_FILE}"
            ))?;
        contents.variables.insert(name, value.to_string_lossy().into_owned());
    }
    Ok(())
}

/// The folder of a bundle that stands for `placeholder`, if that is a folder.
fn folder_of(placeholder: Placeholder) -> Option<PathBuf> {
    Some(match placeholder {
        Placeholder::Root(library) => library.name().into(),
        Placeholder::IncludeDir(library) => Path::new(library.name()).join("include"),
        Placeholder::LibDir(_) => LIB.into(),
        Placeholder::Pypi => "pypi".into(),
        Placeholder::Conda => "conda".into(),
        Placeholder::Project => PathBuf::new(),
        _ => return None,
    })
}

fn value_of(placeholder: Placeholder, plan: &Plan) -> Option<OsString> {
    Some(match placeholder {
        Placeholder::Major(library) => plan.get(library)?.version()?.major().to_string().into(),
        Placeholder::Minor(library) => plan.get(library)?.version()?.minor().to_string().into(),
        Placeholder::Variable(name) => std::env::var_os(name)?,
        _ => format!("{ROOT_MARK}/{}", folder_of(placeholder)?.display())
            .trim_end_matches('/')
            .into(),
    })
}

/// Adds the files that the placeholders of `template` lead to.
fn add_targets(
    contents: &mut Contents,
    context: &Context,
    options: &Options,
    plan: &Plan,
    template: &Template,
) -> Result<()> {
    for (placeholder, text) in template.placeholders() {
        let Some(folder) = folder_of(placeholder) else { continue };
        // The value may be a list of paths.
        let rest =
            Path::new(text.split(':').next().unwrap_or(text).trim_start_matches('/')).clean();
        let base = match placeholder {
            Placeholder::Root(library) | Placeholder::IncludeDir(library) => {
                add_headers(contents, options, plan, library)?;
                continue;
            }
            Placeholder::Pypi => context.packages.site_packages.as_ref(),
            Placeholder::Conda => context.packages.conda.as_ref(),
            Placeholder::Project if rest != Path::new(".") => context.root.as_ref(),
            _ => continue,
        };
        if rest == Path::new(".") || rest.starts_with("..") {
            return Err(usage!(
                "it has to name a file or a folder within the packages or the project"
            ));
        }
        add_tree(
            contents,
            &folder.join(&rest),
            &base.context("no such packages are installed")?.join(&rest),
            options,
        )?;
    }
    Ok(())
}

/// Gives `library` a folder as its installer would, with its headers and a link to the libraries.
fn add_headers(
    contents: &mut Contents,
    options: &Options,
    plan: &Plan,
    library: Library,
) -> Result<()> {
    let found = plan.get(library).with_context(|| {
        format!("no copy of {library} was found; `rigup explain {library}` says why")
    })?;
    let root = Path::new(library.name());
    for (name, source) in own_headers(&Host::real(), found) {
        // An include folder inside another, such as `cccl`, comes with that one.
        let is_nested = found
            .include_dirs()
            .iter()
            .any(|dir| source.parent().and_then(Path::parent) == Some(dir));
        if !is_nested || name.contains('/') {
            add_tree(contents, &root.join("include").join(name), &source, options)?;
        }
    }
    contents.items.insert(root.join(LIB), Item::Alias(format!("../{LIB}")));
    Ok(())
}
