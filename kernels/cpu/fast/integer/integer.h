/* Vectorized, threaded kernels for the operators on 8-bit levels and on packed weights. */
#ifndef REFOLD_KERNELS_CPU_FAST_INTEGER_INTEGER_H
#define REFOLD_KERNELS_CPU_FAST_INTEGER_INTEGER_H

#include "kernels/cpu/fast/integer/simd/loops.h"
#include "kernels/kernel.h"

/* As fast_accepts() and fast_run(), with a chosen instruction set. A cache of weights serves only one of those. */
bool integer_accepts(const KernelCall *call);
bool integer_run(const IntegerLoops *loops, const KernelCall *call);

/* A kernel is only asked about a first output and a first operand that are not empty. */
typedef struct IntegerKernel {
    bool (*accepts)(const KernelCall *call); /* NULL for always */
    void (*run)(const IntegerLoops *loops, const KernelCall *call);
    bool fuses; /* where its output is float32 */
} IntegerKernel;

extern const IntegerKernel integer_matmul, integer_standard_matmul, integer_conv, integer_nbits;
extern const IntegerKernel integer_quantize, integer_dequantize, integer_dynamic_quantize;
extern const IntegerKernel integer_pair, integer_lookup, integer_transpose, integer_global_pool;

#endif
