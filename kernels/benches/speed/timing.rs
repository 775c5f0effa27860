//! Times the implementations that are compared ("sides") in alternating turns, and reports medians.
//! The peer programs time their calls in the same way.

use std::time::{Duration, Instant};

use rigup_kernels::{Device, Stream};

use crate::case::Case;

/// Each side runs for this long at a time.
pub(crate) const TURN: Duration = Duration::from_millis(50);
/// OpenMP's idle threads spin for 200 ms, and would take a core from the next side. Large products
/// make a GPU lower its clock, which would slow the next side.
const PAUSE: Duration = Duration::from_millis(230);

/// The seconds that a batch of calls must take. On a GPU, that hides the wait at its end.
pub(crate) fn shortest_batch(device: Device) -> f64 {
    if device == Device::Cpu { 1e-3 } else { 4e-3 }
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median seconds of a call, over batches that fill a turn.
pub(crate) fn seconds(case: &Case, operation: &str) -> f64 {
    let (device, begin) = (case.x.device(), Instant::now());
    let (mut times, mut calls) = (Vec::new(), 1);
    while begin.elapsed() < TURN || times.len() < 3 {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(std::hint::black_box(case.call(operation))));
        if let Device::Cuda(index) = device {
            Stream::current(index).and_then(Stream::synchronize).unwrap();
        }
        match start.elapsed().as_secs_f64() {
            spent if spent < shortest_batch(device) => calls *= 2,
            spent => times.push(spent / f64::from(calls)),
        }
    }
    median(times)
}

/// Lets `sides` take turns at `operation`, and gives the median of each one's.
pub(crate) fn in_turns(
    device: Device,
    operation: &str,
    sides: usize,
    turns: usize,
    mut turn: impl FnMut(usize) -> f64,
) -> Vec<f64> {
    let mut times = vec![Vec::new(); sides];
    for side in (0..sides).cycle().take(sides * turns) {
        if device == Device::Cpu || operation == "matmul" {
            std::thread::sleep(PAUSE);
        }
        times[side].push(turn(side));
    }
    times.into_iter().map(median).collect()
}

/// Microseconds, with about three digits.
pub(crate) fn micros(seconds: f64) -> String {
    let decimals = usize::from(seconds < 1e-4) + usize::from(seconds < 1e-5);
    format!("{:.decimals$}", seconds * 1e6)
}
