//! Reads `rigup-matrix.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use rigup::Library;
use serde::Deserialize;
use toml::Spanned;

use crate::environment::Packages;

pub(super) const STARTER: &str = include_str!("starter.toml");

/// The newest format that this program reads. A file without `format` has format 1.
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: Option<u32>,
    #[serde(default)]
    row: Vec<RawRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRow {
    name: Spanned<String>,
    #[serde(default)]
    pip: Vec<Spanned<String>>,
    #[serde(default)]
    conda: Vec<Spanned<String>>,
    #[serde(default)]
    env: BTreeMap<Spanned<String>, Spanned<toml::Value>>,
    #[serde(default)]
    features: Vec<String>,
    expect: Option<Spanned<Expect>>,
    run: Option<Spanned<Run>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "true, false, or a list of library names")]
enum Run {
    Switch(bool),
    Libraries(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a table such as { cuda = \"12.9\" }, or a list of library names")]
enum Expect {
    Table(BTreeMap<String, toml::Value>),
    List(Vec<String>),
}

/// What a row must show of one library.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Expected {
    Found,
    Version(String),
    Missing,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) name: String,
    pub(super) packages: Packages,
    pub(super) env: BTreeMap<String, String>,
    pub(super) features: Vec<String>,
    pub(super) expect: Vec<(Library, Expected)>,
    /// If the command goes through `rigup run`, the libraries to name. There may be none.
    pub(super) run: Option<Vec<Library>>,
}

/// An offset in the file, in bytes, and what is wrong there.
type ParseError = (usize, String);

pub(super) fn read(path: &Path) -> Result<Vec<Row>, String> {
    let name = path.display();
    let bytes = match std::fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => std::fs::read(path),
        Ok(_) => return Err(format!("{name} is not a file")),
        Err(error) => Err(error),
    };
    let bytes = bytes.map_err(|error| {
        format!("cannot read {name}: {error}; `rigup matrix --init` writes a starter file")
    })?;
    let text = String::from_utf8(bytes)
        .map_err(|_| format!("{name} is not UTF-8 text; save it as UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    parse(text).map_err(|(at, message)| {
        let line = text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1;
        format!("{name}, line {line}: {message}")
    })
}

fn parse(text: &str) -> Result<Vec<Row>, ParseError> {
    // The format is checked first. Otherwise a newer file would be reported as having unknown keys.
    let format =
        text.parse::<toml::Table>().ok().and_then(|table| table.get("format")?.as_integer());
    if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
        return Err((
            0,
            format!("it has format {format}, and this rigup reads up to {FORMAT}; update rigup"),
        ));
    }
    let document: Document = toml::from_str(text)
        .map_err(|error| (error.span().map_or(0, |span| span.start), error.message().to_owned()))?;
    if document.row.is_empty() || document.format == Some(0) {
        return Err((
            0,
            "a matrix needs at least one [[row]], and `format = 1` or no format".to_owned(),
        ));
    }
    let mut rows: Vec<Row> = Vec::new();
    for raw in document.row {
        if rows.iter().any(|row| row.name.eq_ignore_ascii_case(raw.name.get_ref())) {
            return Err((
                raw.name.span().start,
                format!("there is already a row called {:?}", raw.name.get_ref()),
            ));
        }
        rows.push(row(raw)?);
    }
    Ok(rows)
}

fn row(raw: RawRow) -> Result<Row, ParseError> {
    let (at, name) = (raw.name.span().start, raw.name.into_inner());
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
    if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err((at, format!("{name:?} cannot name a row; use letters, digits and `-_.+`")));
    }
    let expect = raw.expect.map(|expect| {
        let at = expect.span().start;
        expectations(expect.into_inner()).map_err(|message| (at, message))
    });
    Ok(Row {
        name,
        packages: Packages { pip: packages(raw.pip)?, conda: packages(raw.conda)? },
        env: raw.env.into_iter().map(variable).collect::<Result<_, _>>()?,
        features: raw.features,
        expect: expect.transpose()?.unwrap_or_default(),
        run: raw.run.map(run_libraries).transpose()?.flatten(),
    })
}

fn run_libraries(run: Spanned<Run>) -> Result<Option<Vec<Library>>, ParseError> {
    let at = run.span().start;
    let parse = |name: &String| name.parse().map_err(|error: rigup::Error| (at, error.to_string()));
    match run.get_ref() {
        Run::Switch(is_on) => Ok(is_on.then(Vec::new)),
        Run::Libraries(names) => names.iter().map(parse).collect::<Result<_, _>>().map(Some),
    }
}

/// A package that began with a hyphen would be taken for an option of the installer.
fn packages(raw: Vec<Spanned<String>>) -> Result<Vec<String>, ParseError> {
    let check = |package: Spanned<String>| match package.get_ref().trim() {
        text if text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && !text.contains(char::is_control) =>
        {
            Ok(text.to_owned())
        }
        text => Err((
            package.span().start,
            format!("{text:?} is not a package; write one like \"mkl-devel==2025.3.1\""),
        )),
    };
    raw.into_iter().map(check).collect()
}

fn variable(
    (name, value): (Spanned<String>, Spanned<toml::Value>),
) -> Result<(String, String), ParseError> {
    let (at, name) = (name.span().start, name.into_inner());
    match value.into_inner() {
        _ if name.is_empty() || name.contains(['=', '\0']) => {
            Err((at, format!("{name:?} cannot name a variable")))
        }
        toml::Value::String(text) if !text.contains('\0') => Ok((name, text)),
        toml::Value::Integer(number) => Ok((name, number.to_string())),
        toml::Value::Boolean(on) => Ok((name, u8::from(on).to_string())),
        _ => Err((at, format!("the value of {name} must be text in quotes"))),
    }
}

fn expectations(expect: Expect) -> Result<Vec<(Library, Expected)>, String> {
    let pairs = match expect {
        Expect::Table(table) => table.into_iter().collect(),
        Expect::List(entries) => {
            // "cuda" or "cuda>=12.4"
            let split = |entry: &String| {
                let (name, version) =
                    entry.split_at(entry.find(['<', '>', '=', ' ']).unwrap_or(entry.len()));
                (name.to_owned(), version.into())
            };
            entries.iter().map(split).collect::<Vec<(String, toml::Value)>>()
        }
    };
    let read = |(name, value): (String, toml::Value)| {
        let library: Library = name.parse().map_err(|error: rigup::Error| error.to_string())?;
        let expected = match value {
            toml::Value::Boolean(found) => {
                if found {
                    Expected::Found
                } else {
                    Expected::Missing
                }
            }
            toml::Value::String(text) if ["", "*"].contains(&text.trim()) => Expected::Found,
            toml::Value::Integer(major) => Expected::Version(major.to_string()),
            toml::Value::String(text) => Expected::Version(text),
            // TOML reads 12.10 as the number 12.1.
            _ => return Err(format!("put the version of {library} in quotes")),
        };
        if let Expected::Version(bounds) = &expected {
            rigup::Version::new(0, 0, 0).matches(bounds).map_err(|error| error.to_string())?;
        }
        Ok((library, expected))
    };
    pairs.into_iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_starter_file_is_valid() {
        assert!(parse(STARTER).unwrap().len() > 2);
    }

    #[test]
    fn expectations_may_be_a_table_or_a_list() {
        let table = parse("[[row]]\nname='a'\nexpect={cuda='>=12',mkl=true}").unwrap();
        let list = parse("[[row]]\nname='a'\nexpect=['cuda>=12','mkl']").unwrap();
        assert_eq!(
            table[0].expect,
            [(Library::CUDA, Expected::Version(">=12".into())), (Library::MKL, Expected::Found)]
        );
        assert_eq!(table[0].expect, list[0].expect);
    }

    #[test]
    fn errors_name_their_cause() {
        for (text, words) in [
            ("", "at least one"),
            ("format = 2\n[[row]]\nname='a'\nnew=1", "update rigup"),
            ("[[row]]\nname='../a'", "cannot name a row"),
            ("[[row]]\nname='a'\n[[row]]\nname='A'", "already a row"),
            ("[[row]]\nname='a'\npip=['--index-url=x']", "not a package"),
            ("[[row]]\nname='a'\nexpect={cuda=12.10}", "in quotes"),
            ("[[row]]\nname='a'\nexpect={cuda='twelve'}", "not a version requirement"),
            ("[[row]]\nname='a'\nexpect=['cubals']", "did you mean `cublas`"),
            ("[[row]]\nname='a'\nenv={A=[1]}", "must be text"),
            ("[[row]]\nname='a'\nrun='cuda'", "a list of library names"),
            ("[[row]]\nname='a'\nrun=['cubals']", "did you mean `cublas`"),
        ] {
            let message = parse(text).unwrap_err().1;
            assert!(message.contains(words), "{text:?}: {message}");
        }
    }
}
