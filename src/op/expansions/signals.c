/* Fourier transforms as matrix products, for targets that lack them. What depends only on the length folds away. */
#include <math.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

static Value *as_vector(Expander *e, Value *number)
{
    return APPLY(e, PLAIN(OP_RESHAPE), as_longs(e, number), INT_VECTOR(e, 1));
}

/* From 0 up to the number in |count|, |step| apart. */
static Value *count_up(Expander *e, Value *count, Value *step)
{
    Value *first = INT_VECTOR(e, 0);
    return APPLY(e, PLAIN(OP_RANGE), literal_number(e, DTYPE_I64, 0), APPLY(e, PLAIN(OP_SQUEEZE), count, first),
                 APPLY(e, PLAIN(OP_SQUEEZE), step, first));
}

static Value *plus(Expander *e, Value *vector, int64_t number)
{
    return ADD(e, vector, INT_VECTOR(e, number));
}

static Value *product_of(Expander *e, Value *dims)
{
    return APPLY(e, ((Op){OP_REDUCE_PROD, .reduce.keepdims = true}), CONCAT(e, 0, dims, INT_VECTOR(e, 1)));
}

/* What |steps| has beyond whole turns. An empty signal has no steps, but runtimes refuse its length as a divisor. */
static Value *within_turn(Expander *e, Value *steps, Value *length)
{
    Value *is_empty = APPLY(e, PLAIN(OP_EQUAL), length, INT_VECTOR(e, 0));
    return APPLY(e, PLAIN(OP_MOD), steps, ADD(e, length, as_longs(e, is_empty)));
}

/* The angle of |steps| steps, of which |length| make a turn. */
static Value *angle_of(Expander *e, Value *steps, Value *length, double sign)
{
    Value *turns = DIV(e, as_floats(e, steps), as_floats(e, length));
    return MUL(e, turns, literal_number(e, DTYPE_F32, sign * 2 * M_PI));
}

/* What an inverse transform weighs each number with. In half a spectrum, most stand for their mirror image too. */
static Value *inverse_weights(Expander *e, Value *rows, Value *length)
{
    Value *copies = INT_VECTOR(e, 1);
    if (e->op->fourier.onesided) {
        Value *off_axis = within_turn(e, ADD(e, rows, rows), length);
        copies = plus(e, as_longs(e, APPLY(e, op_cast(DTYPE_BOOL), off_axis)), 1);
    }
    return DIV(e, as_floats(e, copies), as_floats(e, length));
}

/* [samples, their two parts, bins, their two parts] */
static Value *fourier_basis(Expander *e, Value *samples, Value *bins, Value *length)
{
    Value *rows = UNSQUEEZE(e, count_below(e, samples), 1, 2, 3);
    Value *columns = UNSQUEEZE(e, count_below(e, bins), 1);
    Value *steps = within_turn(e, MUL(e, rows, columns), length);
    Value *angle = angle_of(e, steps, length, e->op->fourier.inverse ? 1 : -1);
    Value *cosine = APPLY(e, PLAIN(OP_COS), angle);
    Value *sine = APPLY(e, PLAIN(OP_SIN), angle);
    Value *of_real = CONCAT(e, 3, cosine, sine);
    Value *of_imaginary = CONCAT(e, 3, APPLY(e, PLAIN(OP_NEG), sine), cosine);
    Value *basis = CONCAT(e, 1, of_real, of_imaginary);
    return e->op->fourier.inverse ? MUL(e, basis, inverse_weights(e, rows, length)) : basis;
}

static bool dft(Expander *e)
{
    const FourierParams *params = &e->op->fourier;
    bool gives_reals = params->inverse && params->onesided;
    Value *x = e->inputs[DFT_X];
    Value *shape = apply_shape(e, x);
    Value *axis = input_at(e, DFT_AXIS) ? as_vector(e, e->inputs[DFT_AXIS]) : INT_VECTOR(e, -2);
    Value *before = slice_front(e, shape, 0, axis);
    Value *after = APPLY(e, PLAIN(OP_SLICE), shape, plus(e, axis, 1), INT_VECTOR(e, -1));
    Value *given = APPLY(e, op_along(OP_GATHER, 0), shape, axis);
    Value *parts = APPLY(e, op_shape(-1, INT64_MAX), x);
    Value *length = gives_reals ? plus(e, ADD(e, given, given), -2) : given;
    if (input_at(e, DFT_LENGTH))
        length = as_vector(e, e->inputs[DFT_LENGTH]);
    Value *half = plus(e, DIV(e, length, INT_VECTOR(e, 2)), 1);
    Value *bins = params->onesided && !params->inverse ? half : length;
    Value *result_parts = INT_VECTOR(e, gives_reals ? 1 : 2);

    Value *outer = product_of(e, before), *inner = product_of(e, after);
    Value *lines = RESHAPE(e, x, outer, given, inner, parts);
    lines = APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), slice_front(e, lines, 1, gives_reals ? half : length));
    Value *basis = fourier_basis(e, APPLY(e, op_shape(2, 3), lines), bins, length);
    basis = APPLY(e, PLAIN(OP_CAST_LIKE), slice_front(e, slice_front(e, basis, 1, parts), 3, result_parts), x);
    Op flatten = op_along(OP_FLATTEN, 2);
    Value *y = APPLY(e, PLAIN(OP_MATMUL), APPLY(e, flatten, lines), APPLY(e, flatten, basis));
    y = APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), RESHAPE(e, y, outer, inner, bins, result_parts));
    return give_result(e, RESHAPE(e, y, before, bins, after, result_parts));
}

/* A DFT of each frame. */
static bool stft(Expander *e)
{
    Value *x = e->inputs[STFT_SIGNAL];
    Value *window = input_at(e, STFT_WINDOW);
    Value *samples = APPLY(e, op_shape(1, 2), x);
    Value *length = window ? apply_shape(e, window) : samples;
    if (input_at(e, STFT_LENGTH))
        length = as_vector(e, e->inputs[STFT_LENGTH]);
    Value *with_parts = CONCAT(e, 0, apply_shape(e, x), INT_VECTOR(e, 1)); /* a real signal may lack that axis */
    Value *signal = APPLY(e, PLAIN(OP_RESHAPE), x, slice_front(e, with_parts, 0, INT_VECTOR(e, 3)));
    Value *room = plus(e, SUB(e, samples, length), 1);
    Value *starts = UNSQUEEZE(e, count_up(e, room, as_vector(e, e->inputs[STFT_STEP])), 1);
    Value *frames = APPLY(e, op_along(OP_GATHER, 1), signal, ADD(e, starts, count_below(e, length)));
    if (window)
        frames = MUL(e, frames, UNSQUEEZE(e, window, 1));
    return give_result(e, APPLY(e, ((Op){OP_DFT, .fourier.onesided = e->op->fourier.onesided}), frames));
}

static Value *weighted_cosine(Expander *e, Value *angle, double weight)
{
    return MUL(e, APPLY(e, PLAIN(OP_COS), angle), literal_number(e, DTYPE_F32, weight));
}

static bool cosine_window(Expander *e)
{
    const CosineWindowParams *params = &e->op->cosine_window;
    Value *size = as_vector(e, e->inputs[COSINE_WINDOW_SIZE]);
    Value *angle = angle_of(e, count_below(e, size), params->periodic ? size : plus(e, size, -1), 1);
    Value *y = SUB(e, literal_number(e, DTYPE_F32, params->alpha), weighted_cosine(e, angle, params->beta));
    if (params->gamma != 0)
        y = ADD(e, y, weighted_cosine(e, ADD(e, angle, angle), params->gamma));
    return give_result(e, APPLY(e, op_cast(params->dtype), y));
}

const Expansion signal_expansions[] = {
    {.kind = OP_DFT, .build = dft},
    {.kind = OP_STFT, .build = stft},
    {.kind = OP_COSINE_WINDOW, .build = cosine_window},
    {0},
};
