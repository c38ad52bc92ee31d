/* Operators that lay out an image: grids, crops, and the inverses of pooling and of cutting into blocks. */
#include "op/expansion.h"
#include "op/expansions/steps.h"

/* The part of |list| from |first| on that has |count| items, or where it is empty |fallback|, to broadcast. */
static Value *items_or(Expander *e, IntList list, int first, int count, int64_t fallback)
{
    return list.count ? literal_ints(e, list.items + first, count) : INT_VECTOR(e, fallback);
}

static Value *leading_pads(Expander *e, IntList pads)
{
    return items_or(e, pads, 0, pads.count / 2, 0);
}

static Value *total_pads(Expander *e, IntList pads)
{
    return ADD(e, leading_pads(e, pads), items_or(e, pads, pads.count / 2, pads.count / 2, 0));
}

static Value *less_one(Expander *e, Value *sizes)
{
    return SUB(e, sizes, INT_VECTOR(e, 1));
}

/* From -1 to 1 over |count| pixels. With aligned corners, a lone pixel is at 1, as in ONNX Runtime. */
static Value *pixel_centers(Expander *e, Value *count, bool aligns_corners)
{
    Value *zero = literal_number(e, DTYPE_I64, 0);
    Value *one = literal_number(e, DTYPE_I64, 1);
    Value *last = SUB(e, count, one);
    Value *to_last = SUB(e, last, count_below_scalar(e, count));
    Value *span = count;
    if (aligns_corners)
        span = ADD(e, last, as_longs(e, APPLY(e, PLAIN(OP_EQUAL), last, zero)));
    Value *half_pixels = SUB(e, aligns_corners ? span : last, ADD(e, to_last, to_last));
    Op like = PLAIN(OP_CAST_LIKE);
    return DIV(e, APPLY(e, like, half_pixels, e->inputs[0]), APPLY(e, like, span, e->inputs[0]));
}

/* The last column of the matrices, plus each other one times the coordinates along its axis. */
static Value *affine_grid_of_rank(Expander *e, Value *const *values, int rank)
{
    enum {
        MATRICES,
        SIZE
    };
    static const int64_t later_axes[] = {1, 2, 3};
    bool aligns_corners = int_attribute(e, "align_corners", 0);
    Value *matrices = APPLY(e, PLAIN(OP_UNSQUEEZE), values[MATRICES], literal_ints(e, later_axes, rank));
    Op take_column = op_along(OP_GATHER, rank + 2);
    Value *grid = APPLY(e, take_column, matrices, literal_number(e, DTYPE_I64, rank));
    for (int column = 0; column < rank; column++) {
        Value *count = APPLY(e, op_along(OP_GATHER, 0), values[SIZE], literal_number(e, DTYPE_I64, rank + 1 - column));
        Value *centers = APPLY(e, PLAIN(OP_UNSQUEEZE), pixel_centers(e, count, aligns_corners),
                               literal_ints(e, later_axes, column + 1));
        Value *direction = APPLY(e, take_column, matrices, literal_number(e, DTYPE_I64, column));
        grid = ADD(e, grid, MUL(e, centers, direction));
    }
    return grid;
}

static Value *plane_grid(Expander *e, Value *const *values)
{
    return affine_grid_of_rank(e, values, 2);
}

static Value *volume_grid(Expander *e, Value *const *values)
{
    return affine_grid_of_rank(e, values, 3);
}

static bool affine_grid(Expander *e)
{
    Value *is_plane = APPLY(e, PLAIN(OP_EQUAL), apply_shape(e, e->inputs[1]), INT_VECTOR(e, 4));
    return give_result(e, apply_choice(e, is_plane, plane_grid, volume_grid, e->inputs));
}

/* Negative pads crop. Halving towards zero leaves the odd element at the end either way. */
static bool center_crop_pad(Expander *e)
{
    enum {
        X,
        SIZES
    };
    IntList listed = ints_attribute(e, "axes", (IntList){0});
    Value *axes = listed.count ? literal_ints(e, listed.items, listed.count) : NULL;
    Value *dims = apply_shape(e, e->inputs[X]);
    if (axes)
        dims = APPLY(e, op_along(OP_GATHER, 0), dims, axes);
    Value *growth = SUB(e, as_longs(e, e->inputs[SIZES]), dims);
    Value *before = DIV(e, growth, INT_VECTOR(e, 2));
    Value *operands[] = {e->inputs[X], CONCAT(e, 0, before, SUB(e, growth, before)), NULL, axes};
    return give_result(e, apply_op(e, PLAIN(OP_PAD), operands, axes ? PAD_AXES + 1 : PAD_PADS + 1, 1)[0]);
}

/* The indices count the elements of the whole output. */
static bool max_unpool(Expander *e)
{
    enum {
        X,
        INDICES,
        SHAPE
    };
    IntList kernel = ints_attribute(e, "kernel_shape", (IntList){0});
    IntList strides = ints_attribute(e, "strides", (IntList){0});
    IntList pads = ints_attribute(e, "pads", (IntList){0});
    if (!kernel.count || (strides.count && strides.count != kernel.count) ||
        (pads.count && pads.count != 2 * kernel.count))
        return false;
    Value *x = e->inputs[X];
    Value *shape = input_at(e, SHAPE);
    if (!shape) {
        Value *gaps = less_one(e, APPLY(e, op_shape(2, 2 + kernel.count), x));
        Value *starts = MUL(e, gaps, items_or(e, strides, 0, strides.count, 1));
        Value *padded = ADD(e, starts, literal_ints(e, kernel.items, kernel.count));
        shape = CONCAT(e, 0, APPLY(e, op_shape(0, 2), x), SUB(e, padded, total_pads(e, pads)));
    }
    Op flatten = op_along(OP_FLATTEN, 0);
    Value *zeros = APPLY(e, PLAIN(OP_EXPAND), number_like(e, 0, x), shape);
    Value *placed = APPLY(e, ((Op){OP_SCATTER_ELEMENTS, .scatter.axis = 1}), APPLY(e, flatten, zeros),
                          APPLY(e, flatten, e->inputs[INDICES]), APPLY(e, flatten, x));
    return give_result(e, APPLY(e, op_reshape(), placed, apply_shape(e, zeros)));
}

static Value *product_along(Expander *e, Value *integers, int64_t axis)
{
    return APPLY(e, PLAIN(OP_REDUCE_PROD), integers, INT_VECTOR(e, axis));
}

static Value *remainder_of(Expander *e, Value *dividend, Value *divisor)
{
    return SUB(e, dividend, MUL(e, DIV(e, dividend, divisor), divisor));
}

/* For each of |sizes|, the product of those after it. */
static Value *strides_of(Expander *e, Value *sizes)
{
    Value *axes = count_below(e, apply_shape(e, sizes));
    Value *is_later = as_longs(e, LESS(e, UNSQUEEZE(e, axes, 1), axes));
    return product_along(e, ADD(e, MUL(e, is_later, less_one(e, sizes)), INT_VECTOR(e, 1)), 1);
}

/* Every place in a box of |sizes|, in order, as [places, axes]. */
static Value *coordinates_in(Expander *e, Value *sizes)
{
    Value *places = UNSQUEEZE(e, count_below_scalar(e, product_along(e, sizes, 0)), 1);
    return remainder_of(e, DIV(e, places, strides_of(e, sizes)), sizes);
}

/* The reverse, for coordinates along axis 2. */
static Value *place_in(Expander *e, Value *coordinates, Value *sizes)
{
    return APPLY(e, PLAIN(OP_REDUCE_SUM), MUL(e, coordinates, strides_of(e, sizes)), INT_VECTOR(e, 2));
}

static Value *is_below(Expander *e, Value *integers, Value *limit)
{
    return APPLY(e, PLAIN(OP_AND), LESS(e, INT_VECTOR(e, -1), integers), LESS(e, integers, limit));
}

/* The taps that may fall on each of the padded |pixels|, as [terms, pixels, axes]. Without a dilation, those are a
 * stride apart. */
static Value *candidate_taps(Expander *e, Value *pixels, Value *strides, Value *dilations)
{
    Value *one = INT_VECTOR(e, 1);
    Value *is_dense = as_longs(e, APPLY(e, PLAIN(OP_EQUAL), dilations, one));
    Value *spacing = ADD(e, MUL(e, is_dense, less_one(e, strides)), one);
    Value *counts = ADD(e, DIV(e, less_one(e, e->inputs[COL2IM_BLOCK]), spacing), one);
    return ADD(e, MUL(e, UNSQUEEZE(e, coordinates_in(e, counts), 1), spacing), remainder_of(e, pixels, spacing));
}

/* Where the terms of each pixel are in a channel's columns, as [terms, pixels]. That counts from 1, and 0 is none. */
static Value *terms_of_pixels(Expander *e)
{
    const Window *window = &e->op->pool.window;
    Value *image = e->inputs[COL2IM_IMAGE];
    Value *block = e->inputs[COL2IM_BLOCK];
    Value *one = INT_VECTOR(e, 1);
    Value *strides = items_or(e, window->strides, 0, window->strides.count, 1);
    Value *dilations = items_or(e, window->dilations, 0, window->dilations.count, 1);
    Value *padded = ADD(e, image, total_pads(e, window->pads));
    Value *slack = SUB(e, less_one(e, padded), MUL(e, less_one(e, block), dilations));
    Value *grid = ADD(e, DIV(e, slack, strides), one);

    Value *pixels = ADD(e, coordinates_in(e, image), leading_pads(e, window->pads));
    Value *taps = candidate_taps(e, pixels, strides, dilations);
    Value *starts = SUB(e, pixels, MUL(e, taps, dilations));
    Value *blocks = DIV(e, starts, strides);
    Value *is_on_grid = APPLY(e, PLAIN(OP_EQUAL), MUL(e, blocks, strides), starts);
    Value *is_inside = APPLY(e, PLAIN(OP_AND), LESS(e, taps, block), is_below(e, blocks, grid));
    Value *exists = product_along(e, as_longs(e, APPLY(e, PLAIN(OP_AND), is_on_grid, is_inside)), 2);
    Value *row_starts = MUL(e, place_in(e, taps, block), product_along(e, grid, 0));
    return MUL(e, ADD(e, ADD(e, row_starts, place_in(e, blocks, grid)), one), exists);
}

/* Each pixel gathers its terms. A ConvTranspose by zeros and ones would spread a NaN or an infinity to other pixels. */
static bool col2im(Expander *e)
{
    Value *x = e->inputs[COL2IM_X];
    Value *taps = product_along(e, e->inputs[COL2IM_BLOCK], 0);
    Value *batch = dim_along(e, x, 0);
    Value *channels = DIV(e, dim_along(e, x, 1), taps);
    Value *columns = RESHAPE(e, x, MUL(e, batch, channels), MUL(e, dim_along(e, x, 2), taps));
    Value *after_zero = APPLY(e, PLAIN(OP_PAD), columns, INT_VECTOR(e, 0, 1, 0, 0));
    Value *terms = APPLY(e, op_along(OP_GATHER, 1), after_zero, terms_of_pixels(e));
    Value *sums = APPLY(e, PLAIN(OP_REDUCE_SUM), terms, INT_VECTOR(e, 1));
    set_output(e, 0, RESHAPE(e, sums, batch, channels, e->inputs[COL2IM_IMAGE]));
    return e->op->pool.window.pads.count % 2 == 0;
}

const Expansion image_expansions[] = {
    {"AffineGrid", affine_grid},
    {"CenterCropPad", center_crop_pad},
    {"MaxUnpool", max_unpool},
    {.kind = OP_COL2IM, .build = col2im},
    {0},
};
