//! Writes what the crate's code sees of its kernels: constants with their code and their
//! architectures, and cfgs.

use std::path::{Path, PathBuf};

use super::arch::{Arch, Code};
use super::command::Form;
use super::jobs::Outcome;
use super::{Kernels, Source, condition};
use crate::cargo::directives;
use crate::error::Error;

/// What became of one source.
pub(super) struct Product<'a> {
    pub(super) name: &'a str,
    pub(super) source: &'a Source,
    /// This is empty if the source was left out.
    pub(super) codes: Vec<Code>,
    pub(super) content: Content,
}

impl Product<'_> {
    pub(super) fn file(&self) -> Option<&Path> {
        if let Content::Compiled(file, _) = &self.content { Some(file) } else { None }
    }
}

pub(super) enum Content {
    Compiled(PathBuf, Outcome),
    /// No architecture meets its condition.
    LeftOut,
    Skipped,
    /// This is docs.rs.
    Empty,
}

/// Sets the cfgs of the sources that were not left out, and writes the file of architectures.
pub(super) fn describe(
    kernels: &Kernels,
    products: &[Product],
    out_dir: &Path,
) -> Result<(), Error> {
    for product in products {
        for name in kernels.options.cfgs.iter().chain(&product.source.options.cfgs) {
            if !is_identifier(name) {
                return Err(Error::input(format!(
                    "{name:?} cannot name a cfg; write one like \"has_marlin\""
                )));
            }
            directives::emit("rustc-check-cfg", &format!("cfg({name})"))?;
            if !product.codes.is_empty() {
                directives::emit("rustc-cfg", name)?;
            }
        }
    }
    let Some(file) = &kernels.archs_file else { return Ok(()) };
    let constants = products.iter().map(|product| archs_constant(kernels, product));
    let constants = constants.collect::<Result<String, _>>()?;
    directives::write(
        &out_dir.join(file),
        [include_str!("templates/archs.rs"), &constants].concat(),
    )
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn archs_constant(kernels: &Kernels, product: &Product) -> Result<String, Error> {
    let Product { name, source, codes, .. } = product;
    let conditions = condition::of(&[&kernels.options, &source.options])?;
    // Machine code runs on later GPUs of the same major version, and plain PTX on all later ones.
    let runs = |&Code { arch, ptx, .. }: &Code, gpu: Arch| match (arch.suffix(), ptx) {
        (Some('a'), _) => gpu == arch.base(),
        (None, true) => gpu >= arch,
        _ => gpu >= arch.base() && gpu.major() == arch.major(),
    };
    let numbers = Vec::from_iter(condition::NUMBERS.filter(|&number| {
        let gpu = condition::code_for(number).arch;
        codes.iter().any(|code| runs(code, gpu)) && condition::admits(&conditions, number)
    }));
    let ranges = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run[run.len() - 1] {
        last if last == *condition::NUMBERS.end() => (run[0], i32::MAX.cast_unsigned()),
        last => (run[0], last),
    });
    Ok(format!(
        "/// What one source was compiled for.\n#[allow(dead_code)]\n\
         pub const {name}: Archs = Archs {{ names: &{:?}, ranges: &{:?} }};\n",
        Vec::from_iter(codes.iter().map(|code| code.arch.to_string())),
        Vec::from_iter(ranges)
    ))
}

/// The constant that holds a source's code.
pub(super) fn image(form: Form, Product { name, content, .. }: &Product) -> Result<String, Error> {
    // The driver takes such a text for invalid PTX. It would read past the end of an empty image.
    let absent = |reason: &str| {
        let text = format!("rigup: {name} has no code, because {reason}");
        if form == Form::Ptx { format!("{text:?}") } else { format!("b\"{text}\\0\"") }
    };
    let value = match (content, form) {
        (Content::Compiled(file, _), Form::Ptx) => {
            format!("include_str!({:?})", directives::path_text(file)?)
        }
        // The driver reads these images as structs, so they must be aligned.
        (Content::Compiled(file, _), _) => format!(
            "{{\n    #[repr(C, align(16))]\n    struct Aligned<T: ?Sized>(T);\n    \
             const IMAGE: &Aligned<[u8]> = &Aligned(*include_bytes!({:?}));\n    &IMAGE.0\n}}",
            directives::path_text(file)?
        ),
        (Content::LeftOut, _) => absent("no architecture of the build meets its condition"),
        (Content::Skipped, _) => absent("the build had RIGUP_KERNELS=skip"),
        (Content::Empty, Form::Ptx) => "\"\"".to_owned(),
        (Content::Empty, _) => "&[]".to_owned(),
    };
    let (kind, own) = (form.extension(), if form == Form::Ptx { "&str" } else { "&[u8]" });
    Ok(format!(
        "/// Compiled CUDA code, as {kind}.\n#[allow(dead_code)]\npub const {name}: {own} = {value};\n"
    ))
}
