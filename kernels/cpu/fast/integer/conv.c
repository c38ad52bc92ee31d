/* QuantizedConv in one or two dimensions, as a product whose rows are read in place from the padded image. */
#include <string.h>

#include "kernels/cpu/extent.h"
#include "kernels/cpu/fast/integer/product.h"
#include "op/channels_last.h"

enum {
    /* Padding that makes an image larger than this many times the work is left to the general kernel. */
    MOST_GROWTH = 16
};

typedef struct Image {
    const Tensor *tensor;
    ImageAxis y, x;
    int64_t channels;
    uint8_t *staged;
    uint8_t zero; /* unsigned */
} Image;

/* Of the padded image, as far as windows reach. */
static int64_t padded_length(const ImageAxis *axis)
{
    return (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

static Image describe_image(const KernelCall *call)
{
    const Tensor *x = &call->inputs[QUANTIZED_X];
    WindowGeometry window = channels_last_window(call->op, x, &call->inputs[QUANTIZED_WEIGHTS], &call->outputs[0]);
    return (Image){x, image_axis(&window, window.rank - 2), image_axis(&window, window.rank - 1), x->dims[x->rank - 1]};
}

static bool is_compact(const ImageAxis *axis)
{
    return padded_length(axis) / MOST_GROWTH <= axis->input + axis->output + axis->kernel;
}

static bool accepts_conv(const KernelCall *call)
{
    if (call->inputs[QUANTIZED_X].rank > 4)
        return false;
    Image image = describe_image(call);
    return is_compact(&image.y) && is_compact(&image.x);
}

static bool is_padded(const ImageAxis *axis)
{
    return axis->pad_begin > 0 || padded_length(axis) > axis->input;
}

static void stage_lines(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Image *image = context;
    int64_t height = padded_length(&image->y);
    int64_t line_length = padded_length(&image->x) * image->channels;
    int64_t before = smaller(image->x.pad_begin, padded_length(&image->x)) * image->channels;
    int64_t copied = smaller(image->x.input * image->channels, line_length - before);
    for (int64_t line = begin; line < end; line++) {
        uint8_t *to = image->staged + line * line_length;
        int64_t y = line % height - image->y.pad_begin;
        if (y < 0 || y >= image->y.input) {
            memset(to, image->zero, (size_t)line_length);
            continue;
        }
        int64_t source = (line / height * image->y.input + y) * image->x.input * image->channels;
        memset(to, image->zero, (size_t)before);
        copy_as_unsigned(to + before, (const uint8_t *)image->tensor->data + source, copied, image->tensor->dtype);
        memset(to + before + copied, image->zero, (size_t)(line_length - before - copied));
    }
}

/* Pads with the zero point. */
static void stage(const KernelCall *call, Image *image)
{
    const Tensor *zero = call_input(call, QUANTIZED_X_ZERO);
    image->zero = (zero ? *(const uint8_t *)zero->data : 0) ^ unsigned_flip(image->tensor->dtype);
    int64_t lines = image->tensor->dims[0] * padded_length(&image->y);
    int64_t line_length = padded_length(&image->x) * image->channels;
    image->staged = arena_buffer(call->scratch, (size_t)(lines * line_length) + LEVEL_OVERRUN);
    parallel_ranges(call->threads, lines, line_length / QUAD, stage_lines, image);
}

static void locate_windows(const KernelCall *call, const Image *image, int64_t taps_in_run, LevelRows *rows)
{
    int64_t line_length = (image->staged ? padded_length(&image->x) : image->x.input) * image->channels;
    rows->data = image->staged ? image->staged : image->tensor->data;
    rows->count = image->tensor->dims[0] * image->y.output * image->x.output;
    rows->width = image->x.output;
    rows->height = image->y.output;
    rows->x_stride = image->x.stride * image->channels;
    rows->y_stride = image->y.stride * line_length;
    rows->image_stride = (image->staged ? padded_length(&image->y) : image->y.input) * line_length;
    int64_t *offsets = ARENA_ARRAY(call->scratch, int64_t, rows->runs);
    for (int64_t run = 0, tap = 0; run < rows->runs; run++, tap += taps_in_run)
        offsets[run] = tap / image->x.kernel * image->y.dilation * line_length +
                       tap % image->x.kernel * image->x.dilation * image->channels;
    rows->run_offsets = offsets;
}

static void run_conv(const IntegerLoops *loops, const KernelCall *call)
{
    Image image = describe_image(call);
    int64_t groups = call->op->conv.group;
    int64_t filters = call->inputs[QUANTIZED_WEIGHTS].dims[0] / groups;
    int64_t channels = image.channels / groups;
    int64_t taps = image.y.kernel * image.x.kernel;
    /* Without groups, the taps of a line of the window follow each other. */
    int64_t taps_in_run = groups == 1 && image.x.dilation == 1 ? image.x.kernel : 1;
    LevelProduct product = {
        .loops = loops,
        .call = call,
        .rows = {.group_stride = channels, .runs = taps / taps_in_run, .run_length = taps_in_run * channels},
        .weights = {filters * channels * taps, channels * taps, taps, taps_in_run},
        .groups = groups,
        .columns = filters,
        .grouping = GROUPS_OF_COLUMNS,
    };
    if (groups > 1 && channels == 1 && filters == 1) {
        product.grouping = DEPTHWISE;
        product.groups = 1;
        product.columns = product.rows.run_length = groups;
    }
    if (is_padded(&image.y) || is_padded(&image.x) || level_product_needs_staging(&product))
        stage(call, &image);
    locate_windows(call, &image, taps_in_run, &product.rows);
    level_product_run(&product);
}

const IntegerKernel integer_conv = {accepts_conv, run_conv, .fuses = true};
