// Matrix products that are so small that a call of cuBLASLt would take longer than they do. Each
// block computes one tile of the result. Its warps split the inner dimension between them, which
// keeps each warp's serial work short. The launch shape is in src/gpu/matmul.rs.
#include "common.cuh"

constexpr int TILE = 32, WARPS = 8, THREADS = 32 * WARPS;
// In each round, a warp handles SLICE elements of the inner dimension, and the block handles ROUND.
constexpr int SLICE = 16, ROUND = WARPS * SLICE;
// Rows in shared memory are padded to this length, which avoids bank conflicts during the rounds.
constexpr int PITCH = TILE + 4;

using Shared = float[PITCH];

// Element (outer, inner) of each matrix is at outer * outer_step + inner * inner_step. The inner
// dimension is the one that is summed over, and the outer one appears in the result.
template <class T> struct Operand {
    const T *first;
    u32 outer, outer_step, inner_step, batch_step;
};

template <class T> struct Product {
    Operand<T> a, b;
    T *out;
    u32 inner;
};

// Loads the part of one operand that a round needs. `fetch` reads it from global memory into
// registers, and `store` writes it to shared memory as part[inner][outer].
template <class T> class TileLoader {
    static constexpr int COUNT = TILE * ROUND / THREADS;
    const T *next;
    // The position of this thread's first element within a part. Its later elements follow at
    // intervals of GAP along the inner dimension.
    u32 outer, inner;
    static constexpr int GAP = ROUND / COUNT;
    u32 step;
    int remaining;
    T prefetched[COUNT];

  public:
    __device__ TileLoader(const Operand<T> &operand, u32 tile, u32 inner_size) {
        // Neighbouring threads read neighbouring addresses, so that their loads coalesce.
        const bool along_inner = operand.inner_step == 1;
        outer = along_inner ? threadIdx.x / GAP : threadIdx.x % TILE;
        inner = along_inner ? threadIdx.x % GAP : threadIdx.x / TILE;
        const u32 at = tile * TILE + outer;
        next = operand.first + blockIdx.z * operand.batch_step + at * operand.outer_step +
               inner * operand.inner_step;
        step = GAP * operand.inner_step;
        remaining = at < operand.outer ? int(inner_size) - int(inner) : 0;
    }

    __device__ void fetch() {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            prefetched[i] = i * GAP < remaining ? next[i * step] : T{};
        }
        next += COUNT * step;
        remaining -= ROUND;
    }

    __device__ void store(Shared *part) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            part[inner + i * GAP][outer] = widen(prefetched[i]);
        }
    }
};

// One warp's partial sums for a tile, computed without tensor cores. Each thread holds 32 of them.
struct PlainSums {
    float sums[4][8] = {};
    const u32 row = threadIdx.x % 8 * 4, column = threadIdx.x % 32 / 8 * 8;

    __device__ void add(const Shared *a, const Shared *b) {
#pragma unroll
        for (int k = 0; k < SLICE; k++) {
            float x[4], y[8];
            Pack<f32>::load(&a[k][row], 0).unpack(x);
            Pack<f32>::load(&b[k][column], 0).unpack(y);
            Pack<f32>::load(&b[k][column], 1).unpack(y + 4);
#pragma unroll
            for (int i = 0; i < 32; i++) {
                sums[i / 8][i % 8] += x[i / 8] * y[i % 8];
            }
        }
    }

    __device__ void store(Shared *tile) const {
#pragma unroll
        for (int i = 0; i < 8; i++) {
            Pack<f32>::store(&tile[row + i / 2][column], i % 2, &sums[i / 2][i % 2 * 4]);
        }
    }
};

template <class T> struct Sums : PlainSums {};

#if __CUDA_ARCH__ >= 800
// The same sums, computed on tensor cores in TF32, which represents every f16 and bf16 value
// exactly.
struct TensorSums {
    float sums[2][4][4] = {};
    const u32 group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;

    __device__ void add(const Shared *a, const Shared *b) {
        auto at = [&](const Shared *part, int k, int outer) {
            return __float_as_uint(part[k + pair][outer + group]);
        };
#pragma unroll
        for (int k = 0; k < SLICE; k += 8) {
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const int row = i / 4 * 16, column = i % 4 * 8;
                float (&sum)[4] = sums[i / 4][i % 4];
                asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
                    "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                    : "r"(at(a, k, row)), "r"(at(a, k, row + 8)), "r"(at(a, k + 1, row)),
                      "r"(at(a, k + 1, row + 8)), "r"(at(b, k, column)), "r"(at(b, k + 1, column)));
            }
        }
    }

    __device__ void store(Shared *tile) const {
#pragma unroll
        for (int i = 0; i < 32; i++) {
            const int row = i / 16 * 16 + i % 4 / 2 * 8, column = i % 16 / 4 * 8 + i % 2;
            tile[row + group][column + pair] = sums[i / 16][i % 16 / 4][i % 4];
        }
    }
};

template <> struct Sums<f16> : TensorSums {};
template <> struct Sums<bf16> : TensorSums {};
#endif

template <class T> __device__ void multiply(const Product<T> &args) {
    // During the rounds this holds the parts of both operands. Afterwards it holds each warp's
    // partial tile, and those are added up for the result.
    __shared__ __align__(16) Shared shared[2 * ROUND];
    static_assert(WARPS * TILE <= 2 * ROUND);
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    TileLoader<T> a(args.a, blockIdx.y, args.inner), b(args.b, blockIdx.x, args.inner);
    Sums<T> sums;
    wait_for_earlier_work();
    a.fetch();
    b.fetch();
    for (u32 done = 0; done < args.inner; done += ROUND) {
        a.store(shared);
        b.store(shared + ROUND);
        __syncthreads();
        if (done + ROUND < args.inner) {
            a.fetch();
            b.fetch();
        }
        if (done + warp * SLICE < args.inner) {
            sums.add(shared + warp * SLICE, shared + ROUND + warp * SLICE);
        }
        __syncthreads();
    }
    sums.store(shared + warp * TILE);
    __syncthreads();

    const u32 rows = args.a.outer, columns = args.b.outer, column = blockIdx.x * TILE + lane;
#pragma unroll
    for (int i = 0; i < TILE; i += WARPS) {
        float sum = 0;
#pragma unroll
        for (int other = 0; other < WARPS; other++) {
            sum += shared[other * TILE + i + warp][lane];
        }
        const u32 row = blockIdx.y * TILE + i + warp;
        if (row < rows && column < columns) {
            narrow(sum, args.out[(blockIdx.z * rows + row) * columns + column]);
        }
    }
}

#define DEFINE(T)                                                                                  \
    extern "C" __global__ void __launch_bounds__(THREADS, 2) matmul_##T(Product<T> args) {         \
        multiply(args);                                                                            \
    }
FOR_EACH_TYPE(DEFINE)
