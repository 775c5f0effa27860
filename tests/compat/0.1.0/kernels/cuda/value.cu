__global__ void store(int *out) { *out = VALUE; }

extern "C" int value() { return VALUE; }
