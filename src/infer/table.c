/* Checks a node against its operator's declaration, and finds its rule. */
#include "infer/rules.h"
#include "op/operands.h"

static const struct {
    InferRule *apply;
} rules[OP_COUNT] = {
#define OP(kind, name, traits, ...) [OP_##kind] = {__VA_ARGS__},
#define INFER(rule) rule
#include "op/defs/all.def"
};

/* |shared| is the type of the operands that have one type, once one was seen. */
static Status check_type(Infer *in, int operand, const OpOperand *declared, DType *shared)
{
    DType dtype = in->inputs[operand]->dtype;
    OperandTypes types = declared->types;
    if (dtype == DTYPE_UNKNOWN || (in->analysis && types != TYPES_INTEGER))
        return STATUS_OK; /* shapes follow whatever the other types are */
    if (declared->same_type) {
        if (*shared != DTYPE_UNKNOWN && dtype != *shared)
            return REFUSE(in, "operand %d is %s, not %s", operand, dtype_name(dtype), dtype_name(*shared));
        *shared = dtype;
    }
    if (types == TYPES_ANY)
        return STATUS_OK;
    if (!dtype_is_computable(dtype))
        return FAIL(in->diag, STATUS_UNSUPPORTED, "operand %d is %s, which we cannot compute with", operand,
                    dtype_name(dtype));
    if ((types == TYPES_FLOAT && !dtype_is_float(dtype)) || (types == TYPES_INTEGER && !dtype_is_integer(dtype)) ||
        (types == TYPES_BOOL && dtype != DTYPE_BOOL))
        return REFUSE(in, "operand %d cannot be %s", operand, dtype_name(dtype));
    return STATUS_OK;
}

static Status check_operands(Infer *in, OpKind kind)
{
    Arity arity = op_operand_arity(kind);
    DType shared = DTYPE_UNKNOWN;
    for (int i = 0; i < arity.required || i < in->input_count; i++) {
        const Meta *meta = infer_input(in, i);
        const OpOperand *declared = op_operand(kind, i);
        if (!meta) {
            if (declared && (!declared->optional || declared->repeats))
                return REFUSE(in, "operand %d is missing", i);
            continue;
        }
        if (!declared)
            return REFUSE(in, "there are more than %d operands", arity.most);
        if (meta->kind > TYPE_TENSOR && kind != OP_IDENTITY && !op_has_trait(kind, OP_SEQUENCE))
            return REFUSE(in, "operand %d is not a tensor", i);
        TRY(check_type(in, i, declared, &shared));
    }
    return STATUS_OK;
}

Status infer_apply_rule(Infer *in, const Op *op)
{
    InferRule *rule = rules[op->kind].apply;
    if (!rule)
        return FAIL(in->diag, STATUS_UNSUPPORTED, "%s has no infer-meta rule", op_name(op->kind));
    if (in->output_count < 1 || in->output_count > op_output_arity(op->kind).most)
        return REFUSE(in, "%s cannot have %d outputs", op_name(op->kind), in->output_count);
    TRY(check_operands(in, op->kind));
    const Meta *first = infer_input(in, 0);
    for (int i = 0; i < in->output_count; i++)
        in->outputs[i] = (Meta){.kind = TYPE_TENSOR, .dtype = first ? first->dtype : DTYPE_UNKNOWN};
    return rule(in, op, in->outputs);
}
