//! Asks the target's C compiler for its own folders.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::host::target::Target;
use crate::text::{file_name, push_new, show};

pub(crate) struct Dirs {
    /// The folder of `stddef.h` and `omp.h`.
    pub(crate) include: Option<PathBuf>,
    pub(crate) lib: Vec<PathBuf>,
    /// The OpenMP runtimes that it comes with, its own first.
    pub(crate) openmp: &'static [&'static str],
}

/// The words of `CC`, `CXX` or their like for `target`, in the `cc` crate's order of precedence.
/// That crate cannot be asked: it learns a compiler's family by running a test file through it.
pub(crate) fn named_tool(
    host: &Host,
    target: &Target,
    variable: &str,
) -> Option<(String, Vec<String>)> {
    target.tool_spellings(host, variable).into_iter().find_map(|name| {
        let text = host.text_var(&name)?;
        let is_path = host.is_file(&host.absolute(Path::new(&text)));
        let mut words = if is_path { vec![text] } else { shlex::split(&text)? };
        let is_launcher =
            |word: &String| ["ccache", "sccache", "distcc"].contains(&file_name(Path::new(word)));
        if words.len() > 1 && is_launcher(&words[0]) {
            words.remove(0);
        }
        (!words.is_empty()).then_some((name, words))
    })
}

/// The words that run the C compiler for `target`. There is at least one.
pub(crate) fn words(host: &Host, target: &Target) -> Vec<String> {
    let default = || {
        if target.is_native(host) { "cc".to_owned() } else { format!("{}-gcc", target.multiarch()) }
    };
    named_tool(host, target, "CC").map_or_else(|| vec![default()], |named| named.1)
}

pub(crate) fn dirs(host: &Host, target: &Target) -> Option<Dirs> {
    if target.is_msvc() {
        return None;
    }
    let words = words(host, target);
    let compiler = host.which(&words[0])?;
    let args =
        words[1..].iter().map(String::as_str).chain(["-print-search-dirs"]).collect::<Vec<_>>();
    let answer = host.run(&compiler, &args).map_err(|reason| {
        host.warn(format!("{} was not asked for its folders: {reason}", show(&compiler)));
    });
    let answer = answer.ok()?;
    let line = |label: &str| answer.lines().find_map(|line| line.strip_prefix(label));

    let mut lib = Vec::new();
    // `LIBRARY_PATH` is in this list too, and its stubs folder must stay recognisable.
    for dir in std::env::split_paths(line("libraries: =")?).filter(|dir| host.is_dir(dir)) {
        push_new(&mut lib, host.real_path(&dir));
    }
    // Only GCC prints `install`. Clang's own folder is the first of its libraries.
    let (own, openmp): (_, &[_]) = match line("install: ") {
        Some(install) => (Some(host.real_path(Path::new(install))), &["gomp"]),
        None => (lib.first().cloned(), &["omp", "gomp"]),
    };
    if let Some(own) = &own {
        // Clang keeps its OpenMP runtime two folders above its own.
        let beside = own.ancestors().nth(2).filter(|_| openmp.len() > 1).unwrap_or(own);
        lib.retain(|dir| dir != beside);
        lib.insert(0, beside.to_owned());
    }
    let include = own.map(|own| own.join("include")).filter(|dir| host.is_dir(dir));
    Some(Dirs { include, lib, openmp })
}
