//! The CMake variables that make its `find_package` calls agree with a plan.

use std::path::{Path, PathBuf};

use crate::text::{file_name, push_new};

use crate::config::{BLAS_PROVIDERS, LinkMode};
use crate::{Library, Plan};

#[cfg(feature = "cmake")]
impl Plan {
    /// A builder for the CMake project in `source`, in which `find_package` for CUDAToolkit, BLAS,
    /// LAPACK and OpenMP gives the plan's libraries, and CUDA sources get the plan's nvcc.
    #[must_use]
    pub fn cmake(&self, source: impl AsRef<Path>) -> cmake::Config {
        let mut config = cmake::Config::new(source);
        for (name, value) in self.cmake_variables() {
            config.define(name, value);
        }
        for define in self.defines() {
            config.cflag(format!("-D{define}")).cxxflag(format!("-D{define}"));
        }
        config
    }
}

/// A CMake list.
fn list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    paths.into_iter().map(|path| text(path)).collect::<Vec<_>>().join(";")
}

fn text(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) { text.replace('\\', "/") } else { text.replace(';', "\\;") }
}

/// `cublasLt` for `libcublasLt.so.13` and `libcublasLt_static.a`.
fn stem(file: &Path) -> &str {
    let name = file_name(file).split(['.', '-']).next().unwrap_or_default();
    name.strip_prefix("lib").unwrap_or(name).trim_end_matches("_static")
}

impl Plan {
    /// Wheels lack the unversioned files that CMake looks for, so each result is given outright.
    pub(crate) fn cmake_variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        let mut set =
            |name: &str, value: String| push_new(&mut variables, (name.to_owned(), value));
        let (mut roots, mut includes) = (Vec::new(), Vec::new());
        for found in
            self.found().filter(|found| found.origin != crate::discover::roots::COMPILER_ORIGIN)
        {
            push_new(&mut roots, &found.root);
            found.include_dirs.iter().for_each(|dir| push_new(&mut includes, dir));
        }
        set("CMAKE_PREFIX_PATH", list(roots));
        set("CMAKE_INCLUDE_PATH", list(includes));

        if let Some(toolkit) = self.get(Library::CUDA) {
            set("CUDAToolkit_ROOT", text(&toolkit.root));
            set("CUDA_CUDART", list(toolkit.files.first()));
            for file in self
                .found()
                .filter(|found| found.is_linked() && found.library.record().role.is_cuda())
                .flat_map(|found| &found.files)
            {
                set(&format!("CUDA_{}_LIBRARY", stem(file)), text(file));
            }
            if let Some((nvcc, runtime)) =
                self.get(Library::NVCC).zip(toolkit.files.first().and_then(|file| file.parent()))
            {
                set("CMAKE_CUDA_COMPILER", list(&nvcc.files));
                set("CMAKE_CUDA_FLAGS_INIT", format!("-L\"{}\"", text(runtime)));
            }
        }
        if let Some(blas) =
            [Library::BLAS].into_iter().chain(BLAS_PROVIDERS).find_map(|library| self.get(library))
        {
            let needed = self.with_needs(&[blas.library]);
            let files = list(
                needed
                    .iter()
                    .rev()
                    .filter(|found| found.is_linked())
                    .flat_map(|found| &found.files),
            );
            let files = match self.target.os() {
                crate::host::target::Os::Elf if blas.link == LinkMode::Static => {
                    format!("-Wl,--start-group;{files};-Wl,--end-group;m;dl;pthread")
                }
                crate::host::target::Os::Elf => format!("{files};m"),
                _ => files,
            };
            set(
                "BLA_SIZEOF_INTEGER",
                if blas.detail("interface") == Some("ilp64") { "8" } else { "4" }.to_owned(),
            );
            set("BLAS_INCLUDE_DIRS", list(&blas.include_dirs));
            set("BLAS_LIBRARIES", files.clone());
            if needed.iter().any(|found| [Library::MKL, Library::OPENBLAS].contains(&found.library))
            {
                set("LAPACK_LIBRARIES", files);
            }
        }
        if let Some(runtime) = self.get(Library::OPENMP).and_then(|openmp| openmp.files.first()) {
            for language in ["C", "CXX"] {
                set(&format!("OpenMP_{language}_FLAGS"), self.openmp_flags().join(" "));
                set(&format!("OpenMP_{language}_LIB_NAMES"), stem(runtime).to_owned());
            }
            set(&format!("OpenMP_{}_LIBRARY", stem(runtime)), text(runtime));
        }
        variables
    }
}
