//! The arguments that say which libraries a command is about.

use std::ffi::OsStr;

use clap::Args;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use rigup::{Library, Request};

use crate::names;
use crate::output::note;

#[derive(Args, Default)]
pub(crate) struct Query {
    /// Libraries to require, chosen together. With none, every library is looked for
    #[arg(value_name = "LIB", value_parser = LibraryName, hide_possible_values = true)]
    pub(crate) libraries: Vec<Library>,
    /// Look for the libraries of another target than the one that Cargo would build for
    #[arg(long, value_name = "TRIPLE")]
    pub(crate) target: Option<String>,
}

impl Query {
    pub(crate) fn request(&self) -> Request {
        let configured = || {
            crate::cargo_config::build_target().inspect(|triple| {
                note(format!("looking for {triple}, which is Cargo's build.target"))
            })
        };
        let chosen = crate::target::chosen().map(|target| target.triple().to_owned());
        let target = self.target.clone().or(chosen).or_else(configured);
        let request = target.iter().fold(Request::new(), Request::target);
        match self.libraries.is_empty() {
            true => names::usual().fold(request, Request::optional),
            false => self.libraries.iter().copied().fold(request, Request::require),
        }
    }
}

/// Reads a library's name, and offers the names for completion.
#[derive(Clone)]
pub(crate) struct LibraryName;

impl TypedValueParser for LibraryName {
    type Value = Library;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Library, clap::Error> {
        let subcommands: Vec<String> =
            command.get_subcommands().map(|subcommand| subcommand.get_name().to_owned()).collect();
        let takes_command = command.get_arguments().any(clap::Arg::is_last_set);
        let parse = move |name: String| {
            names::known(&name).map_err(|error: rigup::Error| {
                match rigup::text::closest(&name, subcommands.iter().map(String::as_str)) {
                    Some(near) => {
                        format!("did you mean `rigup {near}`? A command comes before any option")
                    }
                    None if takes_command => {
                        format!("{error}\nIf it is the command to run, put `--` before it")
                    }
                    None => error.to_string(),
                }
            })
        };
        StringValueParser::new().try_map(parse).parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(names::all().map(|library| PossibleValue::new(library.name()))))
    }
}
