//! `Scope`, through which an operation's body allocates tensors and launches kernels.

use std::ffi::CStr;
use std::fmt::Display;

use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::device::{Device, Gpu};
use crate::runtime::driver::Launch;
use crate::runtime::guard::{DeviceGuard, current_stream};
use crate::runtime::host::HostBuffer;
use crate::runtime::kernel::{Kernel, Param};
use crate::runtime::memory::Buffer;
use crate::runtime::stream::Stream;
use crate::runtime::typed_kernel::{Parameters, TypedKernel};
use crate::tensor::{Storage, Tensor, checked_len};

/// The device and stream of a running [`operation!`](crate::operation!).
///
/// The device is current when the body starts. If the body then takes a [`Guard`](crate::Guard),
/// the scope's methods still use the scope's own device and stream.
pub struct Scope {
    name: &'static CStr,
    gpu: Option<(Stream, DeviceGuard)>,
}

impl Scope {
    #[inline]
    pub(super) fn enter(name: &'static CStr, device: Device) -> Result<Self> {
        let gpu = match device {
            Device::Cpu => None,
            Device::Cuda(index) => {
                let gpu = Gpu::get(index)?;
                Some((current_stream(gpu), DeviceGuard::enter(gpu)?))
            }
        };
        let scope = Self { name, gpu };
        // The tracepoint's arguments are evaluated only while a tracer is attached.
        probe::probe_lazy!(rigup, enter, name.as_ptr(), scope.device_number());
        #[cfg(with_nvtx)]
        // SAFETY: the name is a C string. Until a profiler attaches, this tests one pointer.
        let _ = unsafe { rigup_nvtx_sys::load::nvtxRangePushA(name.as_ptr()) };
        Ok(scope)
    }

    /// The device as the tracepoints report it: the GPU's index, or -1 for the CPU.
    fn device_number(&self) -> isize {
        self.gpu.as_ref().map_or(-1, |gpu| gpu.0.device() as isize)
    }

    /// The device that the arguments share.
    #[inline]
    pub fn device(&self) -> Device {
        self.gpu.as_ref().map_or(Device::Cpu, |gpu| Device::Cuda(gpu.0.device()))
    }

    /// The stream on which the operation must queue its work. It is an error on the CPU.
    #[inline]
    pub fn stream(&self) -> Result<Stream> {
        match &self.gpu {
            Some(gpu) => Ok(gpu.0),
            None => Err(self.error(
                ErrorKind::DeviceMismatch,
                "this needs a GPU, and the arguments are on the cpu; use `Tensor::to_gpu`",
            )),
        }
    }

    /// A new tensor on the operation's device, for the body to fill. Its elements are arbitrary.
    #[inline]
    pub fn empty(&self, shape: &[usize], dtype: DType) -> Result<Tensor> {
        let Some((stream, _)) = &self.gpu else {
            return Tensor::on_host(shape, dtype, HostBuffer::allocate);
        };
        let len = checked_len(shape, dtype)?;
        Ok(Tensor {
            shape: shape.into(),
            len,
            dtype,
            storage: Storage::Gpu(Buffer::allocate(len * dtype.size(), *stream)?),
        })
    }

    /// Queues a kernel on the operation's stream.
    ///
    /// # Safety
    ///
    /// The module's image must be complete and valid, and `params` must have the kernel's parameter
    /// types. The kernel must access only the memory of this operation's views, and write only to
    /// its outputs.
    #[inline]
    pub unsafe fn launch(&self, kernel: &Kernel, launch: Launch, params: &[Param]) -> Result<()> {
        // SAFETY: the caller vouches for the image and the arguments.
        unsafe { kernel.launch(self.stream()?, launch, params) }
    }

    /// Queues a kernel on the operation's stream, with a tuple of arguments that the compiler checks.
    /// Pointers come from [`Input::ptr`](crate::Input::ptr) and [`Output::mut_ptr`](crate::Output::mut_ptr).
    ///
    /// # Safety
    ///
    /// The module's image must be that of the source which the kernel's signature names. The kernel
    /// must access only the memory of this operation's views, and write only to its outputs.
    #[inline]
    pub unsafe fn launch_typed<P: Parameters>(
        &self,
        kernel: &TypedKernel<P>,
        launch: Launch,
        arguments: P,
    ) -> Result<()> {
        // SAFETY: the signature gives the arguments their types, and the caller vouches for the rest.
        unsafe { self.launch(&kernel.kernel, launch, arguments.params().as_ref()) }
    }

    /// An error whose message begins with the operation's name.
    #[cold]
    pub fn error(&self, kind: ErrorKind, message: impl Display) -> Error {
        kind.because(format!("{}: {message}", self.name.to_string_lossy()))
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        #[cfg(with_nvtx)]
        // SAFETY: this closes the range that `enter` opened on this thread.
        let _ = unsafe { rigup_nvtx_sys::load::nvtxRangePop() };
        probe::probe_lazy!(rigup, exit, self.name.as_ptr(), self.device_number());
    }
}
