//! Everything that a library brings into a process, apart from what the loader finds by itself.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::host::target::{Os, Target};
use crate::loader::elf;
use crate::text::{file_name, push_new, show};

use crate::config::LinkMode;
use crate::discover::layouts;
use crate::discover::roots::SearchContext;
use crate::discover::{C_LIBRARY, COMPILER_RUNTIMES, is_openmp, resolve_needed};
use crate::plan::Found;
use crate::{Error, Library, Plan};

/// A shared object that must be found when the program starts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Load {
    pub(crate) path: PathBuf,
    pub(crate) soname: String,
    /// Other names under which libraries ask for it.
    pub(crate) aliases: Vec<String>,
    /// The library of the plan that it is a file of. `None` if it is only needed by one.
    pub(crate) owner: Option<Library>,
    pub(crate) pinned: bool,
    /// It lies where the loader looks anyway.
    pub(crate) is_system: bool,
}

#[derive(Default)]
pub(crate) struct Loads {
    /// Each after those that it needs.
    pub(crate) files: Vec<Load>,
    /// Libraries that are opened by name, long after the start.
    pub(crate) plugins: Vec<PathBuf>,
    /// The SONAMEs that static archives need from the system.
    pub(crate) system_libs: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

pub(crate) struct Walk<'a> {
    context: SearchContext<'a>,
    plan: &'a Plan,
    loads: Loads,
    entered: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(host: &'a Host, plan: &'a Plan) -> Self {
        Self {
            context: SearchContext::new(host, plan.target.clone()),
            plan,
            loads: Loads::default(),
            entered: Vec::new(),
        }
    }

    /// What `libraries`, and those that they need, load.
    pub(crate) fn through(mut self, libraries: &[Library]) -> Result<Loads, Error> {
        for found in self.plan.with_needs(libraries).into_iter().filter(|found| found.is_linked()) {
            if found.link == LinkMode::Static {
                found.system_libs.iter().try_for_each(|name| self.add_system_lib(found, name))?;
                continue;
            }
            if self.context.target.os() == Os::Windows {
                super::dlls::add(&self.context, found, &mut self.loads);
                continue;
            }
            for file in found.files.iter().rev() {
                self.visit(found, file)?;
            }
            self.add_plugins(found);
        }
        Ok(self.loads)
    }

    /// The folders that the loader searches when the program runs. A sysroot is the target's
    /// root only in a cross build; otherwise it is one more folder that the loader does not know.
    pub(crate) fn loader_dirs(&self) -> Vec<PathBuf> {
        match self.is_native() {
            true => self
                .context
                .target
                .system_lib_dirs()
                .into_iter()
                .map(PathBuf::from)
                .collect::<Vec<_>>(),
            false => self.context.system_lib_dirs(),
        }
    }

    pub(crate) fn in_loader_dirs(&self, name: &str) -> Option<PathBuf> {
        self.loader_dirs()
            .into_iter()
            .map(|dir| dir.join(name))
            .find(|file| self.context.host.is_file(file))
    }

    /// Whether `file` defines more symbol versions than the system's library of its name.
    pub(crate) fn compare_with_system(&self, file: &Path) -> Option<std::cmp::Ordering> {
        let count =
            |file: &Path| elf::read(self.context.host, file).ok().map(|elf| elf.version_count);
        Some(count(file)?.cmp(&count(&self.in_loader_dirs(file_name(file))?)?))
    }

    fn is_native(&self) -> bool {
        self.context.target == Target::host(self.context.host)
    }

    fn is_system(&self, file: &Path) -> bool {
        file.parent()
            .is_some_and(|dir| self.loader_dirs().contains(&self.context.host.real_path(dir)))
    }

    fn visit(&mut self, reached_from: &'a Found, file: &Path) -> Result<(), Error> {
        let host = self.context.host;
        let real = host.real_path(file);
        if self.entered.contains(&real) {
            return Ok(());
        }
        self.entered.push(real.clone());
        let elf = match self.context.target.os() {
            Os::Elf => elf::read(host, file)
                .map_err(|reason| Error::build(format!("cannot read {}: {reason}", show(file))))?,
            _ => Default::default(),
        };
        let owner =
            self.linked().find(|found| found.files.iter().any(|own| host.real_path(own) == real));
        let found = owner.unwrap_or(reached_from);
        for needed in
            elf.needed.iter().filter(|name| !C_LIBRARY.iter().any(|own| name.starts_with(own)))
        {
            let by_run_path = resolve_needed(host, file, &elf, needed).map(|hit| hit.0);
            match self.locate(found, needed, by_run_path) {
                Some(dependency) => self.depend(found, needed, &dependency)?,
                None if self.is_left_to_the_system(needed) => {}
                None => self.loads.warnings.push(format!(
                    "{} needs {needed}, which is neither with it nor in the system's folders; install that, or the program may not start",
                    show(file)
                )),
            }
        }
        // Driver packages add their folders to the loader's list: WSL's, Jetson's.
        let is_driver = owner.is_some_and(|owner| owner.library == Library::CUDA_DRIVER);
        let is_system = self.is_system(file) || is_driver && file.starts_with("/usr/lib");
        self.loads.files.push(Load {
            path: file.to_owned(),
            soname: elf
                .soname
                .filter(|soname| !soname.contains('/'))
                .unwrap_or_else(|| file_name(file).to_owned()),
            aliases: Vec::new(),
            owner: owner.map(|owner| owner.library),
            pinned: found.link != LinkMode::Shared && !is_system && found.detail("stub").is_none(),
            is_system,
        });
        Ok(())
    }

    fn linked(&self) -> impl Iterator<Item = &'a Found> + use<'a> {
        self.plan.found().filter(|found| found.is_linked() && found.link != LinkMode::Static)
    }

    fn is_left_to_the_system(&self, needed: &str) -> bool {
        !self.is_native()
            || needed.contains('/')
            || needed.starts_with("libcuda.")
            || self.in_loader_dirs(needed).is_some()
    }

    /// The file to supply for a NEEDED entry: the plan's own, else one that is installed nearby.
    fn locate(&self, found: &Found, needed: &str, by_run_path: Option<PathBuf>) -> Option<PathBuf> {
        let host = self.context.host;
        let mut planned = self
            .linked()
            .flat_map(|found| found.files.iter().map(move |file| (found.library, file)));
        if let Some((_, file)) = planned.find(|&(library, file)| {
            file_name(file) == needed || library == Library::OPENMP && is_openmp(needed)
        }) {
            return Some(file.clone());
        }
        let nearby = || {
            layouts::lib_dirs(&self.context, &found.root)
                .into_iter()
                .chain(self.context.system_lib_dirs())
        };
        let file = by_run_path
            .or_else(|| nearby().map(|dir| dir.join(needed)).find(|file| host.is_file(file)))?;
        let is_no_newer = || self.compare_with_system(&file).is_some_and(|order| order.is_le());
        // A cross linker does not look in the sysroot's folders, as the target's loader will.
        let leave = needed.contains('/')
            || self.is_native() && self.is_system(&file)
            || COMPILER_RUNTIMES.contains(&needed) && is_no_newer();
        (!leave).then_some(file)
    }

    fn depend(&mut self, found: &'a Found, needed: &str, file: &Path) -> Result<(), Error> {
        self.visit(found, file)?;
        let host = self.context.host;
        let real = host.real_path(file);
        let load = self.loads.files.iter_mut().find(|load| host.real_path(&load.path) == real);
        if let Some(load) = load.filter(|load| load.soname != needed) {
            push_new(&mut load.aliases, needed.to_owned());
        }
        Ok(())
    }

    fn add_system_lib(&mut self, found: &'a Found, name: &str) -> Result<(), Error> {
        match self.locate(found, name, None) {
            Some(file) => self.depend(found, name, &file)?,
            None => push_new(&mut self.loads.system_libs, name.to_owned()),
        }
        Ok(())
    }

    fn add_plugins(&mut self, found: &Found) {
        let Some(dir) = found.files.last().and_then(|file| file.parent()) else { return };
        for prefix in found.library.record().plugins {
            let names = self.context.host.list_from(dir, &format!("lib{prefix}"));
            let shared =
                names.iter().filter(|name| name.contains(".so") || name.ends_with(".dylib"));
            self.loads.plugins.extend(shared.map(|name| dir.join(name)));
        }
    }
}
