//! Installs the packages for one build, and leaves the two files by which a build finds them.
//!
//! The record says where each library is, and build scripts read it. The setup beside it has what only the
//! command reads.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use rigup::host::Host;
use rigup::host::project::{self, MANIFEST_FILE, PROJECT_VARIABLE, ProjectInstalls, RECORD_FILE};
use rigup::host::target::Target;
use rigup::text::{list, show};
use rigup::{Library, Plan};
use serde::{Deserialize, Serialize};

use super::lock::Locked;
use crate::environment::store::{OFFLINE, Prefix, Store};
use crate::environment::wish::{self, Wish, Wishes};
use crate::environment::{Order, Registry, Spec, download_size, platform};
use crate::log::Terminal;
use crate::names;
use crate::needs::Variables;
use crate::output::{note, warn};
use crate::own_files;
use crate::target;

/// The path of the setup for `target`, from the project's folder.
fn setup_file(target: &Target) -> String {
    match target.is_native(&Host::real()) {
        true => ".rigup/setup.json".to_owned(),
        false => format!(".rigup/setup-{}.json", target.triple()),
    }
}

/// What the crates of one build need.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Demand {
    /// The needs that are met by installing packages.
    pub(crate) installed: BTreeMap<String, Wish>,
    /// Those that the machine meets.
    pub(crate) provided: BTreeMap<String, Wish>,
    pub(crate) variables: Variables,
}

impl Demand {
    /// Adds the variables of `other`, and the needs that the machine meets for it.
    pub(super) fn absorb(&mut self, other: Self) {
        for (name, value) in other.variables {
            self.variables.entry(name).or_insert(value);
        }
        for (name, wish) in other.provided {
            if !self.installed.contains_key(&name) {
                self.provided.entry(name).or_insert(wish);
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// This is absent if no graph of crates was read.
    pub(crate) demand: Option<Demand>,
    /// The project's own variables.
    pub(crate) variables: Variables,
    /// The root of the workspace, if that is not where the record is.
    pub(crate) workspace: Option<PathBuf>,
    pub(super) packages: Locked,
}

impl Setup {
    /// The setup of the project in `root`. It is empty if an older rigup has installed the project.
    pub(crate) fn read(root: &Path) -> Self {
        let text = own_files::read(&root.join(setup_file(&target::current()))).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// The libraries and tools that were asked for, by the project or by its crates.
    pub(crate) fn asked(&self) -> Wishes {
        let demanded = self.demand.iter().flat_map(|own| own.installed.iter().chain(&own.provided));
        from_names(self.packages.asked.iter().chain(demanded))
    }
}

pub(crate) fn from_names<'a>(wishes: impl IntoIterator<Item = (&'a String, &'a Wish)>) -> Wishes {
    wishes
        .into_iter()
        .filter_map(|(name, wish)| Some((names::any(name).ok()?, wish.clone())))
        .collect()
}

/// Environments that are complete, and that are not pruned while this exists.
pub(crate) struct Installed {
    pub(super) setup: Setup,
    pub(super) installs: ProjectInstalls,
    pub(super) prefixes: Vec<Prefix>,
    target: Target,
    /// In a cross build, what is installed for this machine.
    pub(super) for_host: Option<Box<Installed>>,
}

impl Installed {
    /// `wheels` are those of the packages that were asked for. `all` is the lock that they are a subset of.
    pub(super) fn get(
        mut setup: Setup,
        wheels: &[Spec],
        all: &Locked,
        store: &Store,
    ) -> Result<Self> {
        let (mut installs, mut prefixes) = (ProjectInstalls::default(), Vec::new());
        // The packages may not suit a machine that has libraries of its own, as JetPack's are.
        if target::sysroot().is_some() {
            let provided = wish::by_name(&setup.asked());
            let demand = setup.demand.get_or_insert_default();
            (demand.provided, demand.installed, setup.packages) =
                (provided, BTreeMap::new(), Locked::default());
            return Ok(Self {
                setup,
                installs,
                prefixes,
                target: target::current(),
                for_host: None,
            });
        }
        if target::is_cross() {
            setup.packages.tools.clear();
        }
        let packages = &setup.packages;
        let mut tools = Vec::new();
        for name in packages.asked.keys() {
            match names::any(name)? {
                tool if names::is_tool(tool) => tools.push(name.clone()),
                _ if packages.source.contains_key(name) => {}
                _ => {
                    warn(format!("{name} is left out, since it has no package for {}", platform()?))
                }
            }
        }
        let libraries = |registry| -> Vec<String> {
            packages
                .source
                .iter()
                .filter(|(_, own)| **own == registry)
                .map(|(name, _)| name.clone())
                .collect()
        };
        let orders = [
            (
                Order::exact(Registry::Conda, &packages.conda, &[]),
                libraries(Registry::Conda),
                &packages.conda,
            ),
            (
                Order::exact(Registry::Pip, &packages.pip, wheels),
                libraries(Registry::Pip),
                &packages.pip,
            ),
            (Order::exact(Registry::Pip, &packages.tools, &[]), tools, &packages.tools),
        ];
        let lacking = || orders.iter().filter(|(order, ..)| store.lacks(order));
        let names: Vec<String> = lacking().flat_map(|(_, names, _)| names.clone()).collect();
        if !names.is_empty() {
            let names = list(&names, "and");
            if store.is_offline {
                bail!("the build needs an install of {names}, {OFFLINE}");
            }
            let release =
                packages.toolkit().map(|own| format!(" (CUDA {own})")).unwrap_or_default();
            let size = download_size(lacking().flat_map(|(.., packages)| *packages));
            let side =
                if target::is_cross() { format!(" for {}", platform()?) } else { String::new() };
            note(format!("will install {names}{release}{side}{size}"));
        }
        for (order, names, _) in orders {
            if let Some(prefix) = store.get(&order, &Terminal)? {
                installs.prefixes.push((prefix.dir.clone(), names));
                prefixes.push(prefix);
            }
        }
        let is_provided =
            |name: &str| setup.demand.as_ref().is_some_and(|own| own.provided.contains_key(name));
        for name in all
            .libraries()
            .filter(|name| !packages.source.contains_key(*name) && !is_provided(name))
        {
            rigup::text::push_new(&mut installs.left_out, name.to_owned());
        }
        Ok(Self { setup, installs, prefixes, target: target::current(), for_host: None })
    }

    /// The text that [`ProjectInstalls::parse`] reads, without the digest of the project's files.
    fn record(&self) -> String {
        let mut lines = Vec::new();
        for (prefix, libraries) in &self.installs.prefixes {
            lines.push(format!("prefix {}\n", show(prefix)));
            lines.extend(libraries.iter().map(|name| format!("library {name}\n")));
        }
        lines.extend(self.installs.left_out.iter().map(|name| format!("left-out {name}\n")));
        lines.extend(self.installs.compiler.iter().map(|dir| format!("compiler {}\n", show(dir))));
        lines.concat()
    }

    /// The files of the project in `root` must already be written.
    pub(super) fn write(&self, root: &Path) -> io::Result<()> {
        own_files::write(
            &root.join(setup_file(&self.target)),
            &serde_json::to_string(&self.setup)?,
        )?;
        let digest = project::digest_line(&Host::real(), root);
        let record = project::record_file(&Host::real(), &self.target);
        own_files::write(&root.join(record), format!("{digest}\n{}", self.record()))
    }

    /// Makes `root` a project that has these installs and nothing else.
    pub(super) fn write_project(&self, root: &Path) -> io::Result<()> {
        own_files::create_dir(root)?;
        own_files::create_dir(root.join(RECORD_FILE).parent().unwrap_or(root))?;
        own_files::write(&root.join(MANIFEST_FILE), "")?;
        self.for_host.iter().try_for_each(|own| own.write(root))?;
        self.write(root)
    }

    /// A name that differs for every record and setup.
    pub(super) fn id(&self) -> Result<String> {
        let for_host = self.for_host.as_deref().map(Self::id).transpose()?.unwrap_or_default();
        Ok(own_files::name_for(self.record() + &serde_json::to_string(&self.setup)? + &for_host))
    }

    /// The plan for `library`, in a trial project that has these installs.
    pub(super) fn find(&self, library: Library) -> Result<Option<Plan>> {
        let trial = own_files::scratch_dir()?;
        self.write_project(trial.path())?;
        let search = || target::request().require(library).resolve().ok();
        Ok(super::project::with_variable(trial.path().as_os_str(), search))
    }

    /// Runs `rigup LIB...` in a trial project that has these installs, and returns its table.
    pub(super) fn check(&self) -> Result<String> {
        // Another target's nvcc does not run here.
        let is_usable = |library| library != Library::NVCC || !target::is_cross();
        let names = self
            .setup
            .packages
            .source
            .keys()
            .filter(|name| name.parse::<Library>().is_ok_and(is_usable));
        if names.clone().next().is_none() {
            return Ok(String::new());
        }
        let trial = own_files::scratch_dir()?;
        self.write_project(trial.path())?;
        let mut rigup = crate::process::rigup()?;
        // The check is of the packages, whatever this shell asks of a build.
        for name in crate::variables::names() {
            rigup.env_remove(name);
        }
        rigup
            .args(names)
            .args(["--target", self.target.triple()])
            .env(PROJECT_VARIABLE, trial.path())
            .stdout(Stdio::piped());
        let output = crate::process::spawn(&mut rigup)
            .and_then(Child::wait_with_output)
            .context("cannot check the install")?;
        let table = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(
            output.status.success(),
            "a build could not use these packages together, so the project was not changed\n{table}"
        );
        Ok(table)
    }
}
