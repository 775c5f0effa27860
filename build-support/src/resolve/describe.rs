//! Writes the decisions down as a [`Plan`].

use crate::host::target::Os;
use crate::text::{push_new, show};

use super::{Decisions, Objection, Resolver, help, mkl, openmp};
use crate::config::{BLAS_PROVIDERS, LinkMode, Threading};
use crate::discover::{Candidate, Component};
use crate::plan::{Considered, Found, Missing, SearchLog};
use crate::{Library, Plan};

pub(super) fn plan(resolver: &Resolver, decisions: &Decisions, provider: Option<Library>) -> Plan {
    let mut plan = Plan::empty(resolver.settings.target.clone());
    plan.warnings = resolver.settings.warnings.clone();

    let is_member =
        |library: Library| resolver.requirement(library).asked || Some(library) == provider;
    let mut pending =
        decisions.keys().copied().filter(|&library| is_member(library)).collect::<Vec<_>>();
    while let Some(library) = pending.pop() {
        if let Some(candidate) = resolver.chosen(decisions, library).filter(|_| !plan.has(library))
        {
            let found = found(resolver, decisions, library, candidate, &mut plan.warnings);
            pending.extend(&found.needs);
            plan.found.push(found);
        }
    }
    if let Some(provided) = provider.and_then(|provider| plan.get(provider)) {
        let mut blas = Found { library: Library::BLAS, ..provided.clone() };
        let generic = provided.library == Library::BLAS;
        blas.details.insert(
            "provider".into(),
            if generic { "generic" } else { provided.library.name() }.into(),
        );
        blas.needs.extend(provider.filter(|_| !generic));
        plan.found.retain(|found| found.library != Library::BLAS);
        plan.found.push(blas);
    }
    plan.found.sort_by_key(|found| found.library.position());

    let mut libraries = resolver.settings.requirements.keys().copied().collect::<Vec<_>>();
    libraries.sort_by_key(|library| library.position());
    for &library in &libraries {
        plan.search_logs.insert(library, search_log(resolver, decisions, library));
    }
    for library in libraries {
        let pin = resolver.searches.get(&library).and_then(|search| search.pin.as_ref());
        if plan.has(library) || resolver.requirement(library).asked {
            pin.iter().for_each(|pin| plan.warnings.extend(pin.disagreements.clone()));
        }
        if resolver.requirement(library).asked && !plan.has(library) {
            let absent = absent(resolver, decisions, &plan, library);
            // An optional library is usually just not installed. One that was in reach deserves a word.
            let clash = runtime_clash(decisions, library).map(|objection| &objection.reason);
            if let Some(reason) =
                clash.or(pin.map(|_| &absent.reason)).filter(|_| absent.required.is_none())
            {
                plan.warnings.push(format!("going on without {library}: {reason}"));
            }
            plan.absent.push(absent);
        }
    }
    plan
}

fn found(
    resolver: &Resolver,
    decisions: &Decisions,
    library: Library,
    candidate: &Candidate,
    warnings: &mut Vec<String>,
) -> Found {
    let record = library.record();
    let users = openmp::users(resolver, decisions);
    let link = link(resolver, &users, library, candidate);
    let mut found = Found {
        version: candidate.version,
        origin: candidate.origin.clone(),
        root: candidate.root.clone(),
        include_dirs: candidate.include_dirs.clone(),
        link,
        needs: record.needs.to_vec(),
        defines: record.defines.iter().map(|&define| define.to_owned()).collect::<Vec<_>>(),
        ..Found::blank(library)
    };
    found.needs.extend(users.contains(&library).then_some(Library::OPENMP));
    let mut components = candidate.components.iter().collect::<Vec<_>>();
    if library == Library::MKL {
        let threading = describe_mkl(resolver, decisions, candidate, &mut found, warnings);
        components = mkl::layers(resolver, candidate, threading);
    }
    describe_details(library, candidate, &mut found);
    list_files(resolver, &components, &mut found);
    if record.program.is_some() {
        found.files.push(candidate.path.clone());
    }
    if found.version.is_none() && record.role == crate::catalog::Role::ToolkitPart {
        found.version =
            resolver.chosen(decisions, Library::CUDA).and_then(|toolkit| toolkit.version);
    }
    let offered =
        resolver.chosen(decisions, Library::CUDA).map_or(&[][..], |toolkit| &toolkit.offers);
    for (header, fix) in candidate.lacks.iter().filter(|lack| !offered.contains(&lack.0)) {
        warnings.push(format!("{library}'s header includes {header}, which was not found; {fix}"));
    }
    found
}

/// The link mode that was asked for, as far as this library allows it.
fn link(
    resolver: &Resolver,
    runtime_users: &[Library],
    library: Library,
    candidate: &Candidate,
) -> LinkMode {
    let record = library.record();
    let asked = resolver.requirement(library).link();
    let has_archive = candidate.components.first().is_some_and(|main| main.archive.is_some());
    // A static runtime beside a library that loads the shared one would make two.
    let is_loaded = library == Library::OPENMP
        && runtime_users.iter().any(|&user| resolver.requirement(user).link() != LinkMode::Static);
    match asked {
        _ if library == Library::CUDA_DRIVER => LinkMode::Shared,
        LinkMode::Static
            if candidate.shared().is_none()
                || has_archive && !record.never_static && !is_loaded =>
        {
            LinkMode::Static
        }
        _ if resolver.settings.target.os() != Os::Elf => LinkMode::Shared,
        LinkMode::Static => LinkMode::Pinned,
        asked => asked,
    }
}

fn describe_mkl(
    resolver: &Resolver,
    decisions: &Decisions,
    mkl: &Candidate,
    found: &mut Found,
    warnings: &mut Vec<String>,
) -> Threading {
    let runtime = resolver.chosen(decisions, Library::OPENMP);
    let threading = mkl::threading(resolver, mkl, runtime).unwrap_or(Threading::Sequential);
    let openmp_is_off = resolver.requirement(Library::OPENMP).off.is_some();
    if threading == Threading::Sequential
        && resolver.settings.cpu.threading.is_none()
        && !openmp_is_off
    {
        let cause = runtime.map_or("no OpenMP runtime was found".to_owned(), |runtime| {
            format!("it has no layer for {}", show(&runtime.path))
        });
        warnings.push(format!(
            "mkl will run on one thread: {cause}; set RIGUP_MKL_THREADING=sequential to accept that"
        ));
    }
    found.needs.extend((threading == Threading::Tbb).then_some(Library::TBB));
    found.details.insert("threading".into(), threading.word().into());
    found
        .details
        .insert("interface".into(), if mkl::is_ilp64(resolver) { "ilp64" } else { "lp64" }.into());
    found.defines.extend(mkl::is_ilp64(resolver).then(|| "MKL_ILP64".to_owned()));
    threading
}

fn describe_details(library: Library, candidate: &Candidate, found: &mut Found) {
    let name = candidate.components.first().map_or("", |main| main.name);
    let mut detail = |key: &str, value: &str| found.details.insert(key.into(), value.into());
    if library == Library::OPENMP {
        detail("runtime", name);
    } else if library != Library::MKL
        && (library == Library::BLAS || BLAS_PROVIDERS.contains(&library))
    {
        detail("interface", if candidate.ilp64 { "ilp64" } else { "lp64" });
    }
    if name.starts_with("scipy_") {
        detail("symbol_prefix", "scipy_");
    }
    if name.ends_with("64_") {
        detail("symbol_suffix", "64_");
    }
    if candidate.is_source {
        detail("source", &show(&candidate.root));
    }
    if candidate.stub {
        detail("stub", "true");
    }
}

fn list_files(resolver: &Resolver, components: &[&Component], found: &mut Found) {
    if found.link != LinkMode::Static {
        found.files = components
            .iter()
            .filter_map(|component| Some(component.shared.as_ref()?.path.clone()))
            .collect::<Vec<_>>();
        return;
    }
    found.files =
        components.iter().filter_map(|component| component.archive.clone()).collect::<Vec<_>>();
    // An archive does not say what it needs, but its shared twin does.
    let twins = components.iter().filter_map(|component| component.shared.as_ref());
    let is_runtime = |name: &&String| {
        ["libstdc++", "libgfortran", "libOpenCL"].iter().any(|runtime| name.starts_with(runtime))
    };
    for name in twins.flat_map(|twin| &twin.needed).filter(is_runtime) {
        push_new(&mut found.system_libs, name.clone());
    }
    if found.library.record().static_needs_cxx && resolver.settings.target.os() == Os::Elf {
        push_new(&mut found.system_libs, "libstdc++.so.6".to_owned());
    }
}

fn search_log(resolver: &Resolver, decisions: &Decisions, library: Library) -> SearchLog {
    let Some(search) = resolver.searches.get(&library) else { return SearchLog::default() };
    let decision = decisions.get(&library);
    let verdicts = decision.map_or(&resolver.screened[&library], |decision| &decision.verdicts);
    let pick = decision.and_then(|decision| decision.pick);
    let consider = |(rank, candidate): (usize, &Candidate)| Considered {
        path: candidate.path.clone(),
        origin: candidate.origin.clone(),
        version: candidate.version,
        chosen: pick == Some(rank),
        reason: match (&verdicts[rank], pick, decision.and_then(|decision| decision.lacks)) {
            (Err(objection), ..) => objection.reason.clone(),
            (_, Some(pick), _) if pick == rank => {
                "the first usable copy in the search order".to_owned()
            }
            (_, Some(_), _) if candidate.stub => {
                "it is a stub, and a better copy was found".to_owned()
            }
            (_, Some(pick), _) if pick > rank => "the toolkit has its own copy".to_owned(),
            (_, Some(pick), _) => {
                format!("it is usable, but {} comes first", show(&search.candidates[pick].path))
            }
            (_, None, Some(need)) => format!("it needs {need}, which is missing"),
            (_, None, None) => "it is usable, but it was not needed".to_owned(),
        },
    };
    SearchLog {
        tried: search.tried.clone(),
        considered: search.candidates.iter().enumerate().map(consider).collect::<Vec<_>>(),
    }
}

fn runtime_clash(decisions: &Decisions, library: Library) -> Option<&Objection> {
    let objections =
        decisions.get(&library)?.verdicts.iter().filter_map(|verdict| verdict.as_ref().err());
    objections.into_iter().find(|objection| objection.over_runtime)
}

fn absent(resolver: &Resolver, decisions: &Decisions, plan: &Plan, library: Library) -> Missing {
    let requirement = resolver.requirement(library);
    let lacks = decisions.get(&library).and_then(|decision| decision.lacks);
    let pin = resolver.searches.get(&library).and_then(|search| search.pin.as_ref());
    let provider = resolver.settings.cpu.provider.as_ref().filter(|_| library == Library::BLAS);
    let clashes = runtime_clash(decisions, library).is_some();
    let reason = match (&requirement.off, lacks, pin, provider) {
        (Some(off), ..) => off.clone(),
        (_, Some(need), ..) => match &resolver.requirement(need).off {
            Some(off) => format!("it needs {need}, but {off}"),
            None => format!("it needs {need}, which is missing"),
        },
        _ if clashes => "it would bring a second OpenMP runtime into the process".to_owned(),
        (.., Some(pin), _) => {
            format!("no usable copy is in {}, which {} names", show(&pin.path), pin.variable)
        }
        (.., Some(provider)) => format!("no usable copy was found of what {} names", provider.by),
        _ => "no usable copy was found".to_owned(),
    };
    let toolkit = plan.get(Library::CUDA).and_then(Found::version);
    let is_installed =
        decisions.get(&library).is_some_and(|decision| decision.verdicts.iter().any(Result::is_ok));
    let help = match (requirement.off.is_some() || is_installed, clashes) {
        (true, _) => Vec::new(),
        (_, true) => vec![help::ONE_RUNTIME.to_owned()],
        _ => help::fixes(resolver.settings, library, toolkit, pin),
    };
    Missing { library, required: requirement.required.clone(), reason, lacks, help }
}
