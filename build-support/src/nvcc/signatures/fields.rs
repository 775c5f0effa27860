//! Generates the check that a Rust struct has the fields of a C++ one.

use std::collections::BTreeMap;

use super::declared::{Field, Struct};
use super::types::normalize;

/// These can name a field in C++, and need `r#` in Rust.
const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "dyn", "final", "fn", "gen", "impl", "in",
    "let", "loop", "macro", "match", "mod", "move", "override", "priv", "pub", "ref", "trait",
    "type", "typeof", "unsafe", "unsized", "use", "where", "yield",
];

/// An item that compiles only if the type `rust` is laid out as `own`, which C++ calls `cpp`. `renamed` is
/// what the build script has given to `rust_field`.
pub(super) fn checks(
    cpp: &str,
    own: &Struct,
    rust: &str,
    renamed: &BTreeMap<(String, String), String>,
) -> String {
    let mut body = String::new();
    for Field { path, offset, size, number } in &own.fields {
        let field = rust_path(&normalize(cpp), path, renamed);
        let message = format!(
            "in the kernel, the field `{path}` of `{cpp}` has {size} bytes and is at byte {offset}"
        );
        body += &format!(
            "\n        assert!(::core::mem::offset_of!({rust}, {field}) == {offset} && \
             size(|own: &{rust}| &raw const own.{field}) == {size}, \"{{}}\", {message:?});"
        );
        if !number.is_empty() {
            body += &format!("\n        let _: fn(&{rust}) -> {number} = |own| own.{field};");
        }
    }
    let (size, message) = (own.size, format!("in the kernel, `{cpp}` has {} bytes", own.size));
    format!(
        "const _: () = {{\n        // If a field has another name in Rust, call `rust_field` or `opaque_type` in the build script.\n        \
         const fn size<Whole, Field>(_: fn(&Whole) -> *const Field) -> usize {{ ::core::mem::size_of::<Field>() }}\
         {body}\n        assert!(::core::mem::size_of::<{rust}>() == {size}, \"{{}}\", {message:?});\n    }}; "
    )
}

fn rust_path(cpp: &str, path: &str, renamed: &BTreeMap<(String, String), String>) -> String {
    let (outer, last) =
        path.rsplit_once('.').map_or((None, path), |(outer, last)| (Some(outer), last));
    let last = match renamed.get(&(cpp.to_owned(), path.to_owned())) {
        Some(name) => name.rsplit('.').next().unwrap_or(name).to_owned(),
        None if KEYWORDS.contains(&last) => format!("r#{last}"),
        None => last.to_owned(),
    };
    outer.map_or_else(|| last.clone(), |outer| format!("{}.{last}", rust_path(cpp, outer, renamed)))
}
