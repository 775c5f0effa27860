//! Makes rustc, the C compilers and pkg-config build for other machines, and name no folder of this one.
//!
//! Cargo is given `--target`, and so keeps the program apart from the build scripts. Those run here, and may
//! use this system's libraries. Only the program's crates get a cfg, by which a tool tells whom it serves.
//! A cross build has the same stand-ins for the C compilers, whether it is for a bundle or not.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use clap::{Args, ValueEnum};
use rigup::host::project::RUN_VARIABLE;
use rigup::text::file_name;
use serde::{Deserialize, Serialize};

use super::cpu_flags::check_features;
use crate::loader::cpu::Level;
use crate::process::{self, exit_code, hand_over};
use crate::wrapper::BUNDLE_VARIABLE;

pub(crate) const SUBCOMMAND: &str = "portable-tool";
pub(crate) const SETTINGS_FILE: &str = "settings.json";
/// GCC's own rules for linking. conda-forge's would add a run path to the compiler's folder.
pub(crate) const SPECS_FILE: &str = "builtin.specs";
pub(crate) const LINKER: &str = "linker";
/// Build scripts see it as [`BUNDLE_VARIABLE`].
const CFG: &str = "rigup_bundle";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Portable {
    /// The conda environment of the compiler and the C library.
    pub(crate) toolchain: PathBuf,
    /// How the paths of its programs begin.
    pub(super) programs: PathBuf,
    pub(super) is_cross: bool,
    /// The folder of a cross compiler's own libraries and headers, such as those of libstdc++.
    pub(super) runtime_dir: PathBuf,
    /// The user's copy of the other machine's files, and Debian's name for the target's folders in it.
    pub(super) sysroot: Option<(PathBuf, String)>,
    /// The folder of the scripts that stand in for the tools.
    pub(crate) dir: PathBuf,
    /// This is absent on other processors than x86-64.
    pub(crate) cpu: Option<Level>,
    /// Folders of this machine, each with the name that it gets in the program. Inner ones come last.
    pub(crate) folders: Vec<(String, String)>,
    /// The commands for this machine's own tools, in the order of [`REPLACED_TOOLS`].
    pub(crate) own_tools: Vec<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Tool {
    Gcc,
    #[value(name = "g++")]
    Gxx,
    PkgConfig,
    /// The GCC with which rustc links the program.
    Linker,
}

/// The tools that this machine has too, in the order of [`Tool`]: each one's name, the variable that names
/// it, and the program that it is by default.
pub(crate) const REPLACED_TOOLS: [(&str, &str, &str); 3] =
    [("gcc", "CC", "cc"), ("g++", "CXX", "c++"), ("pkg-config", "PKG_CONFIG", "pkg-config")];

#[derive(Args)]
pub(crate) struct Options {
    /// Compile for this machine, whoever asks
    #[arg(long)]
    for_host: bool,
    settings: PathBuf,
    tool: Tool,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

/// Does the work of one of the tools.
pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    let portable: Portable = serde_json::from_slice(&fs_err::read(&options.settings)?)?;
    // Cargo sets the first of these variables only for a build script.
    let is_for_build_script = options.for_host
        || env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
            && env::var_os(BUNDLE_VARIABLE).is_none()
            && env::var_os("TARGET") == env::var_os("HOST");
    match options.tool {
        // Within a group, GNU ld minds the order of libraries as little as Rust's usual linker does.
        Tool::Linker => {
            let (start, end) = (["-Wl,--start-group".into()], ["-Wl,--end-group".into()]);
            return portable.compile("gcc", &[&start[..], &options.arguments, &end].concat());
        }
        Tool::Gcc if !is_for_build_script => return portable.compile("gcc", &options.arguments),
        Tool::Gxx if !is_for_build_script => return portable.compile("g++", &options.arguments),
        _ => {}
    }
    let words =
        portable.own_tools.get(options.tool as usize).context("the settings name no such tool")?;
    let mut own = Command::new(&words[0]);
    if is_for_build_script {
        super::rustc::use_host_paths(&mut own);
    } else {
        portable.confine_pkg_config(&mut own)?;
    }
    hand_over(own.args(&words[1..]).args(&options.arguments))
}

impl Portable {
    /// One of the toolchain's programs.
    pub(crate) fn program(&self, name: &str) -> PathBuf {
        OsString::from_iter([self.programs.as_os_str(), name.as_ref()]).into()
    }

    /// This system's libraries need its own glibc, and its own processor.
    fn confine_pkg_config(&self, pkg_config: &mut Command) -> Result<()> {
        let dirs = match &self.sysroot {
            Some((root, multiarch)) => {
                // pkg-config would put the sysroot before the tree's folders too.
                pkg_config.env("PKG_CONFIG_SYSROOT_DIR", root).env_remove("PKG_CONFIG_PATH");
                [&format!("lib/{multiarch}"), "lib", "share"]
                    .map(|dir| root.join("usr").join(dir))
                    .into()
            }
            None if self.is_cross => vec![self.dir.clone()],
            None => vec![self.toolchain.join("lib")],
        };
        pkg_config.env(
            "PKG_CONFIG_LIBDIR",
            env::join_paths(dirs.iter().map(|dir| dir.join("pkgconfig")))?,
        );
        Ok(())
    }

    /// A cross compiler does not read `LIBRARY_PATH`, and conda-forge's does not know Debian's folders.
    fn search_flags(&self) -> Vec<OsString> {
        let listed = env::var_os("LIBRARY_PATH").filter(|_| self.is_cross);
        let mut flags =
            Vec::from_iter(listed.iter().flat_map(env::split_paths).map(|dir| ("-L", dir)));
        if let Some((root, multiarch)) = &self.sysroot {
            flags.extend([
                ("--sysroot=", root.clone()),
                ("-idirafter", root.join("usr/include").join(multiarch)),
                ("-B", root.join("usr/lib").join(multiarch)),
                ("-L", root.join("lib").join(multiarch)),
            ]);
        }
        flags
            .iter()
            .map(|(option, dir)| OsString::from_iter([option.as_ref(), dir.as_os_str()]))
            .collect()
    }

    fn folder_maps(&self) -> impl Iterator<Item = String> {
        // The tree's name depends on this machine.
        let tree = env::var(RUN_VARIABLE).ok().map(|tree| (tree, "/tree".to_owned()));
        self.folders.iter().cloned().chain(tree).map(|(folder, name)| format!("{folder}={name}"))
    }

    fn compile(&self, name: &str, arguments: &[OsString]) -> Result<ExitCode> {
        let mut gcc = Command::new(self.program(name));
        gcc.env_remove("LD_RUN_PATH");
        gcc.arg(format!("-specs={}", self.dir.join(SPECS_FILE).display()));
        gcc.args(self.cpu.map(|level| format!("-march={level}")));
        gcc.args(self.folder_maps().map(|map| format!("-ffile-prefix-map={map}")));
        gcc.args(arguments.iter().filter(|word| !is_for_this_machine(&word.to_string_lossy())));
        gcc.args(self.search_flags());

        // nvcc compiles a temporary file, whose name has the number of its process and stays in the object.
        let is_nvccs = |word: &OsString| {
            file_name(Path::new(word)).starts_with("tmpxft_")
                && word.to_string_lossy().ends_with(".cpp")
        };
        let output = arguments.iter().skip_while(|word| *word != "-o").nth(1);
        let Some(object) =
            output.filter(|_| arguments.contains(&"-c".into()) && arguments.iter().any(is_nvccs))
        else {
            return hand_over(&mut gcc);
        };
        let status = process::spawn(&mut gcc).and_then(|mut child| child.wait())?;
        if !status.success() {
            return Ok(exit_code(status));
        }
        hand_over(
            Command::new(self.program("objcopy"))
                .args(["--wildcard", "--strip-symbol=tmpxft_*"])
                .arg(object),
        )
    }

    /// The arguments for rustc in place of `given`. A build script gets the flags of `run_path`.
    pub(super) fn rustc_arguments(
        &self,
        given: &[OsString],
        run_path: Vec<OsString>,
    ) -> Result<Vec<OsString>> {
        let mut arguments = given.to_vec();
        arguments.extend(self.folder_maps().map(|map| format!("--remap-path-prefix={map}").into()));
        if !super::rustc::names_target(given) {
            return Ok([arguments, run_path].concat());
        }
        let mut flags =
            vec![format!("--cfg={CFG}"), format!("-Clinker={}", self.dir.join(LINKER).display())];
        flags.push(format!(
            "-Ctarget-cpu={}",
            self.cpu.map_or("generic".to_owned(), |level| level.to_string())
        ));
        // GNU ld would look for all that the libraries need in turn. The bundle checks that itself.
        flags.push("-Clink-arg=-Wl,--allow-shlib-undefined".to_owned());
        // A static program that has a run path crashes when it starts.
        if !run_path.is_empty() {
            flags.push("-Clink-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib".to_owned());
        }
        check_features(given, self.cpu)?;
        if let Some(level) = self.cpu {
            flags.extend((level > Level::BASELINE).then(|| format!("-Clink-arg=-Wl,-z,{level}")));
        }
        arguments.extend(flags.into_iter().map(OsString::from));
        Ok(arguments)
    }
}

/// Whether a compiler's flag asks for this machine's processor, or for one of its linkers.
fn is_for_this_machine(flag: &str) -> bool {
    ["-march=native", "-mtune=native", "-mcpu=native"].contains(&flag)
        || flag.starts_with("-fuse-ld=")
}
