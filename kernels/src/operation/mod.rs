//! The wrapper that every operation runs in: the `operation!` macro, its scope and its views.

pub(crate) mod argument;
pub(crate) mod common_device;
pub(crate) mod scope;
pub(crate) mod transfer;
pub(crate) mod view;

/// Declares an operation: a function whose body runs with its arguments' device current.
///
/// All tensors must be on one device, or the call fails with an error that names the operation, the
/// arguments and their devices. The exception is an input on the CPU with no dimensions, which may
/// join the others from any position.
///
/// In the body, the name in brackets is the [`Scope`](crate::Scope), and each argument has become
/// its [view](crate::Argument): `&Tensor` an [`Input`](crate::Input), `&mut Tensor` an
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
///             // Here `scope.launch_typed` would get `x.ptr()?` and `y.mut_ptr()?`.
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
