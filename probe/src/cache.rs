//! `rigup cache`: shows the compiled kernels and installed libraries that rigup keeps, and prunes them.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::{Args, Subcommand};
use rigup::cache::{Cache, Counts, Kind, StoredFile};
use rigup::host::Host;
use rigup::host::setting::parse_size;

use crate::environment::store::{self, Store};
use crate::error::{refuse, usage};
use crate::install::is_used;
use crate::output::{PLAIN, Table, print, print_json, size as show_size};
use crate::prefix::store::{prune_trees, trees, unwanted_trees};
use crate::wrapper::launcher::CCACHE_FOLDER;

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
    /// Remove the oldest kernels until the rest fit the limit. Libraries stay unless you ask
    Prune(PruneOptions),
}

#[derive(Args)]
struct PruneOptions {
    /// Use this limit in place of RIGUP_CACHE_SIZE, such as 500M or 2G
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Also remove the kernels that were not used for this many days. With --installs, remove only
    /// the libraries that were not installed or tested for that long
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Option<u32>,
    /// Also remove the libraries of the matrix, and those that no project uses. A program that was
    /// built on them will no longer start
    #[arg(long)]
    installs: bool,
    /// Remove everything but what projects and running commands use. This includes --installs
    #[arg(long, conflicts_with_all = ["max_size", "older_than"])]
    all: bool,
    /// List the libraries and trees that would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

fn days(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(|_| "write a whole number of days, such as 30")
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text).ok_or("write a size like 500M or 2G")
}

#[derive(serde::Serialize)]
struct Usage {
    /// The folder that `RIGUP_CACHE_DIR` names, or its default.
    dir: PathBuf,
    /// Whether builds use the kernel cache.
    enabled: bool,
    /// The size of the kernel cache's entries, and the size that builds trim it to.
    bytes: u64,
    limit: u64,
    kernels: usize,
    bindings: usize,
    hits: u64,
    misses: u64,
    /// The size of what ccache keeps for `rigup run`.
    ccache_bytes: u64,
    /// The environments of projects.
    installs: Folders,
    /// The environments of the matrix's rows.
    matrix: Folders,
    /// The trees of `rigup run`.
    trees: Folders,
}

#[derive(serde::Serialize)]
struct Folders {
    count: usize,
    bytes: u64,
}

impl Folders {
    fn text(&self) -> String {
        format!("{}, of {}", self.count, show_size(self.bytes))
    }

    fn measure(dirs: &[PathBuf]) -> Self {
        Self { count: dirs.len(), bytes: dirs.iter().map(|dir| store::size(dir)).sum() }
    }
}

impl Usage {
    fn measure(cache: &Cache) -> Result<Self> {
        let [kernels, bindings, notes] = Kind::ALL.map(|kind| {
            let entries = cache.files(kind).into_iter().filter(StoredFile::is_entry);
            entries.map(|entry| entry.len).collect::<Vec<_>>()
        });
        let Counts { hits, misses } = cache.counts(Kind::Kernel);
        Ok(Self {
            dir: root(cache).to_owned(),
            enabled: Cache::open(&Host::real())?.is_some(),
            bytes: kernels.iter().chain(&bindings).chain(&notes).sum(),
            limit: cache.limit,
            kernels: kernels.len(),
            bindings: bindings.len(),
            hits,
            misses,
            ccache_bytes: store::size(&root(cache).join(CCACHE_FOLDER)),
            installs: Folders::measure(&Store::projects()?.environments()),
            matrix: Folders::measure(&Store::matrix()?.environments()),
            trees: Folders::measure(&trees()),
        })
    }

    fn bytes(&self) -> u64 {
        self.bytes + self.ccache_bytes + self.installs.bytes + self.matrix.bytes + self.trees.bytes
    }
}

fn root(cache: &Cache) -> &Path {
    cache.dir().parent().unwrap_or(cache.dir())
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let cache = Cache::locate(&Host::real())?
        .ok_or_else(|| usage!("there is no cache folder; set RIGUP_CACHE_DIR to the one to use"))?;
    if root(&cache).is_file() {
        let root = root(&cache).display();
        refuse!("{root} is not a folder; set RIGUP_CACHE_DIR to one");
    }
    let usage = Usage::measure(&cache)?;
    match &options.action {
        None if options.json => print_json(&usage),
        None => print(&table(&usage)),
        Some(Action::Prune(options)) => print(&prune(&cache, options, &usage)?),
    }
}

/// Returns the summary.
fn prune(cache: &Cache, options: &PruneOptions, before: &Usage) -> Result<String> {
    let max_age = options.older_than.map(|days| Duration::from_secs(u64::from(days) * 24 * 3600));
    let with_installs = options.installs || options.all;
    if with_installs {
        let installs = prune_installs(max_age.unwrap_or_default(), options.dry_run)?;
        let trees = unwanted_trees(options.all, &installs);
        if options.dry_run && !trees.is_empty() {
            print(&format!("These trees would be removed.\n{}", folder_table(&trees)))?;
        }
    }
    if options.dry_run {
        return Ok("Nothing was removed.\n".to_owned());
    }
    let limit = if options.all { 0 } else { options.max_size.unwrap_or(cache.limit) };
    cache.prune(limit, max_age)?;
    let ccache = root(cache).join(CCACHE_FOLDER);
    // ccache marks each of its sixteen subfolders, and the folder may hold the user's configuration.
    for dir in crate::receipt::entries(&ccache).filter(|_| options.all && !ccache.is_symlink()) {
        if !dir.is_symlink() && dir.join("CACHEDIR.TAG").exists() {
            fs_err::remove_dir_all(dir)?;
        }
    }
    if with_installs {
        crate::install::views::prune(&Store::projects()?)?;
        prune_trees(options.all)?;
    }
    let left = Usage::measure(cache)?.bytes();
    Ok(format!(
        "Freed {}. The cache now holds {}.\n",
        show_size(before.bytes().saturating_sub(left)),
        show_size(left)
    ))
}

/// Lists the installs that no project and no command uses, and then removes them.
fn prune_installs(min_age: Duration, is_dry_run: bool) -> Result<Vec<PathBuf>> {
    let projects = Store::projects()?;
    // Nothing records which matrix files exist, so their environments go only by age.
    let is_unwanted = |dir: &Path, used: SystemTime| {
        used.elapsed().unwrap_or_default() >= min_age
            && !(dir.starts_with(projects.dir()) && is_used(&projects, dir))
    };
    let mut unwanted = Vec::new();
    for dir in [projects.environments(), Store::matrix()?.environments()].concat() {
        store::prune(&dir, |used| {
            unwanted.extend(is_unwanted(&dir, used).then(|| dir.clone()));
            false
        })?;
    }
    if !unwanted.is_empty() {
        unwanted.sort();
        let verb = if is_dry_run { "would be" } else { "will be" };
        print(&format!(
            "These installs {verb} removed. A program that was built on one needs it to start.\n{}",
            folder_table(&unwanted)
        ))?;
    }
    for dir in unwanted.iter().filter(|_| !is_dry_run) {
        store::prune(dir, |used| is_unwanted(dir, used))?;
    }
    Ok(unwanted)
}

fn folder_table(dirs: &[PathBuf]) -> String {
    let mut table = Table::default();
    for dir in dirs {
        table.add(PLAIN, &[&dir.display(), &show_size(store::size(dir))]);
    }
    table.text()
}

fn table(usage: &Usage) -> String {
    let (bytes, limit) = (show_size(usage.bytes), show_size(usage.limit));
    let mut table = Table::default();
    table.add(PLAIN, &[&"folder", &usage.dir.display()]);
    table.add(PLAIN, &[&"size", &format!("{bytes} of at most {limit}")]);
    table.add(PLAIN, &[&"kernels", &usage.kernels]);
    table.add(PLAIN, &[&"hits", &usage.hits]);
    table.add(PLAIN, &[&"misses", &usage.misses]);
    table.add(PLAIN, &[&"bindings", &usage.bindings]);
    table.add(PLAIN, &[&"C and C++, in ccache", &show_size(usage.ccache_bytes)]);
    table.add(PLAIN, &[&"installs for projects", &usage.installs.text()]);
    table.add(PLAIN, &[&"installs for the matrix", &usage.matrix.text()]);
    table.add(PLAIN, &[&"trees", &usage.trees.text()]);
    let note = "\nBuilds do not use it now, because RIGUP_CACHE or RIGUP_CACHE_SIZE is 0.\n";
    table.text() + if usage.enabled { "" } else { note }
}
