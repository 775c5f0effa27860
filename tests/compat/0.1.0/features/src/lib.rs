//! Cargo resolves this crate, which names every feature. It is never compiled.
