//! `rigup cache`: shows the cache of compiled kernels, and prunes it.

use std::time::Duration;

use anstyle::Style;
use clap::{Args, Subcommand};
use rigup::internal::{CacheUsage, cache_usage, parse_size, prune_cache};

use crate::error::Error;
use crate::output::{columns, print};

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
    /// Remove the entries that were used longest ago, until the cache fits its limit
    Prune {
        /// Use this limit in place of RIGUP_CACHE_SIZE, such as 500M or 2G
        #[arg(long, value_name = "SIZE", value_parser = size)]
        max_size: Option<u64>,
        /// Also remove the entries that no build has used for this many days
        #[arg(long, value_name = "DAYS", value_parser = days)]
        older_than: Option<u32>,
        /// Remove every entry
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

pub(crate) fn run(options: &Options) -> Result<(), Error> {
    let usage = cache_usage()?;
    let text = match options.action {
        None if options.json => {
            serde_json::to_string_pretty(&usage).map_err(|error| {
                Error::Unmet(format!("cannot write {} as JSON: {error}", usage.dir.display()))
            })? + "\n"
        }
        None => table(&usage),
        Some(Action::Prune { max_size, older_than, all }) => {
            let max_age = older_than.map(|days| Duration::from_secs(u64::from(days) * 24 * 3600));
            prune_cache(if all { Some(0) } else { max_size }, max_age)?;
            let left = cache_usage()?;
            format!(
                "Freed {}. The cache now holds {}.\n",
                show_size(usage.bytes.saturating_sub(left.bytes)),
                show_size(left.bytes)
            )
        }
    };
    Ok(print(&text)?)
}

fn table(usage: &CacheUsage) -> String {
    let CacheUsage { dir, enabled, bytes, limit, kernels, hits, misses } = usage;
    let rows = [
        ("folder", dir.display().to_string()),
        ("size", format!("{} of at most {}", show_size(*bytes), show_size(*limit))),
        ("kernels", kernels.to_string()),
        ("hits", hits.to_string()),
        ("misses", misses.to_string()),
    ];
    let note = if *enabled {
        ""
    } else {
        "\nBuilds do not use it now, because RIGUP_CACHE or RIGUP_CACHE_SIZE is 0.\n"
    };
    columns(&rows.map(|(name, value)| (Style::new(), [name.to_owned(), value]))) + note
}

fn show_size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}
