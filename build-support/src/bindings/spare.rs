//! Lets a crate's stored declarations compile beside another crate's generated ones.
//!
//! Stored declarations may use a shared type that the headers of an older release do not have. So a crate
//! that generates its bindings passes on those of its stored items that the bindings lack, and a dependent
//! that uses stored declarations defines them itself.

use std::collections::BTreeSet;

use super::headers::Additions;
use crate::cargo::directives;
use crate::error::Error;
use crate::host::Host;

/// Its value is a crate's name, a space, and the path of a file with one item on each line.
const KEY: &str = "rigup_spare";

/// The items that the crates of `additions` have passed on, each once.
pub(crate) fn inherited(host: &Host, additions: &Additions) -> String {
    let ending = format!("_{}", KEY.to_ascii_uppercase());
    let mut items = BTreeSet::new();
    for variable in host.var_names().into_iter().filter(|name| name.ends_with(&ending)) {
        let value = host.cargo_var(&variable).unwrap_or_default();
        if let Some((name, path)) = value.split_once(' ')
            && additions.types_from.iter().any(|own| own == name)
        {
            let text = host.read_unwatched(path.as_ref()).unwrap_or_default();
            items.extend(text.lines().map(|line| format!("{line}\n")));
        }
    }
    items.into_iter().collect()
}

pub(crate) fn pass_on(host: &Host, items: &str) -> Result<(), Error> {
    let name = host.cargo_var("CARGO_PKG_NAME").unwrap_or_default().replace('-', "_");
    let file = directives::folder(host, "bindings")?.join("spare.rs");
    directives::write(&file, items)?;
    directives::emit_path("metadata", &format!("{KEY}={name} "), &file)
}

/// The items of `stored` that `generated` does not have. Both have one item on each line.
pub(crate) fn lacking(stored: &str, generated: &str) -> String {
    let present: BTreeSet<&str> = generated.lines().filter_map(name_in).collect();
    let is_lacking = |item: &&str| name_in(item).is_some_and(|name| !present.contains(name));
    stored.lines().filter(is_lacking).flat_map(|item| [item, "\n"]).collect()
}

/// The name that an item defines, or that of the type which it implements something for.
fn name_in(item: &str) -> Option<&str> {
    let head = item.split(['{', '=']).next()?;
    let words =
        head.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let words: Vec<&str> = words.collect();
    let keywords = ["type", "struct", "union", "as", "for", "const", "impl"];
    let at = keywords.iter().find_map(|keyword| words.iter().position(|word| word == keyword))?;
    words.get(at + 1).copied()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_lacking_type_brings_its_methods() {
        let old = "pub type a = u32 ;\npub struct b { }\nimpl Default for b { }\n";
        let new = "#[repr (C)] pub union c { }\nimpl Default for c { }\nimpl c { }\n\
                   pub use self::c as d ;\npub const E : *const a = 1 ;\n";
        assert_eq!(super::lacking(&[old, new].concat(), old), new);
    }
}
