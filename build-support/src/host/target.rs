//! The platform that a program is built for, and what follows from its triple.

use std::env::consts;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::host::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    /// Linux, and the other systems that load ELF files.
    Elf,
    Apple,
    Windows,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    triple: String,
}

/// conda-forge has a compiler for each of these that runs on each other.
pub const CROSS_TARGETS: [&str; 2] = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];

/// A processor architecture.
struct Machine {
    /// How its triples begin.
    prefix: &'static str,
    /// Its `e_machine` in ELF files.
    elf: u16,
    /// Debian's names for it in folders and in packages.
    multiarch: &'static str,
    debian: &'static str,
}

const fn machine(
    prefix: &'static str,
    elf: u16,
    multiarch: &'static str,
    debian: &'static str,
) -> Machine {
    Machine { prefix, elf, multiarch, debian }
}

const MACHINES: &[Machine] = &[
    machine("x86_64", 62, "x86_64", "amd64"),
    machine("aarch64", 183, "aarch64", "arm64"),
    machine("powerpc64le", 21, "powerpc64le", "ppc64el"),
    machine("riscv64", 243, "riscv64", "riscv64"),
    machine("loongarch64", 258, "loongarch64", "loong64"),
    machine("s390x", 22, "s390x", "s390x"),
    machine("i686", 3, "i386", "i386"),
    machine("i586", 3, "i386", "i386"),
    machine("arm", 40, "arm", "armhf"),
];

/// A library was built for another processor than the target's.
#[derive(Clone, Debug)]
pub(crate) struct WrongMachine {
    elf: u16,
    target: Target,
}

impl fmt::Display for WrongMachine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match MACHINES.iter().find(|machine| machine.elf == self.elf) {
            Some(machine) => write!(f, "built for {}", machine.prefix)?,
            None => write!(f, "built for ELF machine {}", self.elf)?,
        }
        write!(f, "; the target is {}", self.target.arch())
    }
}

impl Target {
    pub fn parse(triple: &str) -> Result<Self, Error> {
        let word = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        };
        if !triple.contains('-') || !triple.split('-').all(word) {
            return Err(Error::input(format!(
                "{triple:?} is not a target; write one like aarch64-unknown-linux-gnu"
            )));
        }
        Ok(Self { triple: triple.to_owned() })
    }

    /// The target of the build that is running, or this machine outside a build.
    pub(crate) fn current(host: &Host) -> Self {
        host.cargo_var("TARGET").map_or_else(|| Self::host(host), |triple| Self { triple })
    }

    pub fn host(host: &Host) -> Self {
        let system = match consts::OS {
            "macos" => "apple-darwin".to_owned(),
            "windows" if cfg!(target_env = "msvc") => "pc-windows-msvc".to_owned(),
            "windows" => "pc-windows-gnu".to_owned(),
            "linux" if cfg!(target_env = "musl") => "unknown-linux-musl".to_owned(),
            "linux" => "unknown-linux-gnu".to_owned(),
            other => format!("unknown-{other}"),
        };
        let arch = match consts::ARCH {
            "x86" => "i686",
            "powerpc64" if cfg!(target_endian = "little") => "powerpc64le",
            "riscv64" => "riscv64gc",
            other => other,
        };
        Self { triple: host.cargo_var("HOST").unwrap_or_else(|| format!("{arch}-{system}")) }
    }

    /// Whether programs for this target run on the build machine.
    pub fn is_native(&self, host: &Host) -> bool {
        *self == Self::host(host)
    }

    /// Whether `rigup install` can supply a build for this target on the build machine.
    pub fn takes_installs(&self, host: &Host) -> bool {
        let has_compilers = |target: &Self| CROSS_TARGETS.contains(&target.triple());
        self.is_native(host) || has_compilers(self) && has_compilers(&Self::host(host))
    }

    /// The copy of the other machine's files that the user has named for a cross build. The variable without
    /// a target's name is not that, since it holds for the build machine too.
    pub fn own_sysroot(&self, host: &Host) -> Option<PathBuf> {
        let names = self.spellings("RIGUP_SYSROOT");
        names[..2].iter().filter(|_| !self.is_native(host)).find_map(|name| host.path_var(name))
    }

    /// How the command begins that installs libraries for this target.
    pub fn install_command(&self, host: &Host) -> String {
        match self.is_native(host) {
            true => "rigup install".to_owned(),
            false => format!("rigup install --target {}", self.triple),
        }
    }

    pub fn triple(&self) -> &str {
        &self.triple
    }

    pub fn arch(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    pub fn os(&self) -> Os {
        if self.triple.contains("-windows") {
            Os::Windows
        } else if self.triple.contains("-apple-") {
            Os::Apple
        } else {
            Os::Elf
        }
    }

    /// False for WebAssembly, bare metal, and musl, which Rust links statically.
    pub(crate) fn has_shared_libraries(&self) -> bool {
        !["wasm", "-none", "-musl"].iter().any(|word| self.triple.contains(word))
    }

    pub fn is_msvc(&self) -> bool {
        self.triple.ends_with("-msvc")
    }

    /// Whether `file` is a DLL that the target's linker cannot take as it is. MinGW's can.
    pub fn needs_import_library(&self, file: &Path) -> bool {
        self.is_msvc() && is_dll(file)
    }

    fn machine(&self) -> Option<&'static Machine> {
        MACHINES.iter().find(|machine| self.arch().starts_with(machine.prefix))
    }

    /// Checks that a library with this `e_machine` can be linked for this target. If neither
    /// architecture is a known one, the library gets the benefit of the doubt.
    pub(crate) fn check_machine(&self, elf: u16) -> Result<(), WrongMachine> {
        let fits = match self.machine() {
            Some(machine) => machine.elf == elf,
            None => MACHINES.iter().all(|machine| machine.elf != elf),
        };
        if fits { Ok(()) } else { Err(WrongMachine { elf, target: self.clone() }) }
    }

    /// Whether a file with this `e_machine` is for this target's processor.
    pub fn has_machine(&self, elf: u16) -> bool {
        self.check_machine(elf).is_ok()
    }

    /// Debian's folder name under `lib` and `include`, and the prefix of its cross compilers.
    pub fn multiarch(&self) -> String {
        let arch = self.machine().map_or(self.arch(), |machine| machine.multiarch);
        match self.os() {
            Os::Windows => format!("{}-w64-mingw32", self.arch()),
            _ => format!("{arch}-linux-{}", self.triple.rsplit('-').next().unwrap_or_default()),
        }
    }

    /// Debian's name for the architecture, as in `libopenblas-dev:arm64`.
    pub(crate) fn debian_arch(&self) -> Option<&'static str> {
        self.machine().map(|machine| machine.debian)
    }

    /// The folders in which the loader looks without being told.
    pub fn system_lib_dirs(&self) -> Vec<String> {
        let multiarch = self.multiarch();
        let mut dirs = vec![format!("/usr/lib/{multiarch}"), format!("/lib/{multiarch}")];
        dirs.extend(["/usr/lib64", "/lib64", "/usr/lib", "/lib"].map(str::to_owned));
        dirs
    }

    /// The file that `-l NAME` would link.
    pub fn shared_name(&self, name: &str) -> String {
        match self.os() {
            Os::Elf => format!("lib{name}.so"),
            Os::Apple => format!("lib{name}.dylib"),
            Os::Windows => format!("{name}.lib"),
        }
    }

    pub(crate) fn program_name(&self, name: &str) -> String {
        if self.os() == Os::Windows { format!("{name}.exe") } else { name.to_owned() }
    }

    /// The names under which a variable can be set for this target, most specific first:
    /// `NAME_x86_64-unknown-linux-gnu`, `NAME_x86_64_unknown_linux_gnu` and `NAME`.
    pub fn spellings(&self, variable: &str) -> [String; 3] {
        let underscored = self.triple.replace(['-', '.'], "_");
        [
            format!("{variable}_{}", self.triple),
            format!("{variable}_{underscored}"),
            variable.into(),
        ]
    }

    /// Like [`spellings`](Self::spellings), with the `HOST_NAME` or `TARGET_NAME` that the `cc`
    /// and `pkg-config` crates also read.
    pub fn tool_spellings(&self, host: &Host, variable: &str) -> [String; 4] {
        let side = if self.is_native(host) { "HOST" } else { "TARGET" };
        let [hyphens, underscores, plain] = self.spellings(variable);
        [hyphens, underscores, format!("{side}_{variable}"), plain]
    }
}

pub(crate) fn is_dll(file: impl AsRef<Path>) -> bool {
    file.as_ref().extension().is_some_and(|extension| extension == "dll")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_both_machines_in_a_mismatch() {
        let arm = Target::parse("aarch64-unknown-linux-gnu").unwrap();
        assert!(arm.check_machine(183).is_ok());
        assert_eq!(
            arm.check_machine(62).unwrap_err().to_string(),
            "built for x86_64; the target is aarch64"
        );
        assert!(Target::parse("arm64").is_err());
    }
}
