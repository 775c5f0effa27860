//! Calls to the CUDA driver, on plain handles.
//!
//! Most calls act on the thread's current context, which the body of an operation is free to change.
//! Those calls are methods of [`ContextGuard`], so they cannot be made without choosing a context.
//! Without the `gpu` feature, every call returns an error that says so.

mod api;

use std::marker::PhantomData;

pub(crate) use api::{Context, Event, Function, MemoryPool, Module, Stream};

use crate::error::{ErrorKind, Result};

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: results are written to live locals, and handles come from the driver. A wrapper
        // that takes a device address or a kernel's arguments is an `unsafe fn` itself.
        unsafe { api::$function($($argument),*) }
    };
}

// This comes after the macro, which it uses.
mod launch;
pub use launch::Launch;

/// Loads and initialises the driver, and counts its devices.
pub(crate) fn init() -> Result<usize> {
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
    pub(crate) max_shared_bytes_per_block: u32,
    /// The pool that stream-ordered allocations come from, where the device has one.
    pub(crate) pool: Option<MemoryPool>,
}

/// Retains the primary context of a device, which creates it. It is never released.
pub(crate) fn open_device(index: usize) -> Result<Properties> {
    let (mut device, mut context, mut pool) = (0i32, Context(0), MemoryPool(0));
    call!(cuDeviceGet(&mut device, index as i32))?;
    call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
    let attribute = |attribute| {
        let mut value = 0i32;
        call!(cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value as u32)
    };
    if attribute(api::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0 {
        call!(cuDeviceGetDefaultMemPool(&mut pool, device))?;
        // By default the pool returns its memory to the system at each synchronisation, and the
        // next allocation has to map it again. The highest threshold makes it keep the memory.
        let mut threshold = u64::MAX;
        call!(cuMemPoolSetAttribute(
            pool,
            api::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            (&raw mut threshold).cast()
        ))?;
    }
    Ok(Properties {
        context,
        capability: attribute(api::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + attribute(api::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        multiprocessors: attribute(api::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_threads_per_multiprocessor: attribute(
            api::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        )?,
        max_shared_bytes_per_block: attribute(
            api::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )?,
        pool: (pool.0 != 0).then_some(pool),
    })
}

/// Makes a context current for this thread, and provides the calls that need it to be.
///
/// Dropping the guard restores the thread's previous context, or clears it if there was none.
/// Restoring "device 0" instead would create a context on that device.
pub(crate) struct ContextGuard {
    /// This is `None` if the context was already current.
    previous: Option<Context>,
    /// The current context belongs to the thread, so the guard must not move to another.
    _not_send: PhantomData<*const ()>,
}

impl Drop for ContextGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // This fails only if that context has been destroyed, and then nobody can use it.
            let _ = call!(cuCtxSetCurrent(previous));
        }
    }
}

impl ContextGuard {
    #[inline]
    pub(crate) fn new(context: Context) -> Result<Self> {
        let mut current = Context(0);
        call!(cuCtxGetCurrent(&mut current))?;
        let previous = (current != context).then_some(current);
        if previous.is_some() {
            call!(cuCtxSetCurrent(context))?;
        }
        Ok(Self { previous, _not_send: PhantomData })
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        call!(cuCtxSynchronize())
    }

    /// Creates a stream that does not synchronise with the default stream.
    pub(crate) fn create_stream(&self, high_priority: bool) -> Result<Stream> {
        let (mut least, mut greatest, mut stream) = (0i32, 0i32, Stream(0));
        call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
        let priority = if high_priority { greatest } else { least };
        call!(cuStreamCreateWithPriority(&mut stream, api::CU_STREAM_NON_BLOCKING, priority))
            .map(|()| stream)
    }

    pub(crate) fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        call!(cuStreamSynchronize(stream))
    }

    /// Creates an event that marks the work queued on `stream` so far.
    pub(crate) fn record_event(&self, stream: Stream) -> Result<Event> {
        let mut event = Event(0);
        call!(cuEventCreate(&mut event, api::CU_EVENT_DISABLE_TIMING))?;
        call!(cuEventRecord(event, stream))
            .map(|()| event)
            .inspect_err(|_| self.destroy_event(event))
    }

    pub(crate) fn wait_event(&self, stream: Stream, event: Event) -> Result<()> {
        call!(cuStreamWaitEvent(stream, event, 0))
    }

    pub(crate) fn synchronize_event(&self, event: Event) -> Result<()> {
        call!(cuEventSynchronize(event))
    }

    pub(crate) fn destroy_event(&self, event: Event) {
        // This fails only when the context is already lost.
        let _ = call!(cuEventDestroy_v2(event));
    }

    /// With a `stream`, the allocation is stream-ordered: only work that comes after it on that
    /// stream may use the memory. Without one, the memory is usable at once.
    pub(crate) fn allocate(&self, bytes: usize, stream: Option<Stream>) -> Result<u64> {
        let mut address = 0;
        match stream {
            Some(stream) => call!(cuMemAllocAsync(&mut address, bytes, stream)),
            None => call!(cuMemAlloc_v2(&mut address, bytes)),
        }
        .map(|()| address)
    }

    /// # Safety
    ///
    /// No work may use `address` after the work that is already queued on `stream`. Without a
    /// stream, this waits for all queued work, and nothing may use `address` after that.
    pub(crate) unsafe fn free(&self, address: u64, stream: Option<Stream>) -> Result<()> {
        match stream {
            Some(stream) => call!(cuMemFreeAsync(address, stream)),
            None => call!(cuCtxSynchronize()).and_then(|()| call!(cuMemFree_v2(address))),
        }
    }

    pub(crate) fn trim_pool(&self, pool: MemoryPool) -> Result<()> {
        call!(cuMemPoolTrimTo(pool, 0))
    }

    /// # Safety
    ///
    /// Work queued on `stream` must be allowed to write `bytes` bytes at `address`.
    pub(crate) unsafe fn zero(&self, address: u64, bytes: usize, stream: Stream) -> Result<()> {
        call!(cuMemsetD8Async(address, 0, bytes, stream))
    }

    /// Returns when the copy is done. Most GPUs have the driver copy `bytes` aside at once, but it
    /// makes no such promise, and a GPU that can read any host memory may read them later.
    ///
    /// # Safety
    ///
    /// Work queued on `stream` must be allowed to write `bytes.len()` bytes at `address`.
    pub(crate) unsafe fn upload(&self, address: u64, bytes: &[u8], stream: Stream) -> Result<()> {
        call!(cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), stream))?;
        self.synchronize_stream(stream)
    }

    /// Returns when `bytes` is filled.
    ///
    /// # Safety
    ///
    /// Work queued on `stream` must be allowed to read `bytes.len()` bytes at `address`.
    pub(crate) unsafe fn download(
        &self,
        bytes: &mut [u8],
        address: u64,
        stream: Stream,
    ) -> Result<()> {
        call!(cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address, bytes.len(), stream))?;
        self.synchronize_stream(stream)
    }

    /// Copies within a device or between two. `to` and `from` each hold an address and its context.
    ///
    /// # Safety
    ///
    /// Work queued on `stream` must be allowed to write `bytes` bytes at `to`, and to read as many
    /// at `from`.
    pub(crate) unsafe fn copy(
        &self,
        to: (u64, Context),
        from: (u64, Context),
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        match to.1 == from.1 {
            true => call!(cuMemcpyDtoDAsync_v2(to.0, from.0, bytes, stream)),
            false => {
                call!(cuMemcpyPeerAsync(to.0, to.1, from.0, from.1, bytes, stream))
            }
        }
    }
}
