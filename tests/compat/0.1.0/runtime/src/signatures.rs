//! The signature of every public item of `rigup-kernels` and `rigup-plan`. This module only has to
//! compile.
#![allow(dead_code, reason = "compiling is the test")]
#![allow(clippy::type_complexity, reason = "each signature is written in full")]

use std::ffi::c_void;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use rigup_kernels::cudarc::driver::{CudaSlice, CudaStream};
use rigup_kernels::ops::{self, Transpose};
use rigup_kernels::sparse::{self, Compressed};
use rigup_kernels::{
    Argument, Backend, Component, DType, Device, Element, Error, ErrorKind, Event, Guard, Input,
    Kernel, Launch, Module, Output, Param, Priority, Result, Scope, Stream, Tensor, Unchecked,
    bf16, f16,
};
use rigup_plan::{Entry, load};

thread_safe! {
    Backend: [Copy, Debug, Eq, Hash, Display];
    Component: [Debug];
    Compressed: [Debug];
    DType: [Copy, Debug, Eq, Hash, Display];
    Device: [Copy, Debug, Eq, Hash, Display];
    Error: [Clone, Eq, std::error::Error];
    ErrorKind: [Copy, Debug, Eq];
    Event: [Debug];
    Kernel: [];
    Launch: [Copy, Debug];
    Module: [];
    Priority: [Copy, Debug, Eq];
    Stream: [Copy, Debug, Eq];
    Tensor: [Debug];
    Transpose: [Copy, Debug, Eq, Hash];
    Unchecked<u8>: [Copy, Debug];
    f32: [Element];
    f16: [Element];
    bf16: [Element];

    Entry: [Debug];
    load::Error: [Clone, Eq, std::error::Error];
    load::ErrorKind: [Copy, Debug, Eq];
}

implements! {
    Guard: [UnwindSafe, RefUnwindSafe];
    Scope: [UnwindSafe, RefUnwindSafe];
    Input<'static>: [UnwindSafe, Deref<Target = Tensor>];
    Output<'static>: [RefUnwindSafe, Deref<Target = Tensor>];
    Param<'static>: [UnwindSafe, RefUnwindSafe, Copy, From<&'static u64>, From<&'static f32>];
}

/// Asserts what each type of parameter becomes in the body of an operation.
macro_rules! views {
    ($($parameter:ty => $view:ty;)*) => {
        implements! { $($parameter: [Argument<'static, View = $view>];)* }
    };
}

views! {
    &'static Tensor => Input<'static>;
    &'static mut Tensor => Output<'static>;
    Option<&'static Tensor> => Option<Input<'static>>;
    Vec<&'static mut Tensor> => Vec<Output<'static>>;
    &'static [Tensor] => Vec<Input<'static>>;
    &'static [&'static Tensor] => Vec<Input<'static>>;
    &'static mut [Tensor] => Vec<Output<'static>>;
    &'static Compressed => &'static Compressed;
    Unchecked<String> => String;
    Device => Device;
    DType => DType;
    Transpose => Transpose;
    &'static [usize] => &'static [usize];
    bool => bool;
    f32 => f32;
    f64 => f64;
    i32 => i32;
    i64 => i64;
    u32 => u32;
    u64 => u64;
    usize => usize;
}

has_type! {
    rigup_kernels::components => fn() -> &'static [Component];
    rigup_kernels::current_device => fn() -> usize;
    rigup_kernels::device_count => fn() -> usize;
    rigup_kernels::release_memory => fn() -> Result<()>;

    ops::copy => fn(&Tensor, &mut Tensor) -> Result<()>;
    ops::add => fn(&Tensor, &Tensor) -> Result<Tensor>;
    ops::mul => fn(&Tensor, &Tensor) -> Result<Tensor>;
    ops::gelu => fn(&Tensor) -> Result<Tensor>;
    ops::sum => fn(&Tensor) -> Result<Tensor>;
    ops::softmax => fn(&Tensor) -> Result<Tensor>;
    ops::matmul => fn(&Tensor, &Tensor) -> Result<Tensor>;
    ops::matmul_with => fn(&Tensor, &Tensor, Transpose) -> Result<Tensor>;
    ops::layer_norm => fn(&Tensor, Option<&Tensor>, Option<&Tensor>, f32) -> Result<Tensor>;
    ops::rms_norm => fn(&Tensor, Option<&Tensor>, f32) -> Result<Tensor>;

    sparse::prune => fn(&Tensor) -> Result<Tensor>;
    sparse::check => fn(&Tensor) -> Result<bool>;
    sparse::compress => fn(&Tensor) -> Result<Compressed>;
    sparse::matmul => fn(&Compressed, &Tensor) -> Result<Tensor>;
    sparse::matmul_transposed => fn(&Compressed, &Tensor) -> Result<Tensor>;
    Compressed::shape => fn(&Compressed) -> [usize; 2];
    Compressed::dtype => fn(&Compressed) -> DType;
    Compressed::device => fn(&Compressed) -> Device;

    Backend::load => fn(Backend) -> Result<()>;
    Backend::current => fn() -> Backend;
    Backend::set_default => fn(Backend) -> Result<()>;

    Component::name => fn(&Component) -> &'static str;
    Component::version => fn(&Component) -> Option<&'static str>;
    Component::origin => fn(&Component) -> Option<&'static str>;
    Component::missing => fn(&Component) -> Option<&'static str>;

    Device::Cuda => fn(usize) -> Device;
    Error::kind => fn(&Error) -> ErrorKind;
    Event::synchronize => fn(&Event) -> Result<()>;

    Guard::device => fn(usize) -> Result<Guard>;
    Guard::stream => fn(Stream) -> Result<Guard>;
    Guard::streams => fn(&[Stream]) -> Guard;

    Scope::launch => unsafe fn(&Scope, &Kernel, Launch, &[Param]) -> Result<()>;
    Scope::device => fn(&Scope) -> Device;
    Scope::stream => fn(&Scope) -> Result<Stream>;
    Scope::empty => fn(&Scope, &[usize], DType) -> Result<Tensor>;
    Scope::input => for<'a> fn(&'a Scope, &'a Tensor) -> Result<Input<'a>>;
    Scope::output => for<'a> fn(&'a Scope, &'a mut Tensor) -> Result<Output<'a>>;

    Stream::from_pool => fn(usize, Priority) -> Result<Stream>;
    Stream::current => fn(usize) -> Result<Stream>;
    Stream::device => fn(Stream) -> usize;
    Stream::raw => fn(Stream) -> *mut c_void;
    Stream::synchronize => fn(Stream) -> Result<()>;
    Stream::record => fn(Stream) -> Result<Event>;
    Stream::wait => fn(Stream, &Event) -> Result<()>;

    Tensor::zeros => fn(&[usize], DType, Device) -> Result<Tensor>;
    Tensor::shape => fn(&Tensor) -> &[usize];
    Tensor::len => fn(&Tensor) -> usize;
    Tensor::is_empty => fn(&Tensor) -> bool;
    Tensor::dtype => fn(&Tensor) -> DType;
    Tensor::device => fn(&Tensor) -> Device;
    Tensor::reshape => fn(Tensor, &[usize]) -> Result<Tensor>;
    Tensor::to => fn(&Tensor, Device) -> Result<Tensor>;
    Tensor::to_gpu => fn(&Tensor) -> Result<Tensor>;

    rigup_plan::libraries => fn() -> &'static [Entry];
    Entry::name => fn(&Entry) -> &'static str;
    Entry::version => fn(&Entry) -> Option<&'static str>;
    Entry::origin => fn(&Entry) -> Option<&'static str>;
    Entry::root => fn(&Entry) -> Option<&'static str>;
    Entry::missing => fn(&Entry) -> Option<&'static str>;
    load::Error::kind => fn(&load::Error) -> load::ErrorKind;
}

const _: [Priority; 2] = [Priority::Normal, Priority::High];
const _: [ErrorKind; 9] = [
    ErrorKind::Shape,
    ErrorKind::DType,
    ErrorKind::Value,
    ErrorKind::DeviceMismatch,
    ErrorKind::NoSuchDevice,
    ErrorKind::Unavailable,
    ErrorKind::OutOfMemory,
    ErrorKind::NotSparse,
    ErrorKind::Library,
];
const _: [load::ErrorKind; 4] = [
    load::ErrorKind::NotBuilt,
    load::ErrorKind::Library,
    load::ErrorKind::Version,
    load::ErrorKind::Symbol,
];
const _: Result<(), u8> = std::result::Result::Err(0);

// These functions are `const`.
static IMAGE: Module = Module::new(&[]);
static PTX: Module = Module::from_ptx("");
static KERNEL: Kernel = Kernel::new(&PTX, c"name");
const _: Launch = Launch::new([1u32; 3], [1u32; 3]).shared_bytes(0u32);
const _: usize = DType::F16.size();

/// `Transpose` may be matched with no wildcard.
fn swaps_any(transpose: Transpose) -> bool {
    match transpose {
        Transpose::Neither => false,
        Transpose::A | Transpose::B | Transpose::Both => true,
    }
}

/// `T` is known only by its bound, so no function can ask more of it.
fn elements<T: Element>(value: T, slice: CudaSlice<T>, stream: &Arc<CudaStream>) -> Result<()> {
    fn is_plain<T: Copy + Send + Sync + 'static>(_: T) {}
    is_plain(value);
    let _: (DType, T, f32) = (T::DTYPE, T::from_f32(0.0), value.to_f32());
    let _: Tensor = Tensor::scalar::<T>(value);
    let _: Vec<T> = Tensor::new::<T>(&[value], &[1])?.to_vec::<T>()?;
    let _: CudaSlice<T> = Tensor::from_cudarc::<T>(slice, &[1])?.into_cudarc::<T>(stream)?;
    Ok(())
}

/// The elements of an input outlive the view that gave them.
fn views<'scope, T: Element>(input: Input<'scope>, mut output: Output) -> Result<&'scope [T]> {
    let _: (Option<f32>, u64, u64) = (input.scalar(), input.address()?, output.address()?);
    let _: &mut [T] = output.host::<T>()?;
    input.host::<T>()
}

fn generic_parameters<T>(
    scope: &Scope,
    text: impl Into<String>,
    shown: impl Display,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let _: Vec<Backend> = Backend::all().collect();
    let _: [Error; 2] = [ErrorKind::Value.because(text), scope.error(ErrorKind::Value, shown)];
    Backend::Rust.run(work)
}

/// The closure's error type is inferred only while `Error` converts from no other type.
fn question_mark_in_a_closure() -> Result<()> {
    let release = || {
        rigup_kernels::release_memory()?;
        Ok(())
    };
    release()?;
    Ok(())
}
