//! Trees for made-up machines. The end-to-end tests have those of real installs.

use super::*;
use crate::catalog::Library as L;
use crate::tests::Fake;

struct Presented {
    tree: Tree,
    variables: Vec<(String, OsString)>,
}

impl Presented {
    fn new(machine: Fake, request: Request) -> Self {
        let host = Host::new(machine);
        let plan = request.plan(&host).unwrap().check_required().unwrap();
        let wrapper = &["rigup".to_owned()];
        let context = Context { host: &host, plan: &plan, choice: None, wrapper };
        let tree = context.tree(Path::new("/tree")).unwrap();
        let variables = variables::for_tree(&context, tree.root(), &[], &[]).unwrap();
        Self { tree, variables }
    }

    fn link(&self, name: &str) -> Option<&str> {
        match self.tree.get(name)? {
            Entry::Link(target) => target.to_str(),
            other => panic!("{name} is {other:?}"),
        }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|variable| variable.0 == name)?.1.to_str()
    }
}

#[test]
fn a_toolkit_in_usr_brings_nothing_else_along() {
    const LIB: &str = "/usr/lib/x86_64-linux-gnu";
    let machine = Fake::default()
        .toolkit_in("/usr/include", LIB, "11.8")
        .nvcc("/usr/bin/nvcc", "11.8")
        .script("/usr/bin/nvcc", "#!/bin/sh")
        .text("/usr/bin/ptxas", "")
        .text("/usr/bin/curl", "")
        .text("/usr/include/stdlib.h", "")
        .library(&format!("{LIB}/libcurl.so.4"))
        .library(&format!("{LIB}/libcuda.so.1"));
    let presented = Presented::new(machine, run_request(&[L::CUDA]));
    assert_eq!(presented.link("cuda/lib/libcublas.so"), Some(&*format!("{LIB}/libcublas.so.11")));
    assert_eq!(presented.link("cuda/include/crt"), Some("/usr/include/crt"));
    assert_eq!(presented.link("cuda/bin/ptxas"), Some("/usr/bin/ptxas"));
    let script = Entry::Script("exec rigup -- /usr/bin/nvcc \"$@\"".to_owned());
    assert_eq!(presented.tree.get("cuda/bin/nvcc"), Some(&script));
    for name in [
        "cuda/include/stdlib.h",
        "cuda/lib/libcurl.so",
        "cuda/bin/curl",
        "load/libcuda.so.1",
        "load/libcublas.so.11",
    ] {
        assert_eq!(presented.link(name), None, "{name}");
    }
}

#[test]
fn a_pinned_part_replaces_the_toolkits_own() {
    let machine = Fake::default()
        .toolkit("/usr/local/cuda", "13.0")
        .text("/usr/local/cuda/include/new_in_this_release.h", "")
        .library("/usr/local/cuda/lib64/libcupti.so.13")
        .toolkit("/other", "13.0")
        .var("RIGUP_CUBLAS_ROOT", "/other");
    let presented = Presented::new(machine, run_request(&[L::CUBLAS]));
    for (name, target) in [
        ("cuda/lib/libcublas.so", "/other/lib64/libcublas.so.13"),
        ("load/libcublas.so.13", "/other/lib64/libcublas.so.13"),
        ("cuda/include/cublas_api.h", "/other/include/cublas_api.h"),
        ("cuda/lib/libcudart.so", "/usr/local/cuda/lib64/libcudart.so.13"),
        ("cuda/lib/libcupti.so", "/usr/local/cuda/lib64/libcupti.so.13"),
        ("cuda/include/new_in_this_release.h", "/usr/local/cuda/include/new_in_this_release.h"),
    ] {
        assert_eq!(presented.link(name), Some(target));
    }
}

#[test]
fn a_launcher_around_nvcc_and_the_users_own_paths_are_kept() {
    let machine = Fake::default()
        .toolkit("/opt/cuda", "13.0")
        .var("NVCC", "sccache /opt/cuda/bin/nvcc -w")
        .var("LD_LIBRARY_PATH", "/mine");
    let presented = Presented::new(machine, run_request(&[]));
    assert_eq!(presented.variable("NVCC"), Some("sccache /tree/cuda/bin/nvcc -w"));
    assert_eq!(presented.variable("CUDACXX"), Some("/tree/cuda/bin/nvcc"));
    assert_eq!(presented.variable("LD_LIBRARY_PATH"), Some("/tree/load:/mine"));
}

#[test]
fn only_a_blas_with_narrow_integers_gets_the_standard_names() {
    for (config, expected) in
        [("", Some("/b/lib/libopenblas.so.0")), ("#define OPENBLAS_USE64BITINT\n", None)]
    {
        let machine = Fake::default()
            .text("/b/include/openblas_config.h", config)
            .library("/b/lib/libopenblas.so.0")
            .var("RIGUP_BLAS_INTERFACE", if config.is_empty() { "lp64" } else { "ilp64" })
            .var("OPENBLAS_ROOT", "/b");
        let presented = Presented::new(machine, run_request(&[L::OPENBLAS]));
        assert_eq!(presented.link("openblas/lib/liblapack.so"), expected);
    }
}

#[test]
fn windows_is_sent_to_the_install_itself() {
    let machine = Fake::default()
        .text("/dnnl/include/dnnl.h", "")
        .text("/dnnl/lib/dnnl.lib", "")
        .text("/dnnl/bin/dnnl.dll", "")
        .var("DNNL_ROOT", "/dnnl");
    let presented =
        Presented::new(machine, run_request(&[L::ONEDNN]).target("x86_64-pc-windows-msvc"));
    let values = ["DNNLROOT", "INCLUDE", "LIB"].map(|name| presented.variable(name).unwrap());
    assert_eq!(values, ["/dnnl", "/dnnl/include", "/dnnl/lib"]);
}
