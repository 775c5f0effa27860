//! nvcc's arguments for one source.
//!
//! They do not depend on Cargo's profile, so that debug and release builds share their objects.

use std::path::{Path, PathBuf};

use super::arch::{Arch, Code};
use super::host_compiler::HostCompiler;
use super::toolchain::{Toolchain, nvcc_of};
use super::{Options, cxxflags};
use crate::catalog::cuda::toolkit::target_dirs;
use crate::error::Error;
use crate::host::Host;
use crate::host::target::{Os, Target};
use crate::nvcc::files::relative;
use crate::nvcc::quote;
use crate::text::{plain, push_new};
use crate::version::Version;

/// What a source is compiled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Object,
    /// An object whose device code is linked later.
    RelocatableObject,
    Ptx,
    Fatbin,
    Cubin,
}

impl Form {
    pub(super) fn is_embedded(self) -> bool {
        !matches!(self, Self::Object | Self::RelocatableObject)
    }

    pub(super) fn holds_one_architecture(self) -> bool {
        matches!(self, Self::Ptx | Self::Cubin)
    }

    /// What an output of this form holds of the `codes` that were chosen for it.
    pub(super) fn holds(self, codes: Vec<Code>) -> Vec<Code> {
        let first = codes.iter().take(1);
        match self {
            Self::Ptx => first.map(|&code| Code { machine: false, ptx: true, ..code }).collect(),
            Self::Cubin => first.map(|&code| Code { machine: true, ptx: false, ..code }).collect(),
            _ => codes,
        }
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Object | Self::RelocatableObject => "o",
            Self::Ptx => "ptx",
            Self::Fatbin => "fatbin",
            Self::Cubin => "cubin",
        }
    }
}

pub struct Recipe<'a> {
    pub host: &'a Host,
    pub toolchain: &'a Toolchain,
    pub crate_dir: &'a Path,
    pub form: Form,
    pub wants_declarations: bool,
}

impl Recipe<'_> {
    /// Everything but the source and the output files. `options` has the builder's, then the source's.
    pub fn arguments(
        &self,
        options: &[&Options],
        codes: &[Code],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>, Error> {
        let mode: &[&str] = match self.form {
            Form::Object => &["-c"],
            Form::RelocatableObject => &["-c", "-rdc=true"],
            // `jobs::declarations` takes the PTX from the files that are left on the way.
            Form::Ptx if self.wants_declarations => &["-fatbin"],
            Form::Ptx => &["-ptx"],
            Form::Fatbin => &["-fatbin"],
            Form::Cubin => &["-cubin"],
        };
        let mut args = mode.iter().map(|&arg| arg.to_owned()).collect::<Vec<_>>();
        args.extend(gencode(&self.form.holds(codes.to_vec())));
        args.extend(self.common_arguments(options, warnings)?);
        Ok(args)
    }

    /// The arguments with which nvcc prints a source's device code for `arch`, after preprocessing.
    pub(super) fn preprocessing_arguments(
        &self,
        options: &[&Options],
        arch: Arch,
    ) -> Result<Vec<String>, Error> {
        let mut args = vec!["-E".to_owned()];
        args.extend((self.form == Form::RelocatableObject).then(|| "-rdc=true".to_owned()));
        args.extend(gencode(&[Code::machine(arch)]));
        // The same warnings come with the arguments for compiling.
        args.extend(self.common_arguments(options, &mut Vec::new())?);
        Ok(args)
    }

    fn common_arguments(
        &self,
        options: &[&Options],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>, Error> {
        let mut args = self.platform()?;

        let plan = &self.toolchain.plan;
        for dir in include_dirs(self.crate_dir, options) {
            args.push(quote::folder("-I", &dir)?);
        }
        args.extend_from_slice(&self.toolchain.header_flags);
        args.extend(self.macro_prefix_maps()?);
        args.extend(plan.defines().iter().map(|define| format!("-D{define}")));
        for (name, value) in defines(options) {
            args.push(quote::define(name, value.as_deref())?);
        }

        let script_flags = options.iter().flat_map(|options| &options.flags).collect::<Vec<_>>();
        if let Some(flag) = script_flags.iter().find(|flag| {
            has_option(flag, &["-arch", "-gencode", "--gpu-architecture", "--generate-code"])
        }) {
            return Err(Error::input(format!(
                "`{flag}` would fight with the architectures that rigup passes; use `archs` instead"
            )));
        }
        let flags =
            script_flags.into_iter().chain(&self.toolchain.user_flags).cloned().collect::<Vec<_>>();
        let sets = |names: &[&str]| flags.iter().any(|flag| has_option(flag, names));
        if !flags.iter().any(|flag| flag.starts_with("-O")) && !sets(&["--optimize"]) {
            args.push("-O3".to_owned());
        }
        let has_standard = sets(&["-std", "--std"]);
        args.extend(cxxflags::arguments(self.host, self.toolchain, has_standard, warnings)?);
        for flag in options.iter().flat_map(|options| &options.host_flags) {
            args.push(quote::host_flag(flag)?);
        }
        args.extend(flags);
        args.extend(self.toolchain.quick_flag.map(str::to_owned));
        Ok(args)
    }

    /// Flags that leave the folder out of `__FILE__`, in a library's headers and in what the script has
    /// written. Otherwise each `assert` there would tie the output, and its cache entry, to that place.
    fn macro_prefix_maps(&self) -> Result<Vec<String>, Error> {
        const OPTION: &str = "-fmacro-prefix-map";
        let (host, toolchain) = (self.host, self.toolchain);
        let trial = [&format!("{OPTION}=a=b"), "-E", "-xc++", "/dev/null"];
        if toolchain.compiler.path.as_ref().is_none_or(|path| host.run(path, &trial).is_err()) {
            return Ok(Vec::new());
        }
        // nvcc names its own include folders by way of the folder that it is in.
        let mut dirs = Vec::from_iter(toolchain.nvcc.path.parent().map(|bin| bin.join("..")));
        dirs.extend(host.cargo_var("OUT_DIR").map(PathBuf::from));
        for dir in toolchain.plan.include_path() {
            push_new(&mut dirs, host.real_path(&dir));
            push_new(&mut dirs, dir);
        }
        // The option has no way to quote an equals sign.
        let dirs = dirs.iter().filter_map(|dir| plain(dir)).filter(|dir| !dir.contains('='));
        dirs.map(|dir| quote::host_flag(&format!("{OPTION}={dir}/="))).collect()
    }

    /// The host compiler, and the flags without which its objects would not link with Rust's.
    pub(super) fn platform(&self) -> Result<Vec<String>, Error> {
        let target = &self.toolchain.plan.target;
        let flags: &[&str] = match target.os() {
            Os::Windows if self.host.has_target_feature("crt-static") => {
                &["-Xcompiler=/MT", "-D_USE_MATH_DEFINES"]
            }
            Os::Windows => &["-Xcompiler=/MD", "-D_USE_MATH_DEFINES"],
            _ => &["-Xcompiler=-fPIC"],
        };
        let mut args = ccbin(&self.toolchain.compiler)?;
        args.extend(flags.iter().map(|&flag| flag.to_owned()));
        // From CUDA 13.2 on, the headers of CUB and Thrust refuse MSVC's traditional preprocessor.
        if target.is_msvc() && nvcc_of(&self.toolchain.plan).1 >= Version::new(13, 2, 0) {
            args.push("-Xcompiler=/Zc:preprocessor".to_owned());
        }
        args.extend(self.own_target_dir().map(|name| format!("--target-directory={name}")));
        Ok(args)
    }

    /// conda's nvcc looks for its own programs in the target's folder, and may have only this machine's.
    fn own_target_dir(&self) -> Option<&'static str> {
        let targets = self.toolchain.nvcc.path.parent()?.with_file_name("targets");
        let with_programs = |target: &Target| {
            let mut names = target_dirs(target).iter().copied();
            names.find(|name| self.host.is_dir(&targets.join(name).join("nvvm")))
        };
        let target = &self.toolchain.plan.target;
        if target.is_native(self.host) || with_programs(target).is_some() {
            return None;
        }
        with_programs(&Target::host(self.host))
    }
}

/// A source's folders are searched before its builder's, and both before the plan's.
pub(super) fn include_dirs(crate_dir: &Path, options: &[&Options]) -> Vec<PathBuf> {
    let dirs = options.iter().rev().flat_map(|options| &options.includes);
    dirs.map(|dir| relative(crate_dir, dir)).collect()
}

/// Each macro once, since a source may redefine one of its builder's.
pub(super) fn defines<'a>(options: &[&'a Options]) -> Vec<&'a (String, Option<String>)> {
    let mut defines: Vec<&(String, Option<String>)> = Vec::new();
    for define in options.iter().flat_map(|options| &options.defines) {
        defines.retain(|earlier| earlier.0 != define.0);
        defines.push(define);
    }
    defines
}

/// The argument that makes nvcc read the file at `path` as CUDA, unless its name says so.
pub(super) fn language(path: &str) -> Option<String> {
    (!path.ends_with(".cu")).then(|| "-x=cu".to_owned())
}

fn has_option(flag: &str, names: &[&str]) -> bool {
    names.contains(&flag.split('=').next().unwrap_or(flag))
}

pub(super) fn ccbin(compiler: &HostCompiler) -> Result<Vec<String>, Error> {
    match compiler.path.as_ref().filter(|_| compiler.pass) {
        Some(path) => Ok(vec!["-ccbin".to_owned(), quote::path(path)?.to_owned()]),
        None => Ok(Vec::new()),
    }
}

pub(super) fn gencode(codes: &[Code]) -> Vec<String> {
    let mut args = Vec::new();
    for &Code { arch, machine, ptx } in codes {
        if machine {
            args.push(format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
        }
        if ptx {
            args.push(format!("-gencode=arch=compute_{arch},code=compute_{arch}"));
        }
    }
    args
}
