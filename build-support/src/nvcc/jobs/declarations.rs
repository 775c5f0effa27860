//! Collects what the compiler says about the parameters of a source's kernels.
//!
//! nvcc writes a stub in C for each kernel, whose mangled name holds the parameters' types, even if
//! the kernel is `extern "C"`. The PTX gives their sizes and alignments. nvcc also rewrites the device
//! code as plain C, which has the fields of the structs.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::structs;
use crate::error::Error;
use crate::nvcc::quote;

/// How the line of a stub begins. Its mangled name follows.
pub(in crate::nvcc) const STUB: &str = "stub ";
/// How the line of a kernel begins. Its symbol follows, and then `SIZE:ALIGNMENT` for each parameter.
pub(in crate::nvcc) const ENTRY: &str = "entry ";
/// How the line of a struct begins. Its mangled name and its size follow, and then
/// `PATH:OFFSET:SIZE:TYPE` for each field. The type is a Rust number, or `@` and the name of a
/// struct whose fields follow, or else empty.
pub(in crate::nvcc) const STRUCT: &str = "struct ";

/// The arguments that make nvcc leave its stubs and its PTX in `dir`.
pub(super) fn arguments(dir: &Path) -> Result<[&str; 3], Error> {
    fs::create_dir_all(dir).map_err(Error::io("create", dir))?;
    Ok(["--keep", "--keep-dir", quote::path(dir)?])
}

/// A line for each stub, kernel and struct of any architecture.
///
/// nvcc writes no stubs if it stops at PTX. So a job for PTX makes a fatbin, and if `output` is such a
/// job's, this replaces it with the PTX that was kept.
#[expect(clippy::disallowed_methods, reason = "the folder holds nvcc's own work")]
pub(super) fn read(dir: &Path, output: &Path) -> Result<String, Error> {
    let kept = fs::read_dir(dir).map_err(Error::io("read", dir))?.flatten().map(|own| own.path());
    let (mut lines, mut stub_files, mut rewritten) = (BTreeSet::new(), String::new(), Vec::new());
    for file in kept {
        let read = || fs::read(&file).map_err(Error::io("read", &file));
        let name = file.to_string_lossy();
        if name.ends_with(".stub.c") {
            stub_files += &String::from_utf8_lossy(&read()?);
        } else if name.ends_with(".gpu") {
            rewritten.push(String::from_utf8_lossy(&read()?).into_owned());
        } else if name.ends_with(".ptx") {
            lines.extend(entries(&String::from_utf8_lossy(&read()?)));
            if output.extension() == file.extension() {
                fs::copy(&file, output).map_err(Error::io("write", output))?;
            }
        }
    }
    let mut words = BTreeSet::new();
    for (name, parameters) in stubs(&stub_files) {
        lines.insert(format!("{STUB}{name}"));
        words.extend(parameters.split([' ', ',', '*', '&']));
    }
    for source in &rewritten {
        lines.extend(
            structs::describe(source, &words).into_iter().map(|line| format!("{STRUCT}{line}")),
        );
    }
    // They are many times the size of the output.
    let _ = fs::remove_dir_all(dir);
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}

/// The mangled name of each stub, and its parameters in C.
fn stubs(source: &str) -> impl Iterator<Item = (&str, &str)> {
    let stubs = source.split("void __device_stub_").skip(1).filter_map(|rest| rest.split_once('('));
    stubs
        .map(|(name, rest)| (name.trim(), rest.split([';', '{']).next().unwrap_or_default()))
        .map(|(name, parameters)| (name, parameters.trim_end().trim_end_matches(')')))
}

fn entries(ptx: &str) -> impl Iterator<Item = String> {
    // A comment may quote the source.
    let is_code = |at: usize| !ptx[..at].rsplit('\n').next().unwrap_or_default().contains("//");
    ptx.match_indices(".entry ").filter(move |&(at, _)| is_code(at)).filter_map(|(at, word)| {
        let rest = &ptx[at + word.len()..];
        let (name, parameters) = rest.split_once(')')?.0.split_once('(')?;
        let layouts = parameters.split(".param ").skip(1).map(|parameter| {
            layout(parameter).map(|(size, alignment)| format!(" {size}:{alignment}"))
        });
        Some(format!("{ENTRY}{}{}", name.trim(), layouts.collect::<Option<String>>()?))
    })
}

/// The size and the alignment in `.u64 name` or `.align 8 .b8 name[24]`.
fn layout(parameter: &str) -> Option<(u32, u32)> {
    let bytes = |kind: &str| kind.get(2..)?.parse::<u32>().ok().map(|bits| bits / 8);
    match Vec::from_iter(parameter.split_whitespace())[..] {
        [".align", alignment, kind, name, ..] => {
            let count = name.split(['[', ']']).nth(1).map_or(Ok(1), str::parse::<u32>).ok()?;
            Some((bytes(kind)? * count, alignment.parse().ok()?))
        }
        // An alignment after the type is that of what a pointer leads to.
        [kind, ..] => bytes(kind).map(|size| (size, size)),
        [] => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_and_alignments_come_from_the_ptx() {
        let ptx = ".visible .entry a(\n\t.param .u64 .ptr .align 1 a_param_0,\n\t.param .u8 a_param_1,\n\
            \t.param .align 16 .b8 a_param_2[32]\n)\n{ ld.param.u64 %rd1, [a_param_0]; }\n.entry b()\n{}\n// .entry c(x)";
        assert_eq!(Vec::from_iter(super::entries(ptx)), ["entry a 8:8 1:1 32:16", "entry b"]);
    }
}
