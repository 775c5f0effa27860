//! `rigup store`: puts declarations and compiled kernels into a crate, so that its users need no toolkit.
//!
//! The crate's build script does the work. It writes into a temporary folder, which this module compares
//! with the crate's own folder, or copies there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, anyhow, bail};
use bytesize::ByteSize;
use clap::Args;
use fs_err as fs;
use rigup::Version;
use rigup::store::{FOLDER, STALE_FILE, VARIABLE};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::error::{Advice, not_started, refuse, with_status};
use crate::graph::Selection;
use crate::graph::invocation::Invocation;
use crate::output::{note, print, warn};
use crate::own_files;
use crate::process;

/// The most that crates.io takes for one compressed crate, unless its staff raise that.
const REGISTRY_LIMIT: u64 = 10 << 20;

#[derive(Args)]
pub(crate) struct Options {
    /// Change nothing, and fail if what is stored is not current
    #[arg(long)]
    check: bool,
    /// A library or tool that the build needs, as for `rigup cargo`
    #[arg(long, value_name = "LIB[@VERSION]")]
    with: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

/// The contents of files, by their paths within the folder of stored files.
type Files = BTreeMap<PathBuf, Vec<u8>>;

/// A package, and what its build script has written.
struct Package {
    name: String,
    dir: PathBuf,
    files: Files,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let graph =
        Invocation::build(&options.selection, false, false)?.cargo.graph(&options.selection)?;
    let mut packages = Vec::new();
    for (name, manifest) in graph.selected {
        packages.push(Package { name, dir: manifest.with_file_name(""), files: Files::new() });
    }
    // With the kernels skipped, a script only says whether its prebuilt ones are current.
    build(options, &mut packages, false)?;
    let has_kernels =
        |package: &Package| package.files.keys().any(|path| path.starts_with("kernels"));
    if !options.check && packages.iter().any(has_kernels) {
        build(options, &mut packages, true)?;
    }
    packages.retain(|package| !package.files.is_empty());
    if packages.is_empty() {
        refuse!(
            "there is nothing to store, since no build script of these packages has run a `SysCrate` or built a fatbin\n  help: if a feature turns that on, name it with `--features`"
        );
    }
    for package in &packages {
        own_files::check_dir(&package.dir.join(FOLDER))?;
        if options.check { package.check() } else { package.save() }?;
        package.report()?;
    }
    Ok(())
}

/// Runs the build scripts, and gives each package what its script has written.
fn build(options: &Options, packages: &mut [Package], compiles_kernels: bool) -> Result<()> {
    let scratch = own_files::scratch_dir()?;
    for package in &*packages {
        fs::create_dir(scratch.path().join(&package.name))?;
    }
    let mut rigup = process::rigup()?;
    rigup.arg("cargo").args(options.with.iter().map(|name| format!("--with={name}")));
    if compiles_kernels && !options.with.iter().any(|name| name.starts_with("nvcc")) {
        rigup.arg("--with=nvcc");
    }
    // Kernels from a later toolkit would no longer serve the drivers that they do now.
    let releases = packages.iter().filter_map(|package| package.stored_cuda_major());
    if let Some(major) = releases.min().filter(|_| compiles_kernels)
        && !options.with.iter().any(|name| name.starts_with("cuda@"))
    {
        rigup.arg(format!("--with=cuda@{major}"));
    }
    // Stored kernels ignore this. Those of dependencies are only checked, so one architecture will do.
    rigup.env("RIGUP_CUDA_ARCHS", "80");
    rigup.arg("check").args(options.selection.options()).env(VARIABLE, scratch.path());
    rigup.env("RIGUP_KERNELS", if compiles_kernels { "optimized" } else { "skip" });
    let status = process::spawn(&mut rigup).and_then(|mut child| child.wait());
    if !status.map_err(|error| not_started(&rigup, error))?.success() {
        return Err(with_status(
            101,
            anyhow!("the build failed, so nothing was stored or checked"),
        ));
    }
    for package in packages {
        package.files = read_files(&scratch.path().join(&package.name))?;
    }
    Ok(())
}

fn read_files(dir: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(dir).into_iter().filter(|_| dir.exists()) {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.insert(entry.path().strip_prefix(dir)?.to_owned(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}

/// What this command reads of the file that describes prebuilt kernels.
#[derive(Deserialize)]
struct Record {
    nvcc: String,
    sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    /// The name of a file that is not in the crate's folder begins with `$`.
    files: BTreeMap<PathBuf, String>,
}

fn records(files: &Files) -> impl Iterator<Item = Record> {
    files.values().filter_map(|contents| serde_json::from_slice(contents).ok())
}

impl Package {
    fn stored_cuda_major(&self) -> Option<u32> {
        let stored = read_files(&self.dir.join(FOLDER)).ok()?;
        records(&stored).filter_map(|record| Some(Version::find_in(&record.nvcc)?.major())).min()
    }

    fn check(&self) -> Result<()> {
        let stored = read_files(&self.dir.join(FOLDER))?;
        for (path, contents) in &self.files {
            let problem = if path.ends_with(STALE_FILE) {
                let output = path.parent().and_then(Path::file_name).unwrap_or_default().display();
                format!(
                    "the prebuilt kernels of {output} are stale: {}",
                    String::from_utf8_lossy(contents)
                )
            } else if stored.get(path) != Some(contents) {
                format!("{FOLDER}/{} is not what this machine's headers give", path.display())
            } else {
                continue;
            };
            return Err(anyhow!("in {}, {problem}", self.name))
                .help("run `rigup store` with the same features, and commit what it changes");
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        let root = self.dir.join(FOLDER);
        let earlier = read_files(&root)?;
        for (path, contents) in &self.files {
            let dirs: Vec<&Path> = path.ancestors().skip(1).collect();
            for dir in dirs.into_iter().rev() {
                own_files::create_dir(&root.join(dir).components().collect::<PathBuf>())?;
            }
            own_files::write(&root.join(path), contents)?;
        }
        let written: BTreeSet<_> = self.files.keys().map(|path| path.parent()).collect();
        for path in earlier.keys().filter(|path| !self.files.contains_key(*path)) {
            if written.contains(&path.parent())
                && path.extension().is_some_and(|own| own == "fatbin")
            {
                fs::remove_file(root.join(path))?;
            } else {
                note(format!(
                    "{FOLDER}/{} is not from this build; delete it if no feature uses it",
                    path.display()
                ));
            }
        }
        Ok(())
    }

    /// Checks that the files would be published, and gives their size.
    fn report(&self) -> Result<()> {
        let published = self.published_files()?;
        let stored: Vec<PathBuf> =
            self.files.keys().map(|path| Path::new(FOLDER).join(path)).collect();
        let inputs =
            records(&self.files).flat_map(|own| own.sources).flat_map(|own| own.files.into_keys());
        let mut needed =
            inputs.filter(|path| !path.to_string_lossy().starts_with('$')).chain(stored.clone());
        if let Some(path) = needed.find(|path| !published.contains(path)) {
            return Err(anyhow!("Cargo would publish {} without {}", self.name, path.display()))
                .help("see that `include` and `exclude` in Cargo.toml, and .gitignore, let it through");
        }
        let [own, whole] = [self.compressed_size(&stored)?, self.compressed_size(&published)?];
        print(&format!(
            "{}: {FOLDER} is current, and compresses to {}. The crate takes about {}, which is {:.1}% of the {} that crates.io allows.\n",
            self.name,
            ByteSize(own),
            ByteSize(whole),
            whole as f64 * 100.0 / REGISTRY_LIMIT as f64,
            ByteSize(REGISTRY_LIMIT),
        ))?;
        if whole > REGISTRY_LIMIT {
            warn(
                "crates.io would refuse this crate; name fewer architectures with `archs` in the build script",
            );
        }
        Ok(())
    }

    fn published_files(&self) -> Result<Vec<PathBuf>> {
        let mut cargo = Command::new("cargo");
        cargo.args(["package", "--list", "--allow-dirty", "--quiet"]).current_dir(&self.dir);
        cargo.stdout(Stdio::piped());
        let output = process::spawn(&mut cargo).and_then(Child::wait_with_output);
        let output = output.map_err(|error| not_started(&cargo, error))?;
        if !output.status.success() {
            bail!("Cargo cannot list the files of {}", self.name);
        }
        Ok(String::from_utf8(output.stdout)?.lines().map(PathBuf::from).collect())
    }

    /// Cargo also lists files that it makes itself, which are small.
    fn compressed_size(&self, paths: &[PathBuf]) -> Result<u64> {
        let mut bytes = Vec::new();
        for path in paths.iter().map(|path| self.dir.join(path)).filter(|path| path.is_file()) {
            bytes.extend(fs::read(path)?);
        }
        Ok(miniz_oxide::deflate::compress_to_vec(&bytes, 9).len() as u64)
    }
}
