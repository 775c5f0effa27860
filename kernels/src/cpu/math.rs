//! Functions without branches or calls, so that loops over them vectorise.

use pulp::Simd;

/// `a * b + c`, in one instruction on the processors that have vectors.
#[inline(always)]
pub(super) fn fma<S: Simd>(a: f32, b: f32, c: f32) -> f32 {
    if S::IS_SCALAR { a * b + c } else { a.mul_add(b, c) }
}

/// Combines `term(x)` over `values` lane by lane, and returns the lanes and the values left over.
/// The compiler does not keep a reduction in vector registers by itself.
#[inline(always)]
fn fold<S: Simd, T: Copy>(
    values: &[T],
    identity: S::f32s,
    term: impl Fn(T) -> f32,
    combine: impl Fn(S::f32s, S::f32s) -> S::f32s,
) -> (S::f32s, &[T]) {
    let width = size_of::<S::f32s>() / size_of::<f32>();
    // Four independent accumulators hide the latency of an addition.
    let (mut chains, mut rest) = ([identity; 4], values);
    while let Some((step, after)) = rest.split_at_checked(4 * width) {
        for (index, chain) in chains.iter_mut().enumerate() {
            *chain = combine(*chain, vector::<S, T>(&step[index * width..][..width], &term));
        }
        rest = after;
    }
    let mut lanes = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
    while let Some((step, after)) = rest.split_at_checked(width) {
        (lanes, rest) = (combine(lanes, vector::<S, T>(step, &term)), after);
    }
    (lanes, rest)
}

#[inline(always)]
fn vector<S: Simd, T: Copy>(values: &[T], term: &impl Fn(T) -> f32) -> S::f32s {
    let mut vector = [bytemuck::Zeroable::zeroed()];
    for (lane, &value) in bytemuck::cast_slice_mut(&mut vector).iter_mut().zip(values) {
        *lane = term(value);
    }
    vector[0]
}

#[inline(always)]
pub(super) fn max<S: Simd, T: Copy>(simd: S, values: &[T], term: impl Fn(T) -> f32) -> f32 {
    let lowest = simd.splat_f32s(f32::NEG_INFINITY);
    let (lanes, rest) = fold::<S, T>(
        values,
        lowest,
        &term,
        #[inline(always)]
        |a, b| simd.max_f32s(a, b),
    );
    rest.iter().fold(simd.reduce_max_f32s(lanes), |largest, &value| largest.max(term(value)))
}

/// Sums `term(x)` over `values`. Each block is summed in SIMD lanes and the blocks are added in
/// `f64`, which keeps rounding errors small.
#[inline(always)]
pub(super) fn sum<S: Simd, T: Copy>(simd: S, values: &[T], term: impl Fn(T) -> f32 + Copy) -> f32 {
    let mut total = 0.0;
    for block in values.chunks(if S::IS_SCALAR { 1 << 10 } else { 1 << 13 }) {
        let (lanes, rest) = fold::<S, T>(
            block,
            simd.splat_f32s(0.0),
            term,
            #[inline(always)]
            |a, b| simd.add_f32s(a, b),
        );
        total += f64::from(
            rest.iter().fold(simd.reduce_sum_f32s(lanes), |sum, &value| sum + term(value)),
        );
    }
    total as f32
}

/// The polynomial with these coefficients, the highest power's first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut value = coefficients[0];
    for &coefficient in &coefficients[1..] {
        value = fma::<S>(value, x, coefficient);
    }
    value
}

/// Adding this constant, 1.5 × 2²³ plus the exponent bias, rounds an `f32` to an integer. The low
/// bits of the sum then hold that integer as a biased exponent.
const ROUND: f32 = 12_582_912.0 + 127.0;

/// Returns 2ⁿ, where `shifted` is `n + ROUND`. The result is 0 if `n` is -127.
#[inline(always)]
fn power_of_two(shifted: f32) -> f32 {
    f32::from_bits(shifted.to_bits() << 23)
}

/// `eˣ` for `x ≤ 0`, to within 3e-7 of its value, and 0 below -87.
#[inline(always)]
pub(super) fn exp<S: Simd>(x: f32) -> f32 {
    // ln 2 is split into two parts. The first has so few bits that its product with `twos` is
    // exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let shifted = fma::<S>(x, std::f32::consts::LOG2_E, ROUND);
    let twos = shifted - ROUND;
    let r = fma::<S>(twos, -LN_2[1], fma::<S>(twos, -LN_2[0], x));
    let series = polynomial::<S, 7>(r, [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0].map(f32::recip));
    if x < -87.0 { 0.0 } else { series * power_of_two(shifted) }
}

/// Computes `x Φ(x)`. The tail of the normal distribution comes from formula 7.1.26 of Abramowitz
/// and Stegun, which is accurate to 1e-7.
#[inline(always)]
pub(super) fn gelu<S: Simd>(x: f32) -> f32 {
    const SERIES: [f32; 5] = [0.530_702_7, -0.726_576, 0.710_706_9, -0.142_248_36, 0.127_414_8];
    // A least-squares fit of 2ʳ for |r| ≤ ½, within 1e-7.
    const EXP_2: [f32; 6] =
        [0.001_326_697_1, 0.009_675_46, 0.055_507_425, 0.240_221_22, 0.693_146_94, 1.000_000_1];
    const SLOPE: f32 = -0.5 * std::f32::consts::LOG2_E;
    // At this distance from 0 the exponent is -127, and so the tail is 0.
    let size = if x.abs() < 13.27 { x.abs() } else { 13.27 };
    let t = 1.0 / fma::<S>(0.231_641_9, size, 1.0);
    let shifted = fma::<S>(size * size, SLOPE, ROUND);
    let density = polynomial::<S, 6>(fma::<S>(size * size, SLOPE, ROUND - shifted), EXP_2);
    let tail = t * polynomial::<S, 5>(t, SERIES) * density * power_of_two(shifted);
    fma::<S>(-size, tail, if x < 0.0 { 0.0 } else { x })
}
