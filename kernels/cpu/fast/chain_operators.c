/* Which operators can be steps of a chain, and which maps they become. */
#include <float.h>

#include "kernels/cpu/fast/chain.h"

typedef struct MapForm {
    MapKind kind;
    int operands; /* that the operator may have */
} MapForm;

static const MapForm forms[OP_COUNT] = {
    [OP_ABS] = {MAP_ABS, 1},
    [OP_NEG] = {MAP_NEG, 1},
    [OP_RECIPROCAL] = {MAP_RECIPROCAL, 1},
    [OP_SQRT] = {MAP_SQRT, 1},
    [OP_EXP] = {MAP_EXP, 1},
    [OP_ERF] = {MAP_ERF, 1},
    [OP_TANH] = {MAP_TANH, 1},
    [OP_RELU] = {MAP_RELU, 1},
    [OP_SIGMOID] = {MAP_SIGMOID, 1},
    [OP_GELU] = {MAP_GELU, 1},
    [OP_GELU_TANH] = {MAP_GELU_TANH, 1},
    [OP_HARD_SWISH] = {MAP_HARD_SWISH, 1},
    [OP_IS_NAN] = {MAP_IS_NAN, 1},
    [OP_HARD_SIGMOID] = {MAP_HARD_SIGMOID, 1},
    [OP_LEAKY_RELU] = {MAP_PRELU, 1},
    [OP_SWISH] = {MAP_SWISH, 1},
    [OP_SCALE] = {MAP_MUL, 1},
    [OP_ADD] = {MAP_ADD, 2},
    [OP_SUM] = {MAP_ADD, 2},
    [OP_SUB] = {MAP_SUB, 2},
    [OP_MUL] = {MAP_MUL, 2},
    [OP_DIV] = {MAP_DIV, 2},
    [OP_POW] = {MAP_POW, 2},
    [OP_MIN] = {MAP_MIN, 2},
    [OP_MAX] = {MAP_MAX, 2},
    [OP_PRELU] = {MAP_PRELU, 2},
    [OP_CLIP] = {MAP_CLIP, 3},
    [OP_WHERE] = {MAP_WHERE, 3},
};

bool chain_accepts_op(const Op *op, int operand_count, DType result)
{
    MapForm form = forms[op->kind];
    bool count_fits = op->kind == OP_CLIP ? operand_count <= form.operands : operand_count == form.operands;
    return form.kind != MAP_NONE && count_fits && result == (op->kind == OP_IS_NAN ? DTYPE_BOOL : DTYPE_F32);
}

bool chain_accepts_fusion(const Fusion *fusion)
{
    for (int i = 0; i < fusion->extra_count; i++) {
        if (fusion->extras[i].dtype != DTYPE_F32 && fusion->extras[i].dtype != DTYPE_BOOL)
            return false;
    }
    for (int i = 0; i < fusion->step_count; i++) {
        const FusedStep *step = &fusion->steps[i];
        int count = MAX_STEP_OPERANDS;
        while (count > 0 && step->operands[count - 1].origin == FUSED_ABSENT)
            count--;
        if (!chain_accepts_op(step->op, count, step->dtype))
            return false;
    }
    return true;
}

static Term *append_scale(Chain *chain, const ScaleParams *scale, Term *x)
{
    Term *factor = chain_scalar(chain, (float)scale->factor);
    Term *bias = chain_scalar(chain, (float)scale->bias);
    if (scale->bias_first)
        return chain_map(chain, MAP_MUL, chain_map(chain, MAP_ADD, x, bias, NULL), factor, NULL);
    return chain_map(chain, MAP_ADD, chain_map(chain, MAP_MUL, x, factor, NULL), bias, NULL);
}

Term *chain_op(Chain *chain, const Op *op, Term *const operands[MAX_STEP_OPERANDS])
{
    Term *x = operands[0];
    Term *y = operands[1];
    Term *z = operands[2];
    if (op->kind == OP_SCALE)
        return append_scale(chain, &op->scale, x);
    if (op->kind == OP_LEAKY_RELU || op->kind == OP_SWISH || op->kind == OP_HARD_SIGMOID)
        y = chain_scalar(chain, op->activation.alpha);
    if (op->kind == OP_HARD_SIGMOID)
        z = chain_scalar(chain, op->activation.beta);
    if (op->kind == OP_CLIP) {
        y = y ? y : chain_scalar(chain, -FLT_MAX);
        z = z ? z : chain_scalar(chain, FLT_MAX);
    }
    return chain_map(chain, forms[op->kind].kind, x, y, z);
}

void chain_append_fusion(Chain *chain, const Fusion *fusion, Term *first_result)
{
    Term *extras[MAX_FUSED_EXTRAS];
    Term *results[MAX_FUSED_STEPS + 1] = {first_result};
    for (int i = 0; i < fusion->extra_count; i++)
        extras[i] = chain_input(chain, &fusion->extras[i]);
    for (int i = 0; i < fusion->step_count; i++) {
        Term *operands[MAX_STEP_OPERANDS] = {0};
        for (int k = 0; k < MAX_STEP_OPERANDS; k++) {
            FusedOperand operand = fusion->steps[i].operands[k];
            if (operand.origin != FUSED_ABSENT)
                operands[k] = operand.origin == FUSED_EXTRA ? extras[operand.index] : results[operand.index];
        }
        results[i + 1] = chain_op(chain, fusion->steps[i].op, operands);
    }
}
