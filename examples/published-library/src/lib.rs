//! The norm of a clamped vector, on a GPU where there is one.

#[cfg(feature = "cuda")]
pub mod gpu;

/// The least and the greatest value that an element keeps.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Range {
    pub low: f32,
    pub high: f32,
}

/// Where a result was computed.
#[derive(Debug)]
pub enum Place {
    Gpu,
    /// This holds the reason why the GPU was not used.
    Cpu(String),
}

/// Clamps each of `values` to `range`, and returns the Euclidean norm of the result.
pub fn clamped_norm(values: &[f32], range: Range) -> (f32, Place) {
    #[cfg(feature = "cuda")]
    let reason = match gpu::clamped_norm(values, range) {
        Ok(norm) => return (norm, Place::Gpu),
        Err(error) => error.to_string(),
    };
    #[cfg(not(feature = "cuda"))]
    let reason = "the feature `cuda` is off".to_owned();

    let squares = values.iter().map(|x| f64::from(x.max(range.low).min(range.high)).powi(2));
    (squares.sum::<f64>().sqrt() as f32, Place::Cpu(reason))
}
