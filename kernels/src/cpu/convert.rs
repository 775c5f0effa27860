//! Conversions to and from `f32` that have no branches or calls, so that loops over them vectorise.

use half::{bf16, f16};

use crate::dtype::Element;

pub(super) trait Convert: Element {
    fn widen(self) -> f32;

    /// Rounds to the nearest, ties to even.
    fn narrow(value: f32) -> Self;
}

impl Convert for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

impl Convert for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
        Self::from_bits((if value.is_nan() { u32::MAX } else { rounded } >> 16) as u16)
    }
}

/// The difference between the two types' exponent biases, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
/// The smallest normal `f16`.
const NORMAL: f32 = 1.0 / 16384.0;

impl Convert for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let (sign, size) = (bits & 0x8000, bits & 0x7fff);
        let normal = (size << 13) + if size >= 0x7c00 { 2 * REBIAS } else { REBIAS };
        let subnormal = (size as i32 as f32 * (NORMAL / 1024.0)).to_bits();
        f32::from_bits(sign << 16 | if size < 0x400 { subnormal } else { normal })
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let (sign, size) = (value.to_bits() >> 16 & 0x8000, value.abs());
        let bits = size.to_bits();
        let normal =
            (bits.wrapping_sub(REBIAS).wrapping_add(0xfff + (bits >> 13 & 1)) >> 13).min(0x7c00);
        // An `f32` near 0.5 has the same spacing as the subnormal `f16` values. So adding 0.5
        // rounds correctly, and leaves the result in the low bits.
        let subnormal = (size + 0.5).to_bits() & 0x7ff;
        let number = if size < NORMAL { subnormal } else { normal };
        Self::from_bits((sign | if value.is_nan() { 0x7e00 } else { number }) as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares with the `half` crate on every value of `T`, and on the `f32` values at and beside
    /// each rounding boundary.
    fn agrees_with_half<T: Convert>(from_bits: fn(u16) -> T) {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        for value in (0..=u16::MAX).map(from_bits) {
            assert!(same(value.widen(), value.to_f32()), "{}", value.to_f32());
        }
        for bits in (0..=u32::MAX).step_by(1 << 12) {
            for value in [bits.wrapping_sub(1), bits, bits + 1].map(f32::from_bits) {
                assert!(same(T::narrow(value).to_f32(), T::from_f32(value).to_f32()), "{value}");
            }
        }
    }

    #[test]
    fn they_agree_with_the_half_crate() {
        agrees_with_half(f16::from_bits);
        agrees_with_half(bf16::from_bits);
    }
}
