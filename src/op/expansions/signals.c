/* Fourier transforms as matrix products, for targets that lack them. What depends only on the length folds away. */
#include <math.h>

#include "op/expansion.h"

#define JOIN(e, ...) APPLY(e, op_along(OP_CONCAT, 0), __VA_ARGS__)

static Value *integer(Expander *e, int64_t number)
{
    return literal_number(e, DTYPE_I64, (double)number);
}

static Value *as_vector(Expander *e, Value *number)
{
    return APPLY(e, PLAIN(OP_RESHAPE), APPLY(e, op_cast(DTYPE_I64), number), INT_VECTOR(e, 1));
}

/* From 0 up to the number in |count|, |step| apart. */
static Value *count_up(Expander *e, Value *count, Value *step)
{
    Value *first = INT_VECTOR(e, 0);
    return APPLY(e, PLAIN(OP_RANGE), integer(e, 0), APPLY(e, PLAIN(OP_SQUEEZE), count, first),
                 APPLY(e, PLAIN(OP_SQUEEZE), step, first));
}

static Value *plus(Expander *e, Value *vector, int64_t number)
{
    return APPLY(e, PLAIN(OP_ADD), vector, INT_VECTOR(e, number));
}

static Value *keep_first(Expander *e, Value *x, Value *count, int64_t axis)
{
    return APPLY(e, PLAIN(OP_SLICE), x, INT_VECTOR(e, 0), count, INT_VECTOR(e, axis));
}

static Value *product_of(Expander *e, Value *dims)
{
    return APPLY(e, ((Op){OP_REDUCE_PROD, .reduce.keepdims = true}), JOIN(e, dims, INT_VECTOR(e, 1)));
}

static Value *as_float(Expander *e, Value *x)
{
    return APPLY(e, op_cast(DTYPE_F32), x);
}

/* The angle of |steps| steps, of which |length| make a turn. */
static Value *angle_of(Expander *e, Value *steps, Value *length, double sign)
{
    Value *turns = APPLY(e, PLAIN(OP_DIV), as_float(e, steps), as_float(e, length));
    return APPLY(e, PLAIN(OP_MUL), turns, literal_number(e, DTYPE_F32, sign * 2 * M_PI));
}

/* What an inverse transform weighs each number with. In half a spectrum, most stand for their mirror image too. */
static Value *inverse_weights(Expander *e, Value *rows, Value *length)
{
    Value *copies = INT_VECTOR(e, 1);
    if (e->op->fourier.onesided) {
        Value *off_axis = APPLY(e, PLAIN(OP_MOD), APPLY(e, PLAIN(OP_ADD), rows, rows), length);
        copies = plus(e, APPLY(e, op_cast(DTYPE_I64), APPLY(e, op_cast(DTYPE_BOOL), off_axis)), 1);
    }
    return APPLY(e, PLAIN(OP_DIV), as_float(e, copies), as_float(e, length));
}

/* [samples, their two parts, bins, their two parts] */
static Value *fourier_basis(Expander *e, Value *samples, Value *bins, Value *length)
{
    Value *one = INT_VECTOR(e, 1);
    Value *rows = APPLY(e, PLAIN(OP_UNSQUEEZE), count_up(e, samples, one), INT_VECTOR(e, 1, 2, 3));
    Value *columns = APPLY(e, PLAIN(OP_UNSQUEEZE), count_up(e, bins, one), one);
    Value *steps = APPLY(e, PLAIN(OP_MOD), APPLY(e, PLAIN(OP_MUL), rows, columns), length);
    Value *angle = angle_of(e, steps, length, e->op->fourier.inverse ? 1 : -1);
    Value *cosine = APPLY(e, PLAIN(OP_COS), angle);
    Value *sine = APPLY(e, PLAIN(OP_SIN), angle);
    Value *of_real = APPLY(e, op_along(OP_CONCAT, 3), cosine, sine);
    Value *of_imaginary = APPLY(e, op_along(OP_CONCAT, 3), APPLY(e, PLAIN(OP_NEG), sine), cosine);
    Value *basis = APPLY(e, op_along(OP_CONCAT, 1), of_real, of_imaginary);
    return e->op->fourier.inverse ? APPLY(e, PLAIN(OP_MUL), basis, inverse_weights(e, rows, length)) : basis;
}

static bool dft(Expander *e)
{
    const FourierParams *params = &e->op->fourier;
    bool gives_reals = params->inverse && params->onesided;
    Value *x = e->inputs[DFT_X];
    Value *shape = apply_shape(e, x);
    Value *axis = input_at(e, DFT_AXIS) ? as_vector(e, e->inputs[DFT_AXIS]) : INT_VECTOR(e, -2);
    Value *before = keep_first(e, shape, axis, 0);
    Value *after = APPLY(e, PLAIN(OP_SLICE), shape, plus(e, axis, 1), INT_VECTOR(e, -1));
    Value *given = APPLY(e, op_along(OP_GATHER, 0), shape, axis);
    Value *parts = APPLY(e, op_shape(-1, INT64_MAX), x);
    Value *length = gives_reals ? plus(e, APPLY(e, PLAIN(OP_ADD), given, given), -2) : given;
    if (input_at(e, DFT_LENGTH))
        length = as_vector(e, e->inputs[DFT_LENGTH]);
    Value *half = plus(e, APPLY(e, PLAIN(OP_DIV), length, INT_VECTOR(e, 2)), 1);
    Value *bins = params->onesided && !params->inverse ? half : length;
    Value *result_parts = INT_VECTOR(e, gives_reals ? 1 : 2);

    Value *outer = product_of(e, before), *inner = product_of(e, after);
    Value *lines = APPLY(e, op_reshape(), x, JOIN(e, outer, given, inner, parts));
    lines = APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), keep_first(e, lines, gives_reals ? half : length, 1));
    Value *basis = fourier_basis(e, APPLY(e, op_shape(2, 3), lines), bins, length);
    basis = APPLY(e, PLAIN(OP_CAST_LIKE), keep_first(e, keep_first(e, basis, parts, 1), result_parts, 3), x);
    Op flatten = op_along(OP_FLATTEN, 2);
    Value *y = APPLY(e, PLAIN(OP_MATMUL), APPLY(e, flatten, lines), APPLY(e, flatten, basis));
    y = APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), APPLY(e, op_reshape(), y, JOIN(e, outer, inner, bins, result_parts)));
    set_output(e, 0, APPLY(e, op_reshape(), y, JOIN(e, before, bins, after, result_parts)));
    return true;
}

/* A DFT of each frame. */
static bool stft(Expander *e)
{
    Value *x = e->inputs[STFT_SIGNAL];
    Value *window = input_at(e, STFT_WINDOW);
    Value *one = INT_VECTOR(e, 1);
    Value *samples = APPLY(e, op_shape(1, 2), x);
    Value *length = window ? apply_shape(e, window) : samples;
    if (input_at(e, STFT_LENGTH))
        length = as_vector(e, e->inputs[STFT_LENGTH]);
    Value *signal = APPLY(e, PLAIN(OP_RESHAPE), x, keep_first(e, JOIN(e, apply_shape(e, x), one), INT_VECTOR(e, 3), 0));
    Value *room = plus(e, APPLY(e, PLAIN(OP_SUB), samples, length), 1);
    Value *starts = APPLY(e, PLAIN(OP_UNSQUEEZE), count_up(e, room, as_vector(e, e->inputs[STFT_STEP])), one);
    Value *frames = APPLY(e, op_along(OP_GATHER, 1), signal, APPLY(e, PLAIN(OP_ADD), starts, count_up(e, length, one)));
    if (window)
        frames = APPLY(e, PLAIN(OP_MUL), frames, APPLY(e, PLAIN(OP_UNSQUEEZE), window, one));
    set_output(e, 0, APPLY(e, ((Op){OP_DFT, .fourier.onesided = e->op->fourier.onesided}), frames));
    return true;
}

static Value *weighted_cosine(Expander *e, Value *angle, double weight)
{
    return APPLY(e, PLAIN(OP_MUL), APPLY(e, PLAIN(OP_COS), angle), literal_number(e, DTYPE_F32, weight));
}

static bool cosine_window(Expander *e)
{
    const CosineWindowParams *params = &e->op->cosine_window;
    Value *size = as_vector(e, e->inputs[COSINE_WINDOW_SIZE]);
    Value *angle = angle_of(e, count_up(e, size, INT_VECTOR(e, 1)), params->periodic ? size : plus(e, size, -1), 1);
    Value *y =
        APPLY(e, PLAIN(OP_SUB), literal_number(e, DTYPE_F32, params->alpha), weighted_cosine(e, angle, params->beta));
    if (params->gamma != 0)
        y = APPLY(e, PLAIN(OP_ADD), y, weighted_cosine(e, APPLY(e, PLAIN(OP_ADD), angle, angle), params->gamma));
    set_output(e, 0, APPLY(e, op_cast(params->dtype), y));
    return true;
}

const Expansion signal_expansions[] = {
    {.kind = OP_DFT, .build = dft},
    {.kind = OP_STFT, .build = stft},
    {.kind = OP_COSINE_WINDOW, .build = cosine_window},
    {0},
};
