//! Works out where the fields of structs are, from the plain C that nvcc rewrites device code as.
//!
//! That C has no templates, methods or macros left, and one declaration on each line. A struct with anything
//! unusual in it, such as a union, a bit field, a base class or packing, is not described.

use std::collections::{BTreeSet, HashMap};

/// C's numbers, each with its size and its type in Rust. The size of a `long` is that of the target's.
const NUMBERS: &[(&str, u64, &str)] = &[
    ("__nv_bool", 1, ""),
    ("char", 1, ""),
    ("signed char", 1, "i8"),
    ("unsigned char", 1, "u8"),
    ("short", 2, "i16"),
    ("unsigned short", 2, "u16"),
    ("int", 4, "i32"),
    ("unsigned", 4, "u32"),
    ("unsigned int", 4, "u32"),
    // Rust has several types for these, such as `u64` and `usize`.
    ("long", size_of::<std::ffi::c_long>() as u64, ""),
    ("unsigned long", size_of::<std::ffi::c_long>() as u64, ""),
    ("long long", 8, ""),
    ("unsigned long long", 8, ""),
    ("float", 4, "f32"),
    ("double", 8, "f64"),
];

#[derive(Clone, Default)]
struct Type {
    size: u64,
    alignment: u64,
    /// The Rust type that it must be, if it is such a number.
    number: &'static str,
    /// For a struct, its name.
    name: String,
    /// The fields that Rust code has to have too, with those of nested structs.
    fields: Vec<Field>,
}

#[derive(Clone)]
struct Field {
    /// Such as `shape.rows`.
    path: String,
    offset: u64,
    size: u64,
    /// The Rust type that it must be, or the name of its struct after an `@`.
    kind: String,
}

/// The types so far, by how C spells them. A typedef of a pointer to a struct has that struct's fields.
#[derive(Default)]
struct Types(HashMap<String, Type>);

/// A line for each struct in `source` that one of `words` names, directly or as a typedef.
pub(super) fn describe(source: &str, words: &BTreeSet<&str>) -> Vec<String> {
    let (mut types, mut is_packed, mut pending) = (Types::default(), false, String::new());
    for line in source.lines().map(str::trim) {
        if line.starts_with("#pragma pack") {
            is_packed = line != "#pragma pack()";
        } else if !line.starts_with('#')
            && (!pending.is_empty() || line.starts_with("struct ") || line.starts_with("typedef "))
        {
            pending += line;
            if line.ends_with(';') && pending.matches('{').count() == pending.matches('}').count() {
                types.declare(&std::mem::take(&mut pending), is_packed);
            }
        }
    }
    let mut lines = Vec::new();
    for word in words {
        let own = types.0.get(&format!("struct {word}")).or(types.0.get(*word));
        let whole = own.and_then(|own| types.0.get(&format!("struct {}", own.name)));
        if let Some(Type { name, size, fields, .. }) = whole.filter(|own| !own.fields.is_empty()) {
            let each = fields
                .iter()
                .map(|own| format!(" {}:{}:{}:{}", own.path, own.offset, own.size, own.kind));
            lines.push(format!("{name} {size}{}", each.collect::<String>()));
        }
    }
    lines
}

impl Types {
    fn declare(&mut self, text: &str, is_packed: bool) -> Option<()> {
        if let Some(rest) = text.strip_prefix("typedef ") {
            let (name, own) = self.declarator(rest.trim_end_matches(';'))?;
            self.0.insert(name.to_owned(), own);
        } else if !is_packed {
            let (head, rest) = text.split_once('{')?;
            let (body, tail) = rest.rsplit_once('}')?;
            let own = self.lay_out(head.trim().strip_prefix("struct ")?, body, tail)?;
            self.0.insert(head.trim().to_owned(), own);
        }
        Some(())
    }

    /// `tail` is what follows the closing brace.
    fn lay_out(&self, name: &str, body: &str, tail: &str) -> Option<Type> {
        let (_, alignment) = split_alignment(tail.trim_end_matches(';'))?;
        let mut whole = Type { name: name.to_owned(), alignment, ..Type::default() };
        let (mut names, mut padding) = (Vec::new(), 0);
        for member in body.split(';').map(str::trim).filter(|own| !own.is_empty()) {
            let (name, own) = self.declarator(member)?;
            let offset = whole.size.next_multiple_of(own.alignment);
            (whole.size, whole.alignment) = (offset + own.size, whole.alignment.max(own.alignment));
            if name.starts_with("__nv_no_debug_dummy_end_padding") {
                padding = own.size;
                continue;
            }
            names.push(name);
            let kind = if own.fields.is_empty() {
                own.number.to_owned()
            } else {
                format!("@{}", own.name)
            };
            whole.fields.push(Field { path: name.to_owned(), offset, size: own.size, kind });
            for inner in own.fields {
                let path = format!("{name}.{}", inner.path);
                whole.fields.push(Field { path, offset: offset + inner.offset, ..inner });
            }
        }
        // nvcc spells out the padding at the end, so a wrong sum shows here.
        if !whole.size.is_multiple_of(whole.alignment) || padding >= whole.alignment {
            return None;
        }
        // A wrapper has no fields to confuse, and reserved names belong to the toolkit or to the compiler.
        if names.len() < 2
            || name.starts_with("__")
            || names.iter().any(|own| own.starts_with("__") || own.starts_with("_M_"))
        {
            whole.fields.clear();
        }
        Some(whole)
    }

    /// The name and the type in a declaration such as `const float *rows[2]`.
    fn declarator<'a>(&self, text: &'a str) -> Option<(&'a str, Type)> {
        let (text, alignment) = split_alignment(text)?;
        if let Some((_, rest)) = text.split_once("(*") {
            let name = rest.split(')').next().filter(|name| !name.contains('['))?;
            return Some((name.rsplit(' ').next()?, POINTER));
        }
        let mut parts = text.split('[');
        let head = parts.next()?.trim_end();
        let (spelling, name) = head.split_at(head.rfind([' ', '*'])? + 1);
        if text.contains([':', '{', '}']) {
            return None;
        }
        let words = spelling
            .split([' ', '*'])
            .filter(|word| !["", "const", "volatile", "__restrict__"].contains(word));
        let base = self.named(&words.collect::<Vec<_>>().join(" "));
        let mut own = match spelling.contains('*') {
            true => Type { name: base.map(|base| base.name).unwrap_or_default(), ..POINTER },
            false => base?,
        };
        for length in parts {
            let length: u64 =
                length.trim().strip_suffix(']')?.trim_end_matches(['U', 'L']).parse().ok()?;
            own = Type {
                size: own.size.checked_mul(length)?,
                alignment: own.alignment,
                ..Type::default()
            };
        }
        own.alignment = own.alignment.max(alignment);
        Some((name, own))
    }

    fn named(&self, spelling: &str) -> Option<Type> {
        if let Some(own) = self.0.get(spelling) {
            return Some(own.clone());
        }
        let spelling =
            spelling.strip_prefix("signed ").filter(|rest| *rest != "char").unwrap_or(spelling);
        if let Some(&(_, size, number)) = NUMBERS.iter().find(|own| own.0 == spelling) {
            return Some(Type { size, alignment: size, number, ..Type::default() });
        }
        // nvcc writes an enum of any other size as its integer.
        if spelling.starts_with("enum ") {
            return Some(Type { size: 4, alignment: 4, ..Type::default() });
        }
        self.vector(spelling.strip_prefix("struct ").unwrap_or(spelling))
    }

    /// The vectors, such as `uint2`, are in a header that the rewritten source includes.
    fn vector(&self, name: &str) -> Option<Type> {
        let name = if name == "dim3" { "uint3" } else { name };
        let stem = name.strip_suffix(['1', '2', '3', '4'])?;
        let count: u64 = name[stem.len()..].parse().ok()?;
        let element = stem.trim_start_matches('u').replace("longlong", "long long");
        let size = NUMBERS.iter().find(|own| own.0 == element)?.1;
        let alignment = if count == 3 { size } else { (size * count).min(16) };
        Some(Type { size: size * count, alignment, ..Type::default() })
    }
}

const POINTER: Type =
    Type { size: 8, alignment: 8, number: "", name: String::new(), fields: Vec::new() };

/// Takes off an attribute that sets the alignment. With any other attribute, the layout is not known.
fn split_alignment(text: &str) -> Option<(&str, u64)> {
    let Some((rest, attribute)) = text.split_once("__attribute__") else {
        return Some((text.trim(), 1));
    };
    let number = attribute.trim().strip_prefix("((__aligned__(")?.strip_suffix(")))")?;
    Some((rest.trim(), number.parse().ok().filter(|&alignment| alignment > 0)?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_plain_structs_are_described() {
        let source = "struct In;\ntypedef unsigned char byte;\nstruct In {\n# 6 \"k.cu\"\nsigned short s;\nfloat v[3][2];};\n\
            struct A {\ndouble x;\nstruct In in;\nconst float *__restrict__ p;\nstruct float4 f;\n\
            byte late __attribute__((__aligned__(8)));\n\
            int (*call)(int);char __nv_no_debug_dummy_end_padding_0[16];} __attribute__((__aligned__(32)));\n\
            typedef const struct A *Alias;\nstruct Bits {\nint a: 3;\nint b: 5;};\n\
            struct Packed {\nchar a;\nint b;} __attribute__((__packed__));\n\
            #pragma pack(2)\nstruct Two {\nchar a;\nint b;};\n#pragma pack()\n\
            struct Union {\nunion  {\nint a;\nfloat b;};\nint c;};\nstruct One {\nint a;};\n";
        let words = ["Alias", "Bits", "Packed", "Two", "Union", "One", "float"].into();
        let expected = "A 96 x:0:8:f64 in:8:28:@In in.s:8:2:i16 in.v:12:24: p:40:8: f:48:16: late:64:1:u8 call:72:8:";
        assert_eq!(super::describe(source, &words), [expected]);
    }
}
