//! The variables that lead build scripts, compilers, CMake, pkg-config and the loader to a tree.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rigup::catalog::{Library, NamedCommand, Role};
use rigup::host::elf;
use rigup::host::project::RUN_VARIABLE;
use rigup::host::target::Os;
use rigup::plan::{Found, Location, Origin, SharedObject};
use rigup::text::push_new;
use rigup::tools::libclang;

use super::{Context, LOADER_DIR, additions, other_installs};
use crate::template::Placeholder;

struct Variables<'a> {
    context: &'a Context<'a>,
    values: BTreeMap<String, OsString>,
    /// The folders that go before those that each list has already.
    lists: BTreeMap<&'static str, Vec<PathBuf>>,
}

/// `install_dirs` are the folders that hold the real libraries.
pub(super) fn for_tree(
    context: &Context,
    tree: &Path,
    install_dirs: &[PathBuf],
    run_path: &[PathBuf],
) -> Result<Vec<(String, OsString)>> {
    let mut variables = Variables { context, values: BTreeMap::new(), lists: BTreeMap::new() };
    variables.set(RUN_VARIABLE, tree);
    for found in context.plan.found() {
        match context.install_of(found) {
            Some(name) => variables.add_install(found, &tree.join(name)),
            None => variables.add_in_place(found),
        }
    }
    for (name, value) in context.choice.iter().flat_map(|choice| choice.spellings(context.host)) {
        variables.set(name, value);
    }
    if !context.plan.target.is_msvc() {
        variables.put_other_headers_last()?;
    }
    variables.add_packages(tree);
    variables.add_libclang();
    variables.add_templates(tree);
    match context.plan.target.os() {
        Os::Elf => {
            // An install's own folder may hold other libraries, which would replace the system's.
            variables.prepend("LD_LIBRARY_PATH", &[tree.join(LOADER_DIR)]);
            // GNU ld makes this the run path of a program that is given none.
            variables.prepend("LD_RUN_PATH", run_path);
            variables.put_own_libraries_first(tree)?;
            variables.share_run_path();
        }
        Os::Apple => variables.prepend("DYLD_FALLBACK_LIBRARY_PATH", install_dirs),
        Os::Windows => variables.prepend("PATH", install_dirs),
    }
    variables.finish()
}

impl Variables<'_> {
    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.values.insert(name.to_owned(), value.into());
    }

    /// The value that has been set here, or else the user's.
    fn get(&self, name: &str) -> OsString {
        self.values.get(name).cloned().or_else(|| self.context.host.var(name)).unwrap_or_default()
    }

    fn prepend(&mut self, name: &'static str, dirs: &[PathBuf]) {
        dirs.iter().for_each(|dir| push_new(self.lists.entry(name).or_default(), dir.clone()));
    }

    fn add_install(&mut self, found: &Found, root: &Path) {
        let record = found.record();
        let (include, lib) = (root.join("include"), root.join("lib"));
        if record.program.is_some() {
            return self.set_program(found, &root.join("bin").join(record.name));
        }
        self.set_root(found, root);
        // Its folder of headers also has copies of other libraries', which must not replace those.
        if found.library() == Library::LIBTORCH {
            return self.prepend("LIBRARY_PATH", &[lib]);
        }
        record.places.include_pins.iter().for_each(|name| self.set(name, &include));
        record.places.library_pins.iter().for_each(|name| self.set(name, &lib));
        self.prepend("CMAKE_PREFIX_PATH", &[root.to_owned()]);
        self.prepend("LIBRARY_PATH", std::slice::from_ref(&lib));
        if record.role != Role::OpenMp {
            // Unlike `CPATH`, these come after a project's own `-isystem` folders.
            for name in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
                self.prepend(name, std::slice::from_ref(&include));
            }
            self.prepend("PKG_CONFIG_PATH", &[lib.join("pkgconfig")]);
        }
        // `mkl_rt` reads this, in programs that were built elsewhere too.
        if let Some(threading) = found.threading() {
            self.set("MKL_THREADING_LAYER", threading.as_str().to_uppercase());
            // The word GNU in this variable is about Fortran's calling convention.
            let is_gnu = self.get("MKL_INTERFACE_LAYER").to_string_lossy().contains("GNU");
            let width = found.interface().unwrap_or_default().to_string().to_uppercase();
            self.set("MKL_INTERFACE_LAYER", if is_gnu { format!("GNU,{width}") } else { width });
        }
        if found.library() == Library::CUDA {
            self.prepend("PATH", &[root.join("bin")]);
            self.prepend("LIBRARY_PATH", &[lib.join("stubs")]);
        }
    }

    fn add_in_place(&mut self, found: &Found) {
        let record = found.record();
        let Some(file) = found.files().first().filter(|_| !found.is_from(&Origin::Compiler)) else {
            return;
        };
        let dir = [file.parent().unwrap_or(file).to_owned()];
        if record.program.is_some() {
            self.prepend("PATH", &dir);
            return self.set_program(found, file);
        }
        self.set_root(found, found.root());
        if found.library() == Library::ONNXRUNTIME {
            record.places.library_pins.iter().for_each(|name| self.set(name, &dir[0]));
        }
        if record.role == Role::Rocm
            && self.context.plan.target.os() == Os::Elf
            && found.root() != Path::new("/usr")
        {
            self.add_rocm(found, &dir);
        }
        // Where there is a tree, an install's own folders stay off the search paths.
        if self.context.plan.target.os() != Os::Elf && !record.binary.is_framework {
            let is_msvc = self.context.plan.target.is_msvc();
            self.prepend(if is_msvc { "INCLUDE" } else { "CPATH" }, found.include_dirs());
            self.prepend(if is_msvc { "LIB" } else { "LIBRARY_PATH" }, &dir);
            self.prepend("CMAKE_PREFIX_PATH", &[found.root().to_owned()]);
        }
    }

    /// ROCm's compiler and its CMake packages work only from the folder that they are installed in.
    fn add_rocm(&mut self, found: &Found, lib_dir: &[PathBuf]) {
        for name in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
            self.prepend(name, found.include_dirs());
        }
        self.prepend("LIBRARY_PATH", lib_dir);
        self.prepend("CMAKE_PREFIX_PATH", &[found.root().to_owned()]);
        let bin = found.root().join("bin");
        self.prepend("PATH", bin.join("hipcc").exists().then_some(bin).as_slice());
    }

    fn add_packages(&mut self, tree: &Path) {
        let (own, is_msvc) = (self.context.additions, self.context.plan.target.is_msvc());
        let include_paths: &[_] =
            if is_msvc { &["INCLUDE"] } else { &["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] };
        for name in include_paths {
            self.prepend(name, &own.include_dirs);
        }
        let links = Some(tree.join(additions::LINK_DIR)).filter(|dir| dir.exists());
        let lib_dirs: Vec<PathBuf> = links.into_iter().chain(own.lib_dirs.clone()).collect();
        self.prepend(if is_msvc { "LIB" } else { "LIBRARY_PATH" }, &lib_dirs);
        self.prepend("CMAKE_PREFIX_PATH", &own.prefixes);
        for prefix in &own.prefixes {
            self.prepend(
                "PKG_CONFIG_PATH",
                &[prefix.join("lib/pkgconfig"), prefix.join("share/pkgconfig")],
            );
        }
    }

    /// A variable that the tree or the user has set stays as it is.
    fn add_templates(&mut self, tree: &Path) {
        for (name, template) in &self.context.additions.variables {
            if self.get(name).is_empty()
                && let Some(value) = template.fill(|placeholder| self.value_of(placeholder, tree))
            {
                self.set(name, value);
            }
        }
    }

    fn value_of(&self, placeholder: Placeholder, tree: &Path) -> Option<OsString> {
        let Context { plan, additions, .. } = self.context;
        let in_tree = |library| Some(tree.join(self.context.install_of(plan.get(library)?)?));
        Some(match placeholder {
            Placeholder::Root(library) => {
                in_tree(library).unwrap_or(plan.get(library)?.root().to_owned()).into()
            }
            Placeholder::IncludeDir(library) => match in_tree(library) {
                Some(root) => root.join("include").into(),
                None => plan.get(library)?.include_dirs().first()?.into(),
            },
            Placeholder::LibDir(library) => match in_tree(library) {
                Some(root) => root.join("lib").into(),
                None => plan.get(library)?.files().first()?.parent()?.into(),
            },
            Placeholder::Major(library) => plan.get(library)?.version()?.major().to_string().into(),
            Placeholder::Minor(library) => plan.get(library)?.version()?.minor().to_string().into(),
            Placeholder::Pypi => additions.site_packages.clone()?.into(),
            Placeholder::Conda => additions.conda.clone()?.into(),
            Placeholder::Project => additions.project.clone()?.into(),
            Placeholder::Variable(name) => {
                Some(self.get(name)).filter(|value| !value.is_empty())?
            }
        })
    }

    fn put_other_headers_last(&mut self) -> Result<()> {
        let others = other_installs::take_headers(self.context)?;
        self.values.extend(others.variables);
        for name in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
            self.prepend(name, &others.dirs);
        }
        Ok(())
    }

    fn put_own_libraries_first(&mut self, tree: &Path) -> Result<()> {
        let flags = self.get("LDFLAGS");
        let first = other_installs::linker_flags(self.context, tree, &flags.to_string_lossy());
        if !first.is_empty() {
            let first =
                shlex::try_join(first.iter().map(String::as_str)).context("cannot set LDFLAGS")?;
            self.set("LDFLAGS", OsString::from_iter([first.as_ref(), OsStr::new(" "), &flags]));
        }
        Ok(())
    }

    /// By default a program's run path serves only the libraries that it names itself. That is too
    /// little for a library that has no run path and needs others from its install.
    fn share_run_path(&mut self) {
        let Context { host, plan, .. } = self.context;
        let lacks_run_path = |file: &PathBuf| {
            elf::read(host, file).is_ok_and(|elf| elf.rpath.is_empty() && elf.runpath.is_empty())
        };
        let relies_on_program = |found: &Found| {
            let is_dependency = |object: &SharedObject| {
                object.location == Location::Install && object.owner != Some(found.library())
            };
            found.run_time.objects.iter().any(is_dependency)
                && found.files().iter().any(lacks_run_path)
        };
        const FLAG: &str = "-Wl,--disable-new-dtags";
        let flags = self.get("LDFLAGS");
        if !flags.to_string_lossy().contains(FLAG) && plan.found().any(relies_on_program) {
            self.set("LDFLAGS", OsString::from_iter([OsStr::new(FLAG), " ".as_ref(), &flags]));
        }
    }

    /// bindgen finds the system's libclang by itself, but not that of a wheel or a conda environment.
    fn add_libclang(&mut self) {
        const ARGUMENTS: &str = "BINDGEN_EXTRA_CLANG_ARGS";
        let host = self.context.host;
        if host.var(libclang::VARIABLE).is_some() {
            return;
        }
        let best = libclang::copies(host).into_iter().next();
        let Some(file) =
            best.filter(|file| !file.starts_with("/usr/lib") && !file.starts_with("/usr/lib64"))
        else {
            return;
        };
        self.set(libclang::VARIABLE, file);
        // A wheel has no `stddef.h`, so the C compiler's headers come last on the path.
        for dir in self.context.plan.system_headers.compiler_dirs().iter().rev() {
            let mut value = OsString::from(format!(
                "-idirafter {} ",
                crate::shell::quote(&dir.to_string_lossy())
            ));
            value.push(self.get(ARGUMENTS));
            self.set(ARGUMENTS, value);
        }
    }

    fn set_root(&mut self, found: &Found, root: &Path) {
        let record = found.record();
        let names = record.places.pins.iter().chain(record.contents.root_variables);
        names.filter(|name| !name.starts_with("RIGUP_")).for_each(|name| self.set(name, root));
        match found.library() {
            library if library == Library::LIBTORCH => {
                self.set("Torch_DIR", found.root().join("share/cmake/Torch"))
            }
            library if library == Library::ONNXRUNTIME => self.set("ORT_PREFER_DYNAMIC_LINK", "1"),
            _ => {}
        }
    }

    /// A launcher or a flag that the user has put around nvcc stays where it is.
    fn set_program(&mut self, found: &Found, path: &Path) {
        for name in found.record().places.pins {
            let NamedCommand { launcher, flags, .. } =
                NamedCommand::from_variable(self.context.host, found.record(), name)
                    .unwrap_or_default();
            let path = path.to_string_lossy().into_owned();
            let words = [&launcher[..], std::slice::from_ref(&path), &flags].concat();
            let joined = shlex::try_join(words.iter().map(String::as_str)).ok();
            self.set(name, joined.filter(|_| words.len() > 1).unwrap_or(path));
        }
    }

    fn finish(mut self) -> Result<Vec<(String, OsString)>> {
        for (name, mut dirs) in std::mem::take(&mut self.lists) {
            let earlier = Some(self.get(name)).filter(|value| !value.is_empty());
            let earlier: Vec<PathBuf> = earlier.iter().flat_map(std::env::split_paths).collect();
            let others: Vec<_> = earlier.into_iter().filter(|dir| !dirs.contains(dir)).collect();
            dirs.extend(others);
            let joined =
                std::env::join_paths(dirs).with_context(|| format!("cannot set {name}"))?;
            self.set(name, joined);
        }
        Ok(self.values.into_iter().collect())
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use rigup::host::Host;

    use super::*;

    #[test]
    fn windows_is_sent_to_the_install_itself() {
        let text = "rigup-plan 1;target x86_64-pc-windows-msvc;found onednn;root /dnnl;\
                    include /dnnl/include;file /dnnl/lib/dnnl.lib;end";
        let plan = &rigup::plan::format::read(text).unwrap();
        let additions = &crate::prefix::Additions::default();
        let context = Context { host: &Host::real(), plan, additions, choice: None, wrapper: &[] };
        let variables =
            BTreeMap::from_iter(for_tree(&context, "/tree".as_ref(), &[], &[]).unwrap());
        let values = ["DNNLROOT", "INCLUDE", "LIB"].map(|name| &variables[name]);
        assert_eq!(values, ["/dnnl", "/dnnl/include", "/dnnl/lib"]);
    }
}
