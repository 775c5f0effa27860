//! Finds the folders for libraries that move with the program, or with the library that holds this code.

use std::path::PathBuf;

/// The entries of this module's run path that begin with `$ORIGIN`, as the loader has expanded them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn relative_dirs() -> Vec<PathBuf> {
    let dirs = || {
        let (module, file) = glibc::own_module()?;
        let origin = file.parent()?;
        Some(
            glibc::search_dirs(module)?.into_iter().filter(|dir| dir.starts_with(origin)).collect(),
        )
    };
    dirs().unwrap_or_default()
}

/// Windows looks for DLLs beside the program.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn relative_dirs() -> Vec<PathBuf> {
    let program = std::env::current_exe().ok().filter(|_| cfg!(windows));
    program.and_then(|program| Some(program.parent()?.to_owned())).into_iter().collect()
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use std::ptr::null_mut;

    /// Makes `dladdr1` give the module's `struct link_map`, which is also its handle.
    const RTLD_DL_LINKMAP: c_int = 2;

    /// The beginning of `struct link_map`.
    #[repr(C)]
    pub(super) struct LinkMap {
        address: usize,
        name: *const c_char,
    }

    /// `Dl_serinfo`. The entries follow it in the same block.
    #[repr(C)]
    struct SearchInfo {
        size: usize,
        count: c_uint,
        entries: [SearchEntry; 0],
    }

    /// `Dl_serpath`
    #[repr(C)]
    struct SearchEntry {
        name: *const c_char,
        flags: c_uint,
    }

    /// The program or the shared library that holds this code, and its file.
    pub(super) fn own_module() -> Option<(*mut LinkMap, PathBuf)> {
        let (mut info, mut map) = (std::mem::MaybeUninit::uninit(), null_mut());
        let address = own_module as *const c_void;
        // SAFETY: both results are written to valid places. The map lives as long as this code is
        // loaded, and its name is a C string.
        let name = unsafe {
            (libc::dladdr1(address, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP) != 0)
                .then_some(())?;
            path((*map.cast::<LinkMap>()).name)
        };
        // The program itself has no name in its map.
        let file = if name.as_os_str().is_empty() {
            std::env::current_exe()
        } else {
            std::path::absolute(name)
        };
        Some((map.cast(), file.ok()?))
    }

    /// The folders in which the loader looks for what `module` opens.
    pub(super) fn search_dirs(module: *mut LinkMap) -> Option<Vec<PathBuf>> {
        let mut header = SearchInfo { size: 0, count: 0, entries: [] };
        // SAFETY: this follows dlinfo(3). The first call writes only the size and the count. The
        // block has that size and a pointer's alignment, and the second call fills it with that many
        // entries and the strings that they point to.
        unsafe {
            let ask =
                |request, info: *mut SearchInfo| libc::dlinfo(module.cast(), request, info.cast());
            (ask(libc::RTLD_DI_SERINFOSIZE, &mut header) == 0).then_some(())?;
            let mut block =
                vec![0usize; header.size.max(size_of::<SearchInfo>()).div_ceil(size_of::<usize>())];
            let (info, count) = (block.as_mut_ptr().cast::<SearchInfo>(), header.count as usize);
            info.write(header);
            (ask(libc::RTLD_DI_SERINFO, info) == 0).then_some(())?;
            let entries = (&raw const (*info).entries).cast::<SearchEntry>();
            Some(
                std::slice::from_raw_parts(entries, count)
                    .iter()
                    .map(|entry| path(entry.name))
                    .collect(),
            )
        }
    }

    /// # Safety
    ///
    /// `text` must be a C string.
    unsafe fn path(text: *const c_char) -> PathBuf {
        // SAFETY: the caller vouches for it.
        OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()).into()
    }
}
