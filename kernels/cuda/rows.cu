// softmax, layer_norm and rms_norm over the last dimension. blockDim.x threads share a row, and a
// block has blockDim.y rows. The launch shapes are in src/gpu/rows.rs.
#include "common.cuh"

enum Op { SOFTMAX, LAYER_NORM, RMS_NORM };

template <class T> struct Rows {
    const T *x;
    const T *weight; // or null
    const T *bias;   // or null
    T *out;
    u64 rows;
    u64 width;
    float epsilon;
};

// Multiplies by `scale`, applies weight and bias, and stores the pack at `index` of the row.
template <class P, class T>
__device__ inline void finish(const Rows<T> &args, T *row, u64 index, float *values, float scale) {
    float other[P::SIZE];
#pragma unroll
    for (int j = 0; j < P::SIZE; j++) {
        values[j] *= scale;
    }
    if (args.weight) {
        P::load(args.weight, index).unpack(other);
#pragma unroll
        for (int j = 0; j < P::SIZE; j++) {
            values[j] *= other[j];
        }
    }
    if (args.bias) {
        P::load(args.bias, index).unpack(other);
#pragma unroll
        for (int j = 0; j < P::SIZE; j++) {
            values[j] += other[j];
        }
    }
    P::store(row, index, values);
}

// Handles rows that fit in registers, with PACKS packs in each thread. Memory is read once and
// written once.
template <int PACKS, Op OP, class T> __device__ void in_registers(const Rows<T> &args) {
    wait_for_earlier_work();
    using P = Pack<T>;
    const u64 row = u64(blockIdx.x) * blockDim.y + threadIdx.y;
    // Threads past the last row have no packs, but must still take part in the reductions.
    const u32 packs = row < args.rows ? args.width / P::SIZE : 0;
    const T *x = args.x + row * args.width;
    auto index = [](int i) { return threadIdx.x + i * blockDim.x; };

    P loaded[PACKS];
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
        loaded[i] = index(i) < packs ? P::load(x, index(i)) : P{};
    }
    float values[PACKS][P::SIZE];
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
        loaded[i].unpack(values[i]);
    }
    auto each = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < PACKS; i++) {
            if (index(i) < packs) {
#pragma unroll
                for (int j = 0; j < P::SIZE; j++) {
                    visit(values[i][j]);
                }
            }
        }
    };

    float centre = OP == SOFTMAX ? negative_infinity() : 0, sum = 0;
    if (OP == SOFTMAX) {
        each([&](float value) { centre = fmaxf(centre, value); });
        centre = reduce_row(centre, negative_infinity(), Max());
        each([&](float &value) { sum += value = __expf(value - centre); });
    } else {
        if (OP == LAYER_NORM) {
            each([&](float value) { centre += value; });
            centre = reduce_row(centre, 0, Sum()) / args.width;
        }
        each([&](float &value) {
            value -= centre;
            sum += value * value;
        });
    }
    sum = reduce_row(sum, 0, Sum());
    const float scale = OP == SOFTMAX ? 1 / sum : rsqrtf(sum / args.width + args.epsilon);
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
        if (index(i) < packs) {
            finish<P>(args, args.out + row * args.width, index(i), values[i], scale);
        }
    }
}

// The statistics that one thread gathers in a single pass. For softmax, `centre` is the largest
// value and `sum` is the sum of exponentials relative to it. For the norms, `centre` is the mean
// (or 0 for rms_norm) and `sum` is the sum of squares around it.
template <Op OP> struct RunningStats {
    float centre = OP == SOFTMAX ? negative_infinity() : 0, sum = 0, count = 0;

    template <int N> __device__ void add(const float (&values)[N]) {
        float own_centre = OP == SOFTMAX ? centre : 0, own_sum = 0;
#pragma unroll
        for (int j = 0; j < N; j++) {
            own_centre = OP == SOFTMAX      ? fmaxf(own_centre, values[j])
                         : OP == LAYER_NORM ? own_centre + values[j] * (1.0f / N)
                                            : 0;
        }
        // If every value so far is minus infinity, subtracting the maximum would give NaN.
        const float origin = own_centre == negative_infinity() ? 0 : own_centre;
#pragma unroll
        for (int j = 0; j < N; j++) {
            own_sum += OP == SOFTMAX ? __expf(values[j] - origin)
                                     : (values[j] - origin) * (values[j] - origin);
        }
        if (OP == SOFTMAX) {
            sum = sum * __expf(centre - origin) + own_sum;
            centre = own_centre;
        } else if (OP == LAYER_NORM) {
            const float gap = own_centre - centre, share = __fdividef(N, count + N);
            sum += own_sum + gap * gap * count * share;
            centre += gap * share;
            count += N;
        } else {
            sum += own_sum;
        }
    }

    // Leaves the whole row's statistics in every thread.
    __device__ void merge(u64 width) {
        const float own = centre;
        if (OP == SOFTMAX) {
            centre = reduce_row(own, negative_infinity(), Max());
            sum *= __expf(own - centre);
        } else if (OP == LAYER_NORM) {
            centre = reduce_row(own * count, 0, Sum()) / width;
            sum += count * (own - centre) * (own - centre);
        }
        sum = reduce_row(sum, 0, Sum());
    }
};

// Handles rows of any width by reading them twice. The second pass runs backwards, because the end
// of the row is the part that is most likely to be still in the cache.
template <class P, Op OP, class T> __device__ void streamed(const Rows<T> &args) {
    wait_for_earlier_work();
    constexpr int IN_FLIGHT = 4;
    const u64 row = u64(blockIdx.x) * blockDim.y + threadIdx.y;
    const u64 packs = row < args.rows ? args.width / P::SIZE : 0, stride = blockDim.x * IN_FLIGHT;
    const u64 rounds = (packs + stride - 1) / stride;
    const T *x = args.x + row * args.width;
    auto sweep = [&](u64 round, auto visit) {
        const u64 first = round * stride + threadIdx.x;
        P loaded[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            loaded[i] = first + i * blockDim.x < packs ? P::load(x, first + i * blockDim.x) : P{};
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (first + i * blockDim.x < packs) {
                float values[P::SIZE];
                loaded[i].unpack(values);
                visit(first + i * blockDim.x, values);
            }
        }
    };

    RunningStats<OP> running;
    for (u64 round = 0; round < rounds; round++) {
        sweep(round, [&](u64, float (&values)[P::SIZE]) { running.add(values); });
    }
    running.merge(args.width);
    const float scale =
        OP == SOFTMAX ? 1 / running.sum : rsqrtf(running.sum / args.width + args.epsilon);
    for (u64 round = rounds; round-- > 0;) {
        sweep(round, [&](u64 index, float (&values)[P::SIZE]) {
#pragma unroll
            for (int j = 0; j < P::SIZE; j++) {
                values[j] =
                    OP == SOFTMAX ? __expf(values[j] - running.centre) : values[j] - running.centre;
            }
            finish<P>(args, args.out + row * args.width, index, values, scale);
        });
    }
}

#define KERNEL extern "C" __global__ void __launch_bounds__(1024)
#define DEFINE_OP(T, NAME, OP)                                                                     \
    KERNEL NAME##_narrow_##T(Rows<T> args) { in_registers<2, OP>(args); }                          \
    KERNEL NAME##_registers_##T(Rows<T> args) { in_registers<32 / Pack<T>::SIZE, OP>(args); }      \
    KERNEL NAME##_streamed_##T(Rows<T> args) { streamed<Pack<T>, OP>(args); }                      \
    KERNEL NAME##_unaligned_##T(Rows<T> args) { streamed<Single<T>, OP>(args); }
#define DEFINE(T)                                                                                  \
    DEFINE_OP(T, softmax, SOFTMAX)                                                                 \
    DEFINE_OP(T, layer_norm, LAYER_NORM) DEFINE_OP(T, rms_norm, RMS_NORM)
FOR_EACH_TYPE(DEFINE)
