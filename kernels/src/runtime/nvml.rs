//! Counts GPUs without `cuInit`, which would leave forked children unable to use CUDA.

use std::ffi::c_uint;

/// The number of devices that CUDA will report, or `None` if NVML and `CUDA_VISIBLE_DEVICES` are
/// not enough to tell.
pub(super) fn visible_count() -> Option<usize> {
    let installed = installed_count()?;
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) => count_visible(&list, installed),
        Err(_) => Some(installed),
    }
}

fn installed_count() -> Option<usize> {
    let mut count = 0;
    // SAFETY: these are NVML's documented signatures, and 0 is its success. The library stays
    // loaded, so nothing of it is left dangling.
    unsafe {
        let nvml =
            libloading::Library::new(if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" })
                .ok()?;
        let nvml = Box::leak(Box::new(nvml));
        let call = |name: &str| {
            nvml.get::<unsafe extern "C" fn() -> c_uint>(name)
                .ok()
                .filter(|function| function() == 0)
        };
        call("nvmlInit_v2")?;
        let get_count =
            nvml.get::<unsafe extern "C" fn(*mut c_uint) -> c_uint>("nvmlDeviceGetCount_v2").ok();
        let counted = get_count.is_some_and(|function| function(&mut count) == 0);
        call("nvmlShutdown");
        counted.then_some(count as usize)
    }
}

/// Counts the devices in a value of `CUDA_VISIBLE_DEVICES`. CUDA stops at the first invalid index,
/// and shows no device if an index repeats. Returns `None` for UUIDs, which only CUDA can resolve.
fn count_visible(list: &str, installed: usize) -> Option<usize> {
    if list.contains("GPU-") || list.contains("MIG-") {
        return None;
    }
    let indices = list
        .split(',')
        .map_while(|word| word.trim().parse().ok().filter(|&index: &usize| index < installed));
    let indices: Vec<usize> = indices.collect();
    let repeats = indices.iter().enumerate().any(|(at, index)| indices[..at].contains(index));
    Some(if repeats { 0 } else { indices.len() })
}

#[cfg(test)]
mod tests {
    use super::count_visible;

    #[test]
    fn visible_devices_are_counted_as_cuda_does() {
        for (list, count) in [
            ("", Some(0)),
            ("-1", Some(0)),
            ("2, 0", Some(2)),
            ("0,7,1", Some(1)),
            ("1,1", Some(0)),
            ("GPU-8932", None),
        ] {
            assert_eq!(count_visible(list, 4), count, "{list:?}");
        }
    }
}
