//! Chooses the architectures and the host compiler for builds that are not rigup's own.
//!
//! Choosing runs nvcc and nvidia-smi, which is slow. So the answer is kept in the cache for as long as
//! the variables, the programs and the GPUs stay as they are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rigup::ErrorKind;
use rigup::cache::{Cache, Digest, Kind, Stamp, digest};
use rigup::catalog::Library;
use rigup::host::Host;
use rigup::host::project::RUN_VARIABLE;
use rigup::nvcc::arch::{Arch, Code, Item, parse_list};
use rigup::nvcc::targets::{self, CMAKE_VARIABLE, List, Support};
use rigup::nvcc::toolchain::{self, nvcc_of};
use rigup::plan::Plan;

const SINGLE_VARIABLE: &str = "CUDA_COMPUTE_CAP";

/// For older GPUs than this, crates such as candle leave out kernels that every later one can run.
const AMPERE: Arch = Arch::new(8, 0);

const COMPILER_VARIABLES: &[&str] =
    &["CUDAHOSTCXX", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CXX", "HOST_CXX"];

pub(crate) struct Choice {
    /// Each architecture once, oldest first. There is at least one.
    codes: Vec<Code>,
    /// The one of those for tools that take only one.
    single: Arch,
    /// This is absent if nvcc is told of a host compiler in another way, or if none fits.
    pub(crate) host_compiler: Option<PathBuf>,
    /// Whether none fits.
    pub(super) lacks_compiler: bool,
}

impl Choice {
    /// `None` if the plan has no nvcc.
    pub(crate) fn make(
        host: &Host,
        plan: &Plan,
        is_portable: bool,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        if !plan.has(Library::NVCC) {
            return Ok(None);
        }
        let (cache, key) = (Cache::open(host)?, key(host, plan, is_portable));
        let noted = cache.as_ref().and_then(|cache| Self::read(&cache.get(Kind::Note, key)?));
        let (choice, remarks) = match noted {
            Some(noted) => noted,
            None => Self::search(host, plan, is_portable).inspect(|(choice, remarks)| {
                // Without the note, the next run only takes longer.
                let _ = cache.map(|cache| cache.put(Kind::Note, key, &choice.write(remarks)));
            })?,
        };
        notes.extend(remarks);
        Ok(Some(choice))
    }

    fn search(host: &Host, plan: &Plan, is_portable: bool) -> Result<(Self, Vec<String>)> {
        let mut remarks = Vec::new();
        let mut variables = targets::VARIABLES.iter().copied().chain([CMAKE_VARIABLE]);
        let asked = variables.find_map(|name| targets::list_in(host, name));
        let asked =
            asked.filter(|(_, list)| !(is_portable && list.to_lowercase().contains("native")));
        let is_guess = asked.is_none() && (is_portable || targets::gpus(host).is_err());
        let support = Support::of(host, plan)?;
        let list = if is_portable && is_guess {
            List::Portable
        } else {
            support.list(asked, &mut remarks)?
        };
        let codes = match list {
            List::Named(codes) | List::Detected(codes) => codes,
            List::Portable => support.portable(&[]),
        };
        let has_ampere = codes.iter().any(|code| code.arch == AMPERE);
        let single = if is_guess && has_ampere { AMPERE } else { codes[0].arch };
        if codes.len() > 1 && host.var(SINGLE_VARIABLE).is_none() {
            remarks.push(format!("a tool that takes only one architecture gets {single}"));
            remarks = vec![remarks.join("; ")];
        }
        // The command may not compile anything, so it runs even if no compiler fits.
        let scratch = crate::own_files::scratch_dir()?;
        let compiler = toolchain::host_compiler(host, plan, &[], scratch.path(), &mut remarks);
        let lacks_compiler =
            compiler.as_ref().is_err_and(|error| error.kind() == ErrorKind::Missing);
        let compiler =
            compiler.map_err(|error| remarks.push(error.to_string())).unwrap_or_default();
        let host_compiler = compiler.path.filter(|_| compiler.pass);
        Ok((Self { codes, single, host_compiler, lacks_compiler }, remarks))
    }

    fn write(&self, remarks: &[String]) -> Vec<u8> {
        let compiler = self.host_compiler.as_deref().and_then(Path::to_str).unwrap_or_default();
        let fields = [
            self.cmake_list(),
            self.single.to_string(),
            compiler.to_owned(),
            self.lacks_compiler.to_string(),
        ];
        [&fields, remarks].concat().join("\0").into_bytes()
    }

    fn read(note: &[u8]) -> Option<(Self, Vec<String>)> {
        let mut fields = str::from_utf8(note).ok()?.split('\0');
        let codes = parse_list(fields.next()?).ok()?.into_iter().filter_map(|item| match item {
            Item::Code(code) => Some(code),
            _ => None,
        });
        let codes = targets::merge(codes);
        let single = fields.next()?.parse().ok()?;
        let host_compiler = Some(fields.next()?).filter(|path| !path.is_empty()).map(PathBuf::from);
        let lacks_compiler = fields.next()?.parse().ok()?;
        Some((
            Self { codes, single, host_compiler, lacks_compiler },
            fields.map(str::to_owned).collect(),
        ))
    }

    /// The architectures as CMake lists them, such as `80-real;90`.
    pub(crate) fn cmake_list(&self) -> String {
        let spell = |&Code { arch, machine, ptx }: &Code| match (machine, ptx) {
            (true, true) if arch.suffix().is_some() => format!("{arch}-real;{arch}-virtual"),
            (true, true) => arch.to_string(),
            (true, false) => format!("{arch}-real"),
            (false, _) => format!("{arch}-virtual"),
        };
        Vec::from_iter(self.codes.iter().map(spell)).join(";")
    }

    /// Each variable that names architectures, with this choice in its own notation.
    pub(crate) fn spellings(&self, host: &Host) -> [(&'static str, String); 4] {
        // The user's value stands. That of an enclosing `rigup run` must be in this list too.
        let is_users = host.var(RUN_VARIABLE).is_none();
        let picked = host.text_var(SINGLE_VARIABLE).and_then(|text| text.parse::<Arch>().ok());
        let picked =
            picked.filter(|&arch| is_users || self.codes.iter().any(|code| code.arch == arch));
        let dotted = |&Code { arch, ptx, .. }: &Code| {
            let suffix = String::from_iter(arch.suffix());
            format!("{}.{}{suffix}{}", arch.major(), arch.minor(), if ptx { "+PTX" } else { "" })
        };
        [
            ("CUDAARCHS", self.cmake_list()),
            (CMAKE_VARIABLE, self.cmake_list()),
            ("TORCH_CUDA_ARCH_LIST", Vec::from_iter(self.codes.iter().map(dotted)).join(";")),
            (SINGLE_VARIABLE, picked.unwrap_or(self.single).to_string()),
        ]
    }
}

/// A digest of what the choice depends on.
fn key(host: &Host, plan: &Plan, is_portable: bool) -> Digest {
    let names = targets::VARIABLES.iter().chain(COMPILER_VARIABLES).chain(&[CMAKE_VARIABLE]);
    let values: Vec<_> = names.map(|name| host.var(name)).collect();
    // Installing a compiler, or nvidia-smi, changes a folder on PATH.
    let mut paths = host.paths_var("PATH");
    paths.push(nvcc_of(plan).0.to_owned());
    paths.extend(
        plan.get(Library::CUDA).into_iter().flat_map(|toolkit| toolkit.include_dirs().to_vec()),
    );
    paths.extend(crate::target::installs().compiler);
    let stamps = Vec::from_iter(paths.iter().map(|path| fs::metadata(path).ok().map(Stamp::from)));
    // Other GPUs take a restart, or a container that is given other devices.
    let boot = host.read_unwatched(Path::new("/proc/sys/kernel/random/boot_id"));
    let devices = host.list_from(Path::new("/dev"), "nvidia");
    let (release, target) = (env!("CARGO_PKG_VERSION"), plan.target());
    digest(format!(
        "choice {release} {target} {is_portable} {values:?} {paths:?} {stamps:?} {boot:?} {devices:?}"
    ))
}
