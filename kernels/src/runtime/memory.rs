//! Device memory that knows which streams use it.
//!
//! A buffer's content is that of its last writer's stream. Another stream waits for that one before
//! it reads, and a new writer waits for every reader. Memory is freed in the writer's order, after
//! it has waited for the readers, so it is never reused while a stream still needs it. With one
//! stream, all of this is a comparison of pointers.

use std::sync::Mutex;

use super::block_cache;
use super::driver::{self, ContextGuard};
use super::stream::Stream;
use super::stream::StreamState;
use crate::error::{ErrorKind, Result};
use crate::sync::lock;

/// Gives a stream's spare blocks back to the driver.
pub(super) fn release_cached_blocks(context: &ContextGuard, stream: &StreamState) -> Result<()> {
    // SAFETY: a block became spare once all its other users were ordered before this stream.
    let free = |address| unsafe { context.free(address, allocation_stream(stream)) };
    lock(&stream.block_cache).take_all().try_for_each(free)
}

/// The stream for the driver's allocator, on devices that allocate in stream order.
fn allocation_stream(stream: &StreamState) -> Option<driver::Stream> {
    stream.gpu.properties.pool.map(|_| stream.handle)
}

pub(crate) struct Buffer {
    /// 0 if it is empty.
    address: u64,
    /// The size of its block, if this crate allocated that.
    size: Option<usize>,
    writer: Stream,
    /// Other streams that have read it since, and so have waited for the writer.
    readers: Mutex<Vec<Stream>>,
}

impl Buffer {
    /// Memory with no particular content, for use on `stream`.
    #[inline]
    pub(crate) fn allocate(bytes: usize, stream: Stream) -> Result<Self> {
        let size = block_cache::block_size(bytes);
        // The lock must not outlive this line: making room takes it again.
        let cached = lock(&stream.0.block_cache).take(size);
        let address = match cached {
            Some(address) => address,
            None if bytes == 0 => 0,
            None => from_driver(size, stream)?,
        };
        Ok(Self { address, size: Some(size), writer: stream, readers: Mutex::default() })
    }

    /// Takes over an allocation whose content is ready in the order of `stream`.
    #[cfg(feature = "gpu")]
    pub(crate) fn from_raw(address: u64, stream: Stream) -> Self {
        Self { address, size: None, writer: stream, readers: Mutex::default() }
    }

    /// Gives up the allocation, after `follow` has made its new owner wait for each stream that uses it.
    #[cfg(feature = "gpu")]
    pub(crate) fn into_raw(mut self, wait_for: impl Fn(Stream) -> Result<()>) -> Result<u64> {
        lock(&self.readers).iter().copied().chain([self.writer]).try_for_each(wait_for)?;
        Ok(std::mem::take(&mut self.address))
    }

    pub(crate) fn device(&self) -> usize {
        self.writer.device()
    }

    pub(crate) fn context(&self) -> driver::Context {
        self.writer.gpu().properties.context
    }

    /// The address, for reading by work that is queued on `stream` while `self` is borrowed.
    #[inline]
    pub(crate) fn read_on(&self, stream: Stream) -> Result<u64> {
        if stream != self.writer {
            let mut readers = lock(&self.readers);
            if !readers.contains(&stream) {
                stream.wait_for(self.writer)?;
                readers.push(stream);
            }
        }
        Ok(self.address)
    }

    /// The address, for reading and writing by work that is queued on `stream`, which is of the
    /// buffer's device, while `self` is borrowed.
    #[inline]
    pub(crate) fn write_on(&mut self, stream: Stream) -> Result<u64> {
        let readers = self.readers.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        readers
            .iter()
            .chain([&self.writer])
            .filter(|&&user| user != stream)
            .try_for_each(|&user| stream.wait_for(user))?;
        readers.clear();
        self.writer = stream;
        Ok(self.address)
    }

    #[inline]
    fn free(&mut self) -> Result<()> {
        let (stream, address) = (self.writer, self.write_on(self.writer)?);
        let evicted = self
            .size
            .map_or(Some(address), |size| lock(&stream.0.block_cache).insert(address, size));
        let Some(address) = evicted else { return Ok(()) };
        let context = stream.gpu().bind()?;
        // SAFETY: `write_on` has ordered every other user before this stream, for this block and each spare one.
        unsafe { context.free(address, allocation_stream(stream.0)) }
    }
}

#[cold]
fn from_driver(bytes: usize, stream: Stream) -> Result<u64> {
    let attempt = || stream.gpu().bind()?.allocate(bytes, allocation_stream(stream.0));
    let outcome = attempt().or_else(|error| match error.kind() {
        ErrorKind::OutOfMemory => stream.gpu().release_memory().and_then(|()| attempt()),
        _ => Err(error),
    });
    outcome.map_err(|error| {
        error
            .kind()
            .because(format!("cannot allocate {bytes} bytes on cuda:{}: {error}", stream.device()))
    })
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        // If the driver fails here the memory is leaked, which is the safe side to err on.
        if self.address != 0 {
            let _ = self.free();
        }
    }
}
