//! The driver's calls, checked, on plain handles. This is the only user of cudarc's raw layer.
//!
//! Nothing here binds a context: each call acts under the one that its caller made current.
//! Without the `gpu` feature, every call reports that.
#![cfg_attr(
    not(feature = "gpu"),
    allow(unused, reason = "the calls and their arguments are compiled out")
)]

#[cfg(feature = "gpu")]
use cudarc::driver::sys;

use crate::error::{ErrorKind, Result};

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(crate) usize);
    )*};
}
handles!(Context, Stream, Event, Module, Function);

#[cfg(feature = "gpu")]
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: `init` has loaded the driver, pointers to results are to live locals of the right
        // size, and the driver checks handles. Functions that take addresses are `unsafe` themselves.
        check(stringify!($function), unsafe { sys::$function($($argument),*) })
    };
}

#[cfg(not(feature = "gpu"))]
macro_rules! call {
    ($($call:tt)*) => {
        Err::<(), _>(ErrorKind::Unavailable.because("this program was built without GPU support; turn on the `auto`, `cuda` or `gpu` feature of rigup-kernels"))
    };
}

// After the macros, which it uses.
mod launch;
pub use launch::Launch;
pub(crate) use launch::{
    function, launch, launch_dependent, load_module, supports_dependent_launch,
};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

#[cfg(feature = "gpu")]
#[inline]
fn check(function: &str, result: sys::CUresult) -> Result<()> {
    use sys::CUresult::*;
    let (kind, help) = match result {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_STUB_LIBRARY => {
            (ErrorKind::Unavailable, "; there is no usable GPU")
        }
        CUDA_ERROR_NO_BINARY_FOR_GPU => {
            (ErrorKind::Unavailable, "; build again with this GPU's architecture in CUDAARCHS")
        }
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION => (
            ErrorKind::Unavailable,
            "; update the driver, or build with this GPU's architecture in CUDAARCHS",
        ),
        _ => (ErrorKind::Library, ""),
    };
    Err(kind.because(format!("{function} failed with {result:?}{help}")))
}

/// Loads and initialises the driver, and counts its devices.
pub(crate) fn init() -> Result<usize> {
    #[cfg(feature = "gpu")]
    {
        // cudarc panics on a missing driver, and has no way to ask that is there in every link mode.
        // SAFETY: this runs the driver's initialisers, which is the point. It is never unloaded.
        let driver = unsafe { libloading::Library::new(LIBRARY) };
        let missing = |_| {
            ErrorKind::Unavailable
                .because(format!("no NVIDIA driver is installed: {LIBRARY} cannot be loaded"))
        };
        std::mem::forget(driver.map_err(missing)?);
    }
    let (mut version, mut count) = (0i32, 0i32);
    call!(cuInit(0))?;
    call!(cuDriverGetVersion(&mut version))?;
    if version < 11_020 {
        return Err(
            ErrorKind::Unavailable.because("the NVIDIA driver is older than CUDA 11.2; update it")
        );
    }
    call!(cuDeviceGetCount(&mut count)).map(|()| count as usize)
}

/// What the runtime needs to know of a device.
pub(crate) struct Properties {
    pub(crate) context: Context,
    /// Compute capability, as in `sm_90`.
    pub(crate) capability: u32,
    pub(crate) multiprocessors: u32,
    pub(crate) max_threads_per_multiprocessor: u32,
    /// The pool that stream-ordered allocations come from, where the device has one.
    pub(crate) pool: Option<usize>,
}

/// Retains the primary context of a device, which creates it. It is never released.
pub(crate) fn open_device(index: usize) -> Result<Properties> {
    let (mut device, mut context, mut pool) = (0i32, Context(0), 0usize);
    call!(cuDeviceGet(&mut device, index as i32))?;
    call!(cuDevicePrimaryCtxRetain((&raw mut context).cast(), device))?;
    macro_rules! attribute {
        ($name:ident) => {{
            let mut value = 0i32;
            call!(cuDeviceGetAttribute(&mut value, sys::CUdevice_attribute::$name, device))
                .map(|()| value as u32)?
        }};
    }
    if attribute!(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0 {
        call!(cuDeviceGetDefaultMemPool((&raw mut pool).cast(), device))?;
        // By default the pool gives everything back at each synchronisation, and must map it anew.
        let mut threshold = u64::MAX;
        call!(cuMemPoolSetAttribute(
            pool as _,
            sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            (&raw mut threshold).cast()
        ))?;
    }
    Ok(Properties {
        context,
        capability: attribute!(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10
            + attribute!(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        multiprocessors: attribute!(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        max_threads_per_multiprocessor: attribute!(
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR
        ),
        pool: (pool != 0).then_some(pool),
    })
}

pub(crate) fn current_context() -> Result<Context> {
    let mut context = Context(0);
    call!(cuCtxGetCurrent((&raw mut context).cast())).map(|()| context)
}

pub(crate) fn set_context(context: Context) -> Result<()> {
    call!(cuCtxSetCurrent(context.0 as _))
}

pub(crate) fn synchronize_context() -> Result<()> {
    call!(cuCtxSynchronize())
}

/// A stream that does not wait for the default one.
pub(crate) fn create_stream(high_priority: bool) -> Result<Stream> {
    let (mut least, mut greatest, mut stream) = (0i32, 0i32, Stream(0));
    call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
    let priority = if high_priority { greatest } else { least };
    call!(cuStreamCreateWithPriority(
        (&raw mut stream).cast(),
        sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32,
        priority
    ))
    .map(|()| stream)
}

pub(crate) fn synchronize_stream(stream: Stream) -> Result<()> {
    call!(cuStreamSynchronize(stream.0 as _))
}

/// An event that marks the work queued on `stream` so far.
pub(crate) fn record_event(stream: Stream) -> Result<Event> {
    let mut event = Event(0);
    call!(cuEventCreate(
        (&raw mut event).cast(),
        sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32
    ))?;
    call!(cuEventRecord(event.0 as _, stream.0 as _))
        .map(|()| event)
        .inspect_err(|_| destroy_event(event))
}

pub(crate) fn wait_event(stream: Stream, event: Event) -> Result<()> {
    call!(cuStreamWaitEvent(stream.0 as _, event.0 as _, 0))
}

pub(crate) fn synchronize_event(event: Event) -> Result<()> {
    call!(cuEventSynchronize(event.0 as _))
}

pub(crate) fn destroy_event(event: Event) {
    // This fails only when the context is already lost.
    let _ = call!(cuEventDestroy_v2(event.0 as _));
}

/// With a `stream`, the memory may be used in that stream's order.
pub(crate) fn allocate(bytes: usize, stream: Option<Stream>) -> Result<u64> {
    let mut address = 0;
    match stream {
        Some(stream) => call!(cuMemAllocAsync(&mut address, bytes, stream.0 as _)),
        None => call!(cuMemAlloc_v2(&mut address, bytes)),
    }
    .map(|()| address)
}

/// # Safety
///
/// Nothing may use `address` after the work that is queued on `stream`, or with none, queued at all.
pub(crate) unsafe fn free(address: u64, stream: Option<Stream>) -> Result<()> {
    match stream {
        Some(stream) => call!(cuMemFreeAsync(address, stream.0 as _)),
        None => call!(cuCtxSynchronize()).and_then(|()| call!(cuMemFree_v2(address))),
    }
}

pub(crate) fn trim_pool(pool: usize) -> Result<()> {
    call!(cuMemPoolTrimTo(pool as _, 0))
}

/// # Safety
///
/// `bytes` at `address` must be writable in the order of `stream`.
pub(crate) unsafe fn zero(address: u64, bytes: usize, stream: Stream) -> Result<()> {
    call!(cuMemsetD8Async(address, 0, bytes, stream.0 as _))
}

/// `bytes` is free again on return: the driver stages memory that is not pinned.
///
/// # Safety
///
/// That many bytes at `address` must be writable in the order of `stream`.
pub(crate) unsafe fn upload(address: u64, bytes: &[u8], stream: Stream) -> Result<()> {
    call!(cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), stream.0 as _))
}

/// Returns when `bytes` is filled.
///
/// # Safety
///
/// That many bytes at `address` must be readable in the order of `stream`.
pub(crate) unsafe fn download(bytes: &mut [u8], address: u64, stream: Stream) -> Result<()> {
    call!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, bytes.len(), stream.0 as _))?;
    synchronize_stream(stream)
}

/// Each side is an address and the context that it belongs to.
///
/// # Safety
///
/// `bytes` must be writable at `to`, and readable at `from`, in the order of `stream`.
pub(crate) unsafe fn copy(
    to: (u64, Context),
    from: (u64, Context),
    bytes: usize,
    stream: Stream,
) -> Result<()> {
    match to.1 == from.1 {
        true => call!(cuMemcpyDtoDAsync_v2(to.0, from.0, bytes, stream.0 as _)),
        false => {
            call!(cuMemcpyPeerAsync(to.0, to.1.0 as _, from.0, from.1.0 as _, bytes, stream.0 as _))
        }
    }
}
