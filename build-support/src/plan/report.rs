//! A plan in words: why a library is missing, and how each was chosen.

use std::fmt::Write;

use crate::text::{list, one_line, show};

use super::{Considered, Missing, Plan};
use crate::Library;
use crate::config::BLAS_PROVIDERS;

impl Plan {
    /// The report on the required libraries that are missing, if any are.
    pub(crate) fn failure_report(&self) -> Option<String> {
        let required =
            self.absent.iter().filter(|absent| absent.required.is_some()).collect::<Vec<_>>();
        // A library that is missing for want of another tells the story of both.
        let is_told =
            |absent: &Missing| required.iter().any(|other| other.lacks == Some(absent.library));
        let reports = required
            .iter()
            .filter(|absent| !is_told(absent))
            .map(|absent| self.report(absent))
            .collect::<Vec<_>>();
        let warnings: String =
            self.warnings().map(|warning| format!("\n  warning: {}", one_line(warning))).collect();
        (!reports.is_empty()).then(|| reports.join("\nerror: ") + &warnings)
    }

    /// What was wanted, what was tried, and what to type next.
    pub(crate) fn report(&self, absent: &Missing) -> String {
        let (library, reason) = (absent.library, &absent.reason);
        let mut report = match absent.required.as_deref() {
            None => format!("{library} is missing: {reason}"),
            Some(reasons) => {
                let by = if reasons.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", list(reasons, "and"))
                };
                let joint =
                    if absent.help.is_empty() || absent.lacks.is_some() { "but" } else { "and" };
                format!("{library} is required{by}, {joint} {reason}")
            }
        };
        let mut chain = vec![absent];
        while let Some(cause) = chain[chain.len() - 1].lacks.and_then(|need| self.absent(need)) {
            chain.push(cause);
        }
        for (depth, absent) in chain.iter().enumerate() {
            if depth > 0 && !absent.help.is_empty() {
                let _ = write!(report, "\n  {}: {}", absent.library, absent.reason);
            }
            for rejected in self.rejections(absent.library) {
                let _ = write!(
                    report,
                    "\n  rejected  {} ({}): {}",
                    show(&rejected.path),
                    rejected.origin,
                    one_line(&rejected.reason)
                );
            }
        }
        // The deepest cause is the one to fix first. Where it is turned off, nothing else helps.
        if !chain[chain.len() - 1].help.is_empty() {
            for (index, absent) in chain.iter().rev().enumerate() {
                let fixes = absent.help.iter().take(if index > 0 { 1 } else { usize::MAX });
                report.extend(fixes.map(|fix| format!("\n  help: {fix}")));
            }
        }
        report
    }

    /// Each place that was searched for `library`, each candidate, and why it won or lost.
    /// The text is for people, and its form may change.
    pub fn explain(&self, library: Library) -> String {
        let mut text = match (self.get(library), self.absent(library)) {
            (Some(found), _) => {
                let version =
                    found.version.map(|version| format!(" {version}")).unwrap_or_default();
                let mut text =
                    format!("{library}{version} is in {} ({})\n", show(&found.root), found.origin);
                let includes = found.include_dirs.iter().map(|dir| ("include", show(dir)));
                let files = found.files.iter().map(|file| ("file", show(file)));
                let details = found.details().map(|(key, value)| (key, value.to_owned()));
                let needs = found.needs.iter().map(|need| ("needs", need.to_string()));
                for (label, value) in includes.chain(files).chain(details).chain(needs) {
                    let _ = writeln!(text, "  {label:<9} {value}");
                }
                text
            }
            (None, Some(absent)) => format!("{library} is missing: {}\n", absent.reason),
            (None, None) => return format!("{library} was not asked for\n"),
        };
        let providers = BLAS_PROVIDERS.into_iter().filter(|_| library == Library::BLAS);
        for subject in providers.chain([library]) {
            self.write_search_log(&mut text, subject);
        }
        let fixes = self.absent(library).into_iter().flat_map(|absent| &absent.help);
        for fix in fixes.filter(|fix| !fix.contains("rigup explain")) {
            let _ = writeln!(text, "\nhelp: {fix}");
        }
        text
    }

    fn write_search_log(&self, text: &mut String, library: Library) {
        let Some(search_log) =
            self.search_logs.get(&library).filter(|search_log| !search_log.tried.is_empty())
        else {
            return;
        };
        let _ = writeln!(text, "\nplaces searched for {library}, in order:");
        for (path, origin, count) in &search_log.tried {
            let holds = if *count == 0 { "nothing" } else { "a copy" };
            let _ = writeln!(text, "  {holds:<8}  {} ({origin})", show(path));
        }
        if !search_log.considered.is_empty() {
            let _ = writeln!(text, "\ncopies of {library}, best first:");
        }
        for Considered { path, origin, version, chosen, reason } in &search_log.considered {
            let verdict = if *chosen { "chosen" } else { "rejected" };
            let version = version.map(|version| format!(", {version}")).unwrap_or_default();
            let _ = writeln!(
                text,
                "  {verdict:<8}  {} ({origin}{version}): {}",
                show(path),
                one_line(reason)
            );
        }
    }
}
