//! What an operation can take, and what each argument becomes in its body.

use super::common_device::CommonDevice;
use super::scope::Scope;
use super::view::{Input, Output};
use crate::dtype::DType;
use crate::error::Result;
use crate::runtime::device::Device;
use crate::tensor::Tensor;

/// A parameter type for [`operation!`](crate::operation!).
///
/// | parameter | in the body | counts for the device |
/// |---|---|---|
/// | `&Tensor` | [`Input`] | yes, unless it is on the CPU and has no dimensions |
/// | `&mut Tensor` | [`Output`] | yes |
/// | `Option<A>`, `Vec<A>`, `&[&Tensor]`, `&[Tensor]`, `&mut [Tensor]` | an `Option` or `Vec` of views | each element |
/// | [`Device`] | itself | yes |
/// | numbers, `bool`, [`DType`], `&[usize]` | itself | no |
/// | [`Unchecked<T>`] | the `T` | no |
///
/// Only the macro calls this trait's methods, and they are not part of the public interface.
pub trait Argument<'scope> {
    /// What the body gets.
    type View;

    #[doc(hidden)]
    fn declare(&self, common: &mut CommonDevice, name: &'static str, index: Option<usize>);

    #[doc(hidden)]
    fn view(self, scope: &'scope Scope) -> Result<Self::View>;
}

/// Passes a value to an operation without checking its device. A copy between devices takes its
/// source in this way.
///
/// A tensor inside it reaches the body as a plain `Tensor`, which gives no access to its memory.
#[derive(Clone, Copy, Debug)]
pub struct Unchecked<T>(pub T);

impl<T> Argument<'_> for Unchecked<T> {
    type View = T;

    fn declare(&self, _: &mut CommonDevice, _: &'static str, _: Option<usize>) {}

    fn view(self, _: &Scope) -> Result<T> {
        Ok(self.0)
    }
}

impl<'scope, 'tensor: 'scope> Argument<'scope> for &'tensor Tensor {
    type View = Input<'scope>;

    #[inline]
    fn declare(&self, common: &mut CommonDevice, name: &'static str, index: Option<usize>) {
        if !self.is_host_scalar() {
            common.require(name, index, self.device());
        }
    }

    #[inline]
    fn view(self, scope: &'scope Scope) -> Result<Input<'scope>> {
        scope.input(self)
    }
}

impl<'scope, 'tensor: 'scope> Argument<'scope> for &'tensor mut Tensor {
    type View = Output<'scope>;

    #[inline]
    fn declare(&self, common: &mut CommonDevice, name: &'static str, index: Option<usize>) {
        common.require(name, index, self.device());
    }

    #[inline]
    fn view(self, scope: &'scope Scope) -> Result<Output<'scope>> {
        scope.output(self)
    }
}

impl Argument<'_> for Device {
    type View = Self;

    fn declare(&self, common: &mut CommonDevice, name: &'static str, index: Option<usize>) {
        common.require(name, index, *self);
    }

    fn view(self, _: &Scope) -> Result<Self> {
        Ok(self)
    }
}

impl<'scope, A: Argument<'scope>> Argument<'scope> for Option<A> {
    type View = Option<A::View>;

    #[inline]
    fn declare(&self, common: &mut CommonDevice, name: &'static str, index: Option<usize>) {
        self.iter().for_each(|argument| argument.declare(common, name, index));
    }

    #[inline]
    fn view(self, scope: &'scope Scope) -> Result<Self::View> {
        self.map(|argument| argument.view(scope)).transpose()
    }
}

impl<'scope, A: Argument<'scope>> Argument<'scope> for Vec<A> {
    type View = Vec<A::View>;

    fn declare(&self, common: &mut CommonDevice, name: &'static str, _: Option<usize>) {
        self.iter()
            .enumerate()
            .for_each(|(index, argument)| argument.declare(common, name, Some(index)));
    }

    fn view(self, scope: &'scope Scope) -> Result<Self::View> {
        self.into_iter().map(|argument| argument.view(scope)).collect()
    }
}

macro_rules! lists_of_inputs {
    ($($element:ty),*) => {$(
        impl<'scope, 'list: 'scope> Argument<'scope> for &'list [$element] {
            type View = Vec<Input<'scope>>;

            fn declare(&self, common: &mut CommonDevice, name: &'static str, _: Option<usize>) {
                self.iter().enumerate().for_each(|(index, tensor)| <&Tensor>::declare(&&*tensor, common, name, Some(index)));
            }

            fn view(self, scope: &'scope Scope) -> Result<Self::View> {
                self.iter().map(|tensor| scope.input(tensor)).collect()
            }
        }
    )*};
}
lists_of_inputs!(Tensor, &Tensor);

impl<'scope, 'list: 'scope> Argument<'scope> for &'list mut [Tensor] {
    type View = Vec<Output<'scope>>;

    fn declare(&self, common: &mut CommonDevice, name: &'static str, _: Option<usize>) {
        self.iter()
            .enumerate()
            .for_each(|(index, tensor)| common.require(name, Some(index), tensor.device()));
    }

    fn view(self, scope: &'scope Scope) -> Result<Self::View> {
        self.iter_mut().map(|tensor| scope.output(tensor)).collect()
    }
}

/// Implements [`Argument`] for types that have no device and reach the body unchanged.
macro_rules! plain_arguments {
    ($($type:ty),*) => {$(
        impl Argument<'_> for $type {
            type View = Self;

            #[inline]
            fn declare(&self, _: &mut CommonDevice, _: &'static str, _: Option<usize>) {}

            #[inline]
            fn view(self, _: &Scope) -> Result<Self> {
                Ok(self)
            }
        }
    )*};
}
pub(crate) use plain_arguments;

plain_arguments!(bool, f32, f64, i32, i64, u32, u64, usize, DType, &[usize]);
