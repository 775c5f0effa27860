//! Bindings as text, for the cache and for stored declarations.
//!
//! Each line has a word that says what it holds, and tabs between its fields.

use super::table::{Bindings, Function};

pub(super) fn encode(bindings: &Bindings) -> String {
    let mut text = String::new();
    for item in bindings.types.lines() {
        text += &format!("item\t{item}\n");
    }
    for Function { name, symbol, output, parameters, is_variadic } in &bindings.functions {
        let kind = if *is_variadic { "variadic" } else { "function" };
        let symbol = if symbol == name { "-" } else { symbol };
        text += &format!("{kind}\t{name}\t{symbol}\t{}", output.as_deref().unwrap_or("-"));
        for (name, own) in parameters {
            text += &format!("\t{name}\t{own}");
        }
        text.push('\n');
    }
    for (alias, name) in &bindings.aliases {
        text += &format!("alias\t{alias}\t{name}\n");
    }
    text
}

pub(super) fn decode<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Bindings> {
    let mut bindings = Bindings::default();
    for line in lines {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["item", item] => bindings.types.extend([item, "\n"]),
            ["alias", alias, name] => drop(bindings.aliases.insert(alias.into(), name.into())),
            [kind @ ("function" | "variadic"), name, symbol, output, ref parameters @ ..] => {
                let pairs = parameters.chunks_exact(2);
                bindings.functions.push(Function {
                    name: name.to_owned(),
                    symbol: if symbol == "-" { name } else { symbol }.to_owned(),
                    output: (output != "-").then(|| output.to_owned()),
                    parameters: pairs.map(|own| (own[0].into(), own[1].into())).collect(),
                    is_variadic: kind == "variadic",
                })
            }
            _ => return None,
        }
    }
    Some(bindings)
}
