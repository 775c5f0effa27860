//! A stand-in for `libcuda.so.1` and NVML, with two devices.
//!
//! It is stricter than the driver: a handle or an address that is used under another context is a
//! fault, and so is any access that no event or wait orders after an earlier, conflicting one.
//! Its only kernel, whatever its name, copies from its first parameter to its second.
#![allow(
    non_snake_case,
    missing_docs,
    clippy::missing_safety_doc,
    reason = "these are the driver's functions"
)]

mod state;

use std::ffi::{CStr, CString, c_char};

use state::{Block, CAPACITY, CONTEXT, Checked, DEVICES, State, context, merge};

const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const INVALID_CONTEXT: u32 = 201;

fn call(name: &str, work: impl FnOnce(&mut State) -> Checked) -> u32 {
    let mut state = state::state();
    let state = state.get_or_insert_default();
    state.log.push(format!("{name} under {}", CONTEXT.get()));
    if let Some(status) = state.injected.remove(name) {
        return status;
    }
    match work(state) {
        Ok(()) => 0,
        Err(fault) if fault.is_empty() => OUT_OF_MEMORY,
        Err(fault) => {
            state.log.push(format!("FAULT: {name}: {fault}"));
            INVALID_CONTEXT
        }
    }
}

/// Each body may use the state under the name in brackets, and `?` for a fault.
macro_rules! driver {
    ($(fn $name:ident[$state:pat]($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            call(stringify!($name), |$state| {
                $body
                Ok(())
            })
        }
    )*};
}

driver! {
    fn nvmlInit_v2[_]() {}
    fn nvmlShutdown[_]() {}
    fn nvmlDeviceGetCount_v2[_](count: &mut u32) { *count = DEVICES as u32; }
    fn nvmlDeviceGetHandleByIndex_v2[_](index: u32, device: &mut usize) { *device = index as usize; }
    fn nvmlDeviceGetMigMode[_](_device: usize, mode: &mut u32, _pending: &mut u32) { *mode = 0; }

    fn cuInit[_](_flags: u32) {}
    fn cuDriverGetVersion[_](version: &mut i32) { *version = 13_000; }
    fn cuDeviceGetCount[_](count: &mut i32) { *count = DEVICES as i32; }
    fn cuDeviceGet[_](device: &mut i32, index: i32) { *device = index; }
    fn cuDeviceGetAttribute[_](value: &mut i32, _attribute: u32, _device: i32) { *value = 1; }
    fn cuDeviceGetDefaultMemPool[_](pool: &mut usize, _device: i32) { *pool = 1; }
    fn cuMemPoolSetAttribute[_](_pool: usize, _attribute: u32, _value: usize) {}
    fn cuMemPoolTrimTo[_](_pool: usize, _keep: usize) {}
    fn cuDevicePrimaryCtxRelease_v2[_](_device: i32) {}
    fn cuDevicePrimaryCtxRetain[state](context: &mut usize, device: i32) {
        state.log.push(format!("context of device {device}"));
        *context = device as usize + 1;
    }
    fn cuCtxGetCurrent[_](context: &mut usize) { *context = CONTEXT.get(); }
    fn cuCtxSetCurrent[_](context: usize) { CONTEXT.set(context); }
    fn cuCtxGetStreamPriorityRange[_](least: &mut i32, greatest: &mut i32) { (*least, *greatest) = (0, -5); }
    fn cuCtxSynchronize[_]() { context()?; }

    fn cuStreamCreateWithPriority[state](stream: &mut usize, flags: u32, priority: i32) {
        state.log.push(format!("stream with flags {flags} and priority {priority}"));
        *stream = state.new_handle()?;
    }
    fn cuStreamSynchronize[state](stream: usize) {
        let clock = state.clocks.get(&state.stream(stream)?).cloned().unwrap_or_default();
        merge(&mut state.finished, &clock);
    }
    fn cuEventCreate[state](event: &mut usize, _flags: u32) { *event = state.new_handle()?; }
    fn cuEventDestroy_v2[state](event: usize) { state.clocks.remove(&state.own(event)?); }
    fn cuEventRecord[state](event: usize, stream: usize) {
        let clock = state.clocks.get(&state.stream(stream)?).cloned().unwrap_or_default();
        state.clocks.insert(state.own(event)?, clock);
    }
    fn cuEventSynchronize[state](event: usize) {
        let clock = state.clocks.get(&state.own(event)?).cloned().unwrap_or_default();
        merge(&mut state.finished, &clock);
    }
    fn cuStreamWaitEvent[state](stream: usize, event: usize, _flags: u32) {
        let (stream, clock) = (state.stream(stream)?, state.clocks.get(&event).cloned().unwrap_or_default());
        merge(state.clocks.entry(stream).or_default(), &clock);
    }

    fn cuMemAllocAsync[state](address: &mut u64, len: usize, stream: usize) {
        let (stream, context) = (state.stream(stream)?, context()?);
        let in_use: usize = state.blocks.values().filter(|block| block.context == context).map(|block| block.bytes.len()).sum();
        if len > CAPACITY - in_use {
            return Err(String::new());
        }
        let block = Block { context, bytes: vec![0xAB; len], writes: Default::default(), reads: Default::default() };
        *address = block.bytes.as_ptr() as u64;
        state.blocks.insert(*address, block);
        state.log.push(format!("allocation of {len} bytes on device {}", context - 1));
        state.touch(stream, *address, context, true)?;
    }
    fn cuMemFreeAsync[state](address: u64, stream: usize) {
        state.touch(state.stream(stream)?, address, context()?, true)?;
        state.blocks.remove(&address);
    }
    fn cuMemsetD8Async[state](address: u64, value: u8, len: usize, stream: usize) {
        state.touch(state.stream(stream)?, address, context()?, true)?[..len].fill(value);
    }
    fn cuMemcpyHtoDAsync_v2[state](to: u64, from: *const u8, len: usize, stream: usize) {
        // SAFETY: the caller gives `len` bytes.
        state.touch(state.stream(stream)?, to, context()?, true)?[..len].copy_from_slice(unsafe { std::slice::from_raw_parts(from, len) });
    }
    fn cuMemcpyDtoHAsync_v2[state](to: *mut u8, from: u64, len: usize, stream: usize) {
        // SAFETY: the caller gives room for `len` bytes.
        unsafe { std::slice::from_raw_parts_mut(to, len) }.copy_from_slice(&state.touch(state.stream(stream)?, from, context()?, false)?[..len]);
    }
    fn cuMemcpyDtoDAsync_v2[state](to: u64, from: u64, len: usize, stream: usize) {
        copy(state, (to, context()?), (from, context()?), len, stream)?;
    }
    fn cuMemcpyPeerAsync[state](to: u64, to_context: usize, from: u64, from_context: usize, len: usize, stream: usize) {
        copy(state, (to, to_context), (from, from_context), len, stream)?;
    }

    fn cuModuleLoadData[state](module: &mut usize, _image: usize) { *module = state.new_handle()?; }
    fn cuModuleGetFunction[state](function: &mut usize, module: usize, _name: usize) {
        state.own(module)?;
        *function = state.new_handle()?;
    }
    fn cuLaunchKernel[state](function: usize, len: u32, _y: u32, _z: u32, _bx: u32, _by: u32, _bz: u32, _shared: u32, stream: usize, params: &[&u64; 2], _extra: usize) {
        state.own(function)?;
        state.log.push(format!("launch on stream {stream:#x}"));
        copy(state, (*params[1], context()?), (*params[0], context()?), len as usize, stream)?;
    }
}

fn copy(
    state: &mut State,
    to: (u64, usize),
    from: (u64, usize),
    len: usize,
    stream: usize,
) -> Checked {
    let stream = state.stream(stream)?;
    let bytes = state.touch(stream, from.0, from.1, false)?[..len].to_vec();
    state.touch(stream, to.0, to.1, true)?[..len].copy_from_slice(&bytes);
    Ok(())
}

/// Names the statuses that the double returns by itself, and no others.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(status: u32, name: &mut *const c_char) -> u32 {
    *name = match status {
        OUT_OF_MEMORY => c"CUDA_ERROR_OUT_OF_MEMORY".as_ptr(),
        INVALID_CONTEXT => c"CUDA_ERROR_INVALID_CONTEXT".as_ptr(),
        _ => return INVALID_VALUE,
    };
    0
}

/// Makes the next call of `function` return `status`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn double_fail_once(function: *const c_char, status: u32) {
    // SAFETY: the caller passes a C string.
    let function = unsafe { CStr::from_ptr(function) }.to_string_lossy().into_owned();
    state::state().get_or_insert_default().injected.insert(function, status);
}

/// The lines since the last call, as a C string that is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn double_take_log() -> *const c_char {
    let lines = std::mem::take(&mut state::state().get_or_insert_default().log);
    CString::new(lines.join("\n")).unwrap_or_default().into_raw()
}
