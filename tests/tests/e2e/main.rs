//! End-to-end tests: separate crates and the probe, on the libraries that are active.

mod cross;
mod discovery;
mod documents;
mod hostile;
mod kernels;
mod kernels_cache;
mod kernels_crate;
mod linking;
mod load_width;
mod matrix;
mod probe;
mod sys_crates;

use libtest_mimic::{Arguments, Trial};
use rigup::Library;
use rigup::internal::has_libclang;

/// Collects tests. One that lacks its libraries is reported as ignored.
#[derive(Default)]
struct Tests(Vec<Trial>);

impl Tests {
    fn add(&mut self, name: &str, can_run: bool, test: impl FnOnce() + Send + 'static) {
        let trial = Trial::test(name, || {
            test();
            Ok(())
        });
        self.0.push(trial.with_ignored_flag(!can_run || !cfg!(target_os = "linux")));
    }
}

/// `add!(tests, CONDITION => first, second)` adds each function under its module's name and its own.
macro_rules! add {
    ($tests:ident, $can_run:expr => $($test:ident),+) => {{
        let can_run = $can_run;
        $($tests.add(concat!(module_path!(), "::", stringify!($test)).trim_start_matches("e2e::"), can_run, $test);)+
    }};
}
use add;

fn has(libraries: &[Library]) -> bool {
    rigup_tests::plan(libraries).is_some()
}

fn main() {
    let mut tests = Tests::default();
    for register in [
        discovery::add_to,
        linking::add_to,
        sys_crates::add_to,
        load_width::add_to,
        kernels::add_to,
        kernels_cache::add_to,
        kernels_crate::add_to,
        probe::add_to,
        cross::add_to,
        hostile::add_to,
        matrix::add_to,
        documents::add_to,
    ] {
        register(&mut tests);
    }
    // They share one target folder, and each of their builds uses every core.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, tests.0).exit();
}
