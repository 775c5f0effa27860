//! Splits bindgen's output into types and functions, and writes the `load` module from the latter.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use quote::{ToTokens, quote};
use syn::{FnArg, ForeignItem, ForeignItemFn, Item, ReturnType};

use crate::discover::run_time::SharedObject;
use crate::error::Error;
use crate::loader::load_record;

pub(super) struct Bindings {
    types: Vec<Item>,
    functions: Vec<ForeignItemFn>,
    /// Other names for functions: `cublasCreate` for `cublasCreate_v2`.
    aliases: BTreeMap<String, String>,
}

/// How the `load` module reaches the functions.
pub(super) enum Access<'a> {
    /// They are linked into the program anyway.
    Linked,
    /// Through these files. The layers of a `layered` library find each other's symbols globally.
    Loaded { name: &'a str, files: &'a [SharedObject], layered: bool },
}

impl Bindings {
    /// `aliases` may hold any macros that stand for one word; those that name a function are kept.
    pub(super) fn parse(
        source: &str,
        mut aliases: BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        let file = syn::parse_file(source)
            .map_err(|error| Error::caused_by("bindgen wrote invalid Rust", error))?;
        let (mut types, mut functions) = (Vec::new(), Vec::new());
        for item in file.items {
            match item {
                Item::ForeignMod(block) => {
                    functions.extend(block.items.into_iter().filter_map(|item| match item {
                        ForeignItem::Fn(function) => Some(function),
                        _ => None,
                    }))
                }
                other => types.push(other),
            }
        }
        let names: BTreeSet<String> =
            functions.iter().map(|function| function.sig.ident.to_string()).collect();
        aliases.retain(|alias, name| {
            names.contains(name)
                && !names.contains(alias)
                && syn::parse_str::<syn::Ident>(alias).is_ok()
        });
        Ok(Self { types, functions, aliases })
    }

    pub(super) fn types(&self) -> String {
        lines(&self.types)
    }

    pub(super) fn externs(&self) -> String {
        format!("unsafe extern \"C\" {{\n{}}}\n{}", lines(&self.functions), self.aliases(|_| true))
    }

    fn aliases(&self, exists: impl Fn(&str) -> bool) -> String {
        let each = self.aliases.iter().filter(|(_, name)| exists(name));
        each.map(|(alias, name)| format!("pub use self::{name} as {alias};\n")).collect()
    }

    /// The body of the `load` module: each function again, returning a `Result`.
    pub(super) fn table(&self, access: &Access) -> String {
        let mut text = String::new();
        // Rust cannot forward a variable number of arguments.
        let functions: Vec<_> =
            self.functions.iter().filter(|function| function.sig.variadic.is_none()).collect();
        match access {
            Access::Linked => {
                text.push_str("pub(crate) fn open() -> Result<(), Error> { Ok(()) }\n")
            }
            Access::Loaded { name, files, layered } => {
                let entries: String = files
                    .iter()
                    .enumerate()
                    .map(|(index, object)| entry(object, *layered && index + 1 < files.len()))
                    .collect();
                let _ = writeln!(
                    text,
                    "static LOADER: Loader<{}> = Loader::new({name:?}, &[{entries}], crate::abi::check);",
                    functions.len()
                );
                text.push_str("pub(crate) fn open() -> Result<(), Error> { LOADER.open() }\n");
            }
        }
        for (slot, function) in functions.iter().enumerate() {
            let _ = writeln!(text, "{}", wrapper(function, slot, access));
        }
        let names: BTreeSet<String> =
            functions.iter().map(|function| function.sig.ident.to_string()).collect();
        text + &self.aliases(|name| names.contains(name))
    }
}

fn lines(items: &[impl ToTokens]) -> String {
    items.iter().map(|item| format!("{}\n", item.to_token_stream())).collect()
}

fn entry(object: &SharedObject, global: bool) -> String {
    let (record, own) = (load_record(&object.soname, &object.path), object.owner.is_some());
    format!("File {{ record: {record:?}, planned: {own}, global: {global} }},")
}

fn wrapper(function: &ForeignItemFn, slot: usize, access: &Access) -> impl std::fmt::Display {
    let (name, inputs) = (&function.sig.ident, &function.sig.inputs);
    let typed = || {
        inputs
            .iter()
            .filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
    };
    let (names, types) = (typed().map(|typed| &typed.pat), typed().map(|typed| &typed.ty));
    let output = match &function.sig.output {
        ReturnType::Type(_, output) if !matches!(**output, syn::Type::Never(_)) => {
            output.to_token_stream()
        }
        _ => quote!(()),
    };
    let callee = match access {
        Access::Linked => quote!(super::linked::#name),
        Access::Loaded { .. } => {
            let symbol = symbol(function);
            quote!(LOADER.function::<unsafe extern "C" fn(#(#types),*) -> #output>(#slot, #symbol)?)
        }
    };
    quote!(#[inline] pub unsafe fn #name(#inputs) -> Result<#output, Error> { unsafe { Ok(#callee(#(#names),*)) } })
}

/// The name in the library, which bindgen puts in `link_name` where it differs from the Rust one.
fn symbol(function: &ForeignItemFn) -> String {
    let link_name = function.attrs.iter().find_map(|attribute| match &attribute.meta {
        syn::Meta::NameValue(pair) if pair.path.is_ident("link_name") => match &pair.value {
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value()),
            _ => None,
        },
        _ => None,
    });
    link_name.map_or_else(
        || function.sig.ident.to_string(),
        |name| name.trim_start_matches('\u{1}').to_owned(),
    )
}
