//! Kernels whose arguments the compiler checks.

use std::marker::PhantomData;

use super::kernel::{Kernel, Module, Param};

/// A [`Kernel`] whose parameters have the types in the tuple `P`.
///
/// The build script asks for signatures with `rigup::Kernels::signatures`, and the crate passes one
/// here. If `P` is not what the CUDA source declares, the crate does not compile.
///
/// ```ignore
/// static MODULE: Module = Module::new(kernels::SCALE);
/// static SCALE: TypedKernel<(*mut f32, u64, f32)> =
///     TypedKernel::new(&MODULE, kernels::signature!(SCALE::scale));
/// ```
///
/// [`Scope::launch_typed`](crate::Scope::launch_typed) launches it.
pub struct TypedKernel<P> {
    pub(crate) kernel: Kernel,
    parameters: PhantomData<fn(P)>,
}

impl<P: Parameters> TypedKernel<P> {
    /// The function of `module` that `signature` names. Nothing is loaded yet.
    pub const fn new(module: &'static Module, signature: (&'static str, PhantomData<P>)) -> Self {
        Self::wrap(Kernel::named(module, signature.0.as_bytes()))
    }

    /// Declares one of this crate's own kernels, all of which call `wait_for_earlier_work`.
    pub(crate) const fn builtin(
        module: &'static Module,
        signature: (&'static str, PhantomData<P>),
    ) -> Self {
        Self::wrap(Kernel::builtin(module, signature.0))
    }

    const fn wrap(kernel: Kernel) -> Self {
        Self { kernel, parameters: PhantomData }
    }
}

/// A tuple of up to 32 arguments for a [`TypedKernel`], each of which is `Copy`.
pub trait Parameters: sealed::Sealed {}

pub(crate) mod sealed {
    pub trait Sealed {
        /// The address of each element.
        fn params(&self) -> impl AsRef<[super::Param<'_>]>;
    }
}

macro_rules! tuples {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first: Copy, $($rest: Copy),*)?> Parameters for ($($first, $($rest),*)?) {}

        impl<$($first: Copy, $($rest: Copy),*)?> sealed::Sealed for ($($first, $($rest),*)?) {
            #[inline]
            #[allow(non_snake_case, reason = "each element has its type's name")]
            fn params(&self) -> impl AsRef<[Param<'_>]> {
                let ($($first, $($rest),*)?) = self;
                let params: [Param; _] = [$($first.into(), $($rest.into()),*)?];
                params
            }
        }
        $(tuples!($($rest)*);)?
    };
}
tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A1 B1 C1 D1 E1 F1);
