//! Translates the C++ type of a kernel's parameter, as a demangler spells it, into Rust.

use std::collections::BTreeMap;

/// Each row has a built-in type, the stem of CUDA's vectors of it, and its Rust type.
const NUMBERS: &[(&str, &str, &str)] = &[
    ("bool", "", "bool"),
    ("char", "", "::core::ffi::c_char"),
    ("signed char", "char", "i8"),
    ("unsigned char", "uchar", "u8"),
    ("short", "short", "i16"),
    ("unsigned short", "ushort", "u16"),
    ("int", "int", "i32"),
    ("unsigned int", "uint", "u32"),
    ("long", "long", "::core::ffi::c_long"),
    ("unsigned long", "ulong", "::core::ffi::c_ulong"),
    ("long long", "longlong", "i64"),
    ("unsigned long long", "ulonglong", "u64"),
    ("__int128", "", "i128"),
    ("unsigned __int128", "", "u128"),
    ("float", "float", "f32"),
    ("double", "double", "f64"),
];

/// cudarc and `rigup-kernels` use the `half` crate for these.
const HALVES: &[(&str, &str)] = &[("__half", "half::f16"), ("__nv_bfloat16", "half::bf16")];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Layout {
    pub(super) size: u32,
    pub(super) alignment: u32,
}

impl Layout {
    /// Reads `SIZE:ALIGNMENT`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (size, alignment) = text.split_once(':')?;
        Some(Self { size: size.parse().ok()?, alignment: alignment.parse().ok()? })
    }
}

/// The name of a C++ type without its spaces, which people and demanglers place differently.
pub(super) fn normalize(name: &str) -> String {
    name.split_whitespace().collect()
}

/// The types of one kernel's parameters.
pub(super) struct Types<'a> {
    named: &'a BTreeMap<String, String>,
    /// The type parameters that stand for types which the caller chooses.
    pub(super) open: Vec<String>,
}

impl<'a> Types<'a> {
    pub(super) fn new(named: &'a BTreeMap<String, String>) -> Self {
        Self { named, open: Vec::new() }
    }

    /// The Rust type, and whether its size and alignment have to be checked.
    pub(super) fn translate(&mut self, cpp: &str) -> (String, bool) {
        if let Some((element, _)) = cpp.split_once(" (*) [") {
            let kind = if element.ends_with(" const") { "*const" } else { "*mut" };
            return (format!("{kind} {}", self.any_type()), false);
        }
        match (pointee(cpp), number(cpp).filter(|_| self.by_name(cpp).is_none())) {
            // C++ turns any pointer into a `void *`.
            (Some((kind, "void")), _) => (format!("{kind} {}", self.any_type()), false),
            (Some(_), _) => (self.behind_pointer(cpp), false),
            (None, Some(number)) => (number.to_owned(), false),
            (None, None) => (self.by_name(cpp).unwrap_or_else(|| self.any_type()), true),
        }
    }

    fn any_type(&mut self) -> String {
        let name = format!("Chosen{}", self.open.len());
        self.open.push(name.clone());
        name
    }

    fn behind_pointer(&self, cpp: &str) -> String {
        if let Some((kind, inner)) = pointee(cpp) {
            return format!("{kind} {}", self.behind_pointer(inner));
        }
        let known = self.by_name(cpp).or_else(|| number(cpp).map(str::to_owned));
        known.or_else(|| vector(cpp)).unwrap_or_else(|| "::core::ffi::c_void".to_owned())
    }

    fn by_name(&self, cpp: &str) -> Option<String> {
        let half = || HALVES.iter().find(|own| own.0 == cpp).map(|own| own.1.to_owned());
        self.named.get(&normalize(cpp)).cloned().or_else(half)
    }
}

/// The type at the end of all the pointers.
pub(super) fn innermost(cpp: &str) -> &str {
    pointee(cpp).map_or(cpp, |(_, inner)| innermost(inner))
}

fn number(cpp: &str) -> Option<&'static str> {
    NUMBERS.iter().find(|own| own.0 == cpp).map(|own| own.2)
}

/// `float4` is `[f32; 4]`.
fn vector(cpp: &str) -> Option<String> {
    let stem = cpp.strip_suffix(['1', '2', '3', '4']).filter(|stem| !stem.is_empty())?;
    let element = NUMBERS.iter().find(|own| own.1 == stem)?.2;
    Some(format!("[{element}; {}]", &cpp[stem.len()..]))
}

/// For a pointer or a reference, `*const` or `*mut`, and the type that it leads to.
fn pointee(cpp: &str) -> Option<(&'static str, &str)> {
    let (mut inner, mut kind) = (cpp.strip_suffix(['*', '&'])?, "*mut");
    while let Some((rest, word @ ("const" | "volatile" | "restrict"))) = inner.rsplit_once(' ') {
        kind = if word == "const" { "*const" } else { kind };
        inner = rest;
    }
    Some((kind, inner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_type_has_its_rule() {
        let named = BTreeMap::from([(normalize("Rows<float,3>"), "crate::Rows".to_owned())]);
        for (cpp, rust, needs_check) in [
            ("unsigned int", "u32", false),
            ("float const*", "*const f32", false),
            ("int const volatile&", "*const i32", false),
            ("__half*", "*mut half::f16", false),
            ("uchar4 const*", "*const [u8; 4]", false),
            ("void*", "*mut Chosen0", false),
            ("void const* const*", "*const *const ::core::ffi::c_void", false),
            ("ns::Block*", "*mut ::core::ffi::c_void", false),
            ("Rows<float, 3> const*", "*const crate::Rows", false),
            ("Rows<float, 3>", "crate::Rows", true),
            ("float const (*) [4]", "*const Chosen0", false),
            ("float4", "Chosen0", true),
            ("int (*)(int const*)", "Chosen0", true),
        ] {
            assert_eq!(Types::new(&named).translate(cpp), (rust.to_owned(), needs_check), "{cpp}");
        }
    }
}
