//! Decides which architectures to compile for.

use std::collections::BTreeMap;
use std::path::Path;

use super::Options;
use super::arch::{Arch, Code, Item, TEGRA, THOR, THOR_BEFORE_13, parse_list};
use super::condition::{self, Condition};
use super::toolchain::nvcc_of;
use crate::cargo::store;
use crate::catalog::Library;
use crate::discover::Origin;
use crate::error::Error;
use crate::host::Host;
use crate::host::project::RUN_VARIABLE;
use crate::host::target::Target;
use crate::plan::{Found, Plan};
use crate::text::{list, one_line, show};
use crate::version::Version;

pub const VARIABLES: [&str; 4] =
    ["RIGUP_CUDA_ARCHS", "CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "CUDA_COMPUTE_CAP"];

/// Some build scripts hand every variable that begins with `CMAKE_` to CMake.
pub const CMAKE_VARIABLE: &str = "CMAKE_CUDA_ARCHITECTURES";

/// The portable default begins here: it is the oldest that every current toolkit supports.
const TURING: Arch = Arch::new(7, 5);

/// The GPU of a games console. nvcc lists it, and no machine that rigup builds for has it.
const CONSOLE: Arch = Arch::new(8, 8);

/// What one source is compiled for.
pub(super) struct Selection {
    /// Each architecture once, oldest first.
    pub(super) codes: Vec<Code>,
    /// If nobody named `codes`, the GPUs that they are meant to serve. Each is given as the machine
    /// code that has all its features, such as sm_90a.
    pub(super) gpus: Vec<Code>,
}

/// The architectures of a build, before any condition applies.
pub enum List {
    Named(Vec<Code>),
    Detected(Vec<Code>),
    /// The default, which is to serve every GPU from Turing on.
    Portable,
}

/// What one nvcc can compile for, in its own words.
pub struct Support<'a> {
    host: &'a Host,
    target: &'a Target,
    nvcc: &'a Path,
    version: Version,
    /// Whether `rigup install` supplied the toolkit, so that `CUDA_HOME` does not choose it.
    is_projects: bool,
    /// Without suffixes, oldest first. Never empty.
    archs: Vec<Arch>,
}

impl<'a> Support<'a> {
    /// Asks the plan's nvcc.
    pub fn of(host: &'a Host, plan: &'a Plan) -> Result<Self, Error> {
        let (nvcc, version) = nvcc_of(plan);
        let origin = plan.get(Library::CUDA).map(Found::origin);
        let is_projects = origin == Some(&Origin::Project.to_string());
        // Before 11.1 the list is only in the help.
        let words = host.run(nvcc, &["--list-gpu-code"]).or_else(|_| host.run(nvcc, &["--help"]));
        let mut archs = named_in(&words.map_err(|reason| {
            Error::build(format!("{} did not list its architectures: {reason}", show(nvcc)))
        })?);
        archs.retain(|arch| arch.suffix().is_none());
        match archs.is_empty() {
            true => {
                Err(Error::build(format!("{} --list-gpu-code names no architecture", show(nvcc))))
            }
            false => Ok(Self { host, target: &plan.target, nvcc, version, is_projects, archs }),
        }
    }

    pub(crate) fn has(&self, arch: Arch) -> bool {
        let in_help = || {
            self.host.run(self.nvcc, &["--help"]).is_ok_and(|help| named_in(&help).contains(&arch))
        };
        self.archs.contains(&arch.base()) && (arch.suffix().is_none() || in_help())
    }

    /// `options` has the builder's, and then any source's. Returns each architecture once, oldest first.
    pub fn choose(
        &self,
        options: &[&Options],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Code>, Error> {
        Ok(self.select(options, warnings)?.codes)
    }

    /// Like [`choose`](Self::choose), and also says which GPUs the choice stands for.
    pub(super) fn select(
        &self,
        options: &[&Options],
        warnings: &mut Vec<String>,
    ) -> Result<Selection, Error> {
        let conditions = condition::of(options)?;
        let (mut codes, served) = match self.list(asked(self.host, options), warnings)? {
            List::Named(codes) => (condition::filter(&conditions, codes), Vec::new()),
            List::Detected(codes) => {
                (condition::filter(&conditions, codes), gpus(self.host).unwrap_or_default())
            }
            List::Portable => (self.portable(&conditions), self.portable_gpus()),
        };
        // A condition such as `90a` may call for more than this nvcc has.
        for Code { arch, .. } in codes.extract_if(.., |code| !self.has(code.arch)) {
            let (version, remedy) = (self.version, self.remedy(arch));
            warnings.push(format!(
                "the sources for sm_{arch} are left out, because nvcc {version} cannot compile for it; {remedy}"
            ));
        }
        let fullest = served.into_iter().map(|gpu| self.with_all_features(gpu));
        let mut gpus = condition::filter(&conditions, fullest.map(Code::machine));
        gpus.retain(|gpu| self.has(gpu.arch));
        Ok(Selection { codes, gpus })
    }

    /// `asked` says who asked for which list. Without it, the choice goes by this machine's GPUs.
    pub fn list(
        &self,
        asked: Option<(&str, String)>,
        warnings: &mut Vec<String>,
    ) -> Result<List, Error> {
        if let Some((by, list)) = asked {
            let codes = merge(self.asked_for(by, &list, warnings)?);
            // `rigup run` spells the default out in the variables, for other tools.
            let is_default = VARIABLES.contains(&by)
                && codes == self.portable(&[])
                && self.host.var(RUN_VARIABLE).is_some();
            return Ok(if is_default { List::Portable } else { List::Named(codes) });
        }
        if is_storing(self.host) {
            return Ok(List::Portable);
        }
        match self.detected(warnings) {
            Ok(codes) => Ok(List::Detected(merge(codes))),
            Err(reason) => {
                let names: Vec<_> =
                    self.portable(&[]).iter().map(|code| code.arch.to_string()).collect();
                warnings.push(format!(
                    "compiling for {}, because {reason}; set CUDAARCHS to build faster",
                    list(&names, "and")
                ));
                Ok(List::Portable)
            }
        }
    }

    fn with_all_features(&self, gpu: Arch) -> Arch {
        if self.has(gpu.specific()) { gpu.specific() } else { gpu }
    }

    fn asked_for(
        &self,
        by: &str,
        list: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Code>, Error> {
        let mut codes = Vec::new();
        for item in parse_list(list).map_err(|reason| Error::input(format!("in {by}: {reason}")))? {
            match item {
                Item::All => codes.extend(with_ptx(self.archs.clone())),
                Item::AllMajor => codes.extend(with_ptx(self.majors())),
                Item::Native => codes.extend(self.detected(warnings).map_err(|reason| {
                    Error::input(format!("{by} asks for `native`, but {reason}; name the architectures instead, as in `80;90`"))
                })?),
                Item::Code(code) if self.has(code.arch) => codes.push(code),
                Item::Code(Code { arch, .. }) => {
                    let (oldest, newest) = (self.archs[0], self.archs[self.archs.len() - 1]);
                    return Err(Error::input(format!(
                        "{by} asks for sm_{arch} ({}), and nvcc {} cannot compile for it; it has sm_{oldest} to sm_{newest}\n  help: {}",
                        one_line(list),
                        self.version,
                        self.remedy(arch)
                    )));
                }
            }
        }
        Ok(codes)
    }

    /// Names a toolkit that has `arch`. This only words a message: nvcc decides what it supports.
    fn remedy(&self, arch: Arch) -> String {
        let renamed = [(THOR_BEFORE_13, THOR), (THOR, THOR_BEFORE_13)];
        if let Some((_, own)) =
            renamed.into_iter().find(|&(other, own)| arch.base() == other && self.has(own))
        {
            let (major, minor) = (own.major(), own.minor());
            return format!(
                "CUDA 13 renamed Thor's 10.1 to 11.0, so write {major}.{minor} for this nvcc"
            );
        }
        let number = arch.major() * 10 + arch.minor();
        // The second value is a release for `rigup install`, which has nvcc only from CUDA 12 on.
        let (toolkit, release) = match (number, arch.suffix()) {
            (..35, None) => ("CUDA 10.2 is the last that can", None),
            (35 | 37, None) => ("CUDA 11.8 is the last that can", None),
            (50..=53 | 60..=62 | 70 | 72, None) | (101, _) => {
                ("CUDA 12.9 is the last that can", Some("12.9"))
            }
            (80 | 86 | 87 | 89 | 90, None) => ("CUDA 11.8 and later can", Some("12.9")),
            (90, Some('a')) => ("CUDA 12.0 and later can", Some("12.9")),
            (100 | 120, None | Some('a')) => ("CUDA 12.8 and later can", Some("12.9")),
            (100 | 103 | 120 | 121, _) => ("CUDA 12.9 and later can", Some("12.9")),
            (88, None) | (110, _) => ("CUDA 13.0 and later can", Some("13")),
            _ if arch.base() > self.archs[self.archs.len() - 1] || number > 100 => {
                ("a newer CUDA may", None)
            }
            _ => return "no toolkit has such an architecture; check the list".to_owned(),
        };
        let fix = match (self.is_projects, release) {
            (true, Some(release)) => {
                format!("run `{} cuda@{release}`", self.target.install_command(self.host))
            }
            (true, None) => "point RIGUP_CUDA_ROOT at one".to_owned(),
            (false, _) => "point CUDA_HOME at one".to_owned(),
        };
        format!("{toolkit}; {fix}, or drop {arch} from the list")
    }

    /// The oldest architecture of each major version.
    fn majors(&self) -> Vec<Arch> {
        let mut archs = self.archs.clone();
        archs.dedup_by_key(|arch| arch.major());
        archs
    }

    /// The GPUs from Turing on. Those of Jetson boards count only for an Arm target, and for
    /// kernels that are published.
    fn portable_gpus(&self) -> Vec<Arch> {
        let is_arm = self.target.arch() == "aarch64" || is_storing(self.host);
        let oldest = TURING.min(self.archs[self.archs.len() - 1]);
        let mut gpus = self.archs.clone();
        gpus.retain(|&gpu| gpu >= oldest && gpu != CONSOLE && (is_arm || !TEGRA.contains(&gpu)));
        gpus
    }

    /// The least code that serves each of [`portable_gpus`](Self::portable_gpus) that meets
    /// `conditions`, and each later GPU that does.
    pub fn portable(&self, conditions: &[Condition]) -> Vec<Code> {
        let wants_each = conditions.iter().any(Condition::names_architectures);
        let gpus = self.portable_gpus().into_iter().map(Code::machine);
        let mut codes: Vec<Code> = Vec::new();
        for code in condition::filter(conditions, gpus) {
            if wants_each || !codes.iter().any(|earlier| earlier.is_machine_code_for(code.arch)) {
                codes.push(code);
            }
        }
        let newest = self.archs[self.archs.len() - 1];
        let mut later = condition::NUMBERS.filter(|&own| condition::code_for(own).arch > newest);
        if let Some(last) = codes.last_mut().filter(|last| last.arch.suffix().is_none()) {
            last.ptx = later.any(|number| condition::admits(conditions, number));
        }
        codes
    }

    /// Code for the GPUs of this machine, or why there is none.
    fn detected(&self, warnings: &mut Vec<String>) -> Result<Vec<Code>, String> {
        let mut codes = Vec::new();
        for gpu in gpus(self.host)? {
            let version = self.version;
            let can_serve = |&&arch: &&Arch| arch == gpu || arch < gpu && !TEGRA.contains(&arch);
            let Some(&best) = self.archs.iter().rfind(can_serve) else {
                warnings.push(format!(
                    "this machine's sm_{gpu} GPU is too old for nvcc {version}: {}",
                    self.remedy(gpu)
                ));
                continue;
            };
            if best != gpu {
                warnings.push(format!("this machine's sm_{gpu} GPU is newer than nvcc {version}, so it gets code for sm_{best}"));
            }
            codes.push(best);
        }
        if codes.is_empty() {
            Err("nvcc supports no GPU of this machine".to_owned())
        } else {
            Ok(with_ptx(codes))
        }
    }
}

/// Who asked for which list, if anyone did.
pub(super) fn asked(host: &Host, options: &[&Options]) -> Option<(&'static str, String)> {
    match options.iter().rev().find_map(|options| options.archs.clone()) {
        Some(list) => Some(("the build script", list)),
        // Kernels that are published must not depend on the author's settings.
        None if is_storing(host) => None,
        None => VARIABLES.into_iter().find_map(|name| list_in(host, name)),
    }
}

/// The list in the variable `name`. In CMake's variables, a false constant such as `OFF` names none.
pub fn list_in(host: &Host, name: &'static str) -> Option<(&'static str, String)> {
    let text = host.text_var(name)?;
    let is_off = ["CUDAARCHS", CMAKE_VARIABLE].contains(&name) && is_false_in_cmake(&text);
    (!is_off).then_some((name, text))
}

fn is_false_in_cmake(text: &str) -> bool {
    let word = text.to_ascii_uppercase();
    ["0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND"].contains(&&*word)
        || word.ends_with("-NOTFOUND")
}

/// What [`Support::choose`] is taken to give when there is no nvcc to ask.
///
/// Unless numbers are named, that is one architecture that meets the conditions, so that all of the
/// crate's code gets checked. It is sm_80 if that does.
pub(super) fn assume(host: &Host, options: &[&Options]) -> Result<Vec<Code>, Error> {
    let conditions = condition::of(options)?;
    let parse = |(by, list): (&str, String)| {
        parse_list(&list).map_err(|reason| Error::input(format!("in {by}: {reason}")))
    };
    let items = asked(host, options).map(parse).transpose()?.unwrap_or(vec![Item::Native]);
    let admitted = condition::NUMBERS.filter(|&number| condition::admits(&conditions, number));
    let example = admitted.min_by_key(|&number| number.abs_diff(80)).map(condition::code_for);
    let code = |item| if let Item::Code(code) = item { Some(code) } else { example };
    Ok(condition::filter(&conditions, items.into_iter().filter_map(code)))
}

/// Each architecture of `codes` once, oldest first, with every kind of code that is wanted for it.
pub fn merge(codes: impl IntoIterator<Item = Code>) -> Vec<Code> {
    let mut merged: BTreeMap<Arch, Code> = BTreeMap::new();
    for code in codes {
        let entry = merged.entry(code.arch).or_insert(code);
        (entry.machine, entry.ptx) = (entry.machine | code.machine, entry.ptx | code.ptx);
    }
    // nvcc takes machine code for an architecture and for its family to be the same, and refuses both.
    let families = merged.values().filter(|code| code.machine && code.arch.suffix() == Some('f'));
    for base in Vec::from_iter(families.map(|code| code.arch.base())) {
        merged.entry(base).and_modify(|code| code.machine = false);
    }
    merged.into_values().filter(|code| code.machine || code.ptx).collect()
}

/// Machine code for each, so that a driver older than nvcc can run it, and PTX for the newest.
fn with_ptx(archs: Vec<Arch>) -> Vec<Code> {
    let newest = archs.iter().max().copied();
    archs
        .into_iter()
        .map(|arch| Code { arch, machine: true, ptx: Some(arch) == newest })
        .collect::<Vec<_>>()
}

fn named_in(text: &str) -> Vec<Arch> {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("sm_"));
    let mut archs = words.filter_map(|word| word.parse().ok()).collect::<Vec<_>>();
    archs.sort();
    archs.dedup();
    archs
}

/// The kinds of GPU that are present, oldest first, or why none is known.
pub fn gpus(host: &Host) -> Result<Vec<Arch>, String> {
    if !Target::current(host).is_native(host) {
        return Err("this is a cross build".to_owned());
    }
    if is_storing(host) {
        return Err("kernels that are published must not depend on this machine".to_owned());
    }
    let tool = host.which("nvidia-smi").ok_or("there is no nvidia-smi to name a GPU")?;
    let answer = host.run(&tool, &["--query-gpu=compute_cap", "--format=csv,noheader"]);
    let answer = answer.map_err(|reason| format!("nvidia-smi named no GPU: {reason}"))?;
    let mut gpus = answer
        .lines()
        .filter(|line| line.contains('.'))
        .filter_map(|line| line.parse().ok())
        .collect::<Vec<_>>();
    gpus.sort();
    gpus.dedup();
    if gpus.is_empty() { Err("nvidia-smi named no GPU".to_owned()) } else { Ok(gpus) }
}

fn is_storing(host: &Host) -> bool {
    store::destination(host).is_some()
}

/// The newest CUDA that this machine's driver serves, if the build is for this machine.
pub(super) fn driver_release(host: &Host) -> Option<Version> {
    let tool = host.which("nvidia-smi").filter(|_| Target::current(host).is_native(host))?;
    release_in_report(&host.run(&tool, &[]).ok()?)
}

/// Reads the header that nvidia-smi prints. Its label is "CUDA Version:" in older drivers, and
/// "CUDA UMD Version:" from driver 610 on.
pub fn release_in_report(report: &str) -> Option<Version> {
    report.split("CUDA ").skip(1).find_map(|rest| {
        let (label, value) = rest.lines().next()?.split_once(':')?;
        let number = value.trim_start().split([' ', '|']).next()?;
        number.parse().ok().map(Version::release).filter(|_| label.trim_end().ends_with("Version"))
    })
}
