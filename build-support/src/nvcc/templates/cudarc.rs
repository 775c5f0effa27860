/// A kernel of a cudarc module. `P` is the tuple of its parameters' types.
#[allow(dead_code)]
pub struct TypedFunction<P> {
    function: cudarc::driver::CudaFunction,
    parameters: ::core::marker::PhantomData<fn(P)>,
}

#[allow(dead_code)]
impl<P> TypedFunction<P> {
    /// Finds the kernel that `signature!(SOURCE::kernel)` names. `module` must hold that source.
    pub fn load(
        module: &::std::sync::Arc<cudarc::driver::CudaModule>,
        signature: (&str, ::core::marker::PhantomData<P>),
    ) -> ::core::result::Result<Self, cudarc::driver::DriverError> {
        let function = module.load_function(signature.0)?;
        Ok(Self { function, parameters: ::core::marker::PhantomData })
    }

    /// The kernel without its types, as for setting its attributes.
    pub fn function(&self) -> &cudarc::driver::CudaFunction {
        &self.function
    }

    /// Queues the kernel on `stream`, with a tuple of arguments.
    ///
    /// # Safety
    ///
    /// The kernel must stay within the memory that it is given, and each struct whose fields
    /// were not checked must have those that the kernel expects.
    pub unsafe fn launch(
        &self,
        stream: &cudarc::driver::CudaStream,
        config: cudarc::driver::LaunchConfig,
        mut arguments: impl Argument<Parameter = P>,
    ) -> ::core::result::Result<(), cudarc::driver::DriverError> {
        let mut launch = stream.launch_builder(&self.function);
        arguments.push(&mut launch);
        // SAFETY: the arguments have the kernel's types, and the caller vouches for the rest.
        unsafe { launch.launch(config) }.map(drop)
    }
}

/// What can be given to a kernel: a number, a slice or a view, an `Option` of one for a pointer that
/// may be null, a [`ByValue`], or a tuple of these.
pub trait Argument {
    /// The type of the parameter that it is for.
    type Parameter;

    /// Adds it to a launch.
    fn push<'a>(&'a mut self, launch: &mut cudarc::driver::LaunchArgs<'a>);
}

/// A struct, or another type that Rust does not have built in, as a kernel's argument.
#[allow(dead_code)]
pub struct ByValue<T>(pub T);

const _: () = {
    use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DeviceRepr, LaunchArgs, PushKernelArg};

    impl<T: DeviceRepr> Argument for ByValue<T> {
        type Parameter = T;

        fn push<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
            launch.arg(&self.0);
        }
    }

    /// Only pointers can be null.
    pub trait Pointer {}
    impl<T> Pointer for *const T {}
    impl<T> Pointer for *mut T {}

    impl<A: Argument<Parameter: Pointer>> Argument for Option<A> {
        type Parameter = A::Parameter;

        fn push<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
            match self {
                Some(argument) => argument.push(launch),
                None => drop(launch.arg(&0u64)),
            }
        }
    }

    macro_rules! numbers {
        ($($number:ty),*) => {$(
            impl Argument for $number {
                type Parameter = Self;

                fn push<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
                    launch.arg(&*self);
                }
            }
        )*};
    }
    numbers!(bool, i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64);

    macro_rules! memory {
        ($($memory:ty => $pointer:ty, &$($access:ident)?;)*) => {$(
            impl<T> Argument for $memory {
                type Parameter = $pointer;

                fn push<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
                    launch.arg(&$($access)? **self);
                }
            }
        )*};
    }
    memory! {
        &CudaSlice<T> => *const T, &;
        &CudaView<'_, T> => *const T, &;
        &mut CudaSlice<T> => *mut T, &mut;
        &mut CudaViewMut<'_, T> => *mut T, &mut;
    }

    macro_rules! tuples {
        ($($first:ident $($rest:ident)*)?) => {
            impl<$($first: Argument, $($rest: Argument),*)?> Argument for ($($first, $($rest),*)?) {
                type Parameter = ($($first::Parameter, $($rest::Parameter),*)?);

                #[allow(non_snake_case, unused_variables)]
                fn push<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
                    let ($($first, $($rest),*)?) = self;
                    $($first.push(launch); $($rest.push(launch);)*)?
                }
            }
            $(tuples!($($rest)*);)?
        };
    }
    tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A1 B1 C1 D1 E1 F1);
};
