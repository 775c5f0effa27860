//! Compiles a kernel file while the program runs.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null_mut;

use rigup_nvrtc_sys::load as nvrtc;
use rigup_nvrtc_sys::{NVRTC_SUCCESS, nvrtcProgram, nvrtcResult};

use crate::error::{ErrorKind, Result, load_error};

type Outcome = Result<nvrtcResult, nvrtc::Error>;

fn check(outcome: Outcome) -> Result<()> {
    match outcome.map_err(load_error)? {
        NVRTC_SUCCESS => Ok(()),
        other => Err(ErrorKind::Library.because(format!("NVRTC failed with status {}", other.0))),
    }
}

struct Program(nvrtcProgram);

impl Program {
    /// Reads the program's log or one of its images. NVRTC has two functions for each: `size` gives
    /// the length, and `read` copies the bytes.
    fn bytes(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> Outcome,
        read: unsafe fn(nvrtcProgram, *mut c_char) -> Outcome,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live, and the buffer has the size that NVRTC asked for.
        unsafe {
            check(size(self.0, &mut len))?;
            let mut bytes = vec![0u8; len];
            check(read(self.0, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        let _ = unsafe { nvrtc::nvrtcDestroyProgram(&mut self.0) };
    }
}

/// Machine code for `sm_CAPABILITY`, or PTX if that GPU is newer than this NVRTC.
pub(super) fn compile(source: &str, capability: u32) -> Result<Vec<u8>> {
    let text = |text: &str| CString::new(text).unwrap_or_default();
    let supported = supported()?;
    let is_known = supported.contains(&(capability as c_int));
    let nearest = supported.into_iter().filter(|&arch| arch <= capability as c_int).max();
    let nearest = nearest.ok_or_else(|| {
        ErrorKind::Unavailable
            .because(format!("this GPU, sm_{capability}, is too old for this CUDA's NVRTC"))
    })?;
    let arch = text(&format!("-arch={}_{nearest}", if is_known { "sm" } else { "compute" }));
    let options = [arch.as_ptr(), c"-std=c++17".as_ptr(), c"-default-device".as_ptr()];
    let (source, header) = (text(source), text(include_str!("../../cuda/common.cuh")));

    let mut handle = null_mut();
    // SAFETY: each pointer is to a C string, or to an array of as many as its count says.
    check(unsafe {
        nvrtc::nvrtcCreateProgram(
            &mut handle,
            source.as_ptr(),
            c"kernels.cu".as_ptr(),
            1,
            &header.as_ptr(),
            &c"common.cuh".as_ptr(),
        )
    })?;
    let program = Program(handle);
    // SAFETY: as above.
    if let Err(error) = check(unsafe {
        nvrtc::nvrtcCompileProgram(program.0, options.len() as c_int, options.as_ptr())
    }) {
        let log = program.bytes(nvrtc::nvrtcGetProgramLogSize, nvrtc::nvrtcGetProgramLog)?;
        return Err(error.kind().because(format!(
            "{error}: {}",
            String::from_utf8_lossy(&log).trim_end_matches('\0')
        )));
    }
    match is_known {
        true => program.bytes(nvrtc::nvrtcGetCUBINSize, nvrtc::nvrtcGetCUBIN),
        false => program.bytes(nvrtc::nvrtcGetPTXSize, nvrtc::nvrtcGetPTX),
    }
}

fn supported() -> Result<Vec<c_int>> {
    let mut count = 0;
    // SAFETY: the array has the length that NVRTC gave.
    unsafe {
        check(nvrtc::nvrtcGetNumSupportedArchs(&mut count))?;
        let mut archs = vec![0; count as usize];
        check(nvrtc::nvrtcGetSupportedArchs(archs.as_mut_ptr())).map(|()| archs)
    }
}

#[cfg(test)]
mod tests {
    use super::compile;

    #[test]
    fn the_kernels_compile_without_the_toolkits_headers() {
        let cubin = compile(include_str!("../../cuda/rows.cu"), 75).unwrap();
        assert!(cubin.starts_with(b"\x7fELF"));
        assert!(!compile(include_str!("../../cuda/rows.cu"), 90).unwrap().is_empty());
        assert!(!compile(include_str!("../../cuda/matmul.cu"), 80).unwrap().is_empty());
        let ptx = compile(include_str!("../../cuda/elementwise.cu"), 990).unwrap();
        assert!(String::from_utf8_lossy(&ptx).contains(".entry gelu_bf16") && ptx.ends_with(&[0]));
        assert!(compile("no code", 80).unwrap_err().to_string().contains("error"));
    }
}
