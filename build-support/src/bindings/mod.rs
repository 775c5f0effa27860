//! Configures bindgen from a plan.

pub(crate) mod cblas;
mod libclang;
pub(crate) mod sys;
mod table;

use crate::cargo::{directives, watch};
use crate::host::Host;

use crate::discover::roots::SearchContext;
use crate::{Error, Plan};

impl Plan {
    /// A builder that knows the plan's include folders and macros, and has a working libclang.
    ///
    /// libclang may come from `LIBCLANG_PATH`, a wheel, conda or the system. If it has no
    /// `stddef.h` of its own, it gets the C compiler's. Each header that is read becomes a rerun
    /// trigger. Call this before the build script starts threads that run C code, because
    /// bindgen can only be told where libclang is through the process's environment.
    ///
    /// # Errors
    ///
    /// There is no usable libclang. The message says what to install.
    pub fn bindgen(&self) -> Result<bindgen::Builder, Error> {
        let host = Host::real();
        let loaded = libclang::load(&host);
        let context = SearchContext::new(&host, self.target.clone());
        let compiler = context.compiler_dirs();
        watch::watch(&host)?;
        loaded?;

        let mut args: Vec<String> = self.defines().map(|define| format!("-D{define}")).collect();
        for dir in self.include_path(&context) {
            args.extend(["-I".to_owned(), directives::path_text(&dir)?.to_owned()]);
        }
        // Last on the path, these serve only where libclang has no headers of its own, or does
        // not know the cross compiler's C library.
        let cross_libc = context.root().join("usr").join(self.target.multiarch()).join("include");
        for dir in compiler.and_then(|own| own.include.clone()).into_iter().chain([cross_libc]) {
            args.extend(["-idirafter".to_owned(), directives::path_text(&dir)?.to_owned()]);
        }
        // GCC's `omp.h` gives this attribute an argument, which clang refuses.
        args.push("-D__malloc__(...)=__malloc__".to_owned());
        Ok(bindgen::builder()
            .clang_args(args)
            .wrap_unsafe_ops(true)
            .parse_callbacks(Box::new(Triggers)))
    }
}

/// Like bindgen's `CargoCallbacks`, but passes over a header that is given as text, which Cargo
/// would look for in vain, and so rerun the script on every build.
#[derive(Debug)]
struct Triggers;

impl bindgen::callbacks::ParseCallbacks for Triggers {
    fn header_file(&self, path: &str) {
        self.include_file(path);
    }

    fn include_file(&self, path: &str) {
        if std::fs::metadata(path).is_ok() {
            let _ = directives::emit("rerun-if-changed", path);
        }
    }

    fn read_env_var(&self, name: &str) {
        if name != "TARGET" {
            let _ = directives::emit("rerun-if-env-changed", name);
        }
    }
}
