//! `Batch`: several builders, compiled together.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::command::{Form, Recipe};
use super::compile_commands::Database;
use super::constants::{Content, Product};
use super::mode::{self, Mode};
use super::part::Part;
use super::prebuilt::Prebuilt;
use super::targets::{self, Support};
use super::toolchain::{Toolchain, nvcc_of};
use super::{Arch, Kernels, Source, archive, cxxflags, report, source};
use crate::cargo::{directives, store, watch};
use crate::error::Error;
use crate::host::Host;
use crate::nvcc::{jobs, quote};
use crate::plan::Plan;

/// Several [`Kernels`] builders that are compiled at the same time.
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
///
/// If you run builders one after another, cores sit idle while each finishes its last source. A
/// batch compiles the sources of all its builders in parallel. Each output needs its own name.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is compiled until the batch is run"]
pub struct Batch {
    parts: Vec<Part>,
}

impl Batch {
    /// Creates an empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a builder whose output is a static library, as with [`Kernels::archive`].
    pub fn archive(self, kernels: Kernels, name: &str) -> Self {
        let form = if kernels.device_link { Form::RelocatableObject } else { Form::Object };
        self.add(kernels, form, name)
    }

    /// Adds a builder whose output is embedded PTX, as with [`Kernels::ptx`].
    pub fn ptx(self, kernels: Kernels, file: &str) -> Self {
        self.add(kernels, Form::Ptx, file)
    }

    /// Adds a builder whose output is embedded fatbins, as with [`Kernels::fatbin`].
    pub fn fatbin(self, kernels: Kernels, file: &str) -> Self {
        self.add(kernels, Form::Fatbin, file)
    }

    /// Adds a builder whose output is embedded cubins, as with [`Kernels::cubin`].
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
        plans_for: impl Fn(&[&Kernels]) -> Result<Vec<Plan>, Error>,
    ) -> Result<(), Error> {
        // A batch that fails leaves its names free, so that the script can try again in another way.
        static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let taken = || NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let mut names = taken().clone();
        let mut wanted = self.parts.iter().flat_map(Part::names);
        if let Some(name) = wanted.find(|&name| !names.insert(name.clone())) {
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
        plans_for: impl Fn(&[&Kernels]) -> Result<Vec<Plan>, Error>,
    ) -> Result<(), Error> {
        let out_dir = directives::out_dir(host)?;
        let (crate_dir, mode) = (store::crate_dir(host), Mode::current(host)?);
        let mut parts = Vec::new();
        for part in &self.parts {
            part.check()?;
            parts.push((part, source::collect(host, &crate_dir, &part.kernels)?));
        }
        // This comes first, since an editor is of most use when a source does not compile.
        if let Some(mut database) = Database::new(host, &crate_dir)?.filter(|_| mode != Mode::Docs)
        {
            for (plan, (part, sources)) in plans_for(&builders(&parts))?.iter().zip(&parts) {
                database.add(
                    host,
                    plan,
                    &part.kernels,
                    sources.iter().map(|(_, source)| source),
                )?;
            }
            database.write()?;
        }
        if !mode.compiles() {
            return write_stand_ins(host, mode, &parts, &out_dir);
        }

        let (mut to_compile, mut refusals) = (Vec::new(), Vec::new());
        for (part, sources) in parts {
            let prebuilt =
                Prebuilt::of(host, part, &sources).filter(|_| store::destination(host).is_none());
            if let Some(prebuilt) = prebuilt
                && prebuilt.is_offered()?
            {
                let nvcc = || Some(nvcc_of(plans_for(&[&part.kernels]).ok()?.first()?).1);
                match prebuilt.products(nvcc) {
                    Ok(products) => {
                        eprintln!("using the prebuilt kernels of {}", part.name);
                        report::write(host, &part.name, &products)?;
                        part.write_rust(&products, &out_dir)?;
                        continue;
                    }
                    Err(reason) => refusals.push(format!(
                        "the prebuilt kernels of {} are not used, because {reason}",
                        part.name
                    )),
                }
            }
            to_compile.push((part, sources));
        }
        if to_compile.is_empty() {
            return Ok(());
        }
        let explain =
            |error| refusals.iter().fold(error, |error: Error, note| error.with_note(note));
        let plans = plans_for(&builders(&to_compile)).map_err(explain)?;
        refusals.iter().for_each(|note| directives::warn(note));
        compile(host, &to_compile, plans, &out_dir)
    }
}

/// A builder, and its sources with their names.
type Collected<'a> = (&'a Part, Vec<(String, Source)>);

fn builders<'a>(parts: &[Collected<'a>]) -> Vec<&'a Kernels> {
    parts.iter().map(|(part, _)| &part.kernels).collect()
}

/// `plans` has a plan for each of `parts`.
fn compile(
    host: &Host,
    parts: &[Collected],
    plans: Vec<Plan>,
    out_dir: &Path,
) -> Result<(), Error> {
    let (crate_dir, mut warnings) = (store::crate_dir(host), Vec::new());
    quote::path(&host.real_path(&crate_dir))?;
    let scratch = directives::folder(host, &format!("nvcc-{}", std::process::id()))?;
    let toolchains = (plans.into_iter().zip(builders(parts)))
        .map(|(plan, kernels)| Toolchain::new(host, plan, kernels, &scratch, &mut warnings));
    let toolchains: Vec<Toolchain> = toolchains.collect::<Result<_, _>>()?;
    let (mut jobs, mut results) = (Vec::new(), Vec::new());
    for ((part, sources), toolchain) in parts.iter().zip(&toolchains) {
        let (form, wants_declarations) = (part.form, part.kernels.wants_signatures());
        let recipe = Recipe { host, toolchain, crate_dir: &crate_dir, form, wants_declarations };
        let products = part.add_jobs(&recipe, sources, out_dir, &mut jobs, &mut warnings)?;
        results.push((part, sources, recipe, products));
    }
    warnings.iter().for_each(|note| directives::warn(note));
    quote::path(out_dir)?;
    let outcomes = jobs::run(host, &crate_dir, &scratch, &jobs);
    let mut outcomes = outcomes.map_err(|error| cxxflags::name_in(host, error))?.into_iter();
    for (part, sources, recipe, mut products) in results {
        for product in &mut products {
            if let Content::Compiled(_, outcome) = &mut product.content {
                *outcome = outcomes.next().unwrap_or_default();
            }
        }
        report::write(host, &part.name, &products)?;
        part.write_rust(&products, out_dir)?;
        archive::link(part, &recipe, &products, &part.dir(out_dir))?;
        if let Some((prebuilt, dir)) =
            Prebuilt::of(host, part, sources).zip(store::destination(host))
        {
            prebuilt.store(&dir, &recipe.toolchain.plan, &products)?;
        }
    }
    Ok(())
}

/// Gives the crate all that it needs to type-check, without nvcc.
fn write_stand_ins(
    host: &Host,
    mode: Mode,
    parts: &[Collected],
    out_dir: &Path,
) -> Result<(), Error> {
    for (part, sources) in parts {
        let mut products = Vec::new();
        for (name, source) in sources {
            let codes = targets::assume(host, &[&part.kernels.options, &source.options])?;
            let content = if mode == Mode::Skip { Content::Skipped } else { Content::Empty };
            products.push(Product { name, source, codes, content });
        }
        part.write_rust(&products, out_dir)?;
        if let Some((prebuilt, dir)) =
            Prebuilt::of(host, part, sources).zip(store::destination(host))
        {
            prebuilt.vouch(&dir)?;
        } else if store::destination(host).is_some() {
            directives::warn(&format!(
                "{} is no fatbin, so it is not stored, and its users need nvcc",
                part.name
            ));
        }
    }
    if mode == Mode::Skip {
        mode::forbid_linking(host, "no kernel is compiled")?;
    }
    Ok(())
}

pub(crate) fn resolved_archs(
    host: &Host,
    kernels: &Kernels,
    plan: impl FnOnce() -> Result<Plan, Error>,
) -> Result<Vec<Arch>, Error> {
    let (options, mut warnings) = ([&kernels.options], Vec::new());
    let codes = if Mode::current(host)?.compiles() {
        let plan = plan()?;
        Support::of(host, &plan)?.choose(&options, &mut warnings)?
    } else {
        targets::assume(host, &options)?
    };
    warnings.iter().for_each(|note| directives::warn(note));
    watch::watch(host)?;
    Ok(codes.iter().map(|code| code.arch).collect())
}
