//! The toolkit, nvcc and host compiler of one builder.

use std::path::{Path, PathBuf};

use super::Kernels;
use super::host_compiler::{CompilerSearch, HostCompiler};
use super::targets::Support;
use crate::cargo::directives;
use crate::catalog::Library;
use crate::catalog::cuda::toolkit::NvccCommand;
use crate::error::Error;
use crate::host::{Host, ToolError};
use crate::nvcc::jobs::{Nvcc, quote};
use crate::plan::Plan;
use crate::text::one_line;
use crate::version::Version;

pub(crate) const LAUNCHERS: [&str; 2] = ["RIGUP_NVCC_LAUNCHER", "CMAKE_CUDA_COMPILER_LAUNCHER"];

/// Variables that nvcc or the host compiler read for themselves, and that change what they produce.
const SHAPING: &[&str] = &[
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
];

/// The plan's nvcc, and its version.
pub(super) fn nvcc_of(plan: &Plan) -> (&Path, Version) {
    let found = plan.get(Library::NVCC);
    let path =
        found.and_then(|nvcc| nvcc.files.first()).map_or(Path::new("nvcc"), PathBuf::as_path);
    (path, found.and_then(|nvcc| nvcc.version).unwrap_or(Version::new(0, 0, 0)))
}

pub(super) struct Toolchain {
    pub(super) plan: Plan,
    pub(super) compiler: HostCompiler,
    /// From `CUDAFLAGS`, and from after the program in `NVCC` or `CUDACXX`.
    pub(super) user_flags: Vec<String>,
    pub(super) nvcc: Nvcc,
}

impl Toolchain {
    /// `scratch` is a folder for a trial file.
    pub(super) fn new(
        host: &Host,
        plan: Plan,
        kernels: &Kernels,
        scratch: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let (nvcc, version) = nvcc_of(&plan);
        quote::path(nvcc)?;
        let named = Library::NVCC
            .record()
            .pins
            .iter()
            .find_map(|name| NvccCommand::from_variable(host, name));
        let NvccCommand { mut launcher, flags: mut user_flags, .. } = named.unwrap_or_default();
        user_flags.extend(words(host, "CUDAFLAGS")?);
        if let Some(name) = LAUNCHERS.iter().find(|name| host.var(name).is_some()) {
            launcher = launcher_words(host, name)?;
        }

        let mut all_flags =
            [words(host, "NVCC_PREPEND_FLAGS")?, words(host, "NVCC_APPEND_FLAGS")?].concat();
        let own_flags =
            kernels.options.flags.iter().chain(&user_flags).cloned().collect::<Vec<_>>();
        all_flags.extend(own_flags.iter().cloned());
        let include_dirs = plan.get(Library::CUDA).map_or(&[][..], |toolkit| &toolkit.include_dirs);
        let search = CompilerSearch {
            host,
            target: &plan.target,
            nvcc,
            version,
            include_dirs,
            flags: &all_flags,
        };
        let trial_file = scratch.join("trial.cu");
        let allow = own_flags
            .iter()
            .map(String::as_str)
            .filter(|flag| flag.ends_with("-allow-unsupported-compiler"));
        let compiler = search.find(
            |compiler| trial(host, nvcc, compiler, include_dirs, allow.clone(), &trial_file),
            warnings,
        )?;

        let mut identity = describe(host, nvcc, &compiler);
        identity.extend(SHAPING.iter().map(|name| format!("{name}={:?}\n", host.var(name))));
        // An options file is one more source of flags.
        let files = all_flags
            .windows(2)
            .filter(|pair| ["--options-file", "-optf"].contains(&&*pair[0]))
            .map(|pair| &*pair[1]);
        let joined = all_flags.iter().filter_map(|flag| {
            flag.strip_prefix("--options-file=").or(flag.strip_prefix("-optf="))
        });
        identity.extend(
            files
                .chain(joined)
                .filter_map(|file| host.read_text(&host.absolute(Path::new(file)), 1 << 20).ok()),
        );
        let nvcc = Nvcc { path: nvcc.to_owned(), launcher, env: compiler.env.clone(), identity };
        Ok(Self { plan, compiler, user_flags, nvcc })
    }

    pub(super) fn support<'a>(&'a self, host: &'a Host) -> Result<Support<'a>, Error> {
        let (nvcc, version) = nvcc_of(&self.plan);
        Support::level(host, nvcc, version)
    }
}

/// A variable of flags, split as a shell would.
pub(super) fn words(host: &Host, name: &str) -> Result<Vec<String>, Error> {
    let text = host.var(name).unwrap_or_default().to_string_lossy().into_owned();
    // On Windows a backslash is part of a path.
    let escaped = if cfg!(windows) { text.replace('\\', "\\\\") } else { text.clone() };
    shlex::split(&escaped).ok_or_else(|| {
        Error::input(format!("{name} has a quote that is not closed: {}", one_line(&text)))
    })
}

fn launcher_words(host: &Host, name: &str) -> Result<Vec<String>, Error> {
    let text = host.text_var(name).unwrap_or_default();
    let mut words = match host.which(&text) {
        Some(_) => vec![text],
        // CMake separates a launcher's arguments with semicolons.
        None if text.contains(';') => text.split(';').map(str::to_owned).collect::<Vec<_>>(),
        None => words(host, name)?,
    };
    let program = words.first().and_then(|word| host.which(word));
    let program = program.ok_or_else(|| {
        Error::input(format!(
            "{name} names {words:?}, which is not a program; install it, or unset {name}"
        ))
    })?;
    words[0] = program.to_string_lossy().into_owned();
    Ok(words)
}

/// Has nvcc preprocess an empty file, which is when it checks its host compiler.
fn trial<'a>(
    host: &Host,
    nvcc: &Path,
    compiler: &HostCompiler,
    include_dirs: &[PathBuf],
    flags: impl Iterator<Item = &'a str>,
    file: &Path,
) -> Result<(), String> {
    let args = || -> Result<Vec<String>, Error> {
        directives::write(file, "")?;
        let mut args = vec![
            "-E".to_owned(),
            quote::path(file)?.to_owned(),
            "-o".to_owned(),
            format!("{}.ii", quote::path(file)?),
        ];
        args.extend(super::command::ccbin(compiler)?);
        include_dirs
            .iter()
            .try_for_each(|dir| quote::folder("-I", dir).map(|flag| args.push(flag)))?;
        Ok(args)
    };
    let args = args().map_err(|error| error.to_string())?;
    let mut words = args.iter().map(String::as_str).collect::<Vec<_>>();
    flags.for_each(|flag| words.push(flag));
    match host.run(nvcc, &words) {
        // A busy machine is no fault of the compiler's. A real fault shows at the first source.
        Ok(_) | Err(ToolError::TimedOut(_)) => Ok(()),
        Err(error) => Err(format!("with nvcc, {error}")),
    }
}

/// Both compilers' own accounts of themselves, with the sizes and first bytes of their files.
/// Wheels let nvcc's back ends be updated apart from nvcc.
fn describe(host: &Host, nvcc: &Path, compiler: &HostCompiler) -> String {
    let mut text = String::new();
    let default_host = || host.which("gcc");
    let compiler = compiler.path.clone().filter(|path| host.is_file(path)).or_else(default_host);
    for program in [nvcc].into_iter().chain(compiler.as_deref()) {
        text += &host.run(program, &["--version"]).unwrap_or_default();
        text += &host.read_text(program, 16 << 10).unwrap_or_default();
    }
    let bin = nvcc.parent().unwrap_or(nvcc);
    let back_ends = [
        "ptxas",
        "cudafe++",
        "fatbinary",
        "nvcc.profile",
        "../nvvm/bin/cicc",
        "../nvvm/libdevice/libdevice.10.bc",
    ];
    for file in back_ends.iter().map(|name| bin.join(name)).chain([nvcc.to_owned()]).chain(compiler)
    {
        text += &format!("{:?}\n", host.file_len(&file).ok());
    }
    text
}
