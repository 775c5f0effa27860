//! State that a library keeps for each stream, such as its handle, its plans and its workspace.

use std::sync::{Mutex, OnceLock};

use crate::error::Result;
use crate::runtime::device::{MAX_DEVICES, STREAMS_PER_DEVICE};
use crate::runtime::stream::Stream;
use crate::sync::lock;

type DeviceSlots<T> = [Mutex<Option<T>>; STREAMS_PER_DEVICE];

/// One `T` for each stream, created when that stream first needs it.
pub(super) struct PerStream<T>([OnceLock<Box<DeviceSlots<T>>>; MAX_DEVICES]);

impl<T> PerStream<T> {
    pub(super) const fn new() -> Self {
        Self([const { OnceLock::new() }; MAX_DEVICES])
    }

    /// Calls `work` with the value for `stream`, after `create` has made it if there was none.
    /// Both run with the stream's context current, which is the context that a library works in.
    ///
    /// The value stays locked until `work` returns. One library call may queue several kernels that
    /// share a workspace, and another thread's call on the same stream must not come between them.
    pub(super) fn with<R>(
        &self,
        stream: Stream,
        create: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let _context = stream.gpu().bind()?;
        let slots = self.0[stream.device()]
            .get_or_init(|| Box::new([const { Mutex::new(None) }; STREAMS_PER_DEVICE]));
        match &mut *lock(&slots[stream.0.index]) {
            Some(value) => work(value),
            empty => work(empty.insert(create()?)),
        }
    }
}
