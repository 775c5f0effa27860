// Each macro that reaches the compiler leaves a kernel in the PTX.
#ifdef FROM_CUDAFLAGS
extern "C" __global__ void from_cudaflags() {}
#endif
#ifdef FROM_PREPEND_FLAGS
extern "C" __global__ void from_prepend_flags() {}
#endif
#ifdef FROM_APPEND_FLAGS
extern "C" __global__ void from_append_flags() {}
#endif
#ifdef FROM_CXXFLAGS
extern "C" __global__ void from_cxxflags() {}
#endif
#ifdef FROM_HOST_COMPILER
extern "C" __global__ void from_host_compiler() {}
#endif
#ifdef UNIQUE
extern "C" __global__ void store_unique(long long *out) { *out = UNIQUE; }
#endif
