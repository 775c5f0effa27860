//! Fatbins that an author has published with the crate, so that its users need no toolkit.
//!
//! `record` is the file that describes them, and `inputs` works out what they were made from, with no
//! compiler. This module decides whether they serve a build, and stores new ones.

mod inputs;
mod record;

use std::fs;
use std::path::{Path, PathBuf};

use super::arch::{Arch, Code, Item, parse_list};
use super::command::Form;
use super::constants::{Content, Product};
use super::jobs::{Outcome, outputs::Remarks};
use super::part::Part;
use super::toolchain::{self, nvcc_of};
use super::{Options, Source, condition, cxxflags, targets};
use crate::cargo::store;
use crate::digest::digest;
use crate::error::Error;
use crate::host::Host;
use crate::host::setting::is_left_on;
use crate::host::target::Target;
use crate::plan::Plan;
use crate::text::{list, one_line, show};
use crate::version::Version;
use inputs::Inputs;
use record::{Entry, Record};

/// The prebuilt kernels of one builder, whether they exist or not.
pub(super) struct Prebuilt<'a> {
    host: &'a Host,
    part: &'a Part,
    sources: &'a [(String, Source)],
    dir: PathBuf,
}

impl<'a> Prebuilt<'a> {
    /// Only fatbins can be prebuilt.
    pub(super) fn of(
        host: &'a Host,
        part: &'a Part,
        sources: &'a [(String, Source)],
    ) -> Option<Self> {
        let dir = store::crate_dir(host).join(store::FOLDER).join(subfolder(part));
        (part.form == Form::Fatbin).then_some(Self { host, part, sources, dir })
    }

    /// Whether the crate has them, and the user has not turned them off.
    pub(super) fn is_offered(&self) -> Result<bool, Error> {
        Ok(self.host.exists(&self.dir.join(record::FILE))
            && is_left_on(self.host, "RIGUP_PREBUILT")?)
    }

    /// The products for this build, or why the prebuilt kernels do not serve it. `nvcc` gives the version of
    /// the machine's own, if it could compile them.
    pub(super) fn products(
        &self,
        nvcc: impl FnOnce() -> Option<Version>,
    ) -> Result<Vec<Product<'a>>, String> {
        let record = self.current()?;
        check_flags(self.host)?;
        check_machine(self.host, &record, nvcc)?;
        let mut products = Vec::new();
        for ((name, source), entry) in self.sources.iter().zip(record.entries) {
            let wanted = wanted_gpus(self.host, &[&self.part.kernels.options, &source.options])?;
            if let Some((by, gpus)) = &wanted
                && let Some(gpu) =
                    gpus.iter().find(|&&gpu| !entry.codes.iter().any(|&own| runs_on(own, gpu)))
            {
                let archs: Vec<String> =
                    entry.codes.iter().map(|own| own.arch.to_string()).collect();
                let (path, archs) = (show(&source.path), list(&archs, "and"));
                return Err(format!(
                    "{by} calls for sm_{gpu}, and {path} was compiled for {archs}"
                ));
            }
            if entry.codes.is_empty() || wanted.is_some_and(|(_, gpus)| gpus.is_empty()) {
                products.push(Product {
                    name,
                    source,
                    codes: Vec::new(),
                    content: Content::LeftOut,
                });
                continue;
            }
            let remarks = Remarks { declarations: entry.declarations, ..Remarks::default() };
            let outcome = Outcome { remarks, is_reused: true, ..Outcome::default() };
            let content = Content::Compiled(self.dir.join(file_of(name)), outcome);
            products.push(Product { name, source, codes: entry.codes, content });
        }
        Ok(products)
    }

    /// The record, if it describes exactly this builder and these files.
    fn current(&self) -> Result<Record, String> {
        let record = Record::read(self.host, &self.dir)?;
        let names = self.sources.iter().map(|(name, _)| name);
        if !record.entries.iter().map(|entry| &entry.name).eq(names) {
            return Err(
                "the build script has other sources than they were compiled from".to_owned()
            );
        }
        for ((name, source), entry) in self.sources.iter().zip(&record.entries) {
            let inputs = Inputs::new(self.host, &self.part.kernels, source);
            let (path, settings) = (show(&source.path), inputs.settings());
            if settings != entry.settings {
                let added = settings.iter().find(|own| !entry.settings.contains(own));
                let changed = added.or(entry.settings.iter().find(|own| !settings.contains(own)));
                let example = changed.map(|own| format!(", such as `{}`", one_line(own)));
                return Err(format!(
                    "the options of {path} have changed{}",
                    example.unwrap_or_default()
                ));
            }
            let files = inputs.files(entry.files.keys().map(|label| inputs.path_of(label)));
            let mut labels = files.keys().chain(entry.files.keys());
            if let Some(label) = labels.find(|&label| files.get(label) != entry.files.get(label)) {
                let change = if files.contains_key(label) { "has changed" } else { "has gone" };
                return Err(format!("{} {change} since {path} was compiled", one_line(label)));
            }
            let file = self.dir.join(file_of(name));
            let is_whole =
                || self.host.read(&file, u64::MAX).is_ok_and(|own| digest(own) == entry.digest);
            if !entry.codes.is_empty() && !is_whole() {
                return Err(format!("{} is missing or damaged", show(&file)));
            }
        }
        Ok(record)
    }

    /// Tells `rigup store` whether they are current: by a copy of them, or by the reason.
    pub(super) fn vouch(&self, destination: &Path) -> Result<(), Error> {
        let dir = destination.join(subfolder(self.part));
        let record = match self.current() {
            Ok(record) => record,
            Err(reason) => return store::write(&dir.join(store::STALE_FILE), reason),
        };
        let compiled = record.entries.iter().filter(|entry| !entry.codes.is_empty());
        for name in compiled.map(|entry| file_of(&entry.name)).chain([record::FILE.to_owned()]) {
            copy(&self.dir.join(&name), &dir.join(&name))?;
        }
        Ok(())
    }

    /// Gives `rigup store` the `products`, which were compiled with `plan`.
    pub(super) fn store(
        &self,
        destination: &Path,
        plan: &Plan,
        products: &[Product],
    ) -> Result<(), Error> {
        check_flags(self.host).map_err(|reason| {
            Error::input(format!(
                "these kernels would serve no other build, because {reason}\n  help: unset the variable, or move its flags into the build script"
            ))
        })?;
        let (dir, mut entries) = (destination.join(subfolder(self.part)), Vec::new());
        for Product { name, source, codes, content } in products {
            let inputs = Inputs::new(self.host, &self.part.kernels, source);
            let mut entry =
                Entry { name: (*name).to_owned(), settings: inputs.settings(), ..Entry::default() };
            let mut read = Vec::new();
            if let Content::Compiled(file, outcome) = content {
                entry.digest = digest(copy(file, &dir.join(file_of(name)))?);
                entry.codes.clone_from(codes);
                entry.declarations.clone_from(&outcome.remarks.declarations);
                read = inputs.own_among(&outcome.inputs, plan)?;
            }
            entry.files = inputs.files(read.into_iter());
            if let Some(label) = entry.files.keys().find(|label| label.starts_with("../")) {
                return Err(Error::input(format!(
                    "{} is outside the crate's folder, so it would not be published; move it inside",
                    one_line(label)
                )));
            }
            entries.push(entry);
        }
        Record { nvcc: nvcc_of(plan).1, system: system(self.host), entries }.write(&dir)
    }
}

fn subfolder(part: &Part) -> PathBuf {
    Path::new("kernels").join(&part.name)
}

fn file_of(name: &str) -> String {
    format!("{}.fatbin", name.to_ascii_lowercase())
}

/// Returns the file's bytes.
fn copy(from: &Path, to: &Path) -> Result<Vec<u8>, Error> {
    let bytes = fs::read(from).map_err(Error::io("read", from))?;
    store::write(to, &bytes)?;
    Ok(bytes)
}

/// The size of `long`, and with it the layout of parameters, follows the system.
fn system(host: &Host) -> String {
    host.cargo_var("CARGO_CFG_TARGET_OS").unwrap_or_default()
}

/// Prebuilt kernels have only the build script's flags, and none from the user's variables.
fn check_flags(host: &Host) -> Result<(), String> {
    let mut lists = Vec::new();
    for name in
        ["CUDAFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CUDAFE_FLAGS", "PTXAS_FLAGS"]
    {
        lists.push((name, toolchain::words(host, name).map_err(|error| error.to_string())?));
    }
    let command = toolchain::users_command(host).map_err(|error| error.to_string())?;
    lists.push(("NVCC or CUDACXX", command.flags));
    // The host compiler's other flags do not reach device code.
    let reaches_device = |flag: &String| {
        ["-D", "-U", "-include", "-imacros", "-std", "--std"]
            .iter()
            .any(|own| flag.starts_with(own))
    };
    let host_flags = cxxflags::read(host, &Target::current(host));
    lists.push(("CXXFLAGS", host_flags.into_iter().filter(reaches_device).collect()));

    for (name, flags) in lists {
        let mut flags = flags.iter();
        while let Some(flag) = flags.next() {
            // These only choose the host compiler.
            match flag
                .trim_start_matches('-')
                .split_once('=')
                .unwrap_or((flag.trim_start_matches('-'), ""))
            {
                ("ccbin" | "compiler-bindir", "") => drop(flags.next()),
                ("ccbin" | "compiler-bindir" | "allow-unsupported-compiler", _) => {}
                _ => return Err(format!("{name} has the flag `{}`", one_line(flag))),
            }
        }
    }
    Ok(())
}

/// Machine code needs a driver of the compiler's major version, or of a later one.
fn check_machine(
    host: &Host,
    record: &Record,
    nvcc: impl FnOnce() -> Option<Version>,
) -> Result<(), String> {
    if record.system != system(host) {
        return Err(format!("they were compiled for {}", one_line(&record.system)));
    }
    let release = record.nvcc.release();
    if let Some(bounds) = host.text_var("RIGUP_CUDA_VERSION")
        && !release.matches(&bounds).map_err(|error| error.to_string())?
    {
        return Err(format!(
            "they are from CUDA {release}, and RIGUP_CUDA_VERSION is {}",
            one_line(&bounds)
        ));
    }
    // Someone who has an older toolkit may be building for a machine that has an older driver.
    for (owner, version) in [("driver", targets::driver_release(host)), ("nvcc", nvcc())] {
        if let Some(version) = version.filter(|own| own.major() < release.major()) {
            return Err(format!(
                "they are from CUDA {release}, and this machine's {owner} is for CUDA {}",
                version.release()
            ));
        }
    }
    Ok(())
}

/// Who asks for which GPUs that meet the source's conditions. It is `None` if the list is the build script's
/// or the default, since the kernels were compiled for that.
fn wanted_gpus(
    host: &Host,
    options: &[&Options],
) -> Result<Option<(&'static str, Vec<Arch>)>, String> {
    if options.iter().any(|own| own.archs.is_some()) {
        return Ok(None);
    }
    let present =
        || targets::gpus(host).map(|gpus| gpus.into_iter().map(Code::machine).collect::<Vec<_>>());
    let (by, codes) = match targets::asked(host, options) {
        Some((by, text)) => {
            let mut codes = Vec::new();
            for item in parse_list(&text)? {
                match item {
                    Item::Code(code) => codes.push(code),
                    Item::Native => codes.extend(present()?),
                    Item::All | Item::AllMajor => {
                        return Err(format!(
                            "{by} is {}, which only nvcc can spell out",
                            one_line(&text)
                        ));
                    }
                }
            }
            (by, codes)
        }
        None => match present() {
            Ok(codes) => ("this machine's GPU", codes),
            Err(_) => return Ok(None),
        },
    };
    let conditions = condition::of(options).map_err(|error| error.to_string())?;
    Ok(Some((by, condition::filter(&conditions, codes).iter().map(|code| code.arch).collect())))
}

/// An architecture with a suffix has instructions of its own, so nothing else stands for it.
fn runs_on(code: Code, gpu: Arch) -> bool {
    if gpu.suffix().is_some() {
        return code.arch == gpu;
    }
    code.is_machine_code_for(gpu) || code.ptx && code.arch.suffix().is_none() && code.arch <= gpu
}
