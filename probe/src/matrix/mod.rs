//! `rigup matrix`: runs one command against several sets of libraries.

mod expect;
mod file;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Args;

use crate::environment::{Environment, Variables, isolated_variables};
use crate::error::Error;
use crate::log::Log;
use crate::output::{BAD, GOOD, HEADING, columns, print};
use file::Row;

#[derive(Args)]
pub(crate) struct Options {
    /// The matrix file
    #[arg(long, value_name = "FILE", default_value = "rigup-matrix.toml")]
    file: PathBuf,
    /// Run only this row. Repeat it, or separate names with commas
    #[arg(long = "row", value_name = "NAME", value_delimiter = ',')]
    rows: Vec<String>,
    /// Where each row's log goes
    #[arg(long, value_name = "DIR", default_value = "target/rigup-matrix")]
    logs: PathBuf,
    /// Send the commands' output to the logs alone
    #[arg(long, short)]
    quiet: bool,
    /// Run every row's command through `rigup run`
    #[arg(long)]
    run: bool,
    /// Print the rows' names, and run nothing
    #[arg(long, group = "action")]
    list: bool,
    /// Print the rows as a GitHub Actions matrix, and run nothing
    #[arg(long, group = "action")]
    github: bool,
    /// Write a starter file, and run nothing
    #[arg(long, group = "action")]
    init: bool,
    /// What to run in each row. A row's features go to a cargo command as --features
    #[arg(last = true, value_name = "COMMAND", group = "action", required_unless_present_any = ["list", "github", "init"])]
    command: Vec<OsString>,
}

/// The ways in which a row can fail.
#[derive(Clone, Copy)]
enum RowFailure {
    NotInstalled,
    /// The libraries that were found are not those that the row expects.
    Unexpected,
    Failed,
    Killed,
}

impl RowFailure {
    fn as_str(self) -> &'static str {
        match self {
            Self::NotInstalled => "not installed",
            Self::Unexpected => "unexpected",
            Self::Failed => "failed",
            Self::Killed => "killed",
        }
    }
}

pub(crate) fn run(options: &Options) -> Result<(), Error> {
    if options.init {
        let written = std::fs::File::create_new(&options.file)
            .and_then(|mut file| std::io::Write::write_all(&mut file, file::STARTER.as_bytes()));
        written.map_err(|error| {
            Error::Usage(format!("cannot write {}: {error}", options.file.display()))
        })?;
        return Ok(print(&format!(
            "wrote {}; try `rigup matrix -- cargo test`\n",
            options.file.display()
        ))?);
    }
    let mut rows = select_rows(file::read(&options.file).map_err(Error::Usage)?, &options.rows)?;
    for row in rows.iter_mut().filter(|_| options.run) {
        row.run.get_or_insert_default();
    }
    let names = || rows.iter().map(|row| row.name.as_str());
    if options.list {
        return Ok(print(&names().flat_map(|name| [name, "\n"]).collect::<String>())?);
    }
    if options.github {
        let include: Vec<_> = names().map(|name| serde_json::json!({ "row": name })).collect();
        return Ok(print(&format!("{}\n", serde_json::json!({ "include": include })))?);
    }
    run_rows(options, &rows)
}

fn select_rows(mut rows: Vec<Row>, names: &[String]) -> Result<Vec<Row>, Error> {
    if let Some(unknown) = names.iter().find(|name| !rows.iter().any(|row| row.name == **name)) {
        let known: Vec<&str> = rows.iter().map(|row| row.name.as_str()).collect();
        return Err(Error::Usage(format!(
            "there is no row {unknown:?}; the rows are {}",
            known.join(", ")
        )));
    }
    rows.retain(|row| names.is_empty() || names.contains(&row.name));
    Ok(rows)
}

fn run_rows(options: &Options, rows: &[Row]) -> Result<(), Error> {
    let cache = rigup::internal::cache_dir()
        .ok_or_else(|| Error::Usage("there is no home folder; set RIGUP_CACHE_DIR".to_owned()))?;
    let mut table = vec![(HEADING, ["row", "result", "time", "log", "details"].map(str::to_owned))];
    let mut failed = Vec::new();
    for row in rows {
        let log = Log::create(&options.logs, &row.name, options.quiet).map_err(|error| {
            Error::Usage(format!(
                "cannot write a log in {}: {error}; choose another with --logs",
                options.logs.display()
            ))
        })?;
        let start = Instant::now();
        let (style, result, details) =
            match run_row(row, &options.command, &cache.join("matrix"), &log) {
                Ok(found) => (GOOD, "passed", found),
                Err((failure, details)) => {
                    failed.push(row.name.as_str());
                    (BAD, failure.as_str(), details)
                }
            };
        log.progress(&format!("{result}: {details}"));
        let time = format!("{} s", start.elapsed().as_secs());
        table.push((
            style,
            [row.name.clone(), result.to_owned(), time, log.path().display().to_string(), details],
        ));
    }
    print(&columns(&table))?;
    match failed.len() {
        0 => Ok(()),
        count => Err(Error::Unmet(format!(
            "{count} of {} rows did not pass: {}",
            rows.len(),
            failed.join(", ")
        ))),
    }
}

/// Returns the versions that were expected and found.
fn run_row(
    row: &Row,
    words: &[OsString],
    cache: &Path,
    log: &Log,
) -> Result<String, (RowFailure, String)> {
    let variables = set_up(row, cache, log).map_err(|reason| (RowFailure::NotInstalled, reason))?;
    let found =
        expect::check(row, &variables).map_err(|reason| (RowFailure::Unexpected, reason))?;

    let mut words = with_features(words, &row.features);
    if let Some(libraries) = &row.run {
        let rigup = std::env::current_exe()
            .map_err(|error| (RowFailure::Failed, format!("cannot find rigup itself: {error}")))?;
        let names = libraries.iter().map(|library| library.name());
        let arguments = ["run"].into_iter().chain(names).chain(["--"]).map(OsString::from);
        words = [rigup.into()].into_iter().chain(arguments).chain(words).collect();
    }
    let shown: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    log.progress(&format!("running {}", shown.join(" ")));
    let mut command = Command::new(&words[0]);
    match log.run(command.args(&words[1..]).env_clear().envs(&variables)) {
        Ok(status) if status.success() => Ok(found),
        Ok(status) if status.code().is_none() => Err((RowFailure::Killed, status.to_string())),
        Ok(status) => Err((RowFailure::Failed, status.to_string())),
        Err(error) => Err((RowFailure::Failed, format!("cannot run {}: {error}", shown[0]))),
    }
}

/// Installs the row's packages, and returns the variables that its command runs with.
fn set_up(row: &Row, cache: &Path, log: &Log) -> Result<Variables, String> {
    let environment = Environment::install(&row.packages, cache, log)?;
    let mut variables = isolated_variables(&environment, cache)?;
    variables.insert("RIGUP_MATRIX_ROW".into(), row.name.clone().into());
    variables.insert("RIGUP_MATRIX_FEATURES".into(), row.features.join(",").into());
    variables.extend(row.env.iter().map(|(name, value)| (name.into(), value.into())));
    Ok(variables)
}

/// Puts `--features` after a cargo command's own arguments, before any `--`.
fn with_features(words: &[OsString], features: &[String]) -> Vec<OsString> {
    let mut words = words.to_vec();
    if !features.is_empty() && Path::new(&words[0]).file_stem().is_some_and(|name| name == "cargo")
    {
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        // `cargo run` gives the program everything from its first free word on.
        let at = words[..end]
            .iter()
            .position(|word| word == "run" || word == "r")
            .map_or(end, |run| run + 1);
        words.insert(at, format!("--features={}", features.join(",")).into());
    }
    words
}
