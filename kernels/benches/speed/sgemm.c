// The limit for a CPU product: one library, called from C, with an output that is used again.
// The arguments are the size, and the seconds of a turn and of the shortest batch. It prints the
// median seconds of a call, over batches that fill the turn.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#if defined(WITH_onednn)
#include <dnnl.h>
#define SGEMM(n, a, b, c) dnnl_sgemm('N', 'N', n, n, n, 1, a, n, b, n, 0, c, n)
#else
#if defined(WITH_mkl)
#include <mkl_cblas.h>
#else
#include <cblas.h>
#define cblas_sgemm scipy_cblas_sgemm
#endif
#define SGEMM(n, a, b, c)                                                                          \
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n)
#endif

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int compare(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

int main(int count, char **arguments) {
    if (count != 4) {
        return 2;
    }
    const int n = atoi(arguments[1]);
    const size_t len = (size_t)n * (size_t)n;
    float *a = aligned_alloc(64, 3 * len * sizeof(float)), *b = a + len, *c = b + len;
    for (size_t i = 0; i < 2 * len; i++) {
        a[i] = (float)drand48() - 0.5f;
    }
    enum { MOST = 1 << 16 };
    static double times[MOST];
    size_t batches = 0;
    int calls = 1;
    SGEMM(n, a, b, c);
    for (const double end = now() + atof(arguments[2]);
         batches < 3 || (batches < MOST && now() < end);) {
        const double start = now();
        for (int i = 0; i < calls; i++) {
            SGEMM(n, a, b, c);
        }
        const double spent = now() - start;
        if (spent < atof(arguments[3])) {
            calls *= 2;
        } else {
            times[batches++] = spent / calls;
        }
    }
    qsort(times, batches, sizeof(double), compare);
    printf("%g\n", times[batches / 2]);
    free(a);
    return 0;
}
