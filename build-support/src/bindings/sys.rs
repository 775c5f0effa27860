//! The build script that the `rigup-NAME-sys` crates share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::cargo::directives;
use crate::host::Host;
use bindgen::callbacks::{ItemInfo, ParseCallbacks, Token, TokenKind};

use super::table::{Access, Bindings};
use crate::cargo::{link, metadata};
use crate::catalog::Library;
use crate::catalog::Role;
use crate::config::LinkMode;
use crate::error::Error;
use crate::plan::Found;
use crate::plan::Plan;

/// What differs between the -sys crates.
pub struct Spec {
    /// The crate's library.
    pub library: Library,
    /// More libraries whose functions it binds.
    pub with: &'static [Library],
    /// Whether Cargo was asked for this very crate, as `--workspace` does, and not for a dependent.
    pub primary: bool,
    /// Adds the headers and says what to bind. It may compile C code as well.
    pub configure: fn(&Plan, bindgen::Builder) -> Result<bindgen::Builder, Error>,
    /// A pattern for the enums that are status codes. They become newtypes, and other enums integers.
    pub statuses: &'static str,
}

/// The whole build script of a -sys crate.
pub fn build_sys_crate(spec: &Spec) {
    let host = Host::real();
    if let Err(error) = try_build(&host, spec) {
        error.exit();
    }
}

fn try_build(host: &Host, spec: &Spec) -> Result<(), Error> {
    let mut plan = metadata::inherited(host)?;
    if spec.library.record().source_tree.is_some() {
        plan = crate::tools::onednn::build_from_source(host, plan)?;
    }
    let on_docs_rs = host.is_docs_rs();
    let has_feature = |name: &str| host.cargo_var(&format!("CARGO_FEATURE_{name}")).is_some();
    directives::emit("rustc-check-cfg", "cfg(bound, has_table, opens_library)")?;
    let has_table = ["LOAD", "IF_FOUND", "OPT_IN"].into_iter().any(has_feature);
    if has_table {
        directives::emit("rustc-cfg", "has_table")?;
    }
    metadata::pass_on(&plan)?;

    let mut is_required = has_feature("LINK") || has_feature("LOAD");
    let libraries = [&[spec.library], spec.with].concat();
    let bindings = match libraries.iter().find(|&&library| !plan.has(library)) {
        Some(&library) => {
            let missing = plan.why_missing(library);
            is_required |= missing.is_some_and(|missing| missing.required.is_some());
            let report = missing.map_or_else(
                || format!("{library} is missing: no feature asks for it"),
                |missing| plan.report(missing),
            );
            Err(Error::missing(report))
        }
        None => generate(&plan, spec),
    };
    let source = match bindings {
        Ok(bindings) => bind(host, &plan, &libraries, &bindings, has_feature("LINK"), has_table)?,
        Err(error) if is_required && !on_docs_rs && !spec.primary => return Err(error),
        Err(error) => {
            let report = error.to_string();
            let reason = report.lines().next().unwrap_or_default();
            if plan.has(spec.library) || is_required && !on_docs_rs {
                directives::warn(&format!(
                    "built without bindings: {}",
                    report.replace("\n ", ";")
                ));
            }
            directives::emit("metadata", &format!("missing={}", crate::text::one_line(reason)))?;
            let open = format!(
                "pub(crate) fn open() -> Result<(), Error> {{ Err(Error::unbound({reason:?})) }}"
            );
            if has_table { table_module(&open) } else { String::new() }
        }
    };
    directives::write(&directives::out_dir(host)?.join("bindings.rs"), source)?;
    crate::cargo::watch::watch(host)
}

fn generate(plan: &Plan, spec: &Spec) -> Result<Bindings, Error> {
    let details = plan.get(spec.library).map(|found| found.details.clone()).unwrap_or_default();
    let names = Names {
        prefix: details.symbol_prefix.unwrap_or_default(),
        suffix: details.symbol_suffix.unwrap_or_default(),
        aliases: Arc::default(),
    };
    let aliases = names.aliases.clone();
    let builder = plan
        .bindgen()?
        .parse_callbacks(Box::new(names))
        .newtype_global_enum(spec.statuses)
        .prepend_enum_name(false)
        // A short prefix means fewer tokens, and in an unoptimised build script each token is slow.
        .ctypes_prefix("ctypes")
        .raw_line("use ::std::ffi as ctypes;")
        .derive_default(true)
        .generate_comments(false)
        .layout_tests(false)
        .rust_edition(bindgen::RustEdition::Edition2024)
        .formatter(bindgen::Formatter::None);
    let generated = (spec.configure)(plan, builder)?.generate();
    let source = generated.map_err(|error| {
        Error::caused_by(format!("cannot read the headers of {}", spec.library), error)
    })?;
    let aliases = aliases.lock().map(|aliases| aliases.clone()).unwrap_or_default();
    Bindings::parse(&source.to_string(), aliases)
}

/// Links if need be, tells dependents what was bound, and returns the Rust source.
fn bind(
    host: &Host,
    plan: &Plan,
    libraries: &[Library],
    bindings: &Bindings,
    link_feature: bool,
    has_table: bool,
) -> Result<String, Error> {
    let all = plan.with_needs(libraries);
    let own = || all.iter().copied().filter(|found| libraries.contains(&found.library));
    // An archive cannot be opened later, and headers alone leave nothing to open.
    let is_linked =
        link_feature || own().all(|found| found.link == LinkMode::Static || found.files.is_empty());
    let mut source = bindings.types();
    let table = if is_linked {
        link::link(host, plan, libraries)?;
        source += &format!("mod linked {{ use super::*;\n{}}}\n", bindings.externs());
        source += if link_feature { "pub use linked::*;\n" } else { "" };
        bindings.table(&Access::Linked)
    } else if !has_table {
        String::new()
    } else {
        directives::emit("rustc-cfg", "opens_library")?;
        let mut files = plan.run_time_files(libraries)?.objects;
        // CUDA's libraries have its runtime built in, and need the toolkit only for its headers.
        let is_needless =
            |owner: Library| owner.record().role == Role::Toolkit && !libraries.contains(&owner);
        files.retain(|object| !object.owner.is_some_and(is_needless));
        let layered = all.iter().any(|found| !found.library.record().layers.is_empty());
        bindings.table(&Access::Loaded { name: libraries[0].name(), files: &files, layered })
    };
    if has_table {
        source += &table_module(&table);
    }
    if let Some(found) = own().find(|found| found.library == libraries[0]) {
        describe(found, &all)?;
    }
    Ok(source)
}

fn table_module(body: &str) -> String {
    format!(
        "pub(crate) mod table {{ use super::*; use rigup_plan::load::{{Error, File, Loader}};\n{body}\n}}\n"
    )
}

fn describe(found: &Found, with_needs: &[&Found]) -> Result<(), Error> {
    let version = found.version.unwrap_or(crate::version::Version::new(0, 0, 0));
    let dirs = with_needs.iter().rev().flat_map(|found| &found.include_dirs);
    let include = std::env::join_paths(dirs).map_err(|error| {
        Error::input(format!("cannot list the include folders of {}: {error}", found.library))
    })?;
    directives::emit("rustc-cfg", "bound")?;
    directives::emit("rustc-env", &format!("RIGUP_BOUND_VERSION={version}"))?;
    directives::emit("metadata", &format!("version={version}"))?;
    directives::emit("metadata", &format!("include={}", include.to_string_lossy()))?;
    directives::emit_path("metadata", "root=", &found.root)?;
    found
        .details()
        .try_for_each(|(key, value)| directives::emit("metadata", &format!("{key}={value}")))
}

/// Gives functions their usual C names: without a vendor's prefix, and under their macros too.
#[derive(Debug)]
struct Names {
    prefix: String,
    suffix: String,
    aliases: Arc<Mutex<BTreeMap<String, String>>>,
}

impl ParseCallbacks for Names {
    fn item_name(&self, item: ItemInfo) -> Option<String> {
        let name = item.name.strip_prefix(&self.prefix).unwrap_or(item.name);
        let name = name.strip_suffix(&self.suffix).unwrap_or(name);
        (name != item.name).then(|| name.to_owned())
    }

    fn modify_macro(&self, name: &str, tokens: &mut Vec<Token>) {
        if let ([_, word], Ok(mut aliases)) = (&tokens[..], self.aliases.lock())
            && word.kind == TokenKind::Identifier
        {
            aliases.insert(name.to_owned(), String::from_utf8_lossy(&word.raw).into_owned());
        }
    }
}
