//! Writes the scripts that stand in for the C compilers, the linker and pkg-config, and names them in the
//! variables that Cargo, the cc crate, CMake and bindgen read.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rigup::host::Host;
use rigup::host::target::Target;

use super::own_path;
use super::portable::{LINKER, Portable, REPLACED_TOOLS, SETTINGS_FILE, SPECS_FILE, SUBCOMMAND};
use crate::cargo_config;
use crate::own_files::{self, name_for};
use crate::prefix::write_script;
use crate::process::{self, run_tool};
use crate::shell::quote;
use crate::target;

/// What qemu is called on most systems, in Debian's static build and on conda-forge.
const EMULATORS: [&str; 3] = ["qemu-ARCH", "qemu-ARCH-static", "qemu-execve-ARCH"];
const CMAKE_FILE: &str = "toolchain.cmake";

/// CMake takes the compilers from `CC` and `CXX`. This machine's own folders have none of the target's files.
const CMAKE_TEXT: &str = r#"if(DEFINED ENV{CARGO_CFG_TARGET_ARCH} AND "$ENV{TARGET}" STREQUAL "$ENV{HOST}")
  return()
endif()
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR @ARCH@)
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
list(APPEND CMAKE_PREFIX_PATH [==[@SYSROOT@/usr]==])
foreach(tool ar nm objcopy objdump ranlib strip)
  string(TOUPPER ${tool} name)
  string(CONCAT program [==[@PROGRAMS@]==] ${tool})
  set(CMAKE_${name} "${program}" CACHE FILEPATH "")
endforeach()
"#;

impl Portable {
    /// The settings for the current target, with the compiler in the environment `toolchain`.
    pub(crate) fn new(toolchain: &Path) -> Self {
        let (host, mut own_tools) = (Host::real(), Vec::new());
        for (_, variable, usual) in REPLACED_TOOLS {
            let names = Target::host(&host).tool_spellings(&host, variable);
            let named = names
                .iter()
                .find_map(|name| host.text_var(name))
                .and_then(|text| shlex::split(&text));
            own_tools
                .push(named.filter(|words| !words.is_empty()).unwrap_or(vec![usual.to_owned()]));
        }
        Self {
            programs: crate::install::shipping::program(toolchain, &target::current(), ""),
            toolchain: toolchain.to_owned(),
            is_cross: target::is_cross(),
            sysroot: target::sysroot().map(|dir| (dir, target::current().multiarch())),
            own_tools,
            ..Self::default()
        }
    }

    /// Writes the scripts into a folder under `parent`.
    pub(crate) fn write(&mut self, parent: &Path) -> Result<()> {
        let rigup = own_path()?;
        if self.is_cross {
            let libgcc = self.ask_gcc("-print-libgcc-file-name")?;
            self.runtime_dir = fs_err::canonicalize(Path::new(&libgcc).with_file_name(""))?;
        }
        self.dir =
            parent.join(format!("tools-{}", name_for(serde_json::to_string(self)? + &rigup)));
        own_files::create_dir(&self.dir)?;
        let settings = self.dir.join(SETTINGS_FILE);
        own_files::write(&settings, &serde_json::to_string(self)?)?;
        let mut specs = self.ask_gcc("-dumpspecs")? + "\n\n";
        if self.is_cross {
            // GNU ld would look for all that the libraries need in turn, and the driver is not here.
            // The dumped rules lack the one that passes the sysroot on.
            specs += "*link:\n+ --allow-shlib-undefined --sysroot=%R\n\n";
            let text = CMAKE_TEXT
                .replace("@ARCH@", target::current().arch())
                .replace("@PROGRAMS@", &self.programs.to_string_lossy())
                .replace("@SYSROOT@", &self.system_root().to_string_lossy());
            own_files::write(&self.dir.join(CMAKE_FILE), &text)?;
        }
        own_files::write(&self.dir.join(SPECS_FILE), &specs)?;
        let start = [&rigup, SUBCOMMAND, &settings.to_string_lossy()]
            .map(|word| quote(word).into_owned())
            .join(" ");
        for name in REPLACED_TOOLS.map(|(name, ..)| name) {
            self.write_script(name, &format!("{start} {name}"))?;
            self.write_script(&format!("host-{name}"), &format!("{start} --for-host {name}"))?;
        }
        self.write_script(LINKER, &format!("{start} {LINKER}"))
    }

    fn write_script(&self, name: &str, command: &str) -> Result<()> {
        let (script, text) = (self.dir.join(name), format!("exec {command} -- \"$@\""));
        if !script.exists() {
            own_files::make_whole(&script, |path| write_script(path, &text))?;
        }
        Ok(())
    }

    fn ask_gcc(&self, question: &str) -> Result<String> {
        run_tool(Command::new(self.program("gcc")).arg(question), Duration::from_secs(60))
    }

    /// The folder that has the target's C library under `usr`.
    fn system_root(&self) -> PathBuf {
        let own = format!("{}-conda-linux-gnu/sysroot", target::current().arch());
        self.sysroot.clone().map_or_else(|| self.toolchain.join(own), |(dir, _)| dir)
    }

    /// The folders that have the compiler's libraries, and in a cross build those of the target's system.
    pub(crate) fn library_dirs(&self) -> Vec<PathBuf> {
        if !self.is_cross {
            return vec![self.toolchain.join("lib")];
        }
        let system = target::current()
            .system_lib_dirs()
            .into_iter()
            .map(|dir| self.system_root().join(&dir[1..]));
        [self.runtime_dir.clone()].into_iter().chain(system).collect()
    }

    /// Makes this process and its children use the scripts. Returns the variables that it has set.
    pub(crate) fn enter(&self) -> Vec<(String, OsString)> {
        let (host, target) = (Host::real(), target::current());
        let mut variables = vec![("CUDAHOSTCXX".to_owned(), self.dir.join("g++").into())];
        process::set_variable("NVCC_CCBIN", None);
        for (name, variable, _) in REPLACED_TOOLS {
            // These would come before the plain name.
            for side in [&target, &Target::host(&host)] {
                side.tool_spellings(&host, variable)
                    .iter()
                    .for_each(|own| process::set_variable(own, None));
            }
            variables.push((variable.to_owned(), self.dir.join(name).into()));
        }
        if self.is_cross {
            variables.extend(self.cross_variables());
        }
        for (name, value) in &variables {
            process::set_variable(name, Some(value));
        }
        variables
    }

    fn cross_variables(&self) -> Vec<(String, OsString)> {
        let (host, target) = (Host::real(), target::current());
        let suffix = target.triple().replace('-', "_");
        let of_cargo = |key| format!("CARGO_TARGET_{}_{key}", suffix.to_uppercase());
        let mut variables = vec![
            (of_cargo("LINKER"), self.dir.join(LINKER).into()),
            (format!("AR_{suffix}"), self.program("ar").into()),
            (format!("RANLIB_{suffix}"), self.program("ranlib").into()),
        ];
        let mut emulators = EMULATORS.iter().filter(|_| !cargo_config::has_runner());
        let emulator = emulators.find_map(|name| host.which(name.replace("ARCH", target.arch())));
        for name in [of_cargo("RUNNER"), "CMAKE_CROSSCOMPILING_EMULATOR".to_owned()] {
            variables.extend(emulator.iter().map(|program| (name.clone(), program.into())));
        }
        // A script for the target may compile a helper that it runs here.
        for (name, variable, _) in REPLACED_TOOLS {
            for variable in [format!("HOST_{variable}"), format!("{variable}_FOR_BUILD")] {
                variables.push((variable, self.dir.join(format!("host-{name}")).into()));
            }
        }
        variables.push(("QEMU_LD_PREFIX".to_owned(), self.system_root().into()));
        if host.var("CMAKE_TOOLCHAIN_FILE").is_none() {
            variables.push(("CMAKE_TOOLCHAIN_FILE".to_owned(), self.dir.join(CMAKE_FILE).into()));
        }

        // bindgen reads only the first of these that is set.
        let names = target.spellings("BINDGEN_EXTRA_CLANG_ARGS");
        let own = names.iter().find_map(|name| host.text_var(name)).unwrap_or_default();
        let headers = self.runtime_dir.join("include");
        let mut flags = String::new();
        for (option, dir) in [
            ("--sysroot", self.system_root()),
            ("-cxx-isystem", headers.join("c++")),
            ("-cxx-isystem", headers.join(format!("c++/{}-conda-linux-gnu", target.arch()))),
            ("-idirafter", headers),
            ("-idirafter", self.runtime_dir.join("include-fixed")),
        ] {
            flags += &format!("{option} {} ", quote(&dir.to_string_lossy()));
        }
        variables.push((names[1].clone(), (flags + &own).into()));
        variables
    }
}
