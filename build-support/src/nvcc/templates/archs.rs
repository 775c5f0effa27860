/// The architectures that a CUDA source was compiled for.
#[derive(Clone, Copy, Debug)]
pub struct Archs {
    names: &'static [&'static str],
    /// The first and the last of each run of GPUs that it serves, numbered as in `sm_80`.
    ranges: &'static [(i32, i32)],
}

#[allow(dead_code)]
impl Archs {
    /// Their names, such as `80` and `90a`, oldest first. There is none if the source was left out.
    pub const fn names(self) -> &'static [&'static str] {
        self.names
    }

    /// Whether a GPU of this compute capability, such as `(8, 6)`, can run the source's kernels and meets its condition.
    pub fn runs_on(self, capability: (i32, i32)) -> bool {
        let number = capability.0 * 10 + capability.1;
        self.ranges.iter().any(|&(first, last)| (first..=last).contains(&number))
    }
}
