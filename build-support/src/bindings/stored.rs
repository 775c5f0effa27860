//! The declarations that a -sys crate carries, for a build that cannot generate its own.
//!
//! The file begins with the facts that the declarations were generated under. An empty line follows, and
//! then the bindings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::format;
use super::headers::Additions;
use super::table::{Bindings, File};
use crate::cargo::store;
use crate::error::Error;
use crate::host::Host;
use crate::host::target::Target;
use crate::plan::Found;
use crate::text::show;
use crate::version::Version;

const FILE: &str = "declarations.tsv";
/// Published crates hold such files, so every later release must read this format.
const FORMAT: &str = "1";
const MOST_BYTES: u64 = 64 << 20;
/// The details of a copy that change its declarations.
const DETAILS: [&str; 2] = ["interface", "runtime"];
/// The features that say how a crate reaches its library, and not what it binds.
const ACCESS_FEATURES: [&str; 5] = ["DEFAULT", "LINK", "LOAD", "IF_FOUND", "OPT_IN"];

#[derive(Default)]
pub(crate) struct Stored {
    library: String,
    pub(crate) version: Option<Version>,
    target: String,
    features: BTreeSet<String>,
    details: BTreeMap<String, String>,
    /// What the vendor had added before and after the usual name of each function.
    affixes: [String; 2],
    /// What to open, by name, if the build does not find the library.
    pub(crate) files: Vec<File>,
    pub(crate) additions: Additions,
    pub(crate) bindings: Bindings,
}

impl Stored {
    /// `bindings` were generated from the headers of `found`.
    pub(crate) fn new(
        host: &Host,
        found: &Found,
        files: Vec<File>,
        additions: Additions,
        bindings: Bindings,
    ) -> Self {
        let details = found.details().filter(|(key, _)| DETAILS.contains(key));
        Self {
            library: found.library.name().to_owned(),
            version: found.version,
            target: Target::current(host).triple().to_owned(),
            features: features(host),
            details: details.map(|(key, value)| (key.into(), value.into())).collect(),
            affixes: affixes(found),
            files,
            additions,
            bindings,
        }
    }

    /// Reads those of the crate that is being built, if it has any.
    pub(crate) fn read(host: &Host) -> Result<Option<Self>, Error> {
        let path = store::crate_dir(host).join(store::FOLDER).join(FILE);
        if !host.exists(&path) {
            return Ok(None);
        }
        let text = host.read_text(&path, MOST_BYTES);
        let text =
            text.map_err(|error| Error::caused_by(format!("cannot read {}", show(&path)), error))?;
        Self::parse(&text).map(Some).ok_or_else(|| {
            Error::input(format!(
                "{} is damaged, or is from a later release of rigup\n  help: run `cargo update rigup`, or write it again with `rigup store`",
                show(&path)
            ))
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines().skip(1);
        lines.next()?.strip_prefix("format\t").filter(|&number| number == FORMAT)?;
        let mut stored = Self::default();
        for line in lines.by_ref().take_while(|line| !line.is_empty()) {
            let (key, value) = line.split_once('\t')?;
            match (key, &value.split('\t').collect::<Vec<_>>()[..]) {
                ("library", _) => stored.library = value.to_owned(),
                ("version", _) => stored.version = Some(value.parse().ok()?),
                ("target", _) => stored.target = value.to_owned(),
                ("feature", _) => drop(stored.features.insert(value.to_owned())),
                ("detail", &[key, value]) => drop(stored.details.insert(key.into(), value.into())),
                ("prefix", _) => stored.affixes[0] = value.to_owned(),
                ("suffix", _) => stored.affixes[1] = value.to_owned(),
                ("open", &[soname, ref marks @ ..]) => stored.files.push(File {
                    is_planned: !marks.contains(&"optional"),
                    is_global: marks.contains(&"global"),
                    ..File::by_name(soname)
                }),
                ("define", _) => stored.additions.defines.push(value.to_owned()),
                ("share", _) => stored.additions.types_from.push(value.to_owned()),
                ("sgemm", _) => stored.additions.sgemm = Some(value.to_owned()),
                ("rust", _) => stored.additions.rust.extend([value, "\n"]),
                _ => return None,
            }
        }
        // The last line shows that the file is whole.
        let lines: Vec<&str> = lines.collect();
        stored.bindings = format::decode(lines.strip_suffix(&["end"])?.iter().copied())?;
        Some(stored)
    }

    pub(crate) fn write(&self, dir: &Path) -> Result<(), Error> {
        let [prefix, suffix] = self.affixes.clone();
        let mut facts = vec![
            ("format", FORMAT.to_owned()),
            ("library", self.library.clone()),
            ("version", self.version.map(|version| version.to_string()).unwrap_or_default()),
            ("target", self.target.clone()),
            ("prefix", prefix),
            ("suffix", suffix),
            ("sgemm", self.additions.sgemm.clone().unwrap_or_default()),
        ];
        facts.retain(|(_, value)| !value.is_empty());
        facts.extend(self.features.iter().map(|name| ("feature", name.clone())));
        facts.extend(self.details.iter().map(|(key, value)| ("detail", format!("{key}\t{value}"))));
        for File { soname, is_planned, is_global, .. } in &self.files {
            let need = if *is_planned { "" } else { "\toptional" };
            let scope = if *is_global { "\tglobal" } else { "" };
            facts.push(("open", format!("{soname}{need}{scope}")));
        }
        facts.extend(self.additions.defines.iter().map(|own| ("define", own.clone())));
        facts.extend(self.additions.types_from.iter().map(|name| ("share", name.clone())));
        facts.extend(self.additions.rust.lines().map(|line| ("rust", line.to_owned())));
        let facts: String = facts.iter().map(|(key, value)| format!("{key}\t{value}\n")).collect();
        let bindings = format::encode(&self.bindings);
        let text = format!("# @generated by `rigup store`. Do not edit.\n{facts}\n{bindings}end\n");
        store::write(&dir.join(FILE), text)
    }

    /// Says why code must not call a library through them in this build, whichever copy that is.
    pub(crate) fn check_build(&self, host: &Host) -> Result<(), String> {
        let (own, current) = (Target::parse(&self.target).ok(), Target::current(host));
        // Linux has the same types under each of its C libraries.
        let kind =
            |target: &Target| (target.arch().to_owned(), target.triple().contains("-linux-"));
        let is_alike =
            own.is_some_and(|own| own == current || kind(&own) == kind(&current) && kind(&own).1);
        if !is_alike {
            return Err(format!("the crate's stored declarations are for {}", self.target));
        }
        let own = features(host);
        if let Some(name) = own.difference(&self.features).next() {
            return Err(format!(
                "the crate's declarations were stored without its feature `{}`",
                name.to_ascii_lowercase()
            ));
        }
        // A feature that only adds declarations does no harm, but one that defines a macro may change them.
        match self.features.difference(&own).next().filter(|_| !self.additions.defines.is_empty()) {
            Some(name) => Err(format!(
                "the crate's declarations were stored with macros and with its feature `{}`",
                name.to_ascii_lowercase()
            )),
            None => Ok(()),
        }
    }

    /// The bindings for calling `found`, or why they are not right for it. `bounds` are the versions that
    /// the build script has vouched for, and `additions` are what it has given for this copy.
    pub(crate) fn bindings_for(
        &self,
        found: &Found,
        bounds: Option<&str>,
        additions: &Additions,
    ) -> Result<Bindings, String> {
        if found.library.name() != self.library || additions.defines != self.additions.defines {
            return Err(
                "the crate's declarations were stored for another library, or with other macros"
                    .to_owned(),
            );
        }
        let (library, own_release) =
            (found.library, self.version.map(|own| own.release().to_string()));
        let Some(bounds) = bounds.or(own_release.as_deref()) else {
            return Err(format!(
                "nothing says which versions of {library} the crate's stored declarations fit"
            ));
        };
        if !is_within(found.version, bounds) {
            let version = found
                .version
                .map_or("a copy of no known version".to_owned(), |own| own.to_string());
            return Err(format!(
                "the crate's stored declarations fit {library} {bounds}, and the build found {version}"
            ));
        }
        for (key, value) in &self.details {
            let own = found.detail(key).unwrap_or("unknown");
            if own != value {
                return Err(format!(
                    "the crate's stored declarations are for the {key} {value}, and this {library} has {own}"
                ));
            }
        }
        let (mut bindings, [prefix, suffix]) = (self.bindings.clone(), affixes(found));
        for function in &mut bindings.functions {
            let usual = function.symbol.strip_prefix(&self.affixes[0]).unwrap_or(&function.symbol);
            let usual = usual.strip_suffix(&self.affixes[1]).unwrap_or(usual);
            function.symbol = format!("{prefix}{usual}{suffix}");
        }
        Ok(bindings)
    }
}

/// `*` also takes a copy whose version is not known.
pub(crate) fn is_within(version: Option<Version>, bounds: &str) -> bool {
    bounds == "*" || version.is_some_and(|own| own.matches(bounds).unwrap_or(false))
}

fn affixes(found: &Found) -> [String; 2] {
    [&found.details.symbol_prefix, &found.details.symbol_suffix]
        .map(|own| own.clone().unwrap_or_default())
}

/// The crate's features that may add to its bindings, as Cargo's variables spell them.
fn features(host: &Host) -> BTreeSet<String> {
    let names = host.var_names();
    let features = names.iter().filter_map(|name| name.strip_prefix("CARGO_FEATURE_"));
    let own = features.filter(|name| !ACCESS_FEATURES.contains(&name.trim_end_matches("_STORED")));
    own.map(str::to_owned).collect()
}
