//! Works out what libclang and bindgen are to be given for a crate's headers.

use std::path::Path;

use super::generate::{Job, Settings};
use super::{first_args, include_args, macro_args};
use crate::bindings::headers::{Headers, Selection};
use crate::cargo::directives;
use crate::catalog::Library;
use crate::error::Error;
use crate::host::Host;
use crate::host::target::Os;
use crate::plan::Plan;
use crate::text::file_name;

/// The key under which a crate tells its dependents its name, and the patterns of the files that it
/// has bound, with spaces between them.
const FILES_KEY: &str = "rigup_files";

pub(super) fn job(
    host: &Host,
    plan: &Plan,
    library: Library,
    headers: &Headers,
) -> Result<Job, Error> {
    let mut args = macro_args(plan);
    args.extend(headers.additions.defines.iter().map(|define| format!("-D{define}")));
    if !plan.target.is_native(host) {
        // Rust names the extensions of RISC-V in its triples, and clang does not.
        args.push(format!("--target={}", plan.target().replace("riscv64gc", "riscv64")));
    }
    args.extend(users_args(host, plan.target()));
    let first_args = first_args(host, plan)?;
    let mut search_args = include_args(plan)?;
    search_args
        .extend(headers.fallback_dirs.iter().flat_map(|dir| ["-idirafter".into(), dir.clone()]));
    // A clang that is installed knows the system's folders, such as those of Apple's SDK.
    let system_dirs =
        clang_sys::support::Clang::find(None, &args).and_then(|own| own.c_search_paths);
    for dir in system_dirs.into_iter().flatten() {
        search_args.extend(["-isystem".to_owned(), directives::path_text(&dir)?.to_owned()]);
    }
    let is_underscored = plan.target.os() == Os::Apple
        || plan.target.os() == Os::Windows && plan.target().starts_with('i');
    let details = plan.get(library).map(|found| found.details.clone()).unwrap_or_default();
    let settings = Settings {
        args,
        selection: selection(host, headers)?,
        prefix: details.symbol_prefix.unwrap_or_default(),
        suffix: details.symbol_suffix.unwrap_or_default(),
        symbol_prefix: if is_underscored { "_" } else { "" },
    };
    let source = headers.includes.iter().map(|name| format!("#include <{name}>\n")).collect();
    let include_dirs = plan.include_path().into_iter().collect();
    let scratch = directives::folder(host, "headers")?;
    Ok(Job { source, first_args, search_args, include_dirs, settings, scratch })
}

/// The arguments that bindgen takes from the environment.
fn users_args(host: &Host, target: &str) -> Vec<String> {
    let endings = [format!("_{target}"), format!("_{}", target.replace('-', "_")), String::new()];
    let value = endings.iter().find_map(|end| host.var(&format!("BINDGEN_EXTRA_CLANG_ARGS{end}")));
    let text = value.unwrap_or_default().to_string_lossy().into_owned();
    shlex::split(&text).unwrap_or_else(|| vec![text])
}

fn selection(host: &Host, headers: &Headers) -> Result<Selection, Error> {
    let mut selection = headers.selection.clone();
    if selection.files.is_empty() && selection.items.is_empty() {
        let names = headers.includes.iter().map(|name| file_name(Path::new(name)));
        selection.files = names.map(regex::escape).collect();
    }
    let ending = format!("_{}", FILES_KEY.to_ascii_uppercase());
    let variables = host.var_names().into_iter().filter(|name| name.ends_with(&ending));
    let offers = Vec::from_iter(variables.filter_map(|name| shlex::split(&host.cargo_var(&name)?)));
    for name in &headers.additions.types_from {
        let offer = offers.iter().find(|offer| offer.first() == Some(name));
        let offer = offer.ok_or_else(|| {
            Error::input(format!(
                "{name} is not a direct dependency with bindings and a `links` key"
            ))
        })?;
        selection.shared_files.extend_from_slice(&offer[1..]);
    }
    Ok(selection)
}

/// Lets dependents share the types of this crate.
pub(super) fn offer_types(host: &Host, selection: &Selection) -> Result<(), Error> {
    let name = host.cargo_var("CARGO_PKG_NAME").unwrap_or_default().replace('-', "_");
    let words = [&name].into_iter().chain(&selection.files).chain(&selection.shared_files);
    let value = shlex::try_join(words.map(String::as_str))
        .map_err(|error| Error::caused_by("a pattern of the build script is wrong", error))?;
    directives::emit("metadata", &format!("{FILES_KEY}={value}"))
}
