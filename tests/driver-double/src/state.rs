//! The double's model: who owns each handle, and which work is ordered before which.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) const DEVICES: usize = 2;
/// The memory of each device.
pub(crate) const CAPACITY: usize = 64 << 20;

thread_local! {
    /// The current context: a device's index plus one, or 0.
    pub(crate) static CONTEXT: Cell<usize> = const { Cell::new(0) };
}

/// For each stream, how much of its work is known to be done.
pub(crate) type Clock = BTreeMap<usize, u64>;

pub(crate) fn merge(into: &mut Clock, from: &Clock) {
    for (&stream, &time) in from {
        into.entry(stream).and_modify(|known| *known = time.max(*known)).or_insert(time);
    }
}

pub(crate) struct Block {
    pub(crate) context: usize,
    pub(crate) bytes: Vec<u8>,
    pub(crate) writes: Clock,
    pub(crate) reads: Clock,
}

#[derive(Default)]
pub(crate) struct State {
    /// One line for each call, followed by its details or by a `FAULT: …` line.
    pub(crate) log: Vec<String>,
    /// The context of each stream, event, module and function.
    owners: BTreeMap<usize, usize>,
    /// The clock of each stream and event.
    pub(crate) clocks: BTreeMap<usize, Clock>,
    /// What the host has waited for.
    pub(crate) finished: Clock,
    pub(crate) blocks: BTreeMap<u64, Block>,
    /// The status that the next call of each of these functions returns, without doing its work.
    pub(crate) injected: BTreeMap<String, u32>,
}

pub(crate) fn state() -> MutexGuard<'static, Option<State>> {
    static STATE: Mutex<Option<State>> = Mutex::new(None);
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An `Err` describes how the caller misused the driver. An empty one means that memory ran out.
pub(crate) type Checked<T = ()> = Result<T, String>;

pub(crate) fn context() -> Checked<usize> {
    Some(CONTEXT.get()).filter(|&context| context != 0).ok_or("no context is current".to_owned())
}

impl State {
    pub(crate) fn new_handle(&mut self) -> Checked<usize> {
        let handle = 0x100 + self.owners.len();
        self.owners.insert(handle, context()?);
        Ok(handle)
    }

    pub(crate) fn own(&self, handle: usize) -> Checked<usize> {
        match self.owners.get(&handle) {
            Some(&owner) if owner == context()? => Ok(handle),
            owner => Err(format!(
                "handle {handle:#x} of context {owner:?} is used under {}",
                CONTEXT.get()
            )),
        }
    }

    /// A context's default stream has the context's number.
    pub(crate) fn stream(&self, handle: usize) -> Checked<usize> {
        if handle == 0 { context() } else { self.own(handle) }
    }

    /// Queues a use of the block at `address`, which must come after every use that it conflicts with.
    pub(crate) fn touch(
        &mut self,
        stream: usize,
        address: u64,
        owner: usize,
        writes: bool,
    ) -> Checked<&mut Vec<u8>> {
        let block = self.blocks.get_mut(&address).filter(|block| block.context == owner);
        let block = block.ok_or(format!("{address:#x} is not memory of context {owner}"))?;
        let clock = self.clocks.entry(stream).or_default();
        merge(clock, &self.finished);
        let conflicts = block.writes.iter().chain(block.reads.iter().filter(|_| writes));
        if let Some((other, _)) = conflicts
            .into_iter()
            .find(|(other, time)| clock.get(other).is_none_or(|known| known < time))
        {
            return Err(format!("stream {stream:#x} races with stream {other:#x}"));
        }
        let now = clock.entry(stream).or_default();
        *now += 1;
        if writes { &mut block.writes } else { &mut block.reads }.insert(stream, *now);
        Ok(&mut block.bytes)
    }
}
