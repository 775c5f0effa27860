struct Range {
    float low;
    float high;
};

template <class T> __global__ void clamp(T *x, size_t count, Range range) {
    const size_t at = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (at < count) {
        x[at] = min(max(x[at], T(range.low)), T(range.high));
    }
}

template __global__ void clamp<float>(float *, size_t, Range);
