/* Broadcasting operators, and those that are spelled with them. */
#include <math.h>

#include "kernels/cpu/general.h"

static double real_mod(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* As Python computes it, which is not always floor(a / b). */
static double real_floor_div(double a, double b)
{
    return b == 0 || !isfinite(a) || !isfinite(b) ? floor(a / b) : rint((a - real_mod(a, b)) / b);
}

/* The one quotient that overflows wraps around. */
static int64_t quotient(int64_t a, int64_t b)
{
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static int64_t remainder_of(int64_t a, int64_t b)
{
    return b == -1 ? 0 : a % b;
}

static bool rounds_up(int64_t a, int64_t b)
{
    return remainder_of(a, b) != 0 && (a < 0) != (b < 0);
}

static uint64_t natural_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1U)
            power *= base;
    return power;
}

static uint64_t integer_power(int64_t base, int64_t exponent)
{
    return exponent < 0 && base != 1 && base != -1 ? 0 : natural_power((uint64_t)base, (uint64_t)exponent);
}

// clang-format off
#define COMPARISONS(X) \
    X(EQUAL, a == b) \
    X(NOT_EQUAL, a != b) \
    X(LESS, a < b) \
    X(LESS_OR_EQUAL, a <= b) \
    X(GREATER, a > b) \
    X(GREATER_OR_EQUAL, a >= b) \
    X(AND, a && b) \
    X(OR, a || b) \
    X(XOR, !a != !b)

#define REAL_RULES(X) \
    COMPARISONS(X) \
    X(ADD, a + b) \
    X(SUB, a - b) \
    X(MUL, a * b) \
    X(DIV, a / b) \
    X(FLOOR_DIV, real_floor_div(a, b)) \
    X(MOD, real_mod(a, b)) \
    X(FMOD, fmod(a, b)) \
    X(POW, b == 2 ? a * a : pow(a, b)) \
    X(PRELU, a < 0 ? a * b : a) \
    X(MIN, isnan(b) || b < a ? b : a) \
    X(MAX, isnan(b) || b > a ? b : a) \
    X(REDUCE_LOG_SUM_EXP, a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b))))

/* These wrap around, and serve signed integers too where the next list has no entry. */
#define NATURAL_RULES(X) \
    COMPARISONS(X) \
    X(ADD, a + b) \
    X(SUB, a - b) \
    X(MUL, a * b) \
    X(DIV, a / b) \
    X(FLOOR_DIV, a / b) \
    X(MOD, a % b) \
    X(FMOD, a % b) \
    X(POW, natural_power(a, b)) \
    X(PRELU, ((void)b, a)) \
    X(MIN, b < a ? b : a) \
    X(MAX, b > a ? b : a) \
    X(BITWISE_AND, a & b) \
    X(BITWISE_OR, a | b) \
    X(BITWISE_XOR, a ^ b) \
    X(SHIFT_LEFT, b < 64 ? a << b : 0) \
    X(SHIFT_RIGHT, b < 64 ? a >> b : 0)

#define INTEGER_RULES(X) \
    COMPARISONS(X) \
    X(DIV, quotient(a, b)) \
    X(FLOOR_DIV, quotient(a, b) - rounds_up(a, b)) \
    X(MOD, remainder_of(a, b) + (rounds_up(a, b) ? b : 0)) \
    X(FMOD, remainder_of(a, b)) \
    X(POW, integer_power(a, b)) \
    X(PRELU, a < 0 ? (uint64_t)a * (uint64_t)b : (uint64_t)a) \
    X(MIN, b < a ? b : a) \
    X(MAX, b > a ? b : a) \
    X(SHIFT_RIGHT, a >> ((uint64_t)b < 63 ? b : 63))

#define COMBINER(name, Number, lane, expression) \
    static inline Number name##_one(Number a, Number b) \
    { \
        return (Number)(expression); \
    } \
    static void name(Block *restrict left, int64_t left_step, const Block *restrict right, int64_t count) \
    { \
        if (left_step) \
            for (int64_t i = 0; i < count; i++) \
                left->lane[i] = name##_one(left->lane[i], right->lane[i]); \
        else \
            for (int64_t i = 0; i < count; i++) \
                left->lane[0] = name##_one(left->lane[0], right->lane[i]); \
    }

#define DEFINE_REAL(kind, expression) COMBINER(real_##kind, double, reals, expression)
#define DEFINE_NATURAL(kind, expression) COMBINER(natural_##kind, uint64_t, naturals, expression)
#define DEFINE_INTEGER(kind, expression) COMBINER(integer_##kind, int64_t, integers, expression)
#define LIST_REAL(kind, expression) [OP_##kind] = real_##kind,
#define LIST_NATURAL(kind, expression) [OP_##kind] = natural_##kind,
#define LIST_INTEGER(kind, expression) [OP_##kind] = integer_##kind,
// clang-format on

REAL_RULES(DEFINE_REAL)
NATURAL_RULES(DEFINE_NATURAL)
INTEGER_RULES(DEFINE_INTEGER)

static Combiner *const combiners[LANE_COUNT][OP_COUNT] = {
    [LANE_REAL] = {REAL_RULES(LIST_REAL)},
    [LANE_NATURAL] = {NATURAL_RULES(LIST_NATURAL)},
    [LANE_INTEGER] = {INTEGER_RULES(LIST_INTEGER)},
};

Combiner *find_combiner(OpKind kind, Lane lane)
{
    return combiners[lane == LANE_INTEGER && !combiners[lane][kind] ? LANE_NATURAL : lane][kind];
}

static void combine_blocks(const void *context, Block *operands, int64_t count)
{
    Combiner *const *combiner = context;
    (*combiner)(&operands[0], 1, &operands[1], count);
}

/* Only Pow mixes types. */
static Lane common_lane(const Tensor *a, const Tensor *b)
{
    return dtype_is_float(b->dtype) ? LANE_REAL : lane_of(a->dtype);
}

static void combine_anchored(const KernelCall *call, const BroadcastParams *broadcast, OpKind kind, Tensor a, Tensor b,
                             const Tensor *output)
{
    Lane lane = common_lane(&a, &b);
    Combiner *combiner = find_combiner(kind, lane);
    map_blocks(call, (BlockMap){broadcast, (Tensor[]){a, b}, 2, output, lane, combine_blocks, (const void *)&combiner});
}

void combine(const KernelCall *call, OpKind kind, Tensor a, Tensor b, const Tensor *output)
{
    combine_anchored(call, NULL, kind, a, b, output);
}

void combine_spans(OpKind kind, Span target, Span operand)
{
    Lane lane = common_lane(target.tensor, operand.tensor);
    for (int64_t left = target.count; left > 0; left -= BLOCK_SIZE) {
        Block blocks[2];
        target.count = operand.count = smaller(left, BLOCK_SIZE);
        block_load(&blocks[0], lane, target);
        block_load(&blocks[1], lane, operand);
        find_combiner(kind, lane)(&blocks[0], 1, &blocks[1], target.count);
        block_store(&blocks[0], lane, target);
        target.offset += target.count * target.stride;
        operand.offset += operand.count * operand.stride;
    }
}

static Status check_divisors(Diag *diag, const Tensor *divisors)
{
    for (int64_t done = 0, total = tensor_count(divisors); done < total; done += BLOCK_SIZE) {
        int64_t values[BLOCK_SIZE];
        int64_t count = smaller(BLOCK_SIZE, total - done);
        load_integers((Span){divisors, done, 1, count}, values);
        for (int64_t i = 0; i < count; i++)
            if (values[i] == 0)
                return FAIL(diag, STATUS_REJECTED, "integer division by zero");
    }
    return STATUS_OK;
}

Status run_binary(const KernelCall *call)
{
    OpKind kind = call->op->kind == OP_SUM || call->op->kind == OP_MEAN ? OP_ADD : call->op->kind;
    const Tensor *inputs = call->inputs;
    const Tensor *output = &call->outputs[0];
    if (!call_input(call, 1))
        return run_cast(call);
    Lane lane = common_lane(&inputs[0], &inputs[1]);
    if (!find_combiner(kind, lane))
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s elements", dtype_name(inputs[0].dtype));
    if (lane != LANE_REAL && op_has_trait(kind, OP_DIVIDES))
        TRY(check_divisors(call->diag, &inputs[DIVISOR]));
    for (int i = 1; call_input(call, i); i++)
        combine_anchored(call, &call->op->broadcast, kind, i == 1 ? inputs[0] : *output, inputs[i], output);
    if (call->op->kind == OP_MEAN)
        combine(call, OP_DIV, *output, scratch_scalar(call, DTYPE_I64, call->input_count), output);
    return STATUS_OK;
}

/* A true condition has some bit set in every lane, and choosing does not care what the bits mean. */
static void choose(const void *context, Block *operands, int64_t count)
{
    (void)context;
    for (int64_t i = 0; i < count; i++) {
        uint64_t if_true = operands[WHERE_TRUE].naturals[i];
        uint64_t if_false = operands[WHERE_FALSE].naturals[i];
        operands[0].naturals[i] = operands[WHERE_CONDITION].naturals[i] ? if_true : if_false;
    }
}

Status run_where(const KernelCall *call)
{
    Lane lane = lane_of(call->outputs[0].dtype);
    map_blocks(call, (BlockMap){&call->op->broadcast, call->inputs, 3, call->outputs, lane, choose});
    return STATUS_OK;
}

/* An absent bound is the end of the type's range, so it makes an infinity finite. */
Status run_clip(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    Tensor x = call->inputs[CLIP_X];
    for (int side = CLIP_MIN; side <= CLIP_MAX; side++) {
        Tensor bound = x;
        if (call_input(call, side))
            bound = reshaped(&call->inputs[side], NULL, 0);
        else if (dtype_is_float(x.dtype))
            bound = scratch_scalar(call, x.dtype, (side == CLIP_MIN ? -1 : 1) * dtype_largest_finite(x.dtype));
        combine(call, side == CLIP_MIN ? OP_MAX : OP_MIN, x, bound, output);
        x = *output;
    }
    return STATUS_OK;
}

Status run_scale(const KernelCall *call)
{
    const ScaleParams *params = &call->op->scale;
    const Tensor *output = &call->outputs[0];
    Tensor factor = scratch_scalar(call, output->dtype, params->factor);
    Tensor bias = scratch_scalar(call, output->dtype, params->bias);
    if (params->bias_first) {
        combine(call, OP_ADD, call->inputs[0], bias, output);
        combine(call, OP_MUL, *output, factor, output);
    } else {
        combine(call, OP_MUL, call->inputs[0], factor, output);
        combine(call, OP_ADD, *output, bias, output);
    }
    return STATUS_OK;
}
