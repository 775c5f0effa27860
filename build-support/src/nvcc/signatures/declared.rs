//! Reads the lines that `jobs::declarations` has collected about a source.

use std::collections::{BTreeMap, BTreeSet};

use cpp_demangle::{DemangleOptions, Symbol};

use super::types::{Layout, normalize};
use crate::nvcc::jobs::declarations::{ENTRY, STRUCT, STUB};

/// A name has `None` if the compiler gave several answers for it.
#[derive(Debug, Default)]
pub(super) struct Declared {
    /// The kernels, by the names that `signature!` takes.
    pub(super) kernels: BTreeMap<String, Option<Kernel>>,
    /// The structs whose fields are known, by their normalised names.
    pub(super) structs: BTreeMap<String, Option<Struct>>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Kernel {
    pub(super) symbol: String,
    /// The C++ type and the layout of each parameter.
    pub(super) parameters: Vec<(String, Layout)>,
}

#[derive(Debug)]
pub(super) struct Struct {
    pub(super) size: u32,
    pub(super) fields: Vec<Field>,
}

#[derive(Debug)]
pub(super) struct Field {
    /// Such as `shape.rows`.
    pub(super) path: String,
    pub(super) offset: u32,
    pub(super) size: u32,
    /// The Rust type that it must have. It is empty if any of that size will do.
    pub(super) number: String,
    /// If its own fields follow, the normalised name of its struct.
    pub(super) nested: Option<String>,
}

impl Declared {
    pub(super) fn parse(declarations: &str) -> Self {
        let lines =
            |start| declarations.lines().filter_map(move |line: &str| line.strip_prefix(start));
        let mut layouts = BTreeMap::<&str, Vec<Vec<Layout>>>::new();
        for line in lines(ENTRY) {
            let mut words = line.split(' ');
            let symbol = words.next().unwrap_or_default();
            layouts.entry(symbol).or_default().push(words.filter_map(Layout::parse).collect());
        }
        let mut answers = BTreeMap::<String, BTreeSet<(String, Vec<String>)>>::new();
        for stub in lines(STUB) {
            let Some((path, types)) = demangle(stub) else { continue };
            // The symbol of an `extern "C"` kernel is its bare name, and that of any other is mangled.
            let bare = path.rsplit("::").next().unwrap_or_default();
            let (name, symbol) = if layouts.contains_key(stub) {
                (spell(&path), stub)
            } else {
                (bare.to_owned(), bare)
            };
            if layouts.contains_key(symbol) && name.chars().all(is_of_name) {
                answers.entry(name).or_default().insert((symbol.to_owned(), types));
            }
        }
        let mut declared = Self::default();
        for (name, answers) in answers {
            let mut answers = Vec::from_iter(answers);
            // An `extern "C"` kernel is not displaced by an overload of it.
            if answers.iter().any(|(symbol, _)| *symbol == name) {
                answers.retain(|(symbol, _)| *symbol == name);
            }
            let kernel = match (&answers[..], &layouts[&*answers[0].0][..]) {
                ([(symbol, types)], [layouts]) if types.len() == layouts.len() => Some(Kernel {
                    symbol: symbol.clone(),
                    parameters: types.iter().cloned().zip(layouts.iter().copied()).collect(),
                }),
                _ => None,
            };
            declared.kernels.insert(name, kernel);
        }
        for (name, own) in lines(STRUCT).filter_map(parse_struct) {
            declared.structs.entry(name).and_modify(|earlier| *earlier = None).or_insert(Some(own));
        }
        declared
    }
}

fn is_of_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_:<>,*- ".contains(c)
}

/// A function's name with its namespace and its template arguments, and the types of its parameters.
fn demangle(mangled: &str) -> Option<(String, Vec<String>)> {
    let (symbol, options) = (Symbol::new(mangled).ok()?, DemangleOptions::new().no_return_type());
    let path = symbol.demangle_with_options(&options.no_params()).ok()?;
    let whole = symbol.demangle_with_options(&options).ok()?;
    let list = whole.strip_prefix(&path)?.strip_prefix('(')?.strip_suffix(')')?;
    let mut depth = 0;
    let parameters = list.split(|c| {
        depth += i32::from("<([{".contains(c)) - i32::from(">)]}".contains(c));
        c == ',' && depth == 0
    });
    let parameters = parameters.map(str::trim).filter(|own| !own.is_empty()).map(str::to_owned);
    Some((path, parameters.collect()))
}

/// A demangled name as people write it: `scale<Pair<int>, 4>` for `scale<Pair<int> , (unsigned int)4>`.
fn spell(path: &str) -> String {
    let path = path.replace("(anonymous namespace)::", "");
    let mut parts = path.split('(');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(')') {
            Some((_, rest)) if rest.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                name += rest
            }
            _ => name.extend(["(", part]),
        }
    }
    name.replace(" >", ">")
}

fn parse_struct(line: &str) -> Option<(String, Struct)> {
    let mut words = line.split(' ');
    let (mangled, size) = (words.next()?, words.next()?.parse().ok()?);
    let mut fields = Vec::new();
    for word in words {
        let [path, offset, size, number] = word.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (offset, size) = (offset.parse().ok()?, size.parse().ok()?);
        let nested = number.strip_prefix('@').and_then(struct_name);
        let number = if number.starts_with('@') { "" } else { number }.to_owned();
        fields.push(Field { path: path.to_owned(), offset, size, number, nested });
    }
    Some((struct_name(mangled)?, Struct { size, fields }))
}

/// The normalised name of a struct. That of a plain one outside any namespace is not mangled.
fn struct_name(mangled: &str) -> Option<String> {
    if !mangled.starts_with("_Z") {
        return Some(mangled.to_owned());
    }
    Some(normalize(&Symbol::new(mangled).ok()?.demangle().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_has_the_name_that_people_write() {
        let instance = "_ZN2ns2scINS_4PairIjEELin4ELb0ELNS_4ModeE1ELm7EEEvPT_";
        let declarations = format!(
            "entry _ZN1y1aEi 4:4\nentry a 8:8 24:8\nentry b\nentry c 4:4\nentry c 8:8\nentry {instance} 8:8\n\
             entry _Z1di 4:4\nentry _Z1df 4:4\nstub _Z1di\nstub _Z1df\nstub {instance}\n\
             stub _ZN1y1aEi\nstub _ZN1z1aEPKf4RowsIfLi3EE\nstub _Z1bv\nstub _Z1ci\nstub _Z1cl\n"
        );
        let mut lines = Vec::new();
        for (name, kernel) in Declared::parse(&declarations).kernels {
            let types =
                kernel.map(|own| Vec::from_iter(own.parameters.into_iter().map(|own| own.0)));
            lines
                .push(format!("{name}: {}", types.map_or("none".to_owned(), |own| own.join("; "))));
        }
        let instance = "ns::sc<ns::Pair<unsigned int>, -4, false, 1, 7>: ns::Pair<unsigned int>*";
        assert_eq!(
            lines,
            ["a: float const*; Rows<float, 3>", "b: ", "c: none", "d: none", instance, "y::a: int"]
        );
    }
}
