//! The device rule, and the wrapper that applies it.

use std::ffi::CStr;

use crate::{Device, ErrorKind, Result, Scope};

/// Declares an operation: a function whose body runs with its arguments' device current.
///
/// All tensors must be on one device, or the call fails with an error that names the operation, the
/// arguments and their devices. The exception is an input on the CPU with no dimensions, which may
/// join the others from any position.
///
/// In the body, the name in brackets is the [`Scope`], and each argument has become its
/// [view](crate::Argument): `&Tensor` an [`Input`](crate::Input), `&mut Tensor` an
/// [`Output`](crate::Output), and the same inside options and lists. Only views give addresses, so
/// the body cannot reach device memory that was not checked. The body also runs inside an NVTX range
/// and between the USDT tracepoints `rigup:enter` and `rigup:exit`.
///
/// ```
/// use rigup_kernels::{Device, Result, Tensor, operation};
///
/// operation! {
///     /// Adds `step` times `x` to `y`.
///     pub fn axpy[scope](step: f32, x: &Tensor, y: &mut Tensor) -> Result<()> {
///         match scope.device() {
///             Device::Cpu => {
///                 let pairs = y.host::<f32>()?.iter_mut().zip(x.host::<f32>()?);
///                 pairs.for_each(|(y, x)| *y += step * x);
///                 Ok(())
///             }
///             // Here `scope.launch` would get `x.address()?` and `y.address()?`.
///             _ => Err(scope.error(rigup_kernels::ErrorKind::Unavailable, "there is no GPU kernel")),
///         }
///     }
/// }
///
/// let mut y = Tensor::new(&[1.0f32, 1.0], &[2])?;
/// axpy(2.0, &Tensor::new(&[3.0f32, 4.0], &[2])?, &mut y)?;
/// assert_eq!(y.to_vec::<f32>()?, [7.0, 9.0]);
/// # Ok::<(), rigup_kernels::Error>(())
/// ```
///
/// A view cannot outlive the operation:
///
/// ```compile_fail
/// use rigup_kernels::{Input, Result, Tensor, operation};
///
/// operation! {
///     fn leak[scope](x: &Tensor) -> Result<Input<'_>> { Ok(x) }
/// }
/// ```
#[macro_export]
macro_rules! operation {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident[$scope:ident]($($argument:ident: $type:ty),* $(,)?) -> $result:ty $body:block
    )*) => {$(
        $(#[$attribute])*
        $visibility fn $name($($argument: $type),*) -> $result {
            let mut common = $crate::CommonDevice::new(const {
                match ::core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                    Ok(name) => name,
                    Err(_) => c"",
                }
            });
            $($crate::Argument::declare(&$argument, &mut common, stringify!($argument), None);)*
            let $scope = &common.enter()?;
            $(
                #[allow(unused_mut)]
                let mut $argument = $crate::Argument::view($argument, $scope)?;
            )*
            $body
        }
    )*};
}

/// An argument, or an element of a list, with its device.
#[derive(Clone, Copy)]
struct ArgumentDevice {
    name: &'static str,
    index: Option<usize>,
    device: Device,
}

impl std::fmt::Display for ArgumentDevice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let index = self.index.map(|index| format!("[{index}]")).unwrap_or_default();
        write!(f, "`{}{index}` is on {}", self.name, self.device)
    }
}

/// Finds the device that an operation's arguments share. It serves [`operation!`] alone.
pub struct CommonDevice {
    operation: &'static CStr,
    first: Option<ArgumentDevice>,
    /// The arguments that disagree with the first.
    others: Vec<ArgumentDevice>,
}

impl CommonDevice {
    /// `operation` is its name.
    #[inline]
    pub fn new(operation: &'static CStr) -> Self {
        Self { operation, first: None, others: Vec::new() }
    }

    #[inline]
    pub(super) fn require(&mut self, name: &'static str, index: Option<usize>, device: Device) {
        let argument = ArgumentDevice { name, index, device };
        if self.first.get_or_insert(argument).device != device {
            self.others.push(argument);
        }
    }

    /// Takes the guard, if the arguments agree. With only CPU scalars, or none, the device is the CPU.
    #[inline]
    pub fn enter(&mut self) -> Result<Scope> {
        match self.first {
            Some(first) if !self.others.is_empty() => Err(self.mismatch(first)),
            first => Scope::enter(self.operation, first.map_or(Device::Cpu, |first| first.device)),
        }
    }

    #[cold]
    fn mismatch(&self, first: ArgumentDevice) -> crate::Error {
        const MAX_LISTED: usize = 8;
        let others: Vec<String> =
            self.others.iter().take(MAX_LISTED).map(ArgumentDevice::to_string).collect();
        let operation = self.operation.to_string_lossy();
        ErrorKind::DeviceMismatch.because(format!(
            "{operation}: {first}, but {}; copy them to one device with `Tensor::to`",
            others.join(", and ")
        ))
    }
}
