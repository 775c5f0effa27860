//! `rigup cache`: shows the compiled kernels and installed libraries that rigup keeps, and prunes them.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anstyle::Style;
use clap::{Args, Subcommand};
use rigup::internal::{CacheUsage, cache_usage, parse_size, prune_cache};

use crate::environment::store::{self, Store};
use crate::error::Error;
use crate::install::is_used;
use crate::output::{columns, print, size as show_size};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Remove the libraries that no project uses, and the oldest kernels until the rest fit the limit
    Prune {
        /// Use this limit in place of RIGUP_CACHE_SIZE, such as 500M or 2G
        #[arg(long, value_name = "SIZE", value_parser = size)]
        max_size: Option<u64>,
        /// Also remove the kernels and the matrix's libraries that were not used for this many days
        #[arg(long, value_name = "DAYS", value_parser = days)]
        older_than: Option<u32>,
        /// Remove everything but the libraries that projects use
        #[arg(long, conflicts_with_all = ["max_size", "older_than"])]
        all: bool,
    },
}

fn days(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "write a whole number of days, such as 30")
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text).ok_or("write a size like 500M or 2G")
}

#[derive(serde::Serialize)]
struct Usage {
    #[serde(flatten)]
    kernels: CacheUsage,
    /// The environments of projects.
    installs: Environments,
    /// The environments of the matrix's rows.
    matrix: Environments,
}

#[derive(serde::Serialize)]
struct Environments {
    count: usize,
    bytes: u64,
}

impl Usage {
    fn measure() -> Result<Self, Error> {
        let measure = |store: Store| {
            let dirs = store.environments();
            Environments { count: dirs.len(), bytes: dirs.iter().map(|dir| store::size(dir)).sum() }
        };
        let kernels = cache_usage()?;
        Ok(Self {
            kernels,
            installs: measure(Store::projects()?),
            matrix: measure(Store::matrix()?),
        })
    }

    fn bytes(&self) -> u64 {
        self.kernels.bytes + self.installs.bytes + self.matrix.bytes
    }
}

pub(crate) fn run(options: &Options) -> Result<(), Error> {
    let usage = Usage::measure()?;
    let text = match options.action {
        None if options.json => {
            serde_json::to_string_pretty(&usage).map_err(|error| {
                Error::Unmet(format!(
                    "cannot write {} as JSON: {error}",
                    usage.kernels.dir.display()
                ))
            })? + "\n"
        }
        None => table(&usage),
        Some(Action::Prune { max_size, older_than, all }) => {
            let max_age = older_than.map(|days| Duration::from_secs(u64::from(days) * 24 * 3600));
            prune_cache(if all { Some(0) } else { max_size }, max_age)?;
            prune_environments(if all { Some(Duration::ZERO) } else { max_age })?;
            let left = Usage::measure()?.bytes();
            format!(
                "Freed {}. The cache now holds {}.\n",
                show_size(usage.bytes().saturating_sub(left)),
                show_size(left)
            )
        }
    };
    Ok(print(&text)?)
}

/// Nothing records which matrix files exist, so their environments go only by age.
fn prune_environments(max_age: Option<Duration>) -> Result<(), Error> {
    let (projects, matrix) = (Store::projects()?, Store::matrix()?);
    let failed =
        |dir: &Path, error| Error::Unmet(format!("cannot remove {}: {error}", dir.display()));
    for dir in projects.environments() {
        store::prune(&dir, |_| !is_used(&projects, &dir)).map_err(|error| failed(&dir, error))?;
    }
    let is_old =
        |used: SystemTime| max_age.is_some_and(|age| used.elapsed().unwrap_or_default() >= age);
    for dir in matrix.environments() {
        store::prune(&dir, is_old).map_err(|error| failed(&dir, error))?;
    }
    Ok(())
}

fn table(usage: &Usage) -> String {
    let CacheUsage { dir, enabled, bytes, limit, kernels, bindings, hits, misses } = &usage.kernels;
    let describe = |Environments { count, bytes }: &_| format!("{count}, of {}", show_size(*bytes));
    let rows = [
        ("folder", dir.display().to_string()),
        ("size", format!("{} of at most {}", show_size(*bytes), show_size(*limit))),
        ("kernels", kernels.to_string()),
        ("hits", hits.to_string()),
        ("misses", misses.to_string()),
        ("bindings", bindings.to_string()),
        ("installs for projects", describe(&usage.installs)),
        ("installs for the matrix", describe(&usage.matrix)),
    ];
    let note = if *enabled {
        ""
    } else {
        "\nBuilds do not use it now, because RIGUP_CACHE or RIGUP_CACHE_SIZE is 0.\n"
    };
    columns(&rows.map(|(name, value)| (Style::new(), [name.to_owned(), value]))) + note
}
