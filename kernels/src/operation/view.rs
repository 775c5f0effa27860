//! Views: tensors whose memory an operation's body may use.

use std::cell::OnceCell;
use std::ops::Deref;

use super::scope::Scope;
use crate::dtype::{Element, with_element};
use crate::error::{ErrorKind, Result};
use crate::runtime::device::Device;
use crate::tensor::{Storage, Tensor};

/// A tensor that the operation reads. It has the shape and type of the [`Tensor`] that it derefs to.
pub struct Input<'scope> {
    scope: &'scope Scope,
    tensor: &'scope Tensor,
    /// A CPU scalar's copy on the GPU, if its address was asked for.
    uploaded: OnceCell<Box<Tensor>>,
}

/// A tensor that the operation may read and write.
pub struct Output<'scope> {
    scope: &'scope Scope,
    tensor: &'scope mut Tensor,
}

impl Tensor {
    #[inline]
    pub(super) fn is_host_scalar(&self) -> bool {
        self.shape.is_empty() && self.device() == Device::Cpu
    }
}

impl Scope {
    /// Makes a view for reading a tensor that is not one of the operation's arguments. The tensor
    /// must be on the operation's device, or be a CPU scalar.
    #[inline]
    pub fn input<'scope>(&'scope self, tensor: &'scope Tensor) -> Result<Input<'scope>> {
        if !tensor.is_host_scalar() {
            self.check_device(tensor)?;
        }
        Ok(Input { scope: self, tensor, uploaded: OnceCell::new() })
    }

    /// Makes a view for writing to a tensor, such as one from [`empty`](Self::empty). The tensor
    /// must be on the operation's device.
    #[inline]
    pub fn output<'scope>(&'scope self, tensor: &'scope mut Tensor) -> Result<Output<'scope>> {
        self.check_device(tensor).map(|()| Output { scope: self, tensor })
    }

    #[inline]
    fn check_device(&self, tensor: &Tensor) -> Result<()> {
        match tensor.device() == self.device() {
            true => Ok(()),
            false => Err(self.error(
                ErrorKind::DeviceMismatch,
                format_args!("it runs on {}, and cannot use {tensor:?}", self.device()),
            )),
        }
    }
}

impl<'scope> Input<'scope> {
    /// The elements, if the tensor is on the CPU and holds `T`.
    pub fn host<T: Element>(&self) -> Result<&'scope [T]> {
        self.tensor.host()
    }

    /// The value of a tensor on the CPU with no dimensions, which a kernel can take as a parameter.
    #[inline]
    pub fn scalar(&self) -> Option<f32> {
        let tensor = Some(self.tensor).filter(|tensor| tensor.is_host_scalar())?;
        with_element!(tensor.dtype, T => Some(tensor.host::<T>().ok()?[0].to_f32()))
    }

    /// The device address, for work that the operation queues on [`Scope::stream`].
    /// It is aligned to 256 bytes, and 0 for an empty tensor. A CPU scalar is copied over first.
    #[inline]
    pub fn address(&self) -> Result<u64> {
        let stream = self.scope.stream()?;
        match &self.uploaded.get().map_or(self.tensor, |uploaded| uploaded).storage {
            Storage::Gpu(buffer) => buffer.read_on(stream),
            Storage::Host(_) => {
                let uploaded = self.tensor.to(self.scope.device())?;
                self.uploaded.get_or_init(|| Box::new(uploaded));
                self.address()
            }
        }
    }

    /// The [`address`](Self::address) as a pointer for a typed launch, if the tensor holds `T`.
    #[inline]
    pub fn ptr<T: Element>(&self) -> Result<*const T> {
        self.tensor.check_element::<T>()?;
        self.address().map(|address| address as *const T)
    }
}

impl Output<'_> {
    /// The elements, if the tensor is on the CPU and holds `T`.
    pub fn host<T: Element>(&mut self) -> Result<&mut [T]> {
        self.tensor.host_mut()
    }

    /// The device address, for work that the operation queues on [`Scope::stream`].
    /// It is aligned to 256 bytes, and 0 for an empty tensor.
    #[inline]
    pub fn address(&mut self) -> Result<u64> {
        let stream = self.scope.stream()?;
        match &mut self.tensor.storage {
            Storage::Gpu(buffer) => buffer.write_on(stream),
            Storage::Host(_) => Err(self
                .scope
                .error(ErrorKind::DeviceMismatch, "an output on the cpu has no device address")),
        }
    }

    /// The [`address`](Self::address) as a pointer for a typed launch, if the tensor holds `T`.
    #[inline]
    pub fn mut_ptr<T: Element>(&mut self) -> Result<*mut T> {
        self.tensor.check_element::<T>()?;
        self.address().map(|address| address as *mut T)
    }
}

impl Deref for Input<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.tensor
    }
}

impl Deref for Output<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.tensor
    }
}
