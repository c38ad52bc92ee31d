#include "kernels/cpu/fast/fast.h"

#include <math.h>

bool fast_run(const KernelCall *call)
{
    (void)call;
    return false;
}

void fast_sgemm(Threads *threads, Arena *scratch, int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c,
                int64_t c_stride)
{
    (void)threads;
    (void)scratch;
    for (int64_t i = 0; i < m; i++) {
        for (int64_t j = 0; j < n; j++) {
            float sum = 0;
            for (int64_t p = 0; p < k; p++)
                sum = fmaf(a.data[i * a.row_stride + p * a.column_stride],
                           b.data[p * b.row_stride + j * b.column_stride], sum);
            c[i * c_stride + j] = sum;
        }
    }
}
