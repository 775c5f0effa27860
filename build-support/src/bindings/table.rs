//! Writes a crate's functions: as declarations to link, and as the `load` module.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::host::loader::load_record;

/// Generated code names the loader's types in full, since a C header may have types of the same names.
const LOAD: &str = "::rigup_plan::load";

/// A function that the headers declare and do not define. Its types are spelled in C or in Rust.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Function {
    pub(super) name: String,
    /// Its name in the library.
    pub(super) symbol: String,
    /// `None` if it returns nothing.
    pub(super) output: Option<String>,
    /// The name of each parameter, which may be empty, and its type.
    pub(super) parameters: Vec<(String, String)>,
    pub(super) is_variadic: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Bindings {
    /// The Rust source of the types and constants, with one item on each line.
    pub(crate) types: String,
    pub(super) functions: Vec<Function>,
    /// Other names for functions: `cublasCreate` for `cublasCreate_v2`.
    pub(super) aliases: BTreeMap<String, String>,
}

/// How the `load` module reaches the functions.
pub(crate) enum Access<'a> {
    /// They are linked into the program anyway.
    Linked,
    /// Through these files, or else through any one of `others`.
    Loaded { name: &'a str, files: &'a [File], others: &'a [String] },
    /// They only return an error with this reason.
    Refused(&'a str),
}

/// A shared library that the `load` module opens.
#[derive(Clone)]
pub(crate) struct File {
    pub(crate) soname: String,
    /// Where the build found it, or else its SONAME.
    pub(crate) path: PathBuf,
    /// This is false if it is only a dependency of a library of the plan.
    pub(crate) is_planned: bool,
    /// The files after it need its symbols.
    pub(crate) is_global: bool,
}

impl File {
    /// A file that the dynamic loader is to look for.
    pub(crate) fn by_name(soname: &str) -> Self {
        Self { soname: soname.to_owned(), path: soname.into(), is_planned: true, is_global: false }
    }
}

impl Bindings {
    pub(crate) fn externs(&self) -> String {
        let declarations = String::from_iter(self.functions.iter().map(declaration));
        format!("unsafe extern \"C\" {{\n{declarations}}}\n{}", self.aliases())
    }

    fn aliases(&self) -> String {
        let each = self.aliases.iter();
        each.map(|(alias, name)| format!("pub use self::{name} as {alias};\n")).collect()
    }

    /// The body of the `load` module: each function again, returning a `Result`.
    pub(crate) fn table(&self, access: &Access) -> String {
        let functions = &self.functions;
        let mut text = match access {
            Access::Linked => opener("Ok(())"),
            Access::Refused(reason) => refusal(reason),
            Access::Loaded { name, files, others } => format!(
                "static LOADER: {LOAD}::Loader<{}> = {LOAD}::Loader::new({name:?}, &[{}], &[{}], crate::CHECK);\n{}",
                functions.len(),
                files.iter().map(entry).collect::<String>(),
                others.iter().map(|soname| entry(&File::by_name(soname))).collect::<String>(),
                opener("LOADER.open()")
            ),
        };
        text.extend(functions.iter().enumerate().map(|(slot, own)| wrapper(own, slot, access)));
        text + &self.aliases()
    }
}

/// What the `load` module begins with if it cannot reach the library.
pub(crate) fn refusal(reason: &str) -> String {
    format!(
        "fn rigup_refuse<F>() -> ::std::result::Result<F, {LOAD}::Error> {{ Err({LOAD}::Error::unbound({reason:?})) }}\n{}",
        opener("rigup_refuse()")
    )
}

/// The function behind `load::open`.
fn opener(body: &str) -> String {
    format!("pub(crate) fn rigup_open() -> ::std::result::Result<(), {LOAD}::Error> {{ {body} }}\n")
}

fn entry(File { soname, path, is_planned, is_global }: &File) -> String {
    let record = load_record(soname, path);
    format!("{LOAD}::File {{ record: {record:?}, planned: {is_planned}, global: {is_global} }},")
}

fn parameters(function: &Function) -> String {
    function.parameters.iter().map(|(name, own)| format!("{name}: {own}, ")).collect()
}

fn declaration(function: &Function) -> String {
    let Function { name, symbol, .. } = function;
    let link_name =
        if name == symbol { String::new() } else { format!("#[link_name = {symbol:?}] ") };
    let more = if function.is_variadic { "..." } else { "" };
    let output = function.output.as_ref().map(|own| format!(" -> {own}")).unwrap_or_default();
    format!("{link_name}pub fn {name}({}{more}){output};\n", parameters(function))
}

fn wrapper(function: &Function, slot: usize, access: &Access) -> String {
    let (Function { name, symbol, .. }, parameters) = (function, parameters(function));
    let arguments =
        String::from_iter(function.parameters.iter().flat_map(|(name, _)| [name, ", "]));
    let output = function.output.as_deref().unwrap_or("()");
    let more = if function.is_variadic { "..." } else { "" };
    let pointer = format!("unsafe extern \"C\" fn({parameters}{more}) -> {output}");
    let callee = match access {
        Access::Linked => format!("super::linked::{name}"),
        Access::Loaded { .. } => format!("LOADER.function::<{pointer}>({slot}, {symbol:?})?"),
        Access::Refused(_) => format!("rigup_refuse::<{pointer}>()?"),
    };
    if function.is_variadic {
        // Rust cannot forward a variable number of arguments, so the caller gets the function itself.
        return format!(
            "#[inline] pub fn {name}() -> ::std::result::Result<{pointer}, {LOAD}::Error> {{ unsafe {{ Ok({callee}) }} }}\n"
        );
    }
    format!(
        "#[inline] pub unsafe fn {name}({parameters}) -> ::std::result::Result<{output}, {LOAD}::Error> {{ unsafe {{ Ok({callee}({arguments})) }} }}\n"
    )
}
