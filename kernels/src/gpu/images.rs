//! This crate's kernels: compiled by nvcc during the build, or else by NVRTC on first use.

use crate::runtime::kernel::Module;

#[cfg(with_nvcc)]
mod compiled {
    #![allow(unreachable_pub, reason = "the file is generated")]
    #![cfg_attr(not(with_cublas), allow(dead_code, reason = "there are no products"))]
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

macro_rules! module {
    ($name:ident, $file:literal) => {
        #[cfg(with_nvcc)]
        pub(super) static $name: Module = Module::new(compiled::$name);
        #[cfg(all(not(with_nvcc), with_nvrtc))]
        pub(super) static $name: Module = Module::compiled_on_demand(|gpu| {
            super::nvrtc::compile(include_str!($file), gpu.properties.capability)
        });
        #[cfg(all(not(with_nvcc), not(with_nvrtc)))]
        pub(super) static $name: Module =
            Module::compiled_on_demand(|_| Err(crate::components::not_built("nvcc")));
    };
}

module!(ELEMENTWISE, "../../cuda/elementwise.cu");
#[cfg(with_cublas)]
module!(MATMUL, "../../cuda/matmul.cu");
module!(ROWS, "../../cuda/rows.cu");
