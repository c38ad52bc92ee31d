#include "op/operands.h"

// clang-format off
#define OPERANDS(list, ...) static const OpOperand list##_operands[] = {__VA_ARGS__};
#define OPERAND(name, ...) {__VA_ARGS__},
#include "op/defs/all.def"

static const struct {
    const OpOperand *operands;
    int listed, taken; /* |taken| is 0 for all that are listed */
    Arity outputs;     /* zeroed for one */
} signatures[OP_COUNT] = {
#define OP(kind, name, traits, ...) [OP_##kind] = {__VA_ARGS__},
#define OPERANDS(list, ...) OPERANDS_OF(list)
#define OPERANDS_OF(list) .operands = list##_operands, .listed = COUNT_OF(list##_operands),
#define UP_TO(last) .taken = (last) + 1,
#define OUTPUTS(required, ...) OUTPUT_COUNT(required, COUNT_OF(((int[]){__VA_ARGS__})))
#define OUTPUT_COUNT(required, most) .outputs = {required, most},
#include "op/defs/all.def"
};

int64_t op_limiting_axis(const Op *op)
{
    switch (op->kind) {
#define OP(kind, name, traits, ...) case OP_##kind: __VA_ARGS__ break;
#define LIMITING_AXIS(expression) return expression;
#include "op/defs/all.def"
    case OP_COUNT:
        break;
    }
    return 0;
}
// clang-format on

static int operand_count(OpKind kind)
{
    return signatures[kind].taken ? signatures[kind].taken : signatures[kind].listed;
}

const OpOperand *op_operand(OpKind kind, int index)
{
    const OpOperand *operands = signatures[kind].operands;
    int count = operand_count(kind);
    if (index < count)
        return &operands[index];
    return count && operands[count - 1].repeats ? &operands[count - 1] : NULL;
}

bool op_is_sizing_operand(OpKind kind, int operand)
{
    const OpOperand *declared = op_operand(kind, operand);
    return declared && declared->sizing;
}

Arity op_operand_arity(OpKind kind)
{
    int count = operand_count(kind);
    Arity arity = {count, op_operand(kind, count) ? VARIADIC : count};
    while (arity.required > 0 && signatures[kind].operands[arity.required - 1].optional)
        arity.required--;
    return arity;
}

Arity op_output_arity(OpKind kind)
{
    return signatures[kind].outputs.most ? signatures[kind].outputs : (Arity){1, 1};
}
