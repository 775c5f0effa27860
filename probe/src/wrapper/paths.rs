//! Keeps the names of a build's folders out of what nvcc and the C compilers make, so that the same sources
//! hit a cache from any other folder.

use std::collections::BTreeSet;
use std::env;
use std::path::{Component, Path, PathBuf};

use rigup::host::Host;
use rigup::host::project::RUN_VARIABLE;
use rigup::text::{file_name, plain};

/// The options whose value is a folder of headers, or a header. It is joined to them or is the next word.
const INCLUDE_OPTIONS: [&str; 7] =
    ["-I", "-isystem=", "-isystem", "-iquote", "-idirafter", "--include-path=", "-include"];

/// With `-g`, GCC would begin its preprocessed text with the working folder, whatever the maps say.
const NO_FOLDER_IN_TEXT: &str = "-fno-working-directory";

/// The absolute path in `word`, and the option before it.
fn split_path(word: &str) -> Option<(&str, &Path)> {
    let option = INCLUDE_OPTIONS.into_iter().find(|own| word.starts_with(own)).unwrap_or_default();
    let path = Path::new(&word[option.len()..]);
    path.is_absolute().then_some((option, path))
}

/// Flags for nvcc's host compiler, which also preprocesses device code. With them, `__FILE__` begins at the
/// last part of the source's folder or of an include folder, as in `ggml-cuda/add.cu`. Debug information
/// names the files in `OUT_DIR` from that folder.
pub(super) fn prefix_maps(source: &str, options: &[String]) -> Vec<String> {
    let named = options.iter().filter_map(|word| split_path(word)).map(|(_, path)| path);
    let mut dirs: BTreeSet<&Path> = named.filter(|path| path.is_dir()).collect();
    dirs.extend(Path::new(source).parent().filter(|dir| dir.is_absolute()));
    let [out_dir, tree] =
        ["OUT_DIR", RUN_VARIABLE].map(|name| env::var_os(name).map(PathBuf::from));

    // The last map that fits is used, and each folder sorts after those that it is in.
    let mut maps = vec![NO_FOLDER_IN_TEXT.to_owned()];
    for (dir, name) in [(&out_dir, "."), (&tree, "/rigup")] {
        if let Some(dir) = dir.as_deref().and_then(mappable) {
            maps.extend(["macro", "debug"].map(|kind| format!("-f{kind}-prefix-map={dir}={name}")));
        }
    }
    for dir in dirs {
        if let Some(text) = mappable(dir).filter(|text| !text.is_empty()) {
            maps.push(format!("-fmacro-prefix-map={text}/={}/", name_of(dir)));
        }
    }
    maps
}

/// A checkout's own name differs between checkouts, and a build folder's between builds.
fn name_of(dir: &Path) -> &str {
    let is_top = [".git", "CMakeCache.txt"].iter().any(|name| dir.join(name).exists());
    if is_top || dir.file_name().is_none() { "." } else { file_name(dir) }
}

/// The option has no way to quote an equals sign.
fn mappable(dir: &Path) -> Option<&str> {
    plain(dir).map(|text| text.trim_end_matches('/')).filter(|text| !text.contains('='))
}

/// A C compiler's `arguments`, with the paths that are in one project with `here` made relative to that.
/// `here` is the working folder, without links.
pub(super) fn relative(arguments: &[String], here: &Path) -> Vec<String> {
    let out_dir = env::var_os("OUT_DIR").and_then(|dir| Path::new(&dir).canonicalize().ok());
    let out_dir = out_dir.filter(|dir| here.starts_with(dir));
    let has_debug_information =
        arguments.iter().any(|word| word.starts_with("-g") && word != "-g0");
    let (mut rewritten, mut previous) = (Vec::new(), "");
    for word in arguments {
        // Any other option's value may be a path that ends up in the code, or in a rule for Make.
        let is_value =
            previous.starts_with('-') && !INCLUDE_OPTIONS.contains(&previous) && previous != "-c";
        let path = split_path(word).filter(|(option, _)| !option.is_empty() || !is_value);
        let route = path.and_then(|(option, path)| {
            let base = shared_folder(path, here)?;
            // A debugger must still find the user's own sources.
            let is_copy = out_dir.as_ref().is_some_and(|dir| base.starts_with(dir));
            (is_copy || !has_debug_information).then_some(())?;
            let up = "../".repeat(here.strip_prefix(base).ok()?.components().count());
            let route = up + plain(path.strip_prefix(base).ok()?)?;
            // A name that begins with a hyphen would be an option.
            Some(format!("{option}{}{route}", if route.starts_with("../") { "" } else { "./" }))
        });
        rewritten.push(route.unwrap_or_else(|| word.clone()));
        previous = word;
    }
    if let Some(dir) = out_dir.as_deref().and_then(mappable).filter(|_| has_debug_information) {
        rewritten.extend([format!("-fdebug-prefix-map={dir}=."), NO_FOLDER_IN_TEXT.to_owned()]);
    }
    rewritten
}

/// The innermost folder that holds both, if they would move together. Installs and Cargo's downloads stay
/// where they are, and so does whatever shares only the home folder with the build.
fn shared_folder<'a>(path: &Path, here: &'a Path) -> Option<&'a Path> {
    let base = here.ancestors().find(|dir| path.starts_with(dir))?;
    let fixed = [Host::real().cache_dir(), env::var_os("CARGO_HOME").map(PathBuf::from)];
    let stays = fixed.iter().flatten().any(|dir| path.starts_with(dir) && !here.starts_with(dir))
        || env::home_dir().is_some_and(|home| home.starts_with(base))
        || base.components().all(|part| !matches!(part, Component::Normal(_)));
    (!stays).then_some(base)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    #[test]
    fn only_the_projects_inputs_become_relative() {
        let relative = |line: &str| {
            super::relative(&shlex::split(line).unwrap(), "/srv/app/build/lib".as_ref()).join(" ")
        };
        let kept = "-DDATA=/srv/app/data -I/usr/include -MT /srv/app/a.o -o /srv/app/a.o";
        assert_eq!(
            relative(&format!("{kept} -I/srv/app/build/lib -isystem /srv/app/inc -c /srv/app/a.c")),
            format!("{kept} -I./ -isystem ../../inc -c ../../a.c")
        );
        assert_eq!(relative("-g -c /srv/app/a.c"), "-g -c /srv/app/a.c");
    }
}
