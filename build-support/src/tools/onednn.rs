//! `RIGUP_ONEDNN_SOURCE`: builds oneDNN from a source tree, on the plan's OpenMP runtime.

use crate::host::Host;

use crate::{Error, Library, Plan};

/// The plan with a built oneDNN in place of a source tree, if it has one.
pub(crate) fn build_from_source(host: &Host, mut plan: Plan) -> Result<Plan, Error> {
    let is_source = |found: &crate::Found| {
        found.library == Library::ONEDNN
            && found.detail("source").is_some()
            && found.files.is_empty()
    };
    if let Some(index) = plan.found.iter().position(is_source) {
        plan.found[index] = build(host, &plan, plan.found[index].clone())?;
    }
    Ok(plan)
}

#[cfg(not(feature = "cmake"))]
fn build(_: &Host, _: &Plan, _: crate::Found) -> Result<crate::Found, Error> {
    Err(Error::input(
        "RIGUP_ONEDNN_SOURCE is set, and building oneDNN needs rigup's `cmake` feature; turn that on, or unset it",
    ))
}

#[cfg(feature = "cmake")]
fn build(host: &Host, plan: &Plan, source: crate::Found) -> Result<crate::Found, Error> {
    use crate::text::show;

    if host.var("CMAKE").is_none() && host.which("cmake").is_none() {
        return Err(Error::missing(
            "building oneDNN needs cmake, which is not on PATH\n  help: pip install cmake"
                .to_owned(),
        ));
    }
    let out_dir = crate::cargo::directives::out_dir(host)?.join("onednn");
    // Only the runtime is passed on: the prefixes of other libraries could bring in their headers.
    let runtime = Plan {
        found: plan.with_needs(&source.needs).into_iter().cloned().collect(),
        ..plan.clone()
    };
    let mut config = runtime.cmake(&source.root);
    config.out_dir(&out_dir).profile("Release").define("CMAKE_INSTALL_LIBDIR", "lib");
    // oneDNN 2 asks for a CMake that is older than CMake 4 will pretend to be.
    config.define("CMAKE_POLICY_VERSION_MINIMUM", "3.5");
    let threading = if source.needs.contains(&Library::OPENMP) { "OMP" } else { "SEQ" };
    for (name, value) in [
        ("LIBRARY_TYPE", "STATIC"),
        ("CPU_RUNTIME", threading),
        ("BUILD_TESTS", "OFF"),
        ("BUILD_EXAMPLES", "OFF"),
    ] {
        config.define(format!("DNNL_{name}"), value);
    }
    let primitives = host
        .text_var("RIGUP_ONEDNN_PRIMITIVES")
        .map(|list| list.to_ascii_uppercase().replace([',', ' '], ";"));
    config.define("DNNL_ENABLE_PRIMITIVE", primitives.as_deref().unwrap_or("ALL"));
    config.define("ONEDNN_BUILD_GRAPH", if primitives.is_some() { "OFF" } else { "ON" });

    // The cmake crate reports a failure by panicking, after CMake has said what went wrong.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let built = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| config.build()));
    std::panic::set_hook(hook);
    let root = built.map_err(|_| {
        Error::build(format!(
            "CMake could not build the oneDNN in {}; its output is above",
            show(&source.root)
        ))
    })?;

    host.watch(&source.root.join("src"));
    host.watch(&source.root.join("include"));
    let archive = if plan.target.is_msvc() { "lib/dnnl.lib" } else { "lib/libdnnl.a" };
    let system_libs = (plan.target.os() == crate::host::target::Os::Elf)
        .then(|| "libstdc++.so.6".to_owned())
        .into_iter()
        .collect();
    let (include_dirs, files) = (vec![root.join("include")], vec![root.join(archive)]);
    Ok(crate::Found {
        include_dirs,
        files,
        system_libs,
        link: crate::config::LinkMode::Static,
        ..source
    })
}
