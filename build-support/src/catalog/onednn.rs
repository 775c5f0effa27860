//! oneDNN, as a prebuilt library or as a source tree.

use super::VersionIn::Macros;
use super::{Contents, HeaderMacro, Record, SourceTree, packages};

pub(crate) const ONEDNN: Record = Record {
    aliases: &["mkldnn", "dnnl"],
    headers: &["oneapi/dnnl/dnnl.h", "dnnl.h"],
    version: &[
        Macros("oneapi/dnnl/dnnl_version.h", DNNL_VERSION),
        Macros("dnnl_version.h", DNNL_VERSION),
    ],
    libraries: &["dnnl"],
    soname_is_major: true,
    static_needs_cxx: true,
    static_openmp_macro: Some(HeaderMacro {
        header: "oneapi/dnnl/dnnl_config.h",
        name: "DNNL_CPU_THREADING_RUNTIME",
        value: Some("DNNL_RUNTIME_OMP"),
    }),
    source_tree: Some(SourceTree {
        variable: "RIGUP_ONEDNN_SOURCE",
        header: "include/oneapi/dnnl/dnnl.h",
        description: "the CMakeLists.txt and include/oneapi/dnnl of oneDNN 2 or 3",
    }),
    contents: Contents {
        headers: &["oneapi/dnnl", "mkldnn*"],
        cmake_packages: &["dnnl"],
        ..Contents::USUAL
    },
    pins: &["DNNLROOT", "DNNL_ROOT"],
    hints: &[("ONEAPI_ROOT", &["dnnl/latest", "dnnl/*"])],
    standard_roots: &[
        "opt/intel/oneapi/dnnl/latest",
        "opt/intel/oneapi/dnnl/*",
        "opt/intel/oneapi/dnnl/*/cpu_gomp",
        "~/intel/oneapi/dnnl/*",
        "Program Files (x86)/Intel/oneAPI/dnnl/latest",
    ],
    wheel_name: Some("onednn"),
    packages: packages("onednn-devel-cpu-gomp", "onednn", "libdnnl-dev"),
    ..Record::new("onednn")
};

const DNNL_VERSION: &[&str] = &["DNNL_VERSION_MAJOR", "DNNL_VERSION_MINOR", "DNNL_VERSION_PATCH"];
