//! Presents a plan as conventional installs, for build systems that know nothing of rigup.
//!
//! The installs are folders of one tree of links in the cache. `install` fills such a folder for any
//! library, and `cuda`, `cpu` and `libtorch` add what is particular to those families. `tree` writes the result,
//! `store` keeps it, `variables` leads tools to it, and `gaps` says what it cannot supply.

mod additions;
mod choice;
mod cpu;
mod cuda;
mod gaps;
mod generate;
mod install;
mod libtorch;
mod other_installs;
mod pkg_config;
mod stamps;
pub(crate) mod store;
mod tree;
mod variables;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rigup::catalog::{Library, Role};
use rigup::host::Host;
use rigup::host::project::RUN_VARIABLE;
use rigup::host::target::Os;
use rigup::plan::run_path::run_path;
use rigup::plan::{Found, Location, Origin, Plan, format, relocate, saved};
use rigup::text::{file_name, push_new};
use rigup::tools::headers::own_headers;
use rigup::{Request, Rpath};

pub(crate) use self::additions::Additions;
use self::choice::Choice;
use self::install::Install;
pub(crate) use self::tree::write_script;
use self::tree::{Entry, Tree};
use crate::loader::names::find_data_folder;

/// The folder of a tree that goes on the loader's path. It has no stub and no linker script.
const LOADER_DIR: &str = "load";

/// What a command needs in order to see a plan as conventional installs.
pub(crate) struct Presentation {
    /// The name of the tree. It differs for every plan.
    pub(crate) id: String,
    pub(crate) root: PathBuf,
    /// The tree is not pruned while these files are open.
    pub(crate) locks: Vec<File>,
    /// The variables to set, each with its whole value.
    pub(crate) variables: Vec<(String, OsString)>,
    /// The folders in which a program must look for the libraries when no variable is set.
    pub(crate) run_path: Vec<PathBuf>,
    /// What the user should know before a build starts.
    pub(crate) notes: Vec<String>,
    /// Whether the plan has nvcc, and the machine no compiler that it accepts.
    pub(crate) lacks_host_compiler: bool,
}

/// What to look for when `libraries` are named: those, and the rest of the installs that they are in.
pub(crate) fn run_request(libraries: &[Library]) -> Request {
    let is_cuda = |library: &Library| library.record().role.is_cuda();
    let is_rocm = |library: &Library| library.record().role == Role::Rocm;
    // A build chooses among MKL's threading layers for itself, and each of those needs its runtime.
    let has_layers = libraries.iter().any(|library| library.record().has_layers());
    // ONNX Runtime may load the toolkit's libraries.
    let has_cuda =
        libraries.iter().any(|library| is_cuda(library) || *library == Library::ONNXRUNTIME);
    let is_wanted = |other: &Library| {
        libraries.is_empty()
            || is_cuda(other) && has_cuda
            || is_rocm(other) && libraries.iter().any(is_rocm)
            || has_layers && [Library::OPENMP, Library::TBB].contains(other)
    };
    let request =
        crate::names::usual().filter(is_wanted).fold(crate::target::request(), Request::optional);
    libraries.iter().copied().fold(request, Request::require)
}

/// Whether `plan` has nvcc, and the machine no compiler that it accepts.
pub(crate) fn lacks_host_compiler(plan: &Plan) -> bool {
    let choice = Choice::make(&Host::real(), plan, false, &mut Vec::new());
    choice.ok().flatten().is_some_and(|choice| choice.lacks_compiler)
}

/// Makes the tree for `plan` unless it is there. `wrapper` is the command that the tree's nvcc runs.
pub(crate) fn present(
    plan: &Plan,
    additions: &Additions,
    wrapper: &[String],
) -> Result<Presentation> {
    let host = Host::real();
    let trees = store::dir()?;
    let mut notes = Vec::new();
    let choice = Choice::make(&host, plan, additions.is_portable, &mut notes)?;
    if !additions.is_needed(Library::NVCC) {
        notes.clear();
    }
    let presented = portable(plan, &trees);
    let context =
        Context { host: &host, plan: &presented, additions, choice: choice.as_ref(), wrapper };

    // Some files hold the tree's own path, so its name comes from a tree that has no path yet.
    let draft = context.tree(Path::new(""))?;
    let id = draft.digest(&host);
    let root = trees.join(&id);
    let _all_trees = store::hold_all(&trees);
    if !draft.is_complete_at(&root) {
        context.tree(&root)?.create(&host, &presented)?;
    }
    let lock = store::hold(&root)?;

    let mut real = run_path(std::slice::from_ref(&presented))?;
    for dir in &additions.lib_dirs {
        push_new(&mut real.dirs, dir.clone());
    }
    let loader_dir = (plan.target.os() == Os::Elf).then(|| root.join(LOADER_DIR));
    // The installs come last, so that a program still starts after the cache has been deleted.
    let mut run_path: Vec<PathBuf> = loader_dir.into_iter().chain(real.dirs.clone()).collect();
    if let Some(rpath) = Rpath::from_variable(&host)?
        .filter(|rpath| *rpath != Rpath::absolute() && plan.target.os() != Os::Windows)
    {
        notes.extend(relocate::warnings(&host, &rpath, &real.dirs));
        run_path = relocate::entries(&host, &plan.target, &rpath, &real.dirs)?;
    }
    let variables = variables::for_tree(&context, &root, &real.dirs, &run_path)?;

    notes.extend(gaps::notes(&context, &draft, plan));
    // A command inside another `rigup run` has been told already.
    if host.path_var(RUN_VARIABLE).as_ref() == Some(&root) {
        notes.clear();
    }
    let lacks_host_compiler = choice.is_some_and(|choice| choice.lacks_compiler);
    Ok(Presentation {
        id,
        root,
        locks: vec![lock],
        variables,
        run_path,
        notes,
        lacks_host_compiler,
    })
}

/// The plan without what depends on how it was found, so that the same libraries give the same tree.
fn portable(plan: &Plan, trees: &Path) -> Plan {
    let mut portable = Plan::empty(plan.target.clone());
    portable.system_headers = plan.system_headers.clone();
    for mut found in plan.found().cloned() {
        // Inside another `rigup run`, a search also finds what that tree has generated.
        if found.record().is_driver && found.root().starts_with(trees) {
            continue;
        }
        if !found.is_from(&Origin::Compiler) {
            found.set_origin(RUN_VARIABLE.to_owned());
        }
        portable.found.push(found);
    }
    portable
}

/// Everything that a tree is made from.
struct Context<'a> {
    host: &'a Host,
    plan: &'a Plan,
    additions: &'a Additions,
    /// This is present if the plan has nvcc.
    choice: Option<&'a Choice>,
    wrapper: &'a [String],
}

impl Context<'_> {
    /// The folder of the tree that holds `found`. `None` if it is used where it is installed, or if
    /// it has nothing to present.
    fn install_of(&self, found: &Found) -> Option<&'static str> {
        let record = found.record();
        if self.plan.target.os() != Os::Elf || record.contents.is_used_in_place {
            return None;
        }
        if record.role.is_cuda() {
            return self.plan.has(Library::CUDA).then(|| Library::CUDA.name());
        }
        (found.is_linked() && !found.is_from(&Origin::Compiler)).then_some(record.name)
    }

    fn tree(&self, root: &Path) -> Result<Tree> {
        let mut tree = Tree::new(root);
        let mut stamped = Vec::new();
        for found in self.plan.found() {
            stamped.extend(crate::saved_plan::stamped_files(found));
            // The tree has no links to the headers of a library that is used where it is installed.
            stamped.extend(own_headers(self.host, found).into_values());
        }
        tree.add(saved::RUN_FILE, Entry::Plan(format::write(self.plan), stamped));
        // Build systems remember the architectures, so another choice must give another tree.
        if let Some(choice) = self.choice {
            tree.add("architectures", Entry::Text(choice.cmake_list() + "\n"));
        }
        if self.plan.target.os() != Os::Elf {
            return Ok(tree);
        }
        self.add_run_time_files(&mut tree)?;
        self.additions.add_to(&mut tree);
        // The toolkit comes last, because a library that was found elsewhere replaces its own copy.
        for found in self.plan.found.iter().rev() {
            let Some(name) = self.install_of(found) else { continue };
            let mut install = Install::new(self, &mut tree, name);
            match found.library() {
                library if library == Library::LIBTORCH => libtorch::add(&mut install, found),
                library if library.record().role.is_cuda() => cuda::add(&mut install, found)?,
                _ => cpu::add(&mut install, found),
            }
        }
        Ok(tree)
    }

    fn add_run_time_files(&self, tree: &mut Tree) -> Result<()> {
        let mut libraries = self.plan.libraries();
        libraries.retain(|&library| library != Library::LIBTORCH);
        let files = self.plan.run_time_files(&libraries)?;
        for object in files.objects.iter().chain(&files.plugins) {
            if !object.is_link_only() && object.location != Location::System {
                for name in [&object.soname].into_iter().chain(&object.aliases) {
                    tree.add(format!("{LOADER_DIR}/{name}"), Entry::Link(object.path.clone()));
                }
                // Such a library looks in the folder that the loader has found it in.
                if let Some(dir) = find_data_folder(&object.path) {
                    tree.add(format!("{LOADER_DIR}/{}", file_name(&dir)), Entry::Link(dir));
                }
            }
        }
        Ok(())
    }
}
