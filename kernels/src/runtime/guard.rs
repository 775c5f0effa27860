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

/// The index of this thread's current GPU, which is 0 unless a [`Guard`] has changed it. This does
/// not call the driver.
pub fn current_device() -> usize {
    DEVICE.get()
}

#[inline]
pub(crate) fn current_stream(gpu: &'static Gpu) -> Stream {
    STREAMS.with(|streams| streams[gpu.index].get()).unwrap_or_else(|| Stream::default_of(gpu))
}

/// Sets both the driver's current context and [`current_device`], until it is dropped.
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

/// Makes a GPU, a stream or several streams current for this thread. The previous ones are restored
/// when the guard is dropped, whether by a return, an error or a panic. Guards can be nested.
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
    /// The index of this guard's entry in `SAVED_STATES`.
    depth: usize,
    _not_send: PhantomData<*const ()>,
}

/// The state that a guard restores when it is dropped.
struct SavedState {
    /// Each device whose stream the guard changed, with its previous stream.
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
    /// Guards may be dropped out of order: `guard = Guard::stream(other)?` drops the older guard
    /// while the newer one lives. So this only marks the entry, and an entry is restored once all
    /// those above it have been.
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
