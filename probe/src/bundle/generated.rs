//! The two small libraries that rigup compiles for a bundle: one stands in for a driver that is not there, and
//! one sets variables. They use no header and no versioned symbol, so they run on any glibc.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};
use rigup::host::{Host, compiler};
use rigup::text::file_name;

use super::contents::{Item, ROOT_MARK};
use crate::error::Advice;
use crate::loader::names::{CUDA_STAND_IN, NVML_STAND_IN};
use crate::process::run_tool;

pub(super) const VARIABLES_LIBRARY: &str = "librigup-variables.so";

/// A library of the driver, and what takes its place.
pub(super) struct StandIn {
    pub(super) driver: &'static str,
    pub(super) name: &'static str,
    prefix: &'static str,
    /// The status that says that there is no device or no driver.
    status: u32,
    /// The functions that have to do more than return that.
    source: &'static str,
}

pub(super) const STAND_INS: [StandIn; 2] = [
    StandIn {
        driver: "libcuda.so.1",
        name: CUDA_STAND_IN,
        prefix: "cu",
        status: 100,
        source: include_str!("c/cuda.c"),
    },
    StandIn {
        driver: "libnvidia-ml.so.1",
        name: NVML_STAND_IN,
        prefix: "nvml",
        status: 9,
        source: include_str!("c/nvml.c"),
    },
];

impl StandIn {
    /// A library with those of the `unresolved` functions that are the driver's. As an auxiliary filter, it
    /// gives way to the real one where the loader finds that, and calls then go straight to the driver.
    pub(super) fn item(&self, unresolved: &BTreeSet<String>) -> Item {
        let mut source = self.source.to_owned();
        for name in unresolved {
            let is_drivers = name
                .strip_prefix(self.prefix)
                .is_some_and(|rest| rest.starts_with(char::is_uppercase));
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if is_drivers && is_plain && !self.source.contains(&format!("{name}(")) {
                source += &format!("int {name}(void) {{ return {}; }}\n", self.status);
            }
        }
        Item::Generated { source, flag: Some(format!("-Wl,-f,{}", self.driver)) }
    }
}

/// A library that sets `variables` when it is loaded.
pub(super) fn variables_item(variables: &BTreeMap<String, String>) -> Item {
    let literal = |text: &str| text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    let mut source = format!("#define ROOT_MARK {}\n#define VARIABLES", u32::from(ROOT_MARK));
    for (name, value) in variables {
        source += &format!(" {{\"{}\", \"{}\"}},", literal(name), literal(value));
    }
    Item::Generated { source: source + "\n" + include_str!("c/variables.c"), flag: None }
}

pub(super) fn compile(source: &str, flag: Option<&str>, output: &Path) -> Result<()> {
    let (host, name) = (Host::real(), file_name(output));
    let scratch = crate::own_files::scratch_dir()?;
    fs_err::write(scratch.path().join("rigup.c"), source)?;
    let words = compiler::words(&host, &crate::target::current());
    let mut cc = Command::new(host.which(&words[0]).unwrap_or(words[0].clone().into()));
    cc.args(&words[1..]).current_dir(scratch.path()).env_remove("LD_RUN_PATH");
    cc.args([
        "-shared",
        "-fPIC",
        "-O2",
        "-nostdlib",
        "-fno-builtin",
        "-fno-stack-protector",
        "-s",
        "rigup.c",
    ]);
    cc.arg(format!("-Wl,-soname,{name}")).args(flag).arg("-o").arg(output);
    let outcome = run_tool(&mut cc, Duration::from_secs(120))
        .with_context(|| format!("cannot compile the bundle's {name}"));
    outcome.map(drop).help("set CC to a C compiler for the program's target")
}
