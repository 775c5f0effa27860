//! Modules, their functions, and launches.

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

use super::{Function, LIBRARY, Module, Stream};
#[cfg(feature = "gpu")]
use super::{check, sys};
#[cfg(not(feature = "gpu"))]
use crate::error::ErrorKind;
use crate::error::Result;

/// The grid, the block and the dynamic shared memory of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    grid: [u32; 3],
    block: [u32; 3],
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "nothing is launched"))]
    shared_bytes: u32,
}

impl Launch {
    /// `grid` blocks of `block` threads. A grid with no blocks launches nothing.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// Gives each block this much dynamic shared memory.
    #[must_use]
    pub const fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.grid.contains(&0)
    }
}

/// # Safety
///
/// `image` must be a whole fatbin or cubin, or PTX that ends with a zero byte.
pub(crate) unsafe fn load_module(image: &[u8]) -> Result<Module> {
    let mut module = Module(0);
    call!(cuModuleLoadData((&raw mut module).cast(), image.as_ptr().cast())).map(|()| module)
}

pub(crate) fn function(module: Module, name: &CStr) -> Result<Function> {
    let mut function = Function(0);
    let found =
        call!(cuModuleGetFunction((&raw mut function).cast(), module.0 as _, name.as_ptr()));
    found.map(|()| function).map_err(|error| {
        error.kind().because(format!("the kernel {name:?} cannot be loaded: {error}"))
    })
}

/// # Safety
///
/// `params` must point to the kernel's arguments, and the kernel must be sound with them.
#[inline]
pub(crate) unsafe fn launch(
    function: Function,
    shape: &Launch,
    stream: Stream,
    params: *mut *mut c_void,
) -> Result<()> {
    let ([gx, gy, gz], [bx, by, bz]) = (shape.grid, shape.block);
    call!(cuLaunchKernel(
        function.0 as _,
        gx,
        gy,
        gz,
        bx,
        by,
        bz,
        shape.shared_bytes,
        stream.0 as _,
        params,
        std::ptr::null_mut()
    ))
}

/// `CUlaunchAttribute`, with an integer for its value.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [i32; 16],
}

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Stream,
    attributes: *const Attribute,
    attribute_count: u32,
}

#[cfg(feature = "gpu")]
type Status = sys::CUresult;
#[cfg(not(feature = "gpu"))]
type Status = u32;
type LaunchEx =
    unsafe extern "system" fn(&Config, Function, *mut *mut c_void, *mut *mut c_void) -> Status;

/// cudarc declares this only from its API version 11.8 on, and an application may choose an older one.
static LAUNCH_EX: LazyLock<Option<LaunchEx>> = LazyLock::new(|| {
    // SAFETY: `init` has loaded the driver, which is never unloaded, and this is the function's type.
    unsafe { libloading::Library::new(LIBRARY).ok()?.get(c"cuLaunchKernelEx").ok().map(|it| *it) }
});

/// Whether `function` was compiled for Hopper or later, where a kernel can wait for earlier work
/// by itself. What the driver compiled from older PTX cannot, whatever the GPU.
pub(crate) fn supports_dependent_launch(function: Function) -> Result<bool> {
    let mut architecture = 0i32;
    call!(cuFuncGetAttribute(
        &mut architecture,
        sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION,
        function.0 as _
    ))?;
    Ok(architecture >= 90 && LAUNCH_EX.is_some())
}

/// A programmatic dependent launch: the kernel is set up while the one before it ends.
///
/// # Safety
///
/// As for [`launch`], and each thread must wait for earlier work before it touches global memory.
#[inline]
pub(crate) unsafe fn launch_dependent(
    function: Function,
    shape: &Launch,
    stream: Stream,
    params: *mut *mut c_void,
) -> Result<()> {
    #[cfg(feature = "gpu")]
    if let Some(launch_ex) = *LAUNCH_EX {
        const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
        let mut attribute =
            Attribute { id: PROGRAMMATIC_STREAM_SERIALIZATION, padding: 0, value: [0; 16] };
        attribute.value[0] = 1;
        let Launch { grid, block, shared_bytes } = *shape;
        let config = Config {
            grid,
            block,
            shared_bytes,
            stream,
            attributes: &attribute,
            attribute_count: 1,
        };
        // SAFETY: the structs have the driver's layout, and the caller vouches for the rest.
        let status = unsafe { launch_ex(&config, function, params, std::ptr::null_mut()) };
        return check("cuLaunchKernelEx", status);
    }
    // SAFETY: the caller vouches for this.
    unsafe { launch(function, shape, stream, params) }
}
