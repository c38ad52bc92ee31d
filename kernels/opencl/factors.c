#include "kernels/opencl/factors.h"

#include <limits.h>

/* Whether each batch of factor 0 or 1 starts at a multiple of |width|. */
static bool batches_are_aligned(const ProductArguments *arguments, int factor, int width)
{
    const Place *place = &arguments->places[factor];
    for (int dim = 0; dim < arguments->batches.rank; dim++)
        if (place->strides[dim] % width != 0)
            return false;
    return place->offset % width == 0;
}

/* Vectors of wider elements would only cost registers, and a verification is spared the programs. */
static bool may_read_vectors(const Product *product, int factor, int width)
{
    return dtype_size(product->a.tensor.dtype) <= (int)sizeof(float) &&
           !product->epilogue->job->device->prefers_general && batches_are_aligned(&product->arguments, factor, width);
}

Reading reading_of_a(const Product *product, int wanted)
{
    const ProductArguments *sizes = &product->arguments;
    bool along_depth = sizes->a_depth == 1;
    bool fits = along_depth ? sizes->depth % wanted == 0 && (sizes->rows == 1 || sizes->a_row % wanted == 0)
                            : sizes->a_row == 1 && sizes->rows % wanted == 0 && sizes->a_depth % wanted == 0;
    return (Reading){fits && may_read_vectors(product, 0, wanted) ? wanted : 1, along_depth};
}

Reading reading_of_b(const Product *product, int wanted)
{
    const ProductArguments *sizes = &product->arguments;
    if (product->has_windows)
        return (Reading){1, false};
    bool along_depth = sizes->b_depth == 1;
    bool fits = along_depth ? sizes->depth % wanted == 0 && (sizes->pixels.value == 1 || sizes->b_column % wanted == 0)
                            : sizes->b_column == 1 && sizes->pixels.value % wanted == 0 && sizes->b_depth % wanted == 0;
    fits = fits && sizes->b_image % wanted == 0;
    return (Reading){fits && may_read_vectors(product, 1, wanted) ? wanted : 1, along_depth};
}

/* A byte less its zero point fits 16 bits, which some GPUs multiply four times as fast as 32. */
DType factor_type(const Product *product, bool in_half)
{
    if (in_half)
        return DTYPE_F16;
    return product->coding && !product->coding->bits ? DTYPE_I16 : sum_type(product->a.tensor.dtype);
}

static const char *vector_type(Job *job, View factor, int64_t elements)
{
    const char *stored = device_type(job, factor.tensor.dtype)->stored;
    return elements > 1 ? arena_printf(job->scratch, "%s%d", stored, (int)elements) : stored;
}

Launch begin_gpu_product(const Product *product, KernelSource source, Reading a, Reading b, bool in_half)
{
    Launch launch = begin_product(product, source);
    Job *job = launch.job;
    int bits = product->coding ? product->coding->bits : 0;
    launch_define(&launch, "FACTOR", in_half ? "half" : device_type(job, factor_type(product, false))->value);
    launch_define_flag(&launch, "IN_HALF", in_half);
    launch_define_number(&launch, "A_WIDTH", a.width);
    launch_define_number(&launch, "B_WIDTH", b.width);
    launch_define_flag(&launch, "A_ALONG_DEPTH", a.along_depth);
    launch_define_flag(&launch, "B_ALONG_DEPTH", b.along_depth);
    launch_define(&launch, "A_VECTOR", vector_type(job, product->a, a.width));
    launch_define(&launch, "B_VECTOR", vector_type(job, product->b, bits ? b.width * bits / CHAR_BIT : b.width));
    formula_bind(product->epilogue, &launch, product->result, product->destination, 0);
    return launch;
}
