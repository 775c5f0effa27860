//! Stands between another build system and nvcc, to give it rigup's cache and host compiler.
//!
//! The cache serves a command that compiles one source to one file, if every argument is one that
//! `arguments` knows. Any other command is left to nvcc as it is.

mod arguments;
mod depfile;
pub(crate) mod launcher;
mod paths;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitCode, ExitStatus, Stdio};
use std::{env, fs};

use anyhow::{Context as _, Result};
use rigup::cache::{Cache, Counts, Kind, digest, pack, replace_file, unpack};
use rigup::host::Host;
use rigup::nvcc::fingerprint::{Context, Fingerprint};
use rigup::nvcc::job::{Job, Nvcc};
use rigup::nvcc::{quote, toolchain};
use rigup::text::show;

use self::arguments::Invocation;
use crate::process::{exit_code, hand_over};

/// The hidden subcommand that the tree's nvcc runs. Trees outlive a release, so it must not change.
pub(crate) const SUBCOMMAND: &str = "wrap-nvcc";

/// Cargo sets this for the build scripts of a program that `rigup bundle` builds, whose crates have that cfg.
pub(crate) const BUNDLE_VARIABLE: &str = "CARGO_CFG_RIGUP_BUNDLE";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The host compiler to use if the arguments name none
    #[arg(long, value_name = "PROGRAM")]
    host_compiler: Option<PathBuf>,
    /// The real nvcc, and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Does what nvcc would do with the arguments.
pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let host = Host::real();
    let mut args = options.command[1..].to_vec();
    if env::var_os(BUNDLE_VARIABLE).is_some() {
        args.extend(missing_ptx(&args).map(OsString::from));
    }
    let args = &args[..];
    let variable_flags = toolchain::variable_flags(&host)?;
    let mut nvcc = Nvcc {
        path: options.command[0].clone().into(),
        launcher: Vec::new(),
        env: Vec::new(),
        is_msvc: false,
        variable_flags,
        unlisted_flags: String::new(),
        header_release: None,
        source_date: host.var("SOURCE_DATE_EPOCH"),
    };
    // The build may have set this variable since the tree was made, and an older nvcc would not read it.
    let named = host.var("NVCC_CCBIN");
    let host_compiler = named.as_deref().map(Path::new).or(options.host_compiler.as_deref());
    if let Some(compiler) = host_compiler.filter(|_| !names_host_compiler(&host, &nvcc, args)) {
        nvcc.env.push(host_compiler_variable(&host, quote::path(compiler)?));
    }
    let invocation = Invocation::parse(&host, args, &nvcc.variable_flags);
    if let (Some(invocation), Some(cache)) = (invocation, Cache::open(&host)?)
        && let Some(status) = compile(&nvcc, &invocation, &cache)?
    {
        return Ok(exit_code(status));
    }
    hand_over(nvcc.command().args(args))
}

/// The option that lets later GPUs run an object too, if `args` ask only for the machine code of certain ones.
fn missing_ptx(args: &[OsString]) -> Option<String> {
    let mut archs = Vec::new();
    for word in args.iter().filter_map(|word| word.to_str()) {
        let Some((_, rest)) = word.split_once("arch=compute_") else { continue };
        let (arch, _) = rest.split_once(',').filter(|(_, code)| !code.contains("compute_"))?;
        // PTX for a name such as `90a` would serve no other GPU.
        archs.push(arch.parse::<u32>().ok()?);
    }
    let newest = archs
        .into_iter()
        .max()
        .filter(|_| args.iter().any(|word| word == "-c" || word == "--compile"))?;
    Some(format!("-gencode=arch=compute_{newest},code=compute_{newest}"))
}

/// Names the host compiler through a variable, so that the arguments stay as they were given.
fn host_compiler_variable(host: &Host, compiler: &str) -> (OsString, OsString) {
    // Only newer toolkits read this variable, but the other one has no way to quote a space.
    if compiler.contains(char::is_whitespace) {
        return ("NVCC_CCBIN".into(), compiler.into());
    }
    let mut flags = OsString::from(format!("-ccbin={compiler} "));
    flags.extend(host.var("NVCC_PREPEND_FLAGS"));
    ("NVCC_PREPEND_FLAGS".into(), flags)
}

fn names_host_compiler(host: &Host, nvcc: &Nvcc, args: &[OsString]) -> bool {
    let args = args.iter().map(|arg| arg.to_string_lossy().into_owned());
    let words: Vec<String> = args.chain(nvcc.variable_flags.iter().cloned()).collect();
    let words = arguments::with_options_files(host, &words).unwrap_or(words);
    words.iter().any(|word| word.starts_with("-ccbin") || word.starts_with("--compiler-bindir"))
}

/// Takes the output from the cache, or compiles and stores it. Returns `None` if the inputs cannot be
/// worked out, which is usually an error in the source that nvcc will report.
fn compile(nvcc: &Nvcc, invocation: &Invocation, cache: &Cache) -> Result<Option<ExitStatus>> {
    let Ok(dir) = env::current_dir() else { return Ok(None) };
    let mut args = invocation.options.clone();
    let options = arguments::with_options_files(&Host::real(), &args).unwrap_or_default();
    let maps = paths::prefix_maps(&invocation.source, &options);
    // The build's own maps come later, and so win.
    args.splice(..0, maps.iter().filter_map(|flag| quote::host_flag(flag).ok()));
    let job = Job {
        nvcc,
        source: invocation.source.clone(),
        args,
        include_dirs: Vec::new(),
        output: invocation.output.clone(),
        wants_declarations: false,
    };
    let context = Context::new(&dir, cache.clone());
    let Ok(fingerprint) = Fingerprint::take(&job, &context) else { return Ok(None) };
    if fingerprint.assembler_reads_files {
        return Ok(None);
    }
    // nvcc names a relocatable object's module after the source's path, and two in one link must differ.
    let place = invocation.is_relocatable.then(|| dir.join(&job.source));
    // The messages are stored exactly as nvcc printed them, so a build script's entries do not serve.
    let key = digest(format!("wrapped {} {place:?}", fingerprint.key));

    let entry = cache.get(Kind::Kernel, key);
    if let Some((messages, output)) = entry.as_deref().and_then(unpack) {
        let _ = io::stderr().write_all(fingerprint.sources.show_paths(messages).as_bytes());
        // A cache that is only read keeps no counts.
        let _ = cache.count(Kind::Kernel, Counts { hits: 1, misses: 0 });
        return deliver(invocation, &fingerprint, output).map(|()| Some(ExitStatus::default()));
    }

    // No other process writes to this file, so it holds what was made from this input.
    let scratch = crate::own_files::scratch_dir()?;
    let file =
        scratch.path().join("output").with_extension(job.output.extension().unwrap_or_default());
    let mut command = nvcc.command();
    command.args(&job.args).arg(&job.source).arg("-o").arg(&file).stderr(Stdio::piped());
    let ran = crate::process::spawn(command.stdin(Stdio::null()))
        .and_then(Child::wait_with_output)
        .with_context(|| format!("cannot run {}", show(&nvcc.path)))?;
    let _ = io::stderr().write_all(&ran.stderr);
    if !ran.status.success() {
        return Ok(Some(ran.status));
    }
    let Ok(output) = fs::read(&file) else { return Ok(None) };
    if Fingerprint::take(&job, &context).is_ok_and(|now| now.is_unchanged_since(&fingerprint)) {
        let messages = fingerprint.sources.hide_paths(&String::from_utf8_lossy(&ran.stderr));
        if let Err(error) = cache.put(Kind::Kernel, key, &pack(&messages, &output)) {
            eprintln!(
                "rigup: this is not cached, because {} or the store behind it cannot be written: {error}",
                show(cache.dir())
            );
        }
        let _ = cache.count(Kind::Kernel, Counts { hits: 0, misses: 1 });
        cache.trim();
    } else {
        eprintln!("rigup: this is not cached, because one of its inputs changed while it compiled");
    }
    deliver(invocation, &fingerprint, &output).map(|()| Some(ran.status))
}

/// Writes the files that nvcc would have written. After a failure there is no output that Make could trust.
fn deliver(invocation: &Invocation, fingerprint: &Fingerprint, output: &[u8]) -> Result<()> {
    // If it is there and cannot be removed, it cannot be replaced either, which is reported below.
    let _ = fs::remove_file(&invocation.output);
    if let Some(depfile) = &invocation.depfile {
        let rules = depfile.rules(&invocation.output, fingerprint.source_paths());
        replace_file(&depfile.path, &[rules.as_bytes()])
            .with_context(|| format!("cannot write {}", show(&depfile.path)))?;
    }
    replace_file(&invocation.output, &[output])
        .with_context(|| format!("cannot write {}", show(&invocation.output)))
}
