//! This crate's kernels: compiled by nvcc during the build, or else by NVRTC on first use.

use crate::runtime::kernel::Module;

#[cfg(with_nvcc)]
mod compiled {
    #![allow(unreachable_pub, reason = "the file is generated")]
    #![cfg_attr(not(with_cublas), allow(dead_code, reason = "there are no products"))]
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

#[cfg(with_nvcc)]
pub(super) use compiled::signature;

/// Without nvcc nothing says what a kernel's parameters are, so they are taken as this crate declares them.
#[cfg(not(with_nvcc))]
macro_rules! signature {
    ($source:ident::$kernel:ident) => {
        (stringify!($kernel), std::marker::PhantomData)
    };
}
#[cfg(not(with_nvcc))]
pub(super) use signature;

/// The `TypedKernel` for `SOURCE::name`, or an array of them for `SOURCE::[first, second]`.
macro_rules! kernel {
    ($source:ident::$name:ident) => {
        $crate::runtime::typed_kernel::TypedKernel::builtin(
            &$crate::gpu::images::$source,
            $crate::gpu::images::signature!($source::$name),
        )
    };
    ($source:ident::[$($name:ident),*]) => {
        [$(kernel!($source::$name)),*]
    };
}
pub(super) use kernel;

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
