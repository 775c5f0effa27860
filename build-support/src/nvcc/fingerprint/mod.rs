//! Works out everything that goes into compiling one source, and sums it up in a key.
//!
//! `nvcc --dryrun` lists the commands that nvcc would run. rigup runs those that are passes of the
//! preprocessor, and hashes their text together with all the commands and their programs. So the
//! key needs no knowledge of how a header is found. docs/kernel-cache.md has the full list.

pub(super) mod assembler;
mod flags;
mod libraries;
pub(crate) mod preprocessed;
pub(crate) mod steps;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{fs, thread};

use xxhash_rust::xxh3::Xxh3;

use super::job::Job;
use super::quote;
use crate::cache::{Cache, FileDigests, Stamp};
use crate::digest::{Digest, digest};
use crate::text::{file_name, one_line, push_new, show};
use flags::Flags;
use libraries::Libraries;
use preprocessed::SourceFiles;
use steps::DryRun;

/// Raise this when `jobs::tuning` adds other flags, since no dry run shows those, and when
/// `jobs::declarations` collects more.
const REVISION: u32 = 3;

/// nvcc generates host code that includes these after the preprocessor passes have run.
const LATE_HEADERS: [&str; 3] =
    ["crt/host_runtime.h", "crt/storage_class.h", "fatbinary_section.h"];

/// The variables of a dry run that name the folders of nvcc, cicc and libdevice.
const TOOLKIT_FOLDERS: [&str; 3] = ["_HERE_", "CICC_PATH", "NVVMIR_LIBRARY_DIR"];

/// What the fingerprints of one build share.
pub struct Context<'a> {
    pub(super) crate_dir: &'a Path,
    pub(super) start: SystemTime,
    digests: FileDigests,
    libraries: Libraries,
}

impl<'a> Context<'a> {
    /// `notes` keeps the digests of large files for later builds.
    pub fn new(crate_dir: &'a Path, notes: Cache) -> Self {
        let (digests, libraries) = (FileDigests::new(notes), Libraries::default());
        Self { crate_dir, start: SystemTime::now(), digests, libraries }
    }
}

/// The inputs of one compilation, at one moment.
#[derive(Debug, Default)]
pub struct Fingerprint {
    /// Two compilations with the same key give the same output.
    pub key: Digest,
    pub sources: SourceFiles,
    /// The folders that the preprocessor searches, or would search if they existed.
    pub(super) search_dirs: Vec<PathBuf>,
    pub(super) toolkit_dirs: Vec<PathBuf>,
    /// The compilers, the files of flags, and everything else that is not preprocessed.
    pub(super) other_files: Vec<PathBuf>,
    /// How many architectures cicc compiles for, one after another.
    pub(super) architectures: usize,
    /// The assembler of device code, if it runs.
    pub(super) ptxas: Option<PathBuf>,
    /// Whether the user's flags already ask for several threads.
    pub(super) sets_threads: bool,
    /// Whether they give the compilers a seed for the names that they make up.
    pub(super) sets_seed: bool,
    /// Whether they ask ptxas to print each kernel's resources.
    pub(super) prints_resources: bool,
    /// Whether its assembly code reads files. The key lacks those, so the output must not be stored.
    pub assembler_reads_files: bool,
    /// Whether the host compiler runs GNU's assembler, which can list them.
    pub(super) uses_gnu_assembler: bool,
    /// A digest of every file's [`Stamp`]. It differs after an edit, even one that was undone.
    stamps: Digest,
}

impl Fingerprint {
    /// Returns a reason on failure. That is usually an error in the source, which nvcc reports better.
    pub fn take(job: &Job, context: &Context) -> Result<Self, String> {
        let dir = context.crate_dir;
        let mut nvcc = job.nvcc.command_without_launcher();
        nvcc.current_dir(dir).args(&job.args).args([&job.source, "-o", "rigup-output", "--dryrun"]);
        let (stdout, stderr) = run(&mut nvcc, "nvcc --dryrun")?;
        let listing = stderr + &String::from_utf8_lossy(&stdout);
        let dry_run = DryRun::parse(&listing)
            .ok_or("nvcc --dryrun lists a command with a quote that is not closed")?;
        let mut builder = Builder {
            job,
            context,
            dry_run: &dry_run,
            hasher: Xxh3::new(),
            flags: Flags::default(),
            reads_paths: false,
            fingerprint: Self::default(),
        };
        // nvcc's own warnings about its flags are stored with the output.
        listing
            .lines()
            .filter(|line| line.starts_with("nvcc warning"))
            .for_each(|line| builder.hash(line));
        builder.add_passes()?;
        builder.add_commands()?;
        builder.add_launcher();
        builder.add_files()?;
        Ok(builder.finish())
    }

    /// Whether nothing has changed between `earlier` and this one, not even for a while.
    pub fn is_unchanged_since(&self, earlier: &Self) -> bool {
        (self.key, self.stamps) == (earlier.key, earlier.stamps)
    }

    /// The source and its headers, as the compiler spells them.
    pub fn source_paths(&self) -> &[PathBuf] {
        &self.sources.paths
    }
}

/// A fingerprint in the making.
struct Builder<'a> {
    job: &'a Job<'a>,
    context: &'a Context<'a>,
    dry_run: &'a DryRun,
    hasher: Xxh3,
    flags: Flags,
    /// Whether the code asks the compiler for the path of a source file.
    reads_paths: bool,
    fingerprint: Fingerprint,
}

impl Builder<'_> {
    fn hash(&mut self, text: &str) {
        self.hasher.update(&digest(text).to_le_bytes());
    }

    fn shell(&self, line: &str) -> Command {
        let mut shell = self.dry_run.shell(line, self.context.crate_dir);
        let nvcc = self.job.nvcc;
        // nvcc's own variables were made from these, and take precedence.
        let is_set = |name: &std::ffi::OsStr| shell.get_envs().any(|(set, _)| set == name);
        let unset: Vec<_> = nvcc.env.iter().filter(|(name, _)| !is_set(name)).cloned().collect();
        // With one date for the whole build, `__TIME__` gives the same text before and after compiling.
        let now = self.context.start.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let date = nvcc.source_date.clone().unwrap_or_else(|| now.as_secs().to_string().into());
        shell.envs(unset).env("SOURCE_DATE_EPOCH", date).env("LC_ALL", "C");
        shell
    }

    /// Runs each pass of the preprocessor.
    fn add_passes(&mut self) -> Result<(), String> {
        let (dry_run, is_msvc) = (self.dry_run, self.job.nvcc.is_msvc);
        let makes_object =
            dry_run.steps.iter().any(|step| step.words.iter().any(|own| own == "-c"));
        for step in &dry_run.steps {
            let Some(pass) = step.preprocessor_pass() else { continue };
            let line = if is_msvc { pass.to_owned() } else { format!("{pass} -v") };
            let (text, log) = run(&mut self.shell(&line), "the preprocessor")?;
            self.fingerprint.sources.scan(&text, self.context.crate_dir, &mut self.hasher);
            self.reads_paths |= preprocessed::reads_marker_paths(&text);
            self.fingerprint.assembler_reads_files |= makes_object && assembler::reads_files(&text);
            // A `#warning` leaves no trace in the text, and is stored with the output.
            for warning in log.lines().filter(|line| line.contains(": warning")) {
                self.hash(&self.fingerprint.sources.hide_paths(warning));
            }
            let named = step.words.iter().filter_map(|word| word.strip_prefix("-I"));
            let dirs = match is_msvc {
                true => named.map(PathBuf::from).collect(),
                false => preprocessed::search_dirs(&log),
            };
            if self.fingerprint.search_dirs.is_empty() {
                self.fingerprint.search_dirs = dirs;
            }
        }
        match self.fingerprint.sources.paths.is_empty() {
            true => Err("nvcc --dryrun lists no preprocessor pass that names its files".to_owned()),
            false => Ok(()),
        }
    }

    /// Adds nvcc's steps, and the commands that the host compiler would run in turn. In those,
    /// `-march=native` has become the features of this machine's CPU.
    fn add_commands(&mut self) -> Result<(), String> {
        let dry_run = self.dry_run;
        let mut commands: Vec<Vec<String>> =
            dry_run.steps.iter().map(|step| step.words.clone()).collect();
        let pass = dry_run.steps.iter().find_map(|step| step.preprocessor_pass());
        if let Some(pass) = pass.filter(|_| !self.job.nvcc.is_msvc) {
            let line = format!("{} -o rigup-output -###", pass.replacen(" -E ", " -c ", 1));
            let (_, log) = run(&mut self.shell(&line), "the host compiler")?;
            commands
                .extend(log.lines().filter(|line| line.starts_with(' ')).filter_map(quote::split));
        }
        for words in commands {
            self.flags.add(&words, self.context.crate_dir);
            if let Some(program) = words.first().and_then(|program| dry_run.locate(program)) {
                let name = file_name(&program);
                self.fingerprint.uses_gnu_assembler |= name == "as" || name.ends_with("-as");
                push_new(&mut self.fingerprint.other_files, program);
            }
        }
        self.hash(&self.flags.portable());
        self.hash(&self.job.nvcc.unlisted_flags);
        Ok(())
    }

    /// A launcher may add flags that no dry run shows, so its outputs serve only the same launcher.
    fn add_launcher(&mut self) {
        let words = &self.job.nvcc.launcher;
        for word in words.iter().skip(1) {
            self.hash(word);
        }
        self.fingerprint
            .other_files
            .extend(words.iter().filter_map(|own| self.dry_run.locate(own)));
    }

    /// Adds the content of the programs, and of the libraries and other files that they read.
    fn add_files(&mut self) -> Result<(), String> {
        let (dry_run, context) = (self.dry_run, self.context);
        let Fingerprint { other_files: files, search_dirs, .. } = &mut self.fingerprint;
        files.push(self.job.nvcc.path.clone());
        files.extend(context.libraries.of(files, dry_run, context.crate_dir)?);
        files.extend(dry_run.folder("NVVMIR_LIBRARY_DIR").map(|dir| dir.join("libdevice.10.bc")));
        files.extend(LATE_HEADERS.iter().filter_map(|name| {
            let mut paths = search_dirs.iter().map(|dir| context.crate_dir.join(dir).join(name));
            paths.find(|path| Stamp::of(path).is_some())
        }));
        files.append(&mut self.flags.data_files);
        files.retain(|file| Stamp::of(file).is_some());

        // A new toolkit has some 200 MB to read, so each file gets a thread.
        let digests: Vec<Option<Digest>> = thread::scope(|scope| {
            let threads = files.iter().map(|file| scope.spawn(|| context.digests.get(file)));
            Vec::from_iter(threads).into_iter().map(|thread| thread.join().ok()?).collect()
        });
        for (file, digest) in files.iter().zip(digests) {
            let digest = digest.ok_or_else(|| format!("{} cannot be read", show(file)))?;
            self.hasher.update(&digest.to_le_bytes());
        }
        Ok(())
    }

    /// Ties the key to this checkout and this toolkit, for an output that holds their paths.
    fn add_paths(&mut self) {
        let dir = self.context.crate_dir;
        let words = self.dry_run.steps.iter().flat_map(|step| &step.words);
        let words: Vec<&String> = words.filter(|word| !word.contains(flags::TEMPORARY)).collect();
        let mut paths = format!("{dir:?} {:?} {words:?}", self.fingerprint.sources.paths);
        for (folder, name) in self.flags.renamed_folders().into_iter().filter(|_| !self.reads_paths)
        {
            paths = paths.replace(folder, name);
        }
        self.hash(&paths);
        // With `--source-in-ptx`, the output also quotes the files, comments and all.
        if words.iter().any(|word| *word == "-show-src") {
            for path in &self.fingerprint.sources.paths {
                let content = fs::read(dir.join(path)).unwrap_or_default();
                self.hasher.update(&digest(content).to_le_bytes());
            }
        }
    }

    fn finish(mut self) -> Fingerprint {
        let (job, dry_run, dir) = (self.job, self.dry_run, self.context.crate_dir);
        if self.reads_paths || self.flags.record_paths() {
            self.add_paths();
        }
        // nvcc makes symbols out of the source's name, and two objects of one archive must differ.
        self.hash(&format!(
            "{:?} {:?}",
            Path::new(&job.source).file_name(),
            job.output.file_name()
        ));
        self.hash(&format!("revision {REVISION}, declarations: {}", job.wants_declarations));

        // The flags in nvcc's own files are in its steps already, but the files must be watched too.
        self.flags.add(&[&job.args[..], &job.nvcc.variable_flags].concat(), dir);
        let mut fingerprint = self.fingerprint;
        fingerprint.other_files.append(&mut self.flags.flag_files);
        fingerprint
            .other_files
            .extend(dry_run.folder("_HERE_").map(|dir| dir.join("nvcc.profile")));
        fingerprint.toolkit_dirs =
            TOOLKIT_FOLDERS.iter().filter_map(|name| dry_run.folder(name)).collect();

        let steps_of = |tool| dry_run.steps.iter().filter(move |step| step.tool() == tool);
        fingerprint.architectures = steps_of("cicc").count();
        fingerprint.ptxas = steps_of("ptxas").find_map(|step| dry_run.locate(&step.words[0]));
        fingerprint.prints_resources = steps_of("ptxas")
            .any(|step| step.words.iter().any(|word| word == "-v" || word == "--verbose"));
        fingerprint.sets_threads = self.flags.words.iter().any(|word| {
            let option = word.trim_start_matches('-').split('=').next().unwrap_or_default();
            word.starts_with('-')
                && ["split-compile", "threads", "t"]
                    .contains(&option.trim_end_matches(char::is_numeric))
        });
        fingerprint.sets_seed = self.flags.words.iter().any(|word| word.contains("-frandom-seed"));

        let files = fingerprint.sources.paths.iter().chain(&fingerprint.other_files);
        let stamps =
            files.map(|path| dir.join(path)).map(|path| (Stamp::of(&path), Stamp::of_link(&path)));
        fingerprint.stamps = digest_of_hash(&Vec::from_iter(stamps));
        fingerprint.key = self.hasher.digest128();
        fingerprint
    }
}

fn digest_of_hash(value: &impl std::hash::Hash) -> Digest {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// Returns the command's standard output, and its standard error.
fn run(command: &mut Command, name: &str) -> Result<(Vec<u8>, String), String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run {name}: {error}"))?;
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        return Ok((output.stdout, log));
    }
    let error = log.lines().find(|line| line.contains("error")).or(log.lines().last());
    Err(format!("{name} failed ({}): {}", output.status, one_line(error.unwrap_or("no output"))))
}
