/* An operator that lacks an element type in the target computes in a wider one. */
#include "op/operands.h"
#include "rewrites/fit/respell/respell.h"

static bool only_picks(OpKind kind)
{
    return op_has_trait(kind, OP_VIEW | OP_MOVES | OP_NEVER_ROUNDS | OP_PREDICATE) || kind == OP_ARG_MAX ||
           kind == OP_ARG_MIN || kind == OP_TOP_K;
}

/* The Cast back wraps around as the narrow operator would. */
static bool is_ring_arithmetic(OpKind kind)
{
    return kind == OP_ADD || kind == OP_SUB || kind == OP_MUL || kind == OP_REDUCE_SUM || kind == OP_CUM_SUM ||
           kind == OP_MATMUL;
}

static bool computes_the_same(OpKind kind, DType narrow, DType wide)
{
    if (dtype_is_float(narrow))
        return wide == DTYPE_F32 && dtype_size(narrow) < dtype_size(wide);
    if (narrow == DTYPE_U64)
        return wide == DTYPE_I64 && is_ring_arithmetic(kind);
    if (dtype_size(narrow) >= dtype_size(wide))
        return false;
    if (wide == DTYPE_F32)
        return only_picks(kind);
    bool may_overflow = narrow == DTYPE_U16 && wide == DTYPE_I32;
    return only_picks(kind) || kind == OP_DIV || (is_ring_arithmetic(kind) && !may_overflow);
}

static bool holds_data(const Expander *e, int index, DType dtype)
{
    if (!e->inputs[index] || e->inputs[index]->meta.dtype != dtype)
        return false;
    unsigned types = op_operand(e->op->kind, index)->types;
    return types != TYPES_INTEGER && types != TYPES_BOOL;
}

static bool target_takes(const Expander *e, DType narrow, DType wide)
{
    Arena *scratch = respelling_fitting(e)->arena;
    Value **operands = ARENA_ARRAY(scratch, Value *, e->input_count);
    for (int i = 0; i < e->input_count; i++) {
        operands[i] = e->inputs[i];
        if (!holds_data(e, i, narrow))
            continue;
        operands[i] = arena_copy(scratch, e->inputs[i], sizeof(Value));
        operands[i]->constant = NULL;
        operands[i]->meta.dtype = wide;
    }
    return target_spell(respelling_fitting(e)->model, &(Proposal){e->op, operands, e->input_count, e->output_count});
}

/* The extreme of no elements is an end of the type's range. */
static void keep_extreme_in_range(Expander *e, DType narrow)
{
    OpKind kind = e->op->kind;
    if (dtype_is_float(narrow) || (kind != OP_REDUCE_MAX && kind != OP_REDUCE_MIN))
        return;
    int64_t end = kind == OP_REDUCE_MAX ? dtype_lowest(narrow) : dtype_highest(narrow);
    give(e,
         PAIR(e, kind == OP_REDUCE_MAX ? OP_MAX : OP_MIN, e->outputs[0], scalar_like(e, (double)end, e->outputs[0])));
}

static bool compute_in_wider_type(Expander *e)
{
    static const DType wide_types[] = {DTYPE_I32, DTYPE_I64, DTYPE_F32};
    OpKind kind = e->op->kind;
    const Value *data = input_at(e, kind == OP_WHERE ? WHERE_TRUE : 0);
    if (!data || !dtype_is_computable(data->meta.dtype) || kind == OP_CAST || kind == OP_CAST_LIKE ||
        op_has_trait(kind, OP_SEQUENCE | OP_QUANTIZED) || data->meta.kind != TYPE_TENSOR)
        return false;
    DType narrow = data->meta.dtype;
    for (size_t k = 0; k < COUNT_OF(wide_types); k++) {
        if (!computes_the_same(kind, narrow, wide_types[k]) || !target_takes(e, narrow, wide_types[k]))
            continue;
        for (int i = 0; i < e->input_count; i++)
            if (holds_data(e, i, narrow))
                e->inputs[i] = cast_to(e, e->inputs[i], wide_types[k]);
        apply_again(e, *e->op);
        keep_extreme_in_range(e, narrow);
        return true;
    }
    return false;
}

const Respelling type_respellings[] = {
    {ANY_KIND, compute_in_wider_type},
    {0},
};
