#include "tests/support/kernel_bench.h"

#include <inttypes.h>
#include <math.h>

#include "tests/support/testing.h"

enum {
    THREAD_COUNT = 3,
    UNWRITTEN_BYTE = 0x55,
};

Bench bench_create(Arena *arena, uint64_t seed)
{
    return (Bench){.arena = arena_create(arena), .threads = threads_create(arena, THREAD_COUNT), .random = {seed}};
}

int64_t between(Bench *bench, int64_t low, int64_t high)
{
    return random_between(&bench->random, low, high);
}

bool one_in(Bench *bench, int64_t chances)
{
    return between(bench, 1, chances) == 1;
}

int64_t one_of(Bench *bench, const int64_t *choices, int count)
{
    return choices[between(bench, 0, count - 1)];
}

int64_t awkward_size(Bench *bench, int64_t limit)
{
    for (;;) {
        int64_t size = ONE_OF(bench, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 25, 31, 32, 33, 49, 64, 67, 130, 300, 601);
        if (size <= limit)
            return size;
    }
}

IntList random_list(Bench *bench, int count, int64_t low, int64_t high)
{
    int64_t *items = ARENA_ARRAY(bench->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = between(bench, low, high);
    return (IntList){items, count};
}

Window random_window(Bench *bench, int axes)
{
    Window window = {.kernel = random_list(bench, axes, 1, ONE_OF(bench, 1, 3, 4))};
    window.strides = random_list(bench, axes, 1, between(bench, 1, 3));
    window.dilations = random_list(bench, axes, 1, ONE_OF(bench, 1, 1, 2));
    window.auto_pad = one_in(bench, 7) ? AUTO_PAD_SAME_LOWER : AUTO_PAD_NONE;
    if (window.auto_pad == AUTO_PAD_NONE)
        window.pads = random_list(bench, 2 * axes, 0, between(bench, 0, 3));
    return window;
}

Tensor random_tensor(Bench *bench, DType dtype, double low, double high, const int64_t *dims, int rank)
{
    Tensor tensor = tensor_allocate(bench->arena, dtype, dims, rank);
    for (int64_t i = 0, count = tensor_count(&tensor); i < count; i++)
        tensor_set_float(&tensor, i, low + (high - low) * random_unit(&bench->random));
    return tensor;
}

Tensor unwritten_tensor(Arena *arena, DType dtype, const int64_t *dims, int rank)
{
    Tensor tensor = tensor_allocate(arena, dtype, dims, rank);
    memset(tensor.data, UNWRITTEN_BYTE, tensor_bytes(&tensor));
    return tensor;
}

Tensor copy_as_type(Arena *arena, const Tensor *tensor, DType dtype)
{
    Tensor copy = tensor_allocate(arena, dtype, tensor->dims, tensor->rank);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        tensor_set_float(&copy, i, tensor_get_float(tensor, i));
    return copy;
}

Tensor widened(Arena *arena, const Tensor *tensor)
{
    return tensor->dtype == DTYPE_F32 ? copy_as_type(arena, tensor, DTYPE_F64) : *tensor;
}

Tensor unaligned_copy(Arena *arena, const Tensor *tensor)
{
    size_t bytes = tensor_bytes(tensor);
    Tensor copy = *tensor;
    copy.data = memcpy((char *)arena_buffer(arena, bytes + 1) + 1, tensor->data, bytes);
    return copy;
}

Tensor run_fast_kernel(Arena *arena, const Simd *simd, KernelCall call, const Tensor *shape)
{
    Tensor output = unwritten_tensor(arena, DTYPE_F32, shape->dims, shape->rank);
    call.outputs = &output;
    call.output_count = 1;
    call.scratch = arena;
    return fast_run_variant(simd, &call) ? output : (Tensor){0};
}

static bool is_close(double got, double wanted, Tolerance tolerance)
{
    if (!isfinite(wanted))
        return isnan(wanted) ? isnan(got) : got == wanted;
    return fabs(got - wanted) <= tolerance.absolute + tolerance.relative * fabs(wanted);
}

void assert_tensors_close(const char *what, const Tensor *actual, const Tensor *expected, Tolerance tolerance)
{
    assert_true(tensor_same_shape(actual, expected));
    if (tensor_identical(actual, expected))
        return;
    for (int64_t i = 0, count = tensor_count(expected); i < count; i++) {
        double got = tensor_get_float(actual, i);
        double wanted = tensor_get_float(expected, i);
        if (actual->dtype == DTYPE_F32)
            wanted = (float)wanted;
        if (!is_close(got, wanted, tolerance))
            fail_msg("%s, element %" PRId64 " of %" PRId64 ": %.9g, not %.9g", what, i, count, got, wanted);
    }
}
