//! `Batch`: several builders, compiled together.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::arch::{Code, Item};
use super::command::{Form, Recipe};
use super::output::{self, Built};
use super::targets::Support;
use super::toolchain::{self, Toolchain};
use super::{Arch, Kernels, Source, source};
use crate::cargo::{directives, watch};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::job::Job;
use crate::nvcc::{jobs, quote};
use crate::plan::Plan;

/// Several [`Kernels`] that share the machine's cores, so that none idles while one builder finishes.
///
/// ```no_run
/// use rigup::{Batch, Kernels};
///
/// let common = Kernels::new().flag("-std=c++17");
/// Batch::new()
///     .ptx(common.clone().glob("src/*.cu"), "ptx.rs")
///     .archive(common.dir("src/moe"), "moe")
///     .run();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is compiled until the batch is run"]
pub struct Batch {
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
struct Part {
    kernels: Kernels,
    form: Form,
    /// The archive's name, or the Rust file's.
    name: String,
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds what [`Kernels::archive`] does.
    pub fn archive(self, kernels: Kernels, name: &str) -> Self {
        let form = if kernels.device_link { Form::RelocatableObject } else { Form::Object };
        self.add(kernels, form, name)
    }

    /// Adds what [`Kernels::ptx`] does.
    pub fn ptx(self, kernels: Kernels, file: &str) -> Self {
        self.add(kernels, Form::Ptx, file)
    }

    /// Adds what [`Kernels::fatbin`] does.
    pub fn fatbin(self, kernels: Kernels, file: &str) -> Self {
        self.add(kernels, Form::Fatbin, file)
    }

    /// Adds what [`Kernels::cubin`] does.
    pub fn cubin(self, kernels: Kernels, file: &str) -> Self {
        self.add(kernels, Form::Cubin, file)
    }

    fn add(mut self, kernels: Kernels, form: Form, name: &str) -> Self {
        self.parts.push(Part { kernels, form, name: name.to_owned() });
        self
    }

    /// `plans_for` gives each builder a plan that has nvcc and its libraries.
    pub(crate) fn build(
        &self,
        host: &Host,
        plans_for: impl FnOnce(&[&Kernels]) -> Result<Vec<Plan>, Error>,
    ) -> Result<(), Error> {
        // A batch that fails leaves its names free, so that the script can try again in another way.
        static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let taken = || NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let mut names = taken().clone();
        if let Some(Part { name, .. }) =
            self.parts.iter().find(|part| !names.insert(part.name.clone()))
        {
            return Err(Error::input(format!(
                "two builders are both called {name:?}; give each its own name"
            )));
        }
        self.write_outputs(host, plans_for)?;
        taken().extend(names);
        Ok(())
    }

    fn write_outputs(
        &self,
        host: &Host,
        plans_for: impl FnOnce(&[&Kernels]) -> Result<Vec<Plan>, Error>,
    ) -> Result<(), Error> {
        let out_dir = directives::out_dir(host)?;
        let crate_dir = PathBuf::from(host.cargo_var("CARGO_MANIFEST_DIR").unwrap_or_default());
        let mut warnings = Vec::new();
        let sources = self.parts.iter().map(|part| {
            part.check()
                .and_then(|()| source::collect(host, &crate_dir, &part.kernels, &mut warnings))
        });
        let sources: Vec<Vec<(String, Source)>> = sources.collect::<Result<_, _>>()?;
        if host.is_docs_rs() {
            let mut embedded =
                self.parts.iter().zip(&sources).filter(|(part, _)| part.form.is_embedded());
            return embedded.try_for_each(|(part, sources)| {
                output::write_empty(&out_dir.join(&part.name), part.form, sources)
            });
        }
        quote::path(&host.real_path(&crate_dir))?;
        let scratch = directives::folder(host, &format!("nvcc-{}", std::process::id()))?;
        let builders: Vec<&Kernels> = self.parts.iter().map(|part| &part.kernels).collect();
        let toolchains = plans_for(&builders)?
            .into_iter()
            .zip(builders)
            .map(|(plan, kernels)| Toolchain::new(host, plan, kernels, &scratch, &mut warnings));
        let toolchains: Vec<Toolchain> = toolchains.collect::<Result<_, _>>()?;

        let (mut jobs, mut results) = (Vec::new(), Vec::new());
        for ((part, toolchain), sources) in self.parts.iter().zip(&toolchains).zip(&sources) {
            let recipe = Recipe { host, toolchain, crate_dir: &crate_dir, form: part.form };
            results.push(part.add_jobs(recipe, sources, &out_dir, &mut jobs, &mut warnings)?);
        }
        warnings.iter().for_each(|note| directives::warn(note));
        quote::path(&out_dir)?;
        jobs::run(host, &crate_dir, &scratch, &jobs)?;
        results.iter().try_for_each(|built| output::write(built, &out_dir))
    }
}

impl Part {
    fn check(&self) -> Result<(), Error> {
        let name = &self.name;
        let extra = if self.form.is_embedded() { "_-." } else { "_-" };
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && !extra.contains(c))
        {
            return Err(Error::input(format!(
                "{name:?} cannot name an output; write one like \"moe\" for an archive, or \"ptx.rs\" for constants"
            )));
        }
        if self.kernels.device_link && self.form.is_embedded() {
            return Err(Error::input(format!(
                "{name} embeds each source alone, so `device_link` does not apply; build an archive"
            )));
        }
        Ok(())
    }

    fn add_jobs<'a>(
        &'a self,
        recipe: Recipe<'a>,
        sources: &[(String, Source)],
        out_dir: &Path,
        jobs: &mut Vec<Job<'a>>,
        warnings: &mut Vec<String>,
    ) -> Result<Built<'a>, Error> {
        let dir = out_dir.join("rigup-kernels").join(&self.name);
        fs::create_dir_all(&dir).map_err(Error::io("create", &dir))?;
        let support = recipe.toolchain.support(recipe.host)?;
        let (mut files, mut all_codes) = (Vec::new(), BTreeSet::<Code>::new());
        for (name, source) in sources {
            let options = [&self.kernels.options, &source.options];
            let codes = support.choose(
                source.options.archs.as_deref().or(options[0].archs.as_deref()),
                warnings,
            )?;
            let include_dirs = recipe.include_dirs(&options);
            // A name that begins with a hyphen would be an option.
            let path = quote::path(&source.path)?;
            let source = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
            let output =
                dir.join(format!("{}.{}", name.to_ascii_lowercase(), self.form.extension()));
            let mut args = recipe.arguments(&options, &codes, warnings)?;
            if !source.ends_with(".cu") {
                args.extend(["-x", "cu"].map(str::to_owned));
            }
            files.push((name.clone(), output.clone()));
            all_codes.extend(codes);
            jobs.push(Job { nvcc: &recipe.toolchain.nvcc, source, args, include_dirs, output });
        }
        Ok(Built {
            recipe,
            name: &self.name,
            libraries: &self.kernels.libraries,
            flags: &self.kernels.options.flags,
            codes: all_codes.into_iter().collect(),
            files,
            dir,
        })
    }
}

pub(crate) fn resolved_archs(
    host: &Host,
    kernels: &Kernels,
    plan: impl FnOnce() -> Result<Plan, Error>,
) -> Result<Vec<Arch>, Error> {
    if host.is_docs_rs() {
        let named = super::arch::parse_list(kernels.options.archs.as_deref().unwrap_or("80"))
            .map_err(Error::input)?;
        let archs: BTreeSet<Arch> = named
            .iter()
            .map(|item| if let Item::Code(code) = item { code.arch } else { Arch::new(8, 0) })
            .collect();
        return Ok(archs.into_iter().collect());
    }
    let plan = plan()?;
    let (nvcc, version) = toolchain::nvcc_of(&plan);
    let mut warnings = Vec::new();
    let codes = Support::level(host, nvcc, version)?
        .choose(kernels.options.archs.as_deref(), &mut warnings)?;
    warnings.iter().for_each(|note| directives::warn(note));
    watch::watch(host)?;
    Ok(codes.iter().map(|code| code.arch).collect::<Vec<_>>())
}
