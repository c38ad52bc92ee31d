/* Col2Im, which adds blocks up into an image. */
#include <string.h>

#include "kernels/cpu/general.h"
#include "op/optional.h"

typedef struct Blocks {
    const Tensor *columns, *image;
    int64_t column_size, image_size; /* of one channel */
    int64_t *targets;                /* where in the image each element of the columns goes; -1 in the padding */
    double *buffers;                 /* for each worker: the columns, then the image */
} Blocks;

static int64_t find_target(const KernelCall *call, int64_t tap, int64_t block)
{
    const Window *window = &call->op->pool.window;
    const Tensor *image = &call->outputs[0];
    int rank = image->rank - 2;
    int64_t target = 0, image_stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t length = image->dims[axis + 2];
        int64_t taps = tensor_get_int(&call->inputs[COL2IM_BLOCK], axis);
        int64_t stride = item_or(window->strides, axis, 1);
        int64_t dilation = item_or(window->dilations, axis, 1);
        int64_t before = item_or(window->pads, axis, 0);
        int64_t padded = length + before + item_or(window->pads, rank + axis, 0);
        int64_t blocks = (padded - (taps - 1) * dilation - 1) / stride + 1;
        int64_t at = block % blocks * stride + tap % taps * dilation - before;
        if (at < 0 || at >= length)
            return -1;
        target += at * image_stride;
        image_stride *= length;
        block /= blocks;
        tap /= taps;
    }
    return target;
}

static void add_channels(const void *context, int64_t begin, int64_t end, int worker)
{
    const Blocks *blocks = context;
    double *terms = blocks->buffers + worker * (blocks->column_size + blocks->image_size);
    double *sums = terms + blocks->column_size;
    for (int64_t channel = begin; channel < end; channel++) {
        load_reals((Span){blocks->columns, channel * blocks->column_size, 1, blocks->column_size}, terms);
        memset(sums, 0, (size_t)blocks->image_size * sizeof *sums);
        for (int64_t i = 0; i < blocks->column_size; i++)
            if (blocks->targets[i] >= 0)
                sums[blocks->targets[i]] += terms[i];
        store_reals((Span){blocks->image, channel * blocks->image_size, 1, blocks->image_size}, sums);
    }
}

Status run_col2im(const KernelCall *call)
{
    const Tensor *columns = &call->inputs[COL2IM_X];
    const Tensor *image = &call->outputs[0];
    int64_t channels = tensor_span(image, 0, 2);
    Blocks blocks = {columns, image, tensor_count(columns) / channels, tensor_count(image) / channels};
    blocks.targets = ARENA_ARRAY(call->scratch, int64_t, blocks.column_size);
    for (int64_t i = 0; i < blocks.column_size; i++)
        blocks.targets[i] = find_target(call, i / columns->dims[2], i % columns->dims[2]);
    blocks.buffers = worker_buffers(call, blocks.column_size + blocks.image_size, sizeof(double));
    parallel_ranges(call->threads, channels, blocks.column_size, add_channels, &blocks);
    return STATUS_OK;
}
