//! Generates the check that a Rust struct has the fields of a C++ one.

use std::collections::BTreeMap;

use super::Settings;
use super::declared::{Field, Struct};
use super::types::normalize;

/// These can name a field in C++, and need `r#` in Rust.
const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "dyn", "final", "fn", "gen", "impl", "in",
    "let", "loop", "macro", "match", "mod", "move", "override", "priv", "pub", "ref", "trait",
    "type", "typeof", "unsafe", "unsized", "use", "where", "yield",
];

/// An item that compiles only if the type `rust` is laid out as `own`, which C++ calls `cpp`.
pub(super) fn checks(cpp: &str, own: &Struct, rust: &str, settings: &Settings) -> String {
    let mut lines = vec![
        format!("type Checked = {rust}; // If the Rust type has another name, call `rust_type` in the build script."),
        "const fn size<Field>(_: fn(&Checked) -> *const Field) -> usize { ::core::mem::size_of::<Field>() }".to_owned(),
    ];
    // For the path of each struct so far, its name in C++ and its path in Rust.
    let mut structs = BTreeMap::from([("", (normalize(cpp), String::new()))]);
    for Field { path, offset, size, number, nested } in &own.fields {
        let (outer, name) = path.rsplit_once('.').unwrap_or(("", path));
        let Some((owner, start)) = structs.get(outer) else { continue };
        let field = match settings.rust_fields.get(&(owner.clone(), name.to_owned())) {
            Some(renamed) => format!("{start}{renamed}"),
            None if KEYWORDS.contains(&name) => format!("{start}r#{name}"),
            None => format!("{start}{name}"),
        };
        let message = format!(
            "in the kernel, the field `{path}` of `{cpp}` has {size} bytes and is at byte {offset}"
        );
        lines.push(format!("let offset = ::core::mem::offset_of!(Checked, {field}); // To rename it, call `rust_field`."));
        lines.push(format!(
            "assert!(offset == {offset} && size(|own| &raw const own.{field}) == {size}, \"{{}}\", {message:?});"
        ));
        if !number.is_empty() {
            lines.push(format!("let _: fn(&Checked) -> {number} = |own| own.{field};"));
        }
        if let Some(nested) = nested.as_ref().filter(|&own| !settings.opaque_types.contains(own)) {
            structs.insert(path, (nested.clone(), field + "."));
        }
    }
    let (size, message) = (own.size, format!("in the kernel, `{cpp}` has {} bytes", own.size));
    lines.push(format!(
        "assert!(::core::mem::size_of::<Checked>() == {size}, \"{{}}\", {message:?});"
    ));
    format!("const _: () = {{\n        {}\n    }}; ", lines.join("\n        "))
}
