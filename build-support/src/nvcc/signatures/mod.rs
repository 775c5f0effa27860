//! Generates the `signature!` macro, through which Rust checks the arguments of a launch.
//!
//! It is a macro so that a crate also type-checks when nothing was compiled, and no kernel is known.
//! It cannot know the module that it is included in, so it names only types that have a full path.

mod declared;
mod fields;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use super::Kernels;
use super::constants::{Content, Product};
use crate::cargo::directives;
use crate::text::list;
use declared::{Declared, Kernel};
use types::{Layout, Types};

/// What a build script has asked for.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub(super) is_on: bool,
    with_cudarc: bool,
    /// The Rust type for each C++ type that the script has named.
    rust_types: BTreeMap<String, String>,
    /// The Rust name of a field, by the name of its C++ struct and its own.
    rust_fields: BTreeMap<(String, String), String>,
    /// The C++ structs whose fields are not checked.
    opaque_types: BTreeSet<String>,
}

impl Kernels {
    /// Adds the macro `signature!` to the generated file, so that a launch with arguments of the
    /// wrong types does not compile.
    ///
    /// ```no_run
    /// rigup::Kernels::new().dir("cuda").signatures().fatbin("kernels.rs");
    /// ```
    ///
    /// For an `extern "C" __global__` function `scale` in `ops.cu`, `signature!(OPS::scale)` gives
    /// the function's name and the types of its parameters. Pass that value to
    /// `rigup_kernels::TypedKernel`. For an instance of a template, write
    /// `signature!(OPS::scale<float, 4>)`. Signatures work with `fatbin`, `cubin` and `ptx`, and
    /// `archive` fails if you ask for them.
    pub fn signatures(mut self) -> Self {
        self.signatures.is_on = true;
        self
    }

    /// Does the same as [`signatures`](Self::signatures), and also generates the type
    /// `TypedFunction`, which launches a kernel through cudarc. Your crate must depend on cudarc.
    pub fn cudarc_signatures(mut self) -> Self {
        self.signatures.with_cudarc = true;
        self.signatures()
    }

    /// Sets the Rust type that stands for a C++ type in signatures, as in
    /// `rust_type("ns::Block", "crate::Block")`.
    ///
    /// By default, a pointer to a struct becomes a pointer to `c_void`, and a struct that is passed
    /// by value is the Rust type of the same name that is in scope where you call `signature!`. A
    /// Rust struct must have the fields of the C++ one, at the same offsets.
    pub fn rust_type(mut self, cpp_name: &str, rust_path: &str) -> Self {
        self.signatures.rust_types.insert(types::normalize(cpp_name), rust_path.to_owned());
        self
    }

    /// Sets the name that a field of a C++ struct has in its Rust type, as in
    /// `rust_field("ns::Block", "numRows", "rows")`. That holds wherever the struct is used.
    pub fn rust_field(mut self, cpp_name: &str, cpp_field: &str, rust_field: &str) -> Self {
        let key = (types::normalize(cpp_name), cpp_field.to_owned());
        self.signatures.rust_fields.insert(key, rust_field.to_owned());
        self
    }

    /// Turns off the check of a C++ struct's fields. Passed by value, the struct then accepts any Rust
    /// type of the same size and alignment, unless [`rust_type`](Self::rust_type) names one.
    pub fn opaque_type(mut self, cpp_name: &str) -> Self {
        self.signatures.opaque_types.insert(types::normalize(cpp_name));
        self
    }
}

/// An error lists at most this many of a source's kernels.
const MOST_NAMES: usize = 40;

/// The Rust source that goes after the constants of `products`.
pub(super) fn generate(settings: &Settings, products: &[Product]) -> String {
    if !settings.is_on {
        return String::new();
    }
    let mut arms = String::new();
    let mut unused: BTreeSet<&String> =
        settings.rust_types.keys().chain(&settings.opaque_types).collect();
    unused.extend(settings.rust_fields.keys().map(|(name, _)| name));
    for Product { name: source, content, .. } in products {
        let Content::Compiled(_, outcome) = content else {
            unused.clear();
            // The compiler infers the parameters from the crate's own code.
            arms += &format!(
                "    ({source}::$($kernel:tt)+) => {{ (stringify!($($kernel)+), ::core::marker::PhantomData) }};\n"
            );
            continue;
        };
        let declared = Declared::parse(&outcome.remarks.declarations);
        for field in declared.structs.values().flatten().flat_map(|own| &own.fields) {
            unused.retain(|&name| Some(name) != field.nested.as_ref());
        }
        for (name, kernel) in &declared.kernels {
            for (cpp, _) in kernel.iter().flat_map(|kernel| &kernel.parameters) {
                unused.remove(&types::normalize(types::innermost(cpp)));
            }
            let value = match kernel {
                Some(kernel) => signature(name, kernel, &declared, settings),
                None => format!(
                    "compile_error!(\"`{name}` has no signature, because it is overloaded, or its parameters differ between architectures\")"
                ),
            };
            arms += &format!("    ({source}::{name}) => {{ {value} }};\n");
        }
        // A wrong instance of a template gets the list of that template's instances.
        let mut alike = BTreeMap::<&str, Vec<&String>>::new();
        for name in declared.kernels.keys() {
            if let Some(at) = name.find('<') {
                alike.entry(&name[..=at]).or_default().push(name);
            }
        }
        for (start, names) in alike.into_iter().chain([("", declared.kernels.keys().collect())]) {
            arms += &refusal(source, start, &names);
        }
    }
    for name in unused {
        directives::warn(&format!(
            "no kernel has a parameter of the type `{name}`, which the build script names; write it with its namespace, and not as a typedef"
        ));
    }
    let sources = list(&Vec::from_iter(products.iter().map(|product| product.name)), "and");
    let glue = if settings.with_cudarc { include_str!("../templates/cudarc.rs") } else { "" };
    format!(
        "/// `signature!(SOURCE::kernel)` is the name of a kernel, and the types of its parameters.\n\
         #[allow(unused_macros, clippy::crate_in_macro_def)]\n\
         macro_rules! signature {{\n{arms}    \
         ($source:ident::$($kernel:tt)+) => {{ compile_error!(concat!(\"there is no source called \", \
         stringify!($source), \"; the sources are {sources}\")) }};\n}}\n\
         #[allow(unused_imports)]\npub(crate) use signature;\n{glue}"
    )
}

/// The macro's arm for an unknown kernel whose name begins with `start`.
fn refusal(source: &str, start: &str, names: &[&String]) -> String {
    let mut names: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    if names.len() > MOST_NAMES {
        names.splice(MOST_NAMES.., ["more".to_owned()]);
    }
    let names = if names.is_empty() { "none".to_owned() } else { list(&names, "and") };
    format!(
        "    ({source}::{start}$($kernel:tt)+) => {{ compile_error!(concat!(\"there is no `__global__` function `{start}\", \
         stringify!($($kernel)+), \"` in a source called {source}; it has {names}\")) }};\n"
    )
}

/// An expression of the type `(&str, PhantomData<(A, B, …)>)`.
fn signature(name: &str, kernel: &Kernel, declared: &Declared, settings: &Settings) -> String {
    let (mut named, mut field_checks) = (settings.rust_types.clone(), String::new());
    for (cpp, Layout { size, .. }) in &kernel.parameters {
        let (inner, key) = (types::innermost(cpp), types::normalize(types::innermost(cpp)));
        let is_value = inner == cpp;
        let Some(own) = declared.structs.get(&key).and_then(Option::as_ref) else { continue };
        if settings.opaque_types.contains(&key) || is_value && own.size != *size {
            continue;
        }
        if is_value && !named.contains_key(&key) {
            if cpp.contains('<') {
                return format!(
                    "compile_error!(\"`{name}` takes a `{cpp}`; name its Rust type with `rust_type` in the build script\")"
                );
            }
            named.insert(key.clone(), cpp.rsplit("::").next().unwrap_or(cpp).to_owned());
        }
        if let Some(rust) = named.get(&key) {
            field_checks += &fields::checks(inner, own, rust, settings);
        }
    }
    let (mut types, mut tuple, mut checks) = (Types::new(&named), String::new(), String::new());
    for (index, (cpp, Layout { size, alignment })) in kernel.parameters.iter().enumerate() {
        let (rust, needs_check) = types.translate(cpp);
        if needs_check {
            let message = format!(
                "parameter {} of `{name}` is `{cpp}`, which has {size} bytes and an alignment of {alignment}",
                index + 1
            );
            checks += &format!(
                "const {{ assert!(::core::mem::size_of::<{rust}>() == {size} && \
                 ::core::mem::align_of::<{rust}>() == {alignment}, \"{{}}\", {message:?}) }}; "
            );
        }
        tuple += &(rust + ", ");
    }
    format!(
        "{{ {field_checks}#[allow(clippy::type_complexity)] const fn parameters<{}>() -> ::core::marker::PhantomData<({tuple})> \
         {{ {checks}::core::marker::PhantomData }} ({:?}, parameters()) }}",
        types.open.join(", "),
        kernel.symbol
    )
}
