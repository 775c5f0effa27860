//! Turns wishes into packages to ask for. It takes wheels where they suffice.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use rigup::catalog::packages::{Wanted, WheelKind};
use rigup::catalog::{Role, VersionBounds};
use rigup::host::target::Os;
use rigup::{Library, Version};

use super::toolkit::{self, Toolkit};
use super::wish::{Wish, Wishes};
use super::{Package, Registry, Spec, frameworks};
use crate::driver::Driver;
use crate::names::{self, FRAMEWORKS};

/// The packages whose version is the toolkit's release.
pub(crate) const TOOLKIT_WHEEL: &str = "cuda-toolkit";
pub(crate) const TOOLKIT_CONDA: &str = "cuda-version";

/// What has been decided before the packages are chosen.
#[derive(Clone, Default)]
pub(crate) struct Settled {
    /// The release of CUDA to keep, if the wishes allow it.
    pub(crate) release: Option<Version>,
    /// Bounds on CUDA beside those of the wishes.
    pub(crate) cuda_bounds: Option<String>,
    /// The registries to take these libraries from, where they can supply them.
    pub(crate) registries: BTreeMap<String, Registry>,
    /// The wheels that libtorch's depends on. It may need later ones than the toolkit's release has.
    pub(crate) libtorch_wheels: Vec<Package>,
    /// The machine's own toolkit and its parts, which the other packages are to go with.
    pub(crate) provided: BTreeSet<Library>,
}

pub(crate) struct Choice {
    pub(crate) libraries: BTreeMap<Library, Source>,
    /// The libraries that neither registry has for the target, each with a sentence that says so.
    pub(crate) unavailable: BTreeMap<Library, String>,
    /// The release of CUDA, if only one is in question.
    pub(crate) release: Option<Version>,
    /// The newest release of CUDA that the client may take.
    pub(crate) newest_release: Version,
    /// Sentences that explain the choice.
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Source {
    pub(crate) registry: Registry,
    pub(crate) specs: Vec<Spec>,
}

impl Choice {
    pub(crate) fn specs(&self, registry: Registry) -> Vec<Spec> {
        let sources = self.libraries.values().filter(|source| source.registry == registry);
        let mut specs = Vec::from_iter(sources.flat_map(|source| source.specs.clone()));
        specs.sort();
        specs.dedup();
        specs
    }
}

/// Whether the packages of `library` depend on the release of CUDA.
pub(crate) fn is_cuda(library: Library) -> bool {
    library.record().role.is_cuda()
}

/// Whether `library` is released only as a part of the CUDA toolkit.
pub(crate) fn is_in_toolkit(library: Library) -> bool {
    library.record().packages.wheel_kind == WheelKind::Toolkit
}

/// Whether the version of `library` is that of the toolkit.
pub(crate) fn has_toolkit_version(library: Library) -> bool {
    let record = library.record();
    let is_unnumbered = record.program.is_some() || record.header.version.is_empty();
    record.role == Role::Toolkit || record.role == Role::ToolkitPart && is_unnumbered
}

/// The packages of `library` on PyPI and on conda-forge, or for each the reason that it has none.
fn offers(library: Library, wish: &Wish, toolkit: &Toolkit) -> [Result<Vec<String>>; 2] {
    let (record, target) = (library.record(), &crate::target::current());
    let wanted = Wanted { target, cuda_major: toolkit.newest.major(), is_static: wish.is_static };
    let [mut wheels, mut conda] = [record.wheels(&wanted), record.conda_packages(&wanted)]
        .map(|offer| offer.map_err(|shortfall| anyhow!("{shortfall}")));
    if record.packages.wheel_kind == WheelKind::OwnVersions && wish.bounds().is_some() {
        wheels = wheels.and(Err(anyhow!("numbers its releases differently")));
    }
    if wish.cuda == Some(true) {
        conda = Err(anyhow!("is used only for the CPU's builds"));
        if frameworks::is_onnxruntime_for_cuda(library, wish) {
            wheels = wheels.map(|_| vec![frameworks::ONNXRUNTIME_FOR_CUDA.to_owned()]);
        }
        if target.os() == Os::Apple || target.os() == Os::Windows && library == Library::LIBTORCH {
            wheels = Err(anyhow!("has no build for CUDA on this platform"));
        }
    }
    [wheels, conda]
}

/// Chooses the packages of all but the tools.
pub(crate) fn choose(
    wishes: &Wishes,
    settled: &Settled,
    driver: impl FnOnce() -> Driver,
) -> Result<Choice> {
    let mut wishes = with_needs(wishes);
    wishes.retain(|library, _| !names::is_tool(*library) && !settled.provided.contains(library));
    let has_cuda = wishes.keys().any(|&library| is_cuda(library));
    let toolkit = choose_toolkit(&wishes, settled, &has_cuda.then(driver).unwrap_or_default())?;
    let mut choice = Choice {
        libraries: BTreeMap::new(),
        unavailable: BTreeMap::new(),
        release: toolkit.only,
        newest_release: toolkit.newest,
        notes: Vec::from_iter(toolkit.reason.clone().filter(|_| has_cuda)),
    };
    // A toolkit has one root, so one part that is not in wheels takes the others along.
    let toolkit_shortfall = wishes.iter().find_map(|(&library, wish)| match offers(library, wish, &toolkit) {
        [Err(shortfall), Ok(_)] if is_in_toolkit(library) => {
            Some(format!("the CUDA toolkit comes from conda-forge, because {library} is needed and PyPI {shortfall}"))
        }
        _ => None,
    });
    for (&library, wish) in &wishes {
        let prefers_conda = is_cuda(library) && toolkit_shortfall.is_some()
            || settled.registries.get(library.name()) == Some(&Registry::Conda);
        let (registry, names) = match offers(library, wish, &toolkit) {
            [_, Ok(names)] if prefers_conda || names::is_package(library) => {
                (Registry::Conda, names)
            }
            [Ok(names), _] => (Registry::Pip, names),
            [Err(shortfall), Ok(names)] => {
                choice.notes.push(format!("{library} comes from conda-forge: PyPI {shortfall}"));
                (Registry::Conda, names)
            }
            [Err(pypi), Err(conda)] => {
                let reason =
                    format!("{library} cannot be installed: PyPI {pypi}, and conda-forge {conda}");
                choice.unavailable.insert(library, reason);
                continue;
            }
        };
        let mut specs = match registry {
            Registry::Pip => wheel_specs(library, wish, &names, &toolkit, settled)?,
            Registry::Conda => conda_specs(library, wish, &names, &toolkit, has_cuda)?,
        };
        if library == Library::CUDA {
            specs.extend(small_parts(registry, &toolkit));
        }
        choice.libraries.insert(library, Source { registry, specs });
    }
    choice.notes.extend(toolkit_shortfall);
    Ok(choice)
}

fn choose_toolkit(wishes: &Wishes, settled: &Settled, driver: &Driver) -> Result<Toolkit> {
    let numbered = wishes.iter().filter(|(library, _)| has_toolkit_version(**library));
    let mut bounds: Vec<&str> = numbered.filter_map(|(_, wish)| wish.bounds()).collect();
    bounds.extend(settled.cuda_bounds.as_deref());
    let mut toolkit = toolkit::choose(&bounds, settled.release, driver)?;
    let mut limits = Vec::new();
    for (&library, wish) in wishes {
        let version = &wish.version;
        let own = VersionBounds::parse(version).ok();
        let (limit, reason, fix) = if frameworks::is_onnxruntime_for_cuda(library, wish) {
            let limit = frameworks::onnxruntime_cuda_bounds(wish)?;
            let reason = format!("{library}@{version} is built for CUDA {limit}");
            (limit, reason, format!("allow another release of {library} or of CUDA"))
        } else if let Some(last) = own.and_then(|own| library.record().packages.last_cuda(&own)) {
            let reason = format!("{library}@{version} is built for no CUDA after {last}");
            (format!("<={last}"), reason, format!("allow a newer {library}, or add `cuda@{last}`"))
        } else {
            continue;
        };
        let is_within = toolkit.newest.matches(&limit)?;
        limits.push(limit);
        if !is_within {
            let all: Vec<&str> =
                bounds.iter().copied().chain(limits.iter().map(String::as_str)).collect();
            toolkit = toolkit::choose(&all, settled.release, driver)
                .map_err(|_| anyhow!("{reason}; {fix}"))?;
            toolkit.reason = Some(reason);
        }
    }
    Ok(toolkit)
}

/// Adds what the libraries need. Whoever gets the toolkit also gets its compiler.
pub(crate) fn with_needs(wishes: &Wishes) -> Wishes {
    let (mut all, mut pending) = (wishes.clone(), Vec::from_iter(wishes.keys().copied()));
    while let Some(library) = pending.pop() {
        let compiler = (library == Library::CUDA).then_some(Library::NVCC);
        let (record, is_static) = (library.record(), all[&library].is_static);
        let loaded = frameworks::needs(library, &all[&library]);
        for &need in record.needs.iter().chain(record.packages.bring).chain(loaded).chain(&compiler)
        {
            if !all.get(&need).is_some_and(|wish| wish.is_static || !is_static) {
                all.entry(need).or_default().is_static |= is_static;
                pending.push(need);
            }
        }
    }
    all
}

fn wheel_specs(
    library: Library,
    wish: &Wish,
    names: &[String],
    toolkit: &Toolkit,
    settled: &Settled,
) -> Result<Vec<Spec>> {
    let record = library.record();
    if record.role == Role::ToolkitPart
        && record.program.is_none()
        && let Some(wheel) = frameworks::wheel_of(library, &settled.libtorch_wheels)
    {
        return Ok(vec![Spec::new(&wheel.name.0, "")]);
    }
    let mut range = if is_in_toolkit(library) { toolkit.range.clone() } else { wish.range()? };
    if frameworks::is_onnxruntime_for_cuda(library, wish) {
        let releases = frameworks::onnxruntime_releases(toolkit.newest.major());
        range = format!("{range},{releases}").trim_matches(',').to_owned();
    }
    // An add-on's wheel would bring parts of the toolkit that the machine has.
    let is_alone = record.packages.wheel_kind == WheelKind::Python
        || record.role == Role::AddOn && !settled.provided.is_empty();
    let is_framework = FRAMEWORKS.contains(&library);
    Ok(names
        .iter()
        .map(|name| Spec { is_alone, is_framework, ..Spec::new(name, &range) })
        .collect())
}

fn conda_specs(
    library: Library,
    wish: &Wish,
    names: &[String],
    toolkit: &Toolkit,
    has_cuda: bool,
) -> Result<Vec<Spec>> {
    let range = if is_in_toolkit(library) { String::new() } else { wish.range()? };
    let mut specs: Vec<Spec> = names.iter().map(|name| Spec::new(name, &range)).collect();
    if is_cuda(library) || has_cuda && names::is_package(library) {
        specs.push(Spec::new(TOOLKIT_CONDA, &toolkit.range));
    }
    Ok(specs)
}

/// The profiler's header and `culibos`, which builds take for granted. Before CUDA 13, `culibos` comes
/// with the runtime.
fn small_parts(registry: Registry, toolkit: &Toolkit) -> Vec<Spec> {
    let ([profiler, culibos], range) = match registry {
        Registry::Pip => (["cuda-toolkit[profiler]", "cuda-toolkit[culibos]"], &*toolkit.range),
        Registry::Conda => (["cuda-profiler-api", "cuda-culibos-static"], ""),
    };
    let has_culibos = toolkit.newest.major() >= 13 && super::is_for_linux();
    let names = [profiler].into_iter().chain(has_culibos.then_some(culibos));
    names.map(|name| Spec { is_extra: true, ..Spec::new(name, range) }).collect()
}

#[cfg(test)]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::environment::wish;

    /// The specs for pip and for conda, and then the notes.
    fn chosen(table: &str) -> [String; 3] {
        let wishes = wish::from_table(toml::from_str(table).unwrap()).unwrap();
        let choice = choose(&wishes, &Settled::default(), Driver::default).unwrap();
        let specs =
            |registry| Vec::from_iter(choice.specs(registry).iter().map(Spec::to_string)).join(" ");
        let notes = choice.notes.iter().chain(choice.unavailable.values());
        [specs(Registry::Pip), specs(Registry::Conda), notes.cloned().collect()]
    }

    #[test]
    fn wheels_are_taken_where_they_suffice() {
        for (table, pip, conda, note) in [
            ("mkl = '2026'", "mkl-devel>=2026,<2027", "", ""),
            ("mkl = { static = true }", "mkl-devel mkl-static", "", ""),
            ("blas = '*'", "scipy-openblas32", "", ""),
            ("onednn = '3.13'", "", "onednn>=3.13,<3.14", "numbers its releases differently"),
            ("cudnn = '*'", "cuda-toolkit[cublas]>=13.0,<13.1", "", "no driver answers"),
            ("cusparselt = '*'", "[profiler]>=13.0,<13.1 nvidia-cusparselt-cu13", "", "no driver"),
            ("cuda = '13.1'", "cuda-toolkit[culibos]>=13.1,<13.2", "", ""),
            ("onnxruntime = '>=1.31'", "onnxruntime>=1.31", "", ""),
            ("onnxruntime = { cuda = true }", "-cudnn-cu13 onnxruntime-gpu>=1.27", "", "no driver"),
            (
                "onnxruntime = { version = '1.22', cuda = true }",
                "onnxruntime-gpu>=1.22,<1.23,",
                "cuda-version>=12.0,<12.",
                "is built for CUDA >=12, <=12",
            ),
            ("'conda:fftw' = '3.3'\n'pypi:Six' = '*'\ncmake = '*'", "six", "fftw>=3.3,<3.4", ""),
            (
                "nvcc = '12.9'\ncusparselt = '*'",
                "-cu12",
                "cuda-version>=12.9,<12.10",
                "nvcc is needed",
            ),
            ("cuda = 12\nnccl = '2.29'", "", "nccl>=2.29,<2.30", "only from CUDA 13"),
            ("cudnn = '8'", "", "cuda-version>=12.0,<12.", "cudnn@8 is built for no CUDA after 12"),
            ("cudnn = '<9.13'", "nvidia-cudnn-cu13<9.13", "", "no driver answers"),
            ("cudnn = '8.6'", "nvidia-cudnn-cu11>=8.6,<8.7", "", "no CUDA after 11"),
            (
                "cusparselt = { static = true }",
                "cuda-toolkit",
                "",
                "no static archives of it, and conda-forge has no package that a build",
            ),
            ("cusolver = { static = true }", "", "libcublas-static", "no static archives"),
            (
                "cuda = '11.8'",
                "cuda-toolkit[cudart,nvcc,cccl]>=11.8",
                "",
                "nvcc cannot be installed",
            ),
        ] {
            for (got, wanted) in chosen(table).iter().zip([pip, conda, note]) {
                assert!(
                    got.contains(wanted) && got.is_empty() == wanted.is_empty(),
                    "{table}: {got}"
                );
            }
        }
    }
}
