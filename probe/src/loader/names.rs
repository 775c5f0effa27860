//! What the name of a library, or an entry of a run path, says about it.

use std::path::{Path, PathBuf};

use rigup::catalog::Library;
use rigup::host::loader::{COMPILER_RUNTIMES, is_c_library};

/// In a bundle, these libraries pass calls on to the driver's CUDA and NVML, if the machine has those.
pub(crate) const CUDA_STAND_IN: &str = "librigup-cuda.so";
pub(crate) const NVML_STAND_IN: &str = "librigup-nvml.so";

/// Whether a program must always use the copy of the machine that it runs on.
pub(crate) fn is_never_shipped(soname: &str) -> bool {
    is_c_library(soname) || is_driver(soname)
}

/// Whether `soname` is the C++ library or GCC's own, which every system has in some version.
pub(crate) fn is_compiler_runtime(soname: &str) -> bool {
    COMPILER_RUNTIMES.contains(&soname)
}

/// Whether `soname` belongs to a GPU's driver, and so must be that of the machine that runs the program.
pub(crate) fn is_driver(soname: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "libcuda.",
        "libcudadebugger.",
        "libnvidia-",
        "libnvcuvid.",
        "libnvoptix.",
        "libnvos.",
        "libnvrm_",
        "libEGL",
        "libGL.",
        "libGLES",
        "libGLX",
        "libGLdispatch.",
        "libOpenGL.",
        "libdrm",
        "libgbm.",
    ];
    PREFIXES.iter().any(|prefix| soname.starts_with(prefix))
}

/// Whether `name` is a file of one of the catalog's libraries.
pub(crate) fn is_in_catalog(name: &str) -> bool {
    let records = Library::all().map(Library::record);
    let mut starts = records
        .flat_map(|record| [record.binary.names, record.binary.layers, record.binary.plugins])
        .flatten();
    name.strip_prefix("lib").is_some_and(|name| starts.any(|start| name.starts_with(start)))
}

/// Whether an entry of a run path starts from the folder of the file that has it.
pub(crate) fn is_relative_entry(entry: &str) -> bool {
    entry.starts_with("$ORIGIN") || entry.starts_with("${ORIGIN}")
}

/// The name of the folder of kernels that the library `soname` looks for beside itself, if it does.
pub(crate) fn data_folder(soname: &str) -> Option<&'static str> {
    ["rocblas", "hipblaslt"].into_iter().find(|name| soname.starts_with(&format!("lib{name}.so")))
}

/// That folder of the library in `file`, if it is there.
pub(crate) fn find_data_folder(file: &Path) -> Option<PathBuf> {
    let name = data_folder(rigup::text::file_name(file))?;
    let files = [Some(file.to_owned()), file.canonicalize().ok()].into_iter().flatten();
    files.map(|file| file.with_file_name(name)).find(|dir| dir.is_dir())
}
