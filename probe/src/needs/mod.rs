//! `Needs`: what the crates of a graph need of the machine, and which crate asked for each thing.
//!
//! A crate is described by the first of these that knows it: the project's `rigup.toml`, its own
//! `[package.metadata.rigup]`, `crates.toml` beside this file, and `conventions`.

mod conventions;
pub(crate) mod machine;
mod rule;
mod sides;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context as _, Result};
use rigup::Library;
use rigup::host::project::MANIFEST_FILE;
use rigup::text::{list, one_line, push_new};

use self::rule::Name;
pub(crate) use self::rule::{Rule, VariableName, Variables};
use crate::environment::choice::has_toolkit_version;
use crate::environment::wish::{ANY, Entry, Wish, Wishes};
use crate::error::{Advice, describe, exit_status, refuse, with_status};
use crate::graph::Crate;
use crate::template::Template;

/// The rule for each crate, by the crate's name.
pub(crate) type Rules = BTreeMap<String, Rule>;

#[derive(Default)]
pub(crate) struct Needs {
    libraries: BTreeMap<Library, Vec<Ask>>,
    variables: BTreeMap<VariableName, Vec<(Asker, Template)>>,
    /// Those of the variables that the program reads while it runs.
    pub(crate) run_variables: Vec<VariableName>,
    /// The libraries that the program opens by name.
    pub(crate) opens: Vec<String>,
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Default)]
struct Ask {
    by: Asker,
    wish: Wish,
    files: Vec<String>,
}

/// A crate that has a need, and its features that cause it.
#[derive(Clone, Default, PartialEq)]
struct Asker {
    name: String,
    version: String,
    features: Vec<String>,
    route: Vec<String>,
}

impl fmt::Display for Asker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())?;
        let features: Vec<String> = self.features.iter().map(|name| format!("`{name}`")).collect();
        match features.len() {
            0 => Ok(()),
            1 => write!(f, " (feature {})", features[0]),
            _ => write!(f, " (features {})", list(&features, "and")),
        }
    }
}

fn known_crates() -> Result<Rules> {
    toml::from_str(include_str!("crates.toml")).context("rigup's own list of crates is damaged")
}

impl Needs {
    /// `from_project` are the rules in the project's `rigup.toml`.
    pub(crate) fn of(crates: &[Crate], from_project: &Rules) -> Result<Self> {
        let (mut needs, known) = (Self::default(), known_crates()?);
        for own in crates {
            let listed = from_project.iter().find(|(name, _)| own.is_called(name));
            match (listed, &own.manifest.table, known.get(&own.name)) {
                (Some((name, rule)), ..) => {
                    let releases = Vec::from_iter(crates.iter().filter(|own| own.is_called(name)));
                    let place = || format!("in the [crates.{name}] of {MANIFEST_FILE}");
                    rule.check_features(&releases).with_context(place).blame_input()?;
                    needs.add(own, rule);
                }
                (None, None, Some(rule)) => needs.add(own, rule),
                (None, Some(table), _) => needs.add(own, &read_table(own, table)?),
                (None, None, None) => needs.add(own, &conventions::rule_for(own)),
            }
        }
        Ok(needs)
    }

    /// Of one crate's rules, a later one replaces the version and the variables of an earlier one.
    fn add(&mut self, own: &Crate, rule: &Rule) {
        let (mut asks, mut variables) = (BTreeMap::<Library, Ask>::new(), BTreeMap::new());
        for (rule, features) in rule.holding(own) {
            let by = Asker {
                name: own.name.clone(),
                version: own.version.to_string(),
                features: features.into_iter().map(str::to_owned).collect(),
                route: own.route.clone(),
            };
            for (&Name(library), Entry(wish)) in &rule.libraries {
                let ask =
                    asks.entry(library).or_insert_with(|| Ask { by: by.clone(), ..Ask::default() });
                if wish.bounds().is_some() {
                    (ask.wish.version, ask.by) = (ANY.to_owned(), by.clone());
                } else {
                    for feature in &by.features {
                        push_new(&mut ask.by.features, feature.clone());
                    }
                }
                ask.wish.join(wish);
            }
            for (&Name(library), files) in &rule.files {
                let ask =
                    asks.entry(library).or_insert_with(|| Ask { by: by.clone(), ..Ask::default() });
                ask.files.extend_from_slice(files);
            }
            for (name, value) in rule.env.iter().chain(&rule.run_env) {
                variables.insert(name.clone(), (by.clone(), value.clone()));
            }
            for name in rule.run_env.keys() {
                push_new(&mut self.run_variables, name.clone());
            }
            self.opens.extend_from_slice(&rule.opens);
            if let Some(note) = &rule.note {
                push_new(&mut self.notes, format!("{by}: {}", one_line(note)));
            }
        }
        for (library, ask) in asks {
            self.add_ask(library, ask);
        }
        for (name, setting) in variables {
            self.variables.entry(name).or_default().push(setting);
        }
    }

    /// The bounds on nvcc, for example, are bounds on the toolkit.
    fn add_ask(&mut self, library: Library, mut ask: Ask) {
        if library != Library::CUDA && has_toolkit_version(library) && ask.wish.bounds().is_some() {
            let wish = Wish::of_version(&std::mem::replace(&mut ask.wish.version, ANY.to_owned()));
            self.add_ask(Library::CUDA, Ask { by: ask.by.clone(), wish, files: Vec::new() });
        }
        self.libraries.entry(library).or_default().push(ask);
    }

    /// Adds a need of something other than a crate, such as an option on the command line.
    pub(crate) fn add_other(&mut self, asker: &str, library: Library, wish: Wish) {
        let by = Asker { name: asker.to_owned(), ..Asker::default() };
        self.add_ask(library, Ask { by, wish, files: Vec::new() });
    }

    /// Forgets the needs for tools. Returns whether there were any.
    pub(crate) fn remove_tools(&mut self) -> bool {
        let count = self.libraries.len();
        self.libraries.retain(|&library, _| !crate::names::is_tool(library));
        self.libraries.len() < count
    }

    /// One wish for each library, even where the crates disagree.
    pub(crate) fn joined(&self) -> Wishes {
        let mut wishes = Wishes::new();
        for (&library, asks) in &self.libraries {
            for ask in asks {
                wishes.entry(library).or_default().join(&ask.wish);
            }
        }
        wishes
    }

    /// One wish for each library. A version that the project has `listed` replaces those of the crates.
    pub(crate) fn wishes(&self, listed: &Wishes) -> Result<Wishes> {
        let mut wishes = self.joined();
        for ((&library, asks), wish) in self.libraries.iter().zip(wishes.values_mut()) {
            if listed.get(&library).is_some_and(|own| own.bounds().is_some()) {
                ANY.clone_into(&mut wish.version);
                continue;
            }
            for (index, first) in asks.iter().enumerate() {
                if !first.wish.overlaps(&first.wish.version) {
                    refuse!(
                        "{} needs {library} {}, and no version is that",
                        first.by,
                        first.wish.version
                    );
                }
                if let Some(second) =
                    asks[index..].iter().find(|ask| !ask.wish.overlaps(&first.wish.version))
                {
                    refuse!(
                        "{} needs {library} {}, and {} needs {library} {}\n  help: choose features or releases of these crates that agree\n  help: or give {library} a version in {MANIFEST_FILE}, which then holds for both",
                        first.by,
                        first.wish.version,
                        second.by,
                        second.wish.version
                    );
                }
            }
        }
        Ok(wishes)
    }

    /// A warning for each crate that the project's `listed` versions go against.
    pub(crate) fn overruled(&self, listed: &Wishes) -> Vec<String> {
        let mut warnings = Vec::new();
        for (library, own) in listed {
            for Ask { by, wish, .. } in self.libraries.get(library).into_iter().flatten() {
                if !wish.overlaps(&own.version) {
                    let (ours, theirs) = (&own.version, &wish.version);
                    push_new(
                        &mut warnings,
                        format!(
                            "{MANIFEST_FILE} has {library} {ours}, although {by} needs {theirs}"
                        ),
                    );
                }
            }
        }
        warnings
    }

    /// One value for each variable. Those of the project's `own` are left out.
    pub(crate) fn variables(&self, own: &Variables) -> Result<Variables> {
        let mut variables = Variables::new();
        for (name, settings) in self.variables.iter().filter(|(name, _)| !own.contains_key(name)) {
            let (first, value) = &settings[0];
            let other = settings.iter().find(|(_, other)| other != value);
            if let Some((second, _)) = other.filter(|_| std::env::var_os(&name.0).is_none()) {
                refuse!(
                    "{first} and {second} give {} different values\n  help: set it yourself, in the shell or under `[env]` in {MANIFEST_FILE}",
                    name.0
                );
            }
            variables.insert(name.clone(), value.clone());
        }
        Ok(variables)
    }

    /// The files that a copy of `library` must have.
    fn files(&self, library: Library) -> impl Iterator<Item = &String> {
        self.libraries.get(&library).into_iter().flatten().flat_map(|ask| &ask.files)
    }

    pub(crate) fn libraries(&self) -> impl Iterator<Item = Library> {
        self.libraries.keys().copied()
    }

    /// Adds to an `error` about `wishes` which crates they come from.
    pub(crate) fn blame(&self, error: anyhow::Error, wishes: &Wishes) -> anyhow::Error {
        let mut text = describe(&error);
        for sentence in wishes.keys().flat_map(|&library| self.explain(library)) {
            text += &format!("\n  note: {sentence}");
        }
        with_status(exit_status(&error), anyhow::Error::msg(text))
    }

    /// A sentence for each crate that asks for `library`.
    pub(crate) fn explain(&self, library: Library) -> Vec<String> {
        let mut sentences = Vec::new();
        for Ask { by, wish, .. } in self.libraries.get(&library).into_iter().flatten() {
            let mut sentence =
                format!("{by} needs {}{library}", if wish.is_static { "static " } else { "" });
            sentence.extend(wish.bounds().map(|bounds| format!(" {bounds}")));
            sentence.extend((wish.cuda == Some(true)).then_some(" for CUDA"));
            if !by.route.is_empty() {
                sentence += &format!(", through {}", by.route.join(" > "));
            }
            push_new(&mut sentences, sentence);
        }
        sentences
    }
}

fn read_table(own: &Crate, table: &serde_json::Value) -> Result<Rule> {
    let read = || -> Result<Rule> {
        let rule: Rule = serde_path_to_error::deserialize(table)?;
        rule.check_as_table_of(own)?;
        Ok(rule)
    };
    let Crate { name, version, .. } = own;
    read()
        .with_context(|| format!("in the [package.metadata.rigup] of {name} {version}"))
        .help(&format!(
            "correct that table, or replace it with `[crates.{name}]` in {MANIFEST_FILE}"
        ))
        .blame_input()
}

#[cfg(test)]
mod tests;
