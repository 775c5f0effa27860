//! Compile-time assertions, which several crates of this folder include as a module.

/// Asserts that each type implements the traits, besides `Unpin`.
macro_rules! implements {
    ($($type:ty: [$($bound:path),*];)*) => {$(
        const _: () = {
            const fn check<T: Unpin $(+ $bound)*>() {}
            check::<$type>();
        };
    )*};
}

/// Like `implements!`, for types that also have every other auto trait.
macro_rules! thread_safe {
    ($($type:ty: [$($bound:path),*];)*) => {
        implements! {$(
            $type: [Send, Sync, std::panic::UnwindSafe, std::panic::RefUnwindSafe $(, $bound)*];
        )*}
    };
}

/// Asserts that each function or constant can be used with this type.
macro_rules! has_type {
    ($($item:path => $type:ty;)*) => {$(
        const _: $type = $item;
    )*};
}
