/* Elementwise operators over a tile. */
#ifndef REFOLD_KERNELS_CPU_FAST_SIMD_MAPS_H
#define REFOLD_KERNELS_CPU_FAST_SIMD_MAPS_H

#include "kernels/cpu/fast/simd/functions.h"

/* Squares and cubes are the powers that models use. */
static Vec power(Vec x, Vec exponent)
{
    Vec result = pick(exponent == 2, x * x, x * x * x);
    Mask is_other = (exponent != 2) & (exponent != 3);
    if (!any_lane(is_other))
        return result;
    for (int lane = 0; lane < LANES; lane++) {
        if (is_other[lane])
            result[lane] = powf(x[lane], exponent[lane]);
    }
    return result;
}

/* Parameters of an operator, such as alpha and beta, arrive as further operands. */
INLINE Vec apply_map(MapKind kind, Vec x, Vec y, Vec z)
{
    const Vec zero = {0};
    switch (kind) {
    case MAP_ABS:
        return magnitude(x);
    case MAP_NEG:
        return -x;
    case MAP_RECIPROCAL:
        return 1 / x;
    case MAP_SQRT:
        return square_root(x);
    case MAP_EXP:
        return vec_exp(x);
    case MAP_ERF:
        return vec_erf(x);
    case MAP_TANH:
        return vec_tanh(x);
    case MAP_RELU:
        return at_least(x, zero);
    case MAP_SIGMOID:
        return vec_sigmoid(x);
    case MAP_GELU:
        return 0.5F * x * (1 + vec_erf(x * (float)M_SQRT1_2));
    case MAP_GELU_TANH:
        return 0.5F * x * (1 + vec_tanh((float)(M_2_SQRTPI * M_SQRT1_2) * (x + 0.044715F * x * x * x)));
    case MAP_HARD_SWISH:
        return x * clamp(x * (1.0F / 6) + 0.5F, 0, 1);
    case MAP_IS_NAN:
        return pick(is_nan(x), splat(1), zero);
    case MAP_ADD:
        return x + y;
    case MAP_SUB:
        return x - y;
    case MAP_MUL:
        return x * y;
    case MAP_DIV:
        return x / y;
    case MAP_POW:
        return power(x, y);
    case MAP_MIN:
        return pick(is_nan(y), y, at_most(x, y));
    case MAP_MAX:
        return pick(is_nan(y), y, at_least(x, y));
    case MAP_PRELU:
        return pick(x < 0, x * y, x);
    case MAP_SWISH:
        return x * vec_sigmoid(x * y);
    case MAP_HARD_SIGMOID:
        return clamp(x * y + z, 0, 1);
    case MAP_CLIP:
        return at_most(at_least(x, y), z);
    default:
        return pick(x != 0, y, z);
    }
}

/* Reads a row vector by vector. One that repeats a single element stays on a copy of it. */
typedef struct Cursor {
    const LooseFloat *at;
    int64_t step;
} Cursor;

INLINE Cursor cursor_on_row(const Matrix *matrix, int64_t row, Vec *repeated)
{
    const LooseFloat *start = matrix->data + row * matrix->row_stride;
    if (matrix->column_stride)
        return (Cursor){start, LANES};
    *repeated = splat(*start);
    return (Cursor){(const LooseFloat *)repeated, 0};
}

INLINE Vec cursor_next(Cursor *cursor)
{
    Vec value = load(cursor->at);
    cursor->at += cursor->step;
    return value;
}

INLINE void map_tile(MapKind kind, const Matrix *operands, const Tile *out)
{
    const int arity = kind < MAP_ADD ? 1 : kind < MAP_HARD_SIGMOID ? 2 : 3;
    const int64_t columns = out->columns;
    const int64_t rest = columns % LANES;
    Vec repeated[MAP_OPERANDS];
    for (int64_t row = 0; row < out->rows; row++) {
        Cursor cursors[MAP_OPERANDS];
        Vec in[MAP_OPERANDS] = {{0}};
        UNROLLED
        for (int k = 0; k < arity; k++)
            cursors[k] = cursor_on_row(&operands[k], row, &repeated[k]);
        float *to = out->data + row * out->row_stride;
        for (const float *end = to + (columns - rest); to < end; to += LANES) {
            UNROLLED
            for (int k = 0; k < arity; k++)
                in[k] = cursor_next(&cursors[k]);
            store(to, apply_map(kind, in[0], in[1], in[2]));
        }
        if (!rest)
            continue;
        UNROLLED
        for (int k = 0; k < arity; k++)
            in[k] = load_part(cursors[k].at, rest);
        store_part(to, apply_map(kind, in[0], in[1], in[2]), rest);
    }
}

#define DEFINE_MAP(kind, name)                                      \
    static void map_##name(const Matrix *operands, const Tile *out) \
    {                                                               \
        map_tile(MAP_##kind, operands, out);                        \
    }
MAP_KINDS(DEFINE_MAP)

#endif
