// Element types, 16-byte packs and reductions. Nothing here includes a header of the toolkit, so
// NVRTC can compile it on a machine that has only the library.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;

struct f16 {
    unsigned short bits;
};
struct bf16 {
    unsigned short bits;
};
using f32 = float;

// On Hopper and later, this crate's kernels are launched before the previous kernel on the stream
// has finished. Each must call this function before it touches global memory.
__device__ inline void wait_for_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline float negative_infinity() { return __uint_as_float(0xff800000u); }

__device__ inline float widen(f32 x) { return x; }
__device__ inline float widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
__device__ inline float widen(f16 x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

// Each overload of `narrow` rounds to the nearest value, with ties to even.
__device__ inline void narrow(float x, f32 &out) { out = x; }
__device__ inline void narrow(float x, f16 &out) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(out.bits) : "f"(x));
}
__device__ inline void narrow(float x, bf16 &out) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(out.bits) : "f"(x));
#else
    u32 bits = __float_as_uint(x);
    out.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// Rounds two floats to 16 bits each, and packs them into one word. From Ampere on that takes one
// instruction, which halves the load on the GPU's slow conversion unit.
template <class T> __device__ inline u32 narrow_pair(float low, float high) {
    T a, b;
    narrow(low, a);
    narrow(high, b);
    return a.bits | u32(b.bits) << 16;
}
#if __CUDA_ARCH__ >= 800
template <> __device__ inline u32 narrow_pair<f16>(float low, float high) {
    u32 word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
template <> __device__ inline u32 narrow_pair<bf16>(float low, float high) {
    u32 word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
#endif

// A pack is the elements of one 16-byte load or store.
template <class T> struct Pack {
    static constexpr int SIZE = 16 / sizeof(T);
    uint4 raw;

    static __device__ Pack load(const T *base, u64 index) {
        return {reinterpret_cast<const uint4 *>(base)[index]};
    }

    __device__ void unpack(float *out) const {
        const u32 words[4] = {raw.x, raw.y, raw.z, raw.w};
#pragma unroll
        for (int i = 0; i < 4; i++) {
            if constexpr (SIZE == 4) {
                out[i] = __uint_as_float(words[i]);
            } else {
                out[2 * i] = widen(T{static_cast<unsigned short>(words[i])});
                out[2 * i + 1] = widen(T{static_cast<unsigned short>(words[i] >> 16)});
            }
        }
    }

    static __device__ void store(T *base, u64 index, const float *values) {
        u32 words[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            if constexpr (SIZE == 4) {
                words[i] = __float_as_uint(values[i]);
            } else {
                words[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
            }
        }
        reinterpret_cast<uint4 *>(base)[index] = uint4{words[0], words[1], words[2], words[3]};
    }
};

// This has the interface of Pack, but holds one element. It is for rows that do not start on
// 16-byte boundaries.
template <class T> struct Single {
    static constexpr int SIZE = 1;
    T raw;

    static __device__ Single load(const T *base, u64 index) { return {base[index]}; }
    __device__ void unpack(float *out) const { *out = widen(raw); }
    static __device__ void store(T *base, u64 index, const float *values) {
        narrow(*values, base[index]);
    }
};

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};
struct Max {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Combines `value` over the threads that share threadIdx.y, and gives each the result. Every thread
// of the block must call it. blockDim.x is a power of two up to 32, or a multiple of 32.
template <class Op> __device__ inline float reduce_row(float value, float identity, Op op) {
    for (u32 step = min(blockDim.x, 32u) / 2; step > 0; step /= 2) {
        value = op(value, __shfl_xor_sync(~0u, value, step));
    }
    if (blockDim.x <= 32) {
        return value;
    }
    __shared__ float partial[32];
    const u32 warps = blockDim.x / 32, lane = threadIdx.x % 32;
    __syncthreads();
    if (lane == 0) {
        partial[threadIdx.y * warps + threadIdx.x / 32] = value;
    }
    __syncthreads();
    value = lane < warps ? partial[threadIdx.y * warps + lane] : identity;
    for (u32 step = 16; step > 0; step /= 2) {
        value = op(value, __shfl_xor_sync(~0u, value, step));
    }
    return value;
}

#define FOR_EACH_TYPE(DEFINE) DEFINE(f32) DEFINE(f16) DEFINE(bf16)
