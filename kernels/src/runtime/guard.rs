//! The current device and stream of each thread, and the guard that changes them for a while.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use super::device::{Gpu, MAX_DEVICES};
use super::driver::ContextGuard;
use super::stream::Stream;
use crate::error::Result;

thread_local! {
    static DEVICE: Cell<usize> = const { Cell::new(0) };
    static SAVED_STATES: RefCell<Vec<SavedState>> = const { RefCell::new(Vec::new()) };
    /// `None` stands for the device's default stream.
    static STREAMS: [Cell<Option<Stream>>; MAX_DEVICES] = const { [const { Cell::new(None) }; MAX_DEVICES] };
}

/// The index of this thread's current GPU: 0 until a [`Guard`] says otherwise. It asks no driver.
pub fn current_device() -> usize {
    DEVICE.get()
}

#[inline]
pub(crate) fn current_stream(gpu: &'static Gpu) -> Stream {
    STREAMS.with(|streams| streams[gpu.index].get()).unwrap_or_else(|| Stream::default_of(gpu))
}

/// Makes a device current, for the driver and for this crate, while it lives.
pub(crate) struct DeviceGuard {
    previous: usize,
    _context: ContextGuard,
}

impl DeviceGuard {
    #[inline]
    pub(crate) fn enter(gpu: &Gpu) -> Result<Self> {
        gpu.bind().map(|context| Self { previous: DEVICE.replace(gpu.index), _context: context })
    }
}

impl Drop for DeviceGuard {
    #[inline]
    fn drop(&mut self) {
        DEVICE.set(self.previous);
    }
}

/// Makes a GPU, and perhaps streams, current for this thread until it is dropped: on return, on
/// error or in a panic. Guards nest.
///
/// ```no_run
/// use rigup_kernels::{Guard, Priority, Stream, Tensor};
///
/// let _guard = Guard::stream(Stream::from_pool(1, Priority::High)?)?;
/// let x = Tensor::scalar(1.0f32).to_gpu()?; // goes to cuda:1, on that stream
/// # Ok::<(), rigup_kernels::Error>(())
/// ```
#[must_use = "the device and stream are restored as soon as the guard is dropped"]
pub struct Guard {
    /// Its place in this thread's `SAVED`.
    depth: usize,
    _not_send: PhantomData<*const ()>,
}

/// What a guard must put back.
struct SavedState {
    /// Each device whose stream was set, with the one before.
    streams: Vec<(usize, Option<Stream>)>,
    _device: Option<DeviceGuard>,
    is_released: bool,
}

impl Guard {
    /// Makes the GPU with this index current. Its current stream stays what it was.
    pub fn device(index: usize) -> Result<Self> {
        Ok(Self::push(Some(DeviceGuard::enter(Gpu::get(index)?)?), &[]))
    }

    /// Makes the stream's GPU current, and the stream current on it.
    pub fn stream(stream: Stream) -> Result<Self> {
        Ok(Self::push(Some(DeviceGuard::enter(stream.gpu())?), &[stream]))
    }

    /// Makes each stream current on its own GPU, in order, and restores them in reverse. The
    /// current device stays what it was.
    pub fn streams(streams: &[Stream]) -> Self {
        Self::push(None, streams)
    }

    fn push(device: Option<DeviceGuard>, streams: &[Stream]) -> Self {
        let set = |&stream: &Stream| {
            (stream.device(), STREAMS.with(|all| all[stream.device()].replace(Some(stream))))
        };
        let saved = SavedState {
            streams: streams.iter().map(set).collect(),
            _device: device,
            is_released: false,
        };
        let depth = SAVED_STATES.try_with(|stack| {
            stack.borrow_mut().push(saved);
            stack.borrow().len() - 1
        });
        Self { depth: depth.unwrap_or(usize::MAX), _not_send: PhantomData }
    }
}

impl Drop for Guard {
    /// `guard = Guard::stream(other)?` drops the outer guard first. Its turn comes after the inner one's.
    fn drop(&mut self) {
        let _ = SAVED_STATES.try_with(|stack| {
            let mut stack = stack.borrow_mut();
            stack.get_mut(self.depth).into_iter().for_each(|saved| saved.is_released = true);
            while stack.pop_if(|saved| saved.is_released).is_some() {}
        });
    }
}

impl Drop for SavedState {
    fn drop(&mut self) {
        for &(device, previous) in self.streams.iter().rev() {
            STREAMS.with(|streams| streams[device].set(previous));
        }
    }
}
