/* DeformConv: a convolution whose taps are moved. It samples a tile of columns, and multiplies the weights by them. */
#include <math.h>

#include "kernels/cpu/general.h"

enum {
    MAX_SPATIAL_RANK = 3,
    MAX_CORNERS = 1 << MAX_SPATIAL_RANK,
    TILE_WIDTH = 256,
};

typedef struct Tile {
    const KernelCall *call;
    WindowGeometry window;
    int64_t image, first, width; /* the last two count positions of the output */
    Tensor columns;              /* [channels, taps, width] */
} Tile;

/* The elements of a plane that one tap interpolates between. Those outside it are left out. */
typedef struct Corners {
    int count;
    int64_t offsets[MAX_CORNERS];
    double weights[MAX_CORNERS];
} Corners;

/* Takes each corner so far to both neighbours of |at|, on an axis further out whose elements are |stride| apart. */
static Corners spread_corners(const Corners *inner, double at, int64_t length, int64_t stride)
{
    Corners corners = {0};
    for (int side = 0; side < 2; side++) {
        double neighbour = floor(at) + side;
        for (int i = 0; i < inner->count && neighbour >= 0 && neighbour < (double)length; i++) {
            corners.offsets[corners.count] = inner->offsets[i] + (int64_t)neighbour * stride;
            corners.weights[corners.count++] = inner->weights[i] * (1 - fabs(at - neighbour));
        }
    }
    return corners;
}

/* |row| counts the taps of all images and groups of offsets. */
static Corners find_corners(const Tile *tile, int64_t row, int64_t position)
{
    const WindowGeometry *window = &tile->window;
    const Tensor *offsets = &tile->call->inputs[DEFORM_OFFSETS];
    const Tensor *mask = call_input(tile->call, DEFORM_MASK);
    Corners corners = {1, {0}, {mask ? tensor_get_float(mask, row * window->output_size + position) : 1}};
    int64_t tap = row % window->kernel_size, anchor = position, stride = 1;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        int64_t unmoved = anchor % window->output[axis] * window->strides[axis] - window->pads_begin[axis] +
                          tap % window->kernel[axis] * window->dilations[axis];
        double shift = tensor_get_float(offsets, (row * window->rank + axis) * window->output_size + position);
        corners = spread_corners(&corners, (double)unmoved + shift, window->input[axis], stride);
        anchor /= window->output[axis];
        tap /= window->kernel[axis];
        stride *= window->input[axis];
    }
    return corners;
}

static double interpolate(const Tensor *x, int64_t plane, const Corners *corners)
{
    double sum = 0;
    for (int i = 0; i < corners->count; i++) {
        int64_t at = plane + corners->offsets[i];
        sum += corners->weights[i] * (x->dtype == DTYPE_F32 ? ((float *)x->data)[at] : ((double *)x->data)[at]);
    }
    return sum;
}

/* An item is one tap of one group of offsets. */
static void sample_taps(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Tile *tile = context;
    const Tensor *x = &tile->call->inputs[DEFORM_X];
    int64_t taps = tile->window.kernel_size;
    int64_t groups = tile->call->op->conv.offset_group;
    int64_t members = x->dims[1] / groups;
    Corners corners[TILE_WIDTH];
    double samples[TILE_WIDTH];
    for (int64_t item = begin; item < end; item++) {
        for (int64_t i = 0; i < tile->width; i++)
            corners[i] = find_corners(tile, tile->image * groups * taps + item, tile->first + i);
        for (int64_t channel = item / taps * members; channel < (item / taps + 1) * members; channel++) {
            for (int64_t i = 0; i < tile->width; i++)
                samples[i] =
                    interpolate(x, (tile->image * x->dims[1] + channel) * tile->window.input_size, &corners[i]);
            store_reals((Span){&tile->columns, (channel * taps + item % taps) * tile->width, 1, tile->width}, samples);
        }
    }
}

static void convolve_tile(const Tile *tile)
{
    const KernelCall *call = tile->call;
    const Tensor *weights = &call->inputs[DEFORM_WEIGHTS];
    const ConvParams *params = &call->op->conv;
    int64_t filters = weights->dims[0] / params->group;
    int64_t depth = tensor_span(weights, 1, weights->rank);
    int64_t size = tile->window.output_size;
    int64_t cost = call->inputs[DEFORM_X].dims[1] / params->offset_group * tile->width * MAX_CORNERS;
    parallel_ranges(call->threads, params->offset_group * tile->window.kernel_size, cost, sample_taps, tile);
    for (int64_t group = 0; group < params->group; group++) {
        int64_t first_result = (tile->image * params->group + group) * filters * size + tile->first;
        matrix_product(call, filters, tile->width, depth, (Submatrix){weights, group * filters * depth, depth, 1},
                       (Submatrix){&tile->columns, group * depth * tile->width, tile->width, 1},
                       (Submatrix){&call->outputs[0], first_result, size, 1});
    }
}

static void convolve_deformed(const KernelCall *call)
{
    const Tensor *x = &call->inputs[DEFORM_X];
    Tile tile = {call, window_geometry(call->op, x, &call->inputs[DEFORM_WEIGHTS], &call->outputs[0])};
    tile.columns = scratch_tensor(call, x->dtype, (int64_t[]){x->dims[1], tile.window.kernel_size, TILE_WIDTH}, 3);
    for (; tile.image < x->dims[0]; tile.image++) {
        for (tile.first = 0; tile.first < tile.window.output_size; tile.first += TILE_WIDTH) {
            tile.width = smaller(TILE_WIDTH, tile.window.output_size - tile.first);
            convolve_tile(&tile);
        }
    }
}

Status run_deform_conv(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    if (output->rank - 2 > MAX_SPATIAL_RANK)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for more than %d spatial axes", MAX_SPATIAL_RANK);
    if (tensor_count(&call->inputs[DEFORM_X]) == 0)
        zero_span(whole_span(output));
    else
        convolve_deformed(call);
    if (call_input(call, DEFORM_BIAS))
        combine(call, OP_ADD, *output, along_axis(&call->inputs[DEFORM_BIAS], output->rank - 2), output);
    return STATUS_OK;
}
