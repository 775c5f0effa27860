//! Writes a plan as text.

use std::fmt::Display;
use std::path::Path;

use super::{EXTRA_FILES, Format, LOCATIONS, MAGIC, escape};
use crate::catalog::{Library, VersionIn};
use crate::discover::run_time::{RunTimeFiles, SharedObject};
use crate::plan::{Found, Missing, Plan};
use crate::text::word_for;

pub(crate) fn write(plan: &Plan, format: Format) -> String {
    let mut out = Writer { text: format!("{MAGIC} {}\n", format as u32), records: Vec::new() };
    out.line("target", plan.target());
    out.lines("warning", plan.warnings());
    if format >= Format::Whole {
        out.paths("compiler-headers", &plan.system_headers.compiler);
        out.paths("target-headers", &plan.system_headers.target);
        let missing = plan.missing.iter().map(|missing| missing.library);
        plan.libraries().into_iter().chain(missing).for_each(|library| out.record(library));
    }
    for found in &plan.found {
        out.found(found);
        if format >= Format::Whole {
            out.run_time(&found.run_time);
            for (kind, file) in &found.extra_files {
                out.line(word_for(EXTRA_FILES, *kind), file.display());
            }
        }
    }
    plan.missing.iter().for_each(|missing| out.missing(plan, missing));
    out.line("end", "");
    out.text
}

struct Writer {
    text: String,
    /// The users' records that have been written.
    records: Vec<Library>,
}

impl Writer {
    fn line(&mut self, key: &str, value: impl Display) {
        self.text.extend([key, " ", &escape(&value.to_string()), "\n"]);
    }

    fn lines(&mut self, key: &str, values: impl IntoIterator<Item = impl Display>) {
        values.into_iter().for_each(|value| self.line(key, value));
    }

    fn paths(&mut self, key: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        paths.into_iter().for_each(|path| self.line(key, path.as_ref().display()));
    }

    /// Writes all that a user can set in a record, after the records that it needs.
    fn record(&mut self, library: Library) {
        if Library::named(library.name()).is_some() || self.records.contains(&library) {
            return;
        }
        self.records.push(library);
        let record = library.record();
        record.needs.iter().for_each(|&need| self.record(need));
        self.line("record", record.name);
        self.lines("record-header", record.headers);
        self.lines("record-library", record.libraries);
        if let [VersionIn::Macros(header, macros)] = record.version {
            self.line("record-version-header", header);
            self.lines("record-version-macro", *macros);
        }
        self.lines("record-variable", record.pins);
        self.lines("record-subfolder", record.subfolders);
        self.lines("record-wheel-folder", record.wheel_dirs);
        self.lines("record-pkg-config", record.pkg_config);
        self.lines("record-needs", record.needs);
    }

    fn found(&mut self, found: &Found) {
        self.line("found", found.library);
        self.lines("version", found.version);
        self.line("origin", found.origin());
        self.line("root", found.root.display());
        self.line("link", found.link);
        self.paths("include", &found.include_dirs);
        self.paths("file", &found.files);
        self.lines("needs", &found.needs);
        self.lines("system-lib", &found.system_libs);
        self.lines("define", &found.defines);
        self.lines("detail", found.details().map(|(key, value)| format!("{key}={value}")));
        self.lines(
            "stamp",
            found.stamps.iter().map(|(stamp, file)| format!("{stamp} {}", file.display())),
        );
    }

    fn run_time(&mut self, files: &RunTimeFiles) {
        for object in &files.objects {
            self.object(object);
        }
        for plugin in &files.plugins {
            self.line(
                "plugin",
                format_args!("{} {}", word_for(LOCATIONS, plugin.location), plugin.path.display()),
            );
        }
        self.lines("from-system", &files.system_libs);
        for older in &files.older_runtimes {
            self.line("older-runtime", older.path.display());
            self.line("older-runtime-than", older.system_dir.display());
        }
        self.lines("run-time-warning", &files.warnings);
        self.lines("run-time-error", &files.errors);
    }

    fn object(&mut self, object: &SharedObject) {
        self.line(
            "object",
            format_args!("{} {}", word_for(LOCATIONS, object.location), object.path.display()),
        );
        self.line("object-soname", &object.soname);
        self.lines("object-alias", &object.aliases);
        self.lines("object-owner", object.owner);
        self.lines("object-pinned", object.is_pinned.then_some(""));
        self.paths("object-namesake-in", &object.namesake_dir);
    }

    fn missing(&mut self, plan: &Plan, missing: &Missing) {
        self.line("missing", missing.library);
        self.line("reason", &missing.reason);
        if let Some(reasons) = &missing.required {
            self.line("required", "");
            self.lines("required", reasons);
        }
        self.lines("lacks", missing.lacks);
        self.lines("help", &missing.help);
        for (copy, rejection) in plan.rejections(missing.library) {
            self.line("rejected", copy.path.display());
            self.line("rejected-origin", &copy.origin);
            self.line("rejected-reason", rejection);
        }
    }
}
