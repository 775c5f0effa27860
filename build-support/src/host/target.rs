//! What the target, not the host, decides: file names, folders and machine type.

use std::env::consts;
use std::path::Path;

use crate::Error;
use crate::host::Host;
use crate::text::digits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Os {
    /// Linux, and the other systems that load ELF files.
    Elf,
    Apple,
    Windows,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    triple: String,
}

/// An architecture: its prefix in a triple, its ELF `e_machine`, and Debian's names for its folders
/// and its packages.
type Machine = (&'static str, u16, &'static str, &'static str);

const MACHINES: &[Machine] = &[
    ("x86_64", 62, "x86_64", ":amd64"),
    ("aarch64", 183, "aarch64", ":arm64"),
    ("powerpc64le", 21, "powerpc64le", ":ppc64el"),
    ("riscv64", 243, "riscv64", ":riscv64"),
    ("loongarch64", 258, "loongarch64", ":loong64"),
    ("s390x", 22, "s390x", ":s390x"),
    ("i686", 3, "i386", ":i386"),
    ("i586", 3, "i386", ":i386"),
    ("arm", 40, "arm", ":armhf"),
];

impl Target {
    pub(crate) fn parse(triple: &str) -> Result<Self, Error> {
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

    pub(crate) fn host(host: &Host) -> Self {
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
    pub(crate) fn is_native(&self, host: &Host) -> bool {
        *self == Self::host(host)
    }

    pub(crate) fn triple(&self) -> &str {
        &self.triple
    }

    pub(crate) fn arch(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    pub(crate) fn os(&self) -> Os {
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

    pub(crate) fn is_msvc(&self) -> bool {
        self.triple.ends_with("-msvc")
    }

    fn machine_row(&self) -> Option<&'static Machine> {
        MACHINES.iter().find(|(prefix, ..)| self.arch().starts_with(prefix))
    }

    /// `Err` says why a library with this `e_machine` cannot be linked for this target.
    pub(crate) fn check_machine(&self, machine: u16) -> Result<(), String> {
        if self.machine_row().is_some_and(|row| row.1 == machine) {
            return Ok(());
        }
        let theirs = MACHINES.iter().find(|row| row.1 == machine).map(|row| row.0);
        if theirs.is_none() && self.machine_row().is_none() {
            return Ok(());
        }
        let theirs = theirs.map_or_else(|| format!("ELF machine {machine}"), str::to_owned);
        Err(format!("built for {theirs}; the target is {}", self.arch()))
    }

    /// Debian's folder name under `lib` and `include`, and the prefix of its cross compilers.
    pub(crate) fn multiarch(&self) -> String {
        let arch = self.machine_row().map_or(self.arch(), |row| row.2);
        match self.os() {
            Os::Windows => format!("{}-w64-mingw32", self.arch()),
            _ => format!("{arch}-linux-{}", self.triple.rsplit('-').next().unwrap_or_default()),
        }
    }

    /// What ends the name of a Debian package for this target.
    pub(crate) fn debian_suffix(&self) -> &'static str {
        self.machine_row().map_or("", |row| row.3)
    }

    /// The folders under a CUDA toolkit's `targets` that can serve this target.
    pub(crate) fn cuda_target_dirs(&self) -> &'static [&'static str] {
        match (self.os(), self.arch()) {
            (Os::Elf, "x86_64") => &["x86_64-linux"],
            (Os::Elf, "aarch64") => &["sbsa-linux", "aarch64-linux"],
            (Os::Elf, "powerpc64le") => &["ppc64le-linux"],
            _ => &[],
        }
    }

    /// The folders in which the loader looks without being told.
    pub(crate) fn system_lib_dirs(&self) -> Vec<String> {
        let multiarch = self.multiarch();
        let mut dirs = vec![format!("/usr/lib/{multiarch}"), format!("/lib/{multiarch}")];
        dirs.extend(["/usr/lib64", "/lib64", "/usr/lib", "/lib"].map(str::to_owned));
        dirs
    }

    /// The file that `-l NAME` would link.
    pub(crate) fn shared_name(&self, name: &str) -> String {
        match self.os() {
            Os::Elf => format!("lib{name}.so"),
            Os::Apple => format!("lib{name}.dylib"),
            Os::Windows => format!("{name}.lib"),
        }
    }

    /// Whether `file` links the shared library `name`: `Some`, with the numbers of any version in its name.
    pub(crate) fn match_shared(&self, file: &str, name: &str) -> Option<Vec<u32>> {
        let version = match self.os() {
            Os::Elf => file.strip_prefix("lib")?.strip_prefix(name)?.strip_prefix(".so")?,
            Os::Apple => {
                let rest = file.strip_prefix("lib")?.strip_prefix(name)?;
                rest.strip_suffix(".dylib").or_else(|| rest.strip_suffix(".tbd"))?
            }
            Os::Windows => {
                let rest = file.strip_prefix("lib").unwrap_or(file).strip_prefix(name)?;
                // Intel ends import libraries with `_dll`, and its OpenMP runtime with `md`.
                let rest = rest.strip_prefix("md").unwrap_or(rest);
                let plain = rest == ".lib" && !name.starts_with("mkl_");
                // A DLL's numbers follow no one rule: `cudart64_110`, `nvrtc64_120_0`, `mkl_core.2`.
                let is_number = |c: char| c.is_ascii_digit() || "_.-".contains(c);
                let dll = rest.strip_suffix(".dll").is_some_and(|rest| rest.chars().all(is_number));
                return (plain || dll || ["_dll.lib", ".dll.a"].contains(&rest)).then(Vec::new);
            }
        };
        if version.is_empty() {
            return Some(Vec::new());
        }
        version.strip_prefix('.')?.split('.').map(digits).collect()
    }

    /// The names that a static archive of `name` can have.
    pub(crate) fn archive_names(&self, name: &str) -> Vec<String> {
        match self.os() {
            Os::Windows if name.starts_with("mkl_") => vec![format!("{name}.lib")],
            Os::Windows => vec![format!("{name}_static.lib"), format!("lib{name}.a")],
            _ => vec![format!("lib{name}_static.a"), format!("lib{name}.a")],
        }
    }

    pub(crate) fn program_name(&self, name: &str) -> String {
        if self.os() == Os::Windows { format!("{name}.exe") } else { name.to_owned() }
    }

    /// The names under which a variable can be set for this target, most specific first:
    /// `NAME_x86_64-unknown-linux-gnu`, `NAME_x86_64_unknown_linux_gnu` and `NAME`.
    pub(crate) fn spellings(&self, variable: &str) -> [String; 3] {
        let underscored = self.triple.replace(['-', '.'], "_");
        [
            format!("{variable}_{}", self.triple),
            format!("{variable}_{underscored}"),
            variable.into(),
        ]
    }

    /// Like [`spellings`](Self::spellings), with the `HOST_NAME` or `TARGET_NAME` that the `cc`
    /// and `pkg-config` crates also read.
    pub(crate) fn tool_spellings(&self, host: &Host, variable: &str) -> [String; 4] {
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
    fn matches_library_files_by_platform() {
        for (triple, file, name, expected) in [
            ("x86_64-unknown-linux-gnu", "libcublas.so", "cublas", Some(vec![])),
            ("x86_64-unknown-linux-gnu", "libcublas.so.13.1", "cublas", Some(vec![13, 1])),
            ("x86_64-unknown-linux-gnu", "libcublasLt.so.13", "cublas", None),
            ("x86_64-unknown-linux-gnu", "libomp.so.bak", "omp", None),
            ("aarch64-apple-darwin", "libopenblas.0.dylib", "openblas", Some(vec![0])),
            ("x86_64-pc-windows-msvc", "cudart.lib", "cudart", Some(vec![])),
            ("x86_64-pc-windows-msvc", "mkl_core_dll.lib", "mkl_core", Some(vec![])),
            ("x86_64-pc-windows-msvc", "mkl_core.lib", "mkl_core", None),
            ("x86_64-pc-windows-msvc", "libiomp5md.lib", "iomp5", Some(vec![])),
            ("x86_64-pc-windows-msvc", "nvrtc64_120_0.dll", "nvrtc", Some(vec![])),
            ("x86_64-pc-windows-msvc", "nvrtc64_120_0.alt.dll", "nvrtc", None),
            ("x86_64-pc-windows-msvc", "cublasLt64_13.dll", "cublas", None),
            ("x86_64-pc-windows-msvc", "libcudart.so", "cudart", None),
        ] {
            assert_eq!(Target::parse(triple).unwrap().match_shared(file, name), expected, "{file}");
        }
    }

    #[test]
    fn names_both_machines_in_a_mismatch() {
        let arm = Target::parse("aarch64-unknown-linux-gnu").unwrap();
        assert_eq!(arm.check_machine(183), Ok(()));
        assert_eq!(arm.check_machine(62), Err("built for x86_64; the target is aarch64".into()));
        assert!(Target::parse("arm64").is_err());
    }
}
