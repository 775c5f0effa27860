//! Generates bindings: a bindgen that is configured from a plan, and whole -sys crates.

mod cached;
mod generate;
mod job;
pub(crate) mod libclang;
mod unit;

use super::Headers;
use super::table::Bindings;
use crate::cargo::{directives, watch};
use crate::catalog::Library;
use crate::error::Error;
use crate::host::Host;
use crate::plan::Plan;
use crate::tools::headers::{bindgen_variables, first_dir};
use crate::tools::inputs;

pub(crate) fn builder(plan: &Plan) -> Result<bindgen::Builder, Error> {
    let host = Host::real();
    let (loaded, first_args) = (libclang::load(&host), first_args(&host, plan));
    watch::watch(&host)?;
    loaded?;

    Ok(bindgen::builder()
        .clang_args(first_args?)
        .clang_args(macro_args(plan))
        .clang_args(include_args(plan)?)
        .wrap_unsafe_ops(true)
        .parse_callbacks(Box::new(Triggers)))
}

fn macro_args(plan: &Plan) -> Vec<String> {
    // GCC's `omp.h` gives this attribute an argument, which clang refuses.
    let defines = plan.defines().into_iter().chain(["__malloc__(...)=__malloc__"]);
    defines.map(|define| format!("-D{define}")).collect()
}

/// The arguments that must come before the user's, so that the plan's headers are found first.
fn first_args(host: &Host, plan: &Plan) -> Result<Vec<String>, Error> {
    match first_dir(host, plan, &bindgen_variables(plan))? {
        Some(dir) => Ok(vec![format!("-I{}", directives::path_text(&dir)?)]),
        None => Ok(Vec::new()),
    }
}

fn include_args(plan: &Plan) -> Result<Vec<String>, Error> {
    let mut args = Vec::new();
    for dir in plan.include_path() {
        args.extend(["-I".to_owned(), directives::path_text(&dir)?.to_owned()]);
    }
    // These come last on the path. They matter only if libclang has no headers of its own, or
    // does not know the cross compiler's C library.
    for dir in plan.system_headers.compiler_dirs().iter().chain(&plan.system_headers.target) {
        args.extend(["-idirafter".to_owned(), directives::path_text(dir)?.to_owned()]);
    }
    Ok(args)
}

/// Fails unless bindings can be generated on this machine.
pub(crate) fn check(host: &Host) -> Result<(), Error> {
    // Any libclang will do, so `PATH` matters only while there is none.
    host.without_trigger_if("PATH", || libclang::load(host), Result::is_ok)
}

/// The bindings of a -sys crate for `library`, which is in the plan. [`check`] must have passed.
pub(crate) fn generate(
    host: &Host,
    plan: &Plan,
    library: Library,
    headers: &Headers,
) -> Result<Bindings, Error> {
    let job = job::job(host, plan, library, headers)?;
    let bindings = cached::bindings(host, &job).or_else(|error| {
        // The crate may go on without bindings. What a broken header includes is not known, so there
        // is nothing to watch.
        watch::always_rerun(host)?;
        Err(Error::caused_by(format!("cannot bind the headers of {library}"), error))
    })?;
    if bindings.functions.is_empty() {
        directives::warn(&format!(
            "no function of {library} is bound; check the headers and the patterns, which are regular expressions"
        ));
    }
    job::offer_types(host, &job.settings.selection)?;
    Ok(bindings)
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
            let _ = inputs::watch(&Host::real(), &[path.into()], &[]);
        }
    }

    fn read_env_var(&self, name: &str) {
        if name != "TARGET" {
            let _ = directives::emit("rerun-if-env-changed", name);
        }
    }
}
