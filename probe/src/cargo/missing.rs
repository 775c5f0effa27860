//! Reads from a failed build's output what it could not find, and gives the command that installs that.

use std::collections::BTreeSet;
use std::ffi::OsString;

use rigup::catalog::Role;
use rigup::catalog::packages::{USUAL_CUDA_MAJOR, Wanted};
use rigup::text::list;
use rigup::{Library, Plan};

use crate::environment::tools;
use crate::environment::wish::{self, Wish, Wishes};
use crate::names;
use crate::shell::quote;
use crate::target;

/// What tools print before the name of something that they cannot find.
const BEFORE: &[&str] = &[
    // Linkers and rustc.
    "cannot find -l",
    "unable to find library -l",
    "library not found for -l",
    "library not found: ",
    "cannot open input file '",
    "could not find native static library `",
    // Compilers.
    "fatal error: ",
    "Cannot open include file: '",
    // pkg-config, and its crate.
    "The system library `",
    "No package '",
    // CMake.
    "Could NOT find ",
    "Could not find a package configuration file provided by \"",
    "Could not find `",
    "Could not find ",
    "Failed to find ",
    "unable to find a build program corresponding to \"",
    // The crate that loads libclang.
    "Unable to find ",
];

/// The small parts of the toolkit that a lock or a machine may lack.
const SMALL_PARTS: [&str; 2] = ["culibos", "cuda_profiler_api.h"];

pub(crate) struct Advisor<'a> {
    pub(crate) plan: &'a Plan,
    /// The project's own libraries, if there is a project.
    pub(crate) listed: Option<&'a Wishes>,
    /// Cargo's arguments.
    pub(crate) words: &'a [OsString],
    pub(crate) is_install: bool,
}

impl Advisor<'_> {
    pub(crate) fn last_line(&self, output: &str) -> Option<String> {
        let (mut lacking, mut is_static, mut small_part) = (BTreeSet::new(), false, None);
        for (name, wants_archive) in output.lines().flat_map(names_in) {
            small_part = small_part.or(SMALL_PARTS.into_iter().find(|part| *part == name));
            let Some(library) =
                library_of(name).filter(|&own| self.can_install(own, wants_archive))
            else {
                continue;
            };
            if wants_archive || !self.has(library) {
                lacking.insert(wish::provider(library));
                is_static |= wants_archive;
            }
        }
        let is_listed =
            |library: &Library| self.listed.is_some_and(|listed| listed.contains_key(library));
        if lacking.is_empty() {
            let verb = if is_listed(&Library::CUDA) || self.is_locked(Library::CUDA) {
                "update"
            } else {
                "install"
            };
            let command = target::install_command().replace("install", verb);
            return small_part
                .map(|part| format!("the toolkit lacks {part}; run `{command} cuda`"));
        }
        let names: Vec<&str> = lacking.iter().map(|library| library.name()).collect();
        // `cargo install` may have no project, and a listed library is installed only where it is known to be needed.
        let command = if !is_static
            && !self.words.is_empty()
            && (self.is_install || lacking.iter().any(is_listed))
        {
            let with = names.iter().map(|name| format!("--with {name}"));
            let words = self.words.iter().map(|word| quote(&word.to_string_lossy()).into_owned());
            format!("rigup cargo {}", with.chain(words).collect::<Vec<_>>().join(" "))
        } else {
            format!(
                "{} {}{}",
                target::install_command(),
                if is_static { "--static " } else { "" },
                names.join(" ")
            )
        };
        let kind = if is_static { "static " } else { "" };
        Some(format!("the build lacks {kind}{}; run `{command}`", list(&names, "and")))
    }

    fn has(&self, library: Library) -> bool {
        if names::is_tool(library) {
            tools::is_at_hand(library, &Wish::default())
        } else {
            self.plan.has(library)
        }
    }

    fn is_locked(&self, library: Library) -> bool {
        self.listed.is_some()
            && self
                .plan
                .get(library)
                .is_some_and(|found| found.is_from(&rigup::plan::Origin::Project))
    }

    fn can_install(&self, library: Library, is_static: bool) -> bool {
        let wanted = Wanted { target: &self.plan.target, cuda_major: USUAL_CUDA_MAJOR, is_static };
        library.record().is_installable(&wanted) && library.record().role != Role::OpenMp
    }
}

/// Whether a tool says in `output` that it cannot find something, whether rigup knows that or not.
pub(crate) fn lacks_something(output: &str) -> bool {
    output.lines().any(|line| !names_in(line).is_empty())
}

/// The names that `line` says are missing, each with whether its static archive is meant.
fn names_in(line: &str) -> Vec<(&str, bool)> {
    let line = line.trim();
    // CMake says this of every package that it can do without.
    if line.starts_with("-- ") {
        return Vec::new();
    }
    // rigup's own build scripts say this.
    if let Some((name, _)) =
        line.strip_prefix("error: ").and_then(|rest| rest.split_once(" is required"))
    {
        return vec![(name, false)];
    }
    // The crate that runs CMake says this.
    if let Some(name) =
        line.strip_prefix("is `").and_then(|rest| rest.strip_suffix("` not installed?"))
    {
        return vec![(name, false)];
    }
    let mut names = Vec::new();
    for start in BEFORE {
        let Some((_, rest)) = line.split_once(start) else { continue };
        let mut words = rest.trim_start_matches('\'').split([' ', ':', '\'', '`', '"', ',']);
        let name = words.next().unwrap_or_default().trim_end_matches('.').trim_end_matches(".lib");
        names.push((
            name.trim_end_matches("_static"),
            name.ends_with("_static") || start.contains("static"),
        ));
    }
    // CMake names a target that it lacks on a line of its own.
    names.extend(
        line.strip_prefix("CUDA::")
            .map(|name| (name.trim_end_matches("_static"), name.ends_with("_static"))),
    );
    names
}

/// The library that has a file or a package of this name.
fn library_of(name: &str) -> Option<Library> {
    let name = if name == "CUDAToolkit" { "cuda" } else { name };
    let has_file = |library: Library, name: &str| {
        let record = library.record();
        let lists = [
            record.binary.names,
            record.binary.layers,
            record.header.names,
            record.contents.cmake_packages,
        ];
        lists
            .iter()
            .copied()
            .flatten()
            .chain(&record.places.pkg_config)
            .any(|own| own.eq_ignore_ascii_case(name))
    };
    // A library's other headers begin with its name, as `curand_kernel.h` does.
    let start = name
        .split(['_', '.', '/', '-'])
        .next()
        .filter(|start| *start != name && name.contains(['.', '-']));
    let by_file = |name: &str| names::all().find(|library| has_file(*library, name));
    let library = [name]
        .into_iter()
        .chain(start)
        .find_map(|name| names::known(name).ok().or_else(|| by_file(name)))?;
    Some(if library.record().is_driver { Library::CUDA } else { library })
}

#[cfg(test)]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use super::*;

    fn advice(output: &str, is_install: bool) -> String {
        let text = "rigup-plan 1;target x86_64-unknown-linux-gnu;found cufft;root /cuda;end";
        let plan = &rigup::plan::format::read(text).unwrap();
        let words = &["install", "a b"].map(OsString::from);
        Advisor { plan, listed: None, words, is_install }.last_line(output).unwrap_or_default()
    }

    #[test]
    fn each_tools_complaint_names_the_library() {
        for (output, arguments) in [
            (
                "= note: rust-lld: error: unable to find library -lcurand\nunable to find library -lcublasLt",
                "cublaslt curand",
            ),
            ("/usr/bin/ld: cannot find -llapack: No such file or directory", "openblas"),
            (
                "error: could not find native static library `cufft_static`, perhaps",
                "--static cufft",
            ),
            (
                "cargo:warning=a.c:1:10: fatal error: cublas_v2.h: No such file or directory",
                "cublas",
            ),
            ("a.cu:1:10: fatal error: 'curand_kernel.h' file not found", "curand"),
            ("a.cc:2:10: fatal error: torch/torch.h: No such file or directory", "libtorch"),
            ("  The system library `openblas` required by crate `x` was not found.", "openblas"),
            ("  No package 'mkl-dynamic-lp64-seq' found", "mkl"),
            ("-- Could NOT find NCCL\n  Could NOT find CUDAToolkit (missing: CUDA_CUDART)", "cuda"),
            ("  Could not find nvcc, please set CUDAToolkit_ROOT.", "nvcc"),
            ("    CUDA::cusparse", "cusparse"),
            ("error: cudnn is required, but no usable copy was found", "cudnn"),
            ("cannot find -lculibos", "cuda"),
        ] {
            let line = advice(output, false);
            assert!(
                line.ends_with(&format!("; run `rigup install {arguments}`")),
                "{output}: {line}"
            );
        }
        for output in [
            "cannot find -lcufft",
            "cannot find -lz",
            "cannot find -lhipblas",
            "error[E0425]: cannot find value `cuda`",
        ] {
            assert_eq!(advice(output, false), "", "{output}");
        }
        assert!(
            advice("cannot find -lnccl", true).ends_with("`rigup cargo --with nccl install 'a b'`")
        );
    }
}
