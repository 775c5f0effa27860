//! Gives a command the programs that go with a tree: installed ones, and scripts that lead to rigup.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rigup::host::make_link;

use crate::own_files::{self, FORWARDING, name_for};
use crate::prefix::{Presentation, write_script};

/// Puts `programs` on `PATH`, without the Python and the other programs of their environments.
///
/// The links are no part of the tree's name, so a tool that only tests need does not cause a second build.
pub(super) fn put_on_path(programs: &[PathBuf], tree: &mut Presentation) -> Result<()> {
    if programs.is_empty() {
        return Ok(());
    }
    let dir = tree.root.join(format!("bin-{}", name_for(format!("{programs:?}"))));
    own_files::create_dir(&dir)?;
    for program in programs {
        let link = dir.join(program.file_name().unwrap_or_default());
        if !link.exists() {
            own_files::make_whole(&link, |path| make_link(program, path))?;
        }
    }
    prepend_to_path(&dir, tree)
}

pub(super) fn prepend_to_path(dir: &Path, tree: &mut Presentation) -> Result<()> {
    let of_tree = tree.variables.iter().position(|(name, _)| name == "PATH");
    let earlier =
        of_tree.map(|index| tree.variables.remove(index).1).or_else(|| env::var_os("PATH"));
    let others = earlier.iter().flat_map(env::split_paths).filter(|other| other != dir);
    let path =
        env::join_paths([dir.to_owned()].into_iter().chain(others)).context("cannot set PATH")?;
    tree.variables.push(("PATH".to_owned(), path));
    Ok(())
}

/// Makes a script called `name`, alone in a folder of `tree`, that runs `words` with its own arguments after
/// a `--`.
pub(super) fn forwarding_script(tree: &Path, name: &str, words: &[&str]) -> Result<PathBuf> {
    let text = format!("exec {} -- \"$@\"", shlex::try_join(words.iter().copied())?);
    let dir = tree.join(format!("{FORWARDING}{}", name_for(format!("{name} {text}"))));
    let script = dir.join(name);
    if !script.exists() {
        own_files::create_dir(&dir)?;
        own_files::make_whole(&script, |path| write_script(path, &text))?;
    }
    Ok(script)
}
