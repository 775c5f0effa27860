//! Finds a host compiler that this nvcc accepts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::visual_studio;
use crate::error::Error;
use crate::host::Host;
use crate::host::compiler::named_tool;
use crate::host::project::ProjectInstalls;
use crate::host::target::Target;
use crate::text::{digits, file_name, list, push_new, show};
use crate::version::Version;

#[derive(Clone, Debug, Default)]
pub struct HostCompiler {
    /// The compiler, where it is known.
    pub path: Option<PathBuf>,
    /// False if nvcc hears of it in another way, and a second `-ccbin` must not be given.
    pub pass: bool,
    /// Variables that it needs, as Visual Studio's does.
    pub(super) env: Vec<(OsString, OsString)>,
}

pub(super) struct CompilerSearch<'a> {
    pub(super) host: &'a Host,
    pub(super) target: &'a Target,
    pub(super) nvcc: &'a Path,
    pub(super) version: Version,
    pub(super) include_dirs: &'a [PathBuf],
    /// Every argument that nvcc gets from the script and from variables.
    pub(super) flags: &'a [String],
}

/// The text of the header in which the toolkit checks its host compiler.
fn host_config(host: &Host, include_dirs: &[PathBuf]) -> String {
    let read = |dir: &PathBuf| host.read_text(&dir.join("crt/host_config.h"), 1 << 20).ok();
    include_dirs.iter().find_map(read).unwrap_or_default()
}

/// The newest GCC and Clang that the toolkit with these headers allows.
pub fn limits(host: &Host, include_dirs: &[PathBuf]) -> (Option<u32>, Option<u32>) {
    let header = host_config(host, include_dirs);
    let after = |test: &str| {
        header
            .match_indices(test)
            .filter_map(|(at, _)| Version::find_in(&header[at + test.len()..]))
            .last()
    };
    let clang =
        after("__clang_major__ >= ").map(|first_refused| first_refused.major().saturating_sub(1));
    (after("#if __GNUC__ > ").map(Version::major), clang)
}

impl CompilerSearch<'_> {
    /// `trial` runs nvcc with a host compiler, and gives nvcc's objection if it has one.
    pub(super) fn find(
        &self,
        trial: impl Fn(&HostCompiler) -> Result<(), String>,
        warnings: &mut Vec<String>,
    ) -> Result<HostCompiler, Error> {
        let host = self.host;
        let named = ["CUDAHOSTCXX", "NVCC_CCBIN"]
            .iter()
            .find_map(|&name| Some((name, host.text_var(name)?)));
        if let Some(given) = self.already_given() {
            let path = host.which(&given);
            if let Some((name, _)) = named.filter(|(_, value)| host.which(value) != path) {
                warnings.push(format!(
                    "{name} is not used, because nvcc's flags or its wrapper already have -ccbin"
                ));
            }
            return Ok(HostCompiler { path, ..HostCompiler::default() });
        }
        if let Some((name, value)) = named {
            // nvcc also takes the folder that the compiler is in.
            let path = host.path_var(name).filter(|dir| host.is_dir(dir));
            let path = host
                .which(&value)
                .or(path)
                .or_else(|| host.which(&named_tool(host, self.target, name)?[0]));
            let path = path.ok_or_else(|| {
                Error::input(format!(
                    "{name} names {value:?}, which is not a program; correct or unset it"
                ))
            })?;
            let compiler = HostCompiler { path: Some(path.clone()), pass: true, env: Vec::new() };
            let verdict = self.check_version(&path).and_then(|()| trial(&compiler));
            return verdict
                .map(|()| compiler)
                .map_err(|reason| self.refusal(&[format!("{} ({name}): {reason}", show(&path))]));
        }
        if self.target.is_msvc() {
            return visual_studio::find(self, warnings);
        }
        let mut rejected = Vec::new();
        for path in self.candidates() {
            let compiler = HostCompiler { path: Some(path.clone()), pass: true, env: Vec::new() };
            match self.check_version(&path).and_then(|()| trial(&compiler)) {
                Ok(()) => {
                    warnings.extend(rejected.first().map(|first| {
                        format!("nvcc {} uses {}, and not {first}", self.version, show(&path))
                    }));
                    return Ok(compiler);
                }
                Err(reason) => rejected.push(format!("{}: {reason}", show(&path))),
            }
        }
        Err(self.refusal(&rejected))
    }

    /// The value of a `-ccbin` in the flags, or in a script that stands in for nvcc.
    fn already_given(&self) -> Option<String> {
        let script = self
            .host
            .read_text(self.nvcc, 64 << 10)
            .ok()
            .filter(|text| text.starts_with("#!"))
            .unwrap_or_default();
        let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
        let script_words =
            code.flat_map(str::split_whitespace).map(|word| word.trim_matches(['"', '\'']));
        let mut words = self.flags.iter().map(String::as_str).chain(script_words);
        while let Some(word) = words.next() {
            let (option, value) =
                word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            if ["-ccbin", "--compiler-bindir"].contains(&option) {
                return Some(value.or_else(|| words.next()).unwrap_or_default().to_owned());
            }
        }
        None
    }

    /// `CXX`, the default compiler, each numbered GCC from the newest down, then the same for Clang.
    /// Last comes the one that conda installs beside nvcc, for an environment that is not active, or
    /// that rigup has installed for the project.
    fn candidates(&self) -> Vec<PathBuf> {
        let host = self.host;
        let is_cross = *self.target != Target::host(host);
        let gcc =
            if is_cross { format!("{}-g++", self.target.multiarch()) } else { "g++".to_owned() };
        let mut names = named_tool(host, self.target, "CXX")
            .map(|words| words[0].clone())
            .into_iter()
            .collect::<Vec<_>>();
        for family in
            [gcc.as_str()].into_iter().chain(["c++", "clang++"].into_iter().filter(|_| !is_cross))
        {
            let numbered = host
                .paths_var("PATH")
                .into_iter()
                .flat_map(|dir| host.list_from(&dir, &format!("{family}-")));
            let mut numbered = numbered
                .filter_map(|name| Some((name[family.len() + 1..].parse::<Version>().ok()?, name)))
                .collect::<Vec<_>>();
            numbered.sort();
            names.extend(
                std::iter::once(family.to_owned())
                    .chain(numbered.into_iter().rev().map(|(_, name)| name)),
            );
        }
        let (mut paths, mut seen) = (Vec::new(), Vec::new());
        let conda_name = format!("{}-conda-linux-gnu-g++", self.target.arch());
        let mut condas = vec![self.nvcc.with_file_name(&conda_name)];
        let installed = ProjectInstalls::for_target(host, self.target).unwrap_or_default().compiler;
        condas.extend(installed.map(|prefix| prefix.join("bin").join(&conda_name)));
        condas.retain(|path| host.is_file(path));
        for path in names.iter().flat_map(|name| host.which_all(name)).chain(condas) {
            // ccache stands in for many compilers with one file.
            let real = Some(host.real_path(&path))
                .filter(|real| !file_name(real).contains("ccache"))
                .unwrap_or_else(|| path.clone());
            if !seen.contains(&real) {
                push_new(&mut paths, path);
                seen.push(real);
            }
        }
        paths
    }

    pub(super) fn host_config(&self) -> String {
        host_config(self.host, self.include_dirs)
    }

    pub(super) fn allows_any(&self) -> bool {
        self.flags.iter().any(|flag| flag.ends_with("-allow-unsupported-compiler"))
    }

    fn check_version(&self, compiler: &Path) -> Result<(), String> {
        if self.allows_any() || self.host.is_dir(compiler) {
            return Ok(());
        }
        let (gcc, clang) = limits(self.host, self.include_dirs);
        let is_clang =
            self.host.run(compiler, &["--version"]).is_ok_and(|words| words.contains("clang"));
        let (family, limit) = if is_clang { ("Clang", clang) } else { ("GCC", gcc) };
        let version = self
            .host
            .run(compiler, &["-dumpversion"])
            .ok()
            .and_then(|words| Version::find_in(&words));
        match version.zip(limit) {
            Some((version, limit)) if version.major() > limit => {
                Err(format!("it is {family} {version}, and the limit is {limit}"))
            }
            _ => Ok(()),
        }
    }

    fn refusal(&self, rejected: &[String]) -> Error {
        let (gcc, clang) = limits(self.host, self.include_dirs);
        let allowed = [
            gcc.map(|limit| format!("GCC up to {limit}")),
            clang.map(|limit| format!("Clang up to {limit}")),
        ];
        let allowed = allowed.into_iter().flatten().collect::<Vec<_>>();
        let needs =
            if allowed.is_empty() { "a C++ compiler".to_owned() } else { list(&allowed, "or") };
        let mut report =
            format!("nvcc {} needs {needs}, and no usable one was found", self.version);
        report.extend(rejected.iter().map(|reason| format!("\n  rejected  {reason}")));
        let apt = self
            .debian_package(gcc, rejected.is_empty())
            .map(|name| format!("apt install {name} or "));
        let other = if self.target.is_native(self.host) {
            let conda = gcc.map_or("gxx".to_owned(), |limit| format!("\"gxx<{}\"", limit + 1));
            format!("conda install -c conda-forge {conda}")
        } else {
            let choice =
                gcc.map(|limit| format!(", with `gcc = {limit}` under [bundle] in rigup.toml"));
            format!("build with `rigup cargo`{}", choice.unwrap_or_default())
        };
        report +=
            &format!("\n  help: {}{other}, or set CUDAHOSTCXX to one", apt.unwrap_or_default());
        Error::missing(report)
    }

    /// The package of the newest GCC up to `limit` that apt has here. A new container has no lists of
    /// packages yet, so if it `has_no_compiler` it is told of the default one.
    fn debian_package(&self, limit: Option<u32>, has_no_compiler: bool) -> Option<String> {
        let host = self.host;
        let names = host.run(&host.which("apt-cache")?, &["pkgnames", "g++-"]).unwrap_or_default();
        let suffix = match self.target.is_native(host) {
            true => String::new(),
            false => format!("-{}", self.target.multiarch().replace('_', "-")),
        };
        let number = |name: &str| digits(name.strip_prefix("g++-")?.strip_suffix(&suffix)?);
        let fitting =
            names.lines().filter_map(number).filter(|&own| limit.is_none_or(|limit| own <= limit));
        match fitting.max() {
            Some(newest) => Some(format!("g++-{newest}{suffix}")),
            None => (has_no_compiler && names.is_empty()).then(|| format!("g++{suffix}")),
        }
    }
}
