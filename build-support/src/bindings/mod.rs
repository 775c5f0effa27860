//! Configures bindgen from a plan.

pub(crate) mod cblas;
pub(crate) mod libclang;
pub(crate) mod sys;
mod table;

use crate::cargo::{directives, watch};
use crate::error::Error;
use crate::host::Host;
use crate::plan::Plan;

impl Plan {
    /// A builder that knows the plan's include folders and macros, and has a working libclang.
    ///
    /// libclang may come from `LIBCLANG_PATH`, a wheel, conda or the system. If it has no
    /// `stddef.h` of its own, it gets the C compiler's. Each header that is read becomes a rerun
    /// trigger.
    ///
    /// You can call this on any thread, provided that the script got its first plan before it
    /// started other threads. rigup can point bindgen at a libclang only while there is one thread.
    ///
    /// # Errors
    ///
    /// There is no usable libclang. The message says what to install.
    pub fn bindgen(&self) -> Result<bindgen::Builder, Error> {
        let host = Host::real();
        let loaded = libclang::load(&host);
        watch::watch(&host)?;
        loaded?;

        let mut args: Vec<String> =
            self.defines().iter().map(|define| format!("-D{define}")).collect();
        for dir in self.include_path() {
            args.extend(["-I".to_owned(), directives::path_text(&dir)?.to_owned()]);
        }
        // These come last on the path. They matter only if libclang has no headers of its own, or
        // does not know the cross compiler's C library.
        for dir in self.system_headers.compiler.iter().chain(&self.system_headers.target) {
            args.extend(["-idirafter".to_owned(), directives::path_text(dir)?.to_owned()]);
        }
        // GCC's `omp.h` gives this attribute an argument, which clang refuses.
        args.push("-D__malloc__(...)=__malloc__".to_owned());
        Ok(bindgen::builder()
            .clang_args(args)
            .wrap_unsafe_ops(true)
            .parse_callbacks(Box::new(Triggers)))
    }
}

/// Prints rerun triggers as bindgen's `CargoCallbacks` does, but skips a header that was given as
/// text. Cargo would not find such a file, and would rerun the script on every build.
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
