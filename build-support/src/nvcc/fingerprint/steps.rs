//! Reads the commands that `nvcc --dryrun` lists.
//!
//! They are the effective flags: nvcc has already merged its arguments, its options files, its
//! variables and its profile into them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::Stamp;
use crate::nvcc::quote;

/// What nvcc would do for one source.
#[derive(Debug, Default)]
pub(crate) struct DryRun {
    /// The variables that nvcc sets for its steps.
    variables: BTreeMap<String, String>,
    pub(super) steps: Vec<Step>,
}

/// One shell command of a [`DryRun`].
#[derive(Debug)]
pub(super) struct Step {
    line: String,
    /// The program, and then its arguments.
    pub(super) words: Vec<String>,
}

impl DryRun {
    /// `None` if a command has a quote that is not closed.
    pub(crate) fn parse(listing: &str) -> Option<Self> {
        let mut dry_run = Self::default();
        for line in listing.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name)) {
                dry_run.variables.insert(name.to_owned(), value.to_owned());
            // nvcc does these steps itself, and they do not affect the output.
            } else if !["rm ", "erase ", "-- "].iter().any(|own| line.starts_with(own)) {
                let words = quote::split(line).filter(|words| !words.is_empty())?;
                dry_run.steps.push(Step { line: line.to_owned(), words });
            }
        }
        Some(dry_run)
    }

    /// The folder that a variable such as `CICC_PATH` names.
    pub(super) fn folder(&self, variable: &str) -> Option<PathBuf> {
        self.variables.get(variable).map(PathBuf::from)
    }

    /// The file that a shell would run for `program`.
    pub(super) fn locate(&self, program: &str) -> Option<PathBuf> {
        let expand = |program: String, (name, value): (&String, &String)| {
            program
                .replace(&format!("${name}/"), &format!("{value}/"))
                .replace(&format!("%{name}%"), value)
        };
        let program = self.variables.iter().fold(program.to_owned(), expand);
        let path =
            self.variables.get("PATH").filter(|_| !program.contains(std::path::is_separator));
        let dirs = std::env::split_paths(path.map_or("", String::as_str));
        let spellings = [program.clone(), program + std::env::consts::EXE_SUFFIX];
        dirs.flat_map(|dir| spellings.clone().map(|name| dir.join(name)))
            .find(|file| Stamp::of(file).is_some())
    }

    /// Runs `line` as nvcc would: in a shell, in `dir`, with nvcc's variables.
    pub(super) fn shell(&self, line: &str, dir: &Path) -> Command {
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "/bin/sh" });
        #[cfg(windows)]
        std::os::windows::process::CommandExt::raw_arg(&mut shell, format!("/S /C \"{line}\""));
        #[cfg(not(windows))]
        shell.args(["-c", line]);
        shell.current_dir(dir).envs(&self.variables);
        shell
    }
}

impl Step {
    /// The name of the program, without its folder and its extension.
    pub(super) fn tool(&self) -> &str {
        let name = self.words[0].rsplit(['/', '\\']).next().unwrap_or_default();
        name.trim_end_matches(".exe")
    }

    /// If this step runs the preprocessor, the command that prints the text in place of saving it.
    pub(super) fn preprocessor_pass(&self) -> Option<&str> {
        self.words.iter().any(|word| word == "-E").then_some(())?;
        // GCC and Clang take an option. The output of MSVC is redirected.
        Some(self.line.rsplit_once(" -o \"").or_else(|| self.line.rsplit_once(" > \""))?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_print_their_text() {
        let listing = "nvcc warning : a remark\n#$ TOP=/a b\n#$ INCLUDES=\"-I/a b\"  \n\
            #$ \"/usr/bin\"/g++ -DN=1 -E \"a.cu\" -o \"/t/a.ii\" > /t/out 2>/t/err\n\
            #$ cl.exe -E -TP \"a.cu\" > \"C:/t/a.ii\" \n\
            #$ \"$CICC_PATH/cicc\" \"/t/a.ii\" -o \"a.ptx\"\n#$ rm /t/a.fatbin\n";
        let dry_run = DryRun::parse(listing).unwrap();
        assert_eq!(dry_run.folder("TOP").unwrap(), Path::new("/a b"));
        assert_eq!(
            Vec::from_iter(
                dry_run.steps.iter().map(|step| (step.tool(), step.preprocessor_pass()))
            ),
            [
                ("g++", Some("\"/usr/bin\"/g++ -DN=1 -E \"a.cu\"")),
                ("cl", Some("cl.exe -E -TP \"a.cu\"")),
                ("cicc", None)
            ]
        );
    }
}
