// add, mul, gelu, sum and transposition. The launch shapes are in src/gpu/elementwise.rs.
#include "common.cuh"

// The block size for sums and transposition. The other kernels accept any size of 8 or more.
constexpr int THREADS = 256;

// Computes out = op(a, b). If PAIRED is false, `scalar` takes the place of every element of b. Each
// thread handles PACKS packs, and the first block also handles the elements after the last whole
// pack.
template <int PACKS, bool PAIRED, class T, class Op>
__device__ void map(const T *a, const T *b, float scalar, T *out, u64 count, Op op) {
    using P = Pack<T>;
    const u64 packs = count / P::SIZE, first = u64(blockIdx.x) * blockDim.x * PACKS + threadIdx.x;
    P left[PACKS], right[PACKS];
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
        if (first + i * blockDim.x < packs) {
            left[i] = P::load(a, first + i * blockDim.x);
            if (PAIRED) {
                right[i] = P::load(b, first + i * blockDim.x);
            }
        }
    }
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
        if (first + i * blockDim.x < packs) {
            float x[P::SIZE], y[P::SIZE];
            left[i].unpack(x);
            if (PAIRED) {
                right[i].unpack(y);
            }
#pragma unroll
            for (int j = 0; j < P::SIZE; j++) {
                x[j] = op(x[j], PAIRED ? y[j] : scalar);
            }
            P::store(out, first + i * blockDim.x, x);
        }
    }
    const u64 last = packs * P::SIZE + threadIdx.x;
    if (blockIdx.x == 0 && last < count) {
        narrow(op(widen(a[last]), PAIRED ? widen(b[last]) : scalar), out[last]);
    }
}

// The second operand is `value` if `b_count` is 0, the single element at b if it is 1, and the
// whole tensor b otherwise.
template <class T, class Op>
__device__ void binary(const T *a, const T *b, u64 b_count, float value, T *out, u64 count, Op op) {
    wait_for_earlier_work();
    if (b_count > 1) {
        map<1, true>(a, b, 0, out, count, op);
    } else {
        map<1, false>(a, b, b_count == 1 ? widen(*b) : value, out, count, op);
    }
}

struct Product {
    __device__ float operator()(float a, float b) const { return a * b; }
};

// Computes x times the normal distribution's integral up to x. The tail comes from formula 7.1.26
// of Abramowitz and Stegun, which is accurate to 1e-7. Calling erff would take longer than the
// memory traffic does.
struct Gelu {
    __device__ float operator()(float x, float) const {
        const float t = __fdividef(1.0f, fmaf(0.23164189f, fabsf(x), 1.0f));
        const float series =
            t *
            (0.127414796f +
             t * (-0.142248368f + t * (0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f))));
        const float tail = series * __expf(-0.5f * x * x);
        return x * (x < 0 ? tail : 1.0f - tail);
    }
};

// Each block writes one partial sum. The order of the additions is fixed, so the result is
// reproducible.
template <class T> __device__ void sum_blocks(const T *x, float *partials, u64 count) {
    wait_for_earlier_work();
    using P = Pack<T>;
    constexpr int IN_FLIGHT = 4;
    const u64 packs = count / P::SIZE, stride = u64(gridDim.x) * THREADS * IN_FLIGHT;
    float sums[P::SIZE] = {};
    for (u64 first = u64(blockIdx.x) * THREADS * IN_FLIGHT + threadIdx.x; first < packs;
         first += stride) {
        P loaded[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            loaded[i] = first + i * THREADS < packs ? P::load(x, first + i * THREADS) : P{};
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            float values[P::SIZE];
            loaded[i].unpack(values);
#pragma unroll
            for (int j = 0; j < P::SIZE; j++) {
                sums[j] += values[j];
            }
        }
    }
    const u64 last = packs * P::SIZE + threadIdx.x;
    float sum = blockIdx.x == 0 && last < count ? widen(x[last]) : 0;
#pragma unroll
    for (int j = 0; j < P::SIZE; j++) {
        sum += sums[j];
    }
    sum = reduce_row(sum, 0, Sum());
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = sum;
    }
}

template <class T> __device__ void sum_partials(const float *partials, T *out, u64 count) {
    wait_for_earlier_work();
    float sum = 0;
    for (u64 i = threadIdx.x; i < count; i += THREADS) {
        sum += partials[i];
    }
    sum = reduce_row(sum, 0, Sum());
    if (threadIdx.x == 0) {
        narrow(sum, *out);
    }
}

#define KERNEL extern "C" __global__ void __launch_bounds__(1024)
#define DEFINE(T)                                                                                  \
    KERNEL add_##T(const T *a, const T *b, u64 b_count, float value, T *out, u64 count) {          \
        binary(a, b, b_count, value, out, count, Sum());                                           \
    }                                                                                              \
    KERNEL mul_##T(const T *a, const T *b, u64 b_count, float value, T *out, u64 count) {          \
        binary(a, b, b_count, value, out, count, Product());                                       \
    }                                                                                              \
    KERNEL gelu_##T(const T *x, T *out, u64 count) {                                               \
        wait_for_earlier_work();                                                                   \
        map<4 / sizeof(T), false>(x, x, 0, out, count, Gelu());                                    \
    }                                                                                              \
    KERNEL sum_blocks_##T(const T *x, float *partials, u64 count) {                                \
        sum_blocks(x, partials, count);                                                            \
    }                                                                                              \
    KERNEL sum_partials_##T(const float *partials, T *out, u64 count) {                            \
        sum_partials(partials, out, count);                                                        \
    }
FOR_EACH_TYPE(DEFINE)

// Neighbouring threads write neighbouring elements. Their reads are strided, and rely on the cache.
KERNEL transpose_f32(const f32 *x, f32 *out, u64 rows, u64 columns) {
    wait_for_earlier_work();
    const u64 at = u64(blockIdx.x) * THREADS + threadIdx.x;
    if (at < rows * columns) {
        out[at] = x[at % rows * columns + at / rows];
    }
}
