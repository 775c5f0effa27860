//! Configures other build tools from a plan, so that they see the same libraries.

#[cfg(any(feature = "cmake", feature = "probe"))]
mod cmake;
#[cfg(feature = "probe")]
pub(crate) mod flags;
pub(crate) mod onednn;

use std::path::PathBuf;

use crate::host::Host;
use crate::host::target::Os;
use crate::text::push_new;

use crate::discover::roots::SearchContext;
use crate::{Library, Plan};

impl Plan {
    /// A builder for C or C++ code that uses the plan's libraries.
    ///
    /// It has their include folders and macros. If the plan has an OpenMP runtime, the code is
    /// compiled for OpenMP, and runs on that runtime.
    #[must_use]
    pub fn cc(&self) -> cc::Build {
        let host = Host::real();
        let mut build = cc::Build::new();
        build.includes(self.include_path(&SearchContext::new(&host, self.target.clone())));
        for define in self.defines() {
            build.define(define, None);
        }
        if self.has(Library::OPENMP) {
            build.flags(self.openmp_flags());
        }
        build
    }

    /// The flags that compile OpenMP code. None is for linking, where `-fopenmp` would add the
    /// compiler's own runtime.
    pub(crate) fn openmp_flags(&self) -> &'static [&'static str] {
        match self.target.os() {
            _ if self.target.is_msvc() => &["/openmp"],
            Os::Apple => &["-Xpreprocessor", "-fopenmp"],
            _ => &["-fopenmp"],
        }
    }

    pub(crate) fn defines(&self) -> impl Iterator<Item = &str> {
        let mut defines = Vec::new();
        self.found()
            .flat_map(|found| &found.defines)
            .for_each(|define| push_new(&mut defines, define.as_str()));
        defines.into_iter()
    }

    /// The include folders, the toolkit's first, so that no other folder's `cuda.h` can win.
    /// Those that the compiler has anyway are left out: naming them breaks `#include_next`.
    pub(crate) fn include_path(&self, context: &SearchContext) -> Vec<PathBuf> {
        let compilers_own = context.compiler_dirs().and_then(|own| own.include.as_deref());
        let is_built_in = |dir: &&PathBuf| {
            dir.as_os_str() == "/usr/include" || Some(dir.as_path()) == compilers_own
        };
        let mut dirs = Vec::new();
        for dir in
            self.found().flat_map(|found| &found.include_dirs).filter(|dir| !is_built_in(dir))
        {
            push_new(&mut dirs, dir.clone());
        }
        dirs
    }
}
