/* A MatMulNBits with constant scales becomes a StoredMatMulNBits, whose kernel keeps them with the weights. */
#include "op/packed.h"
#include "rewrites/run/quantized/levels.h"

static Value *add_cast(Specializer *s, Node *place, Value *value, DType dtype)
{
    Op cast = {OP_CAST, .cast = {dtype}};
    return ADD_BEFORE(s, place, &cast, value);
}

static Value *as_float32(Specializer *s, Node *place, Value *value)
{
    if (!value || (value->meta.dtype != DTYPE_F16 && value->meta.dtype != DTYPE_BF16))
        return value;
    return add_cast(s, place, value, DTYPE_F32);
}

/* 16-bit scales are widened once, rather than at each call. */
void specialize_packed_product(Specializer *s, Node *node)
{
    const Value *scales = node_input(node, NBITS_SCALES);
    const Value *zeros = node_input(node, NBITS_ZEROS);
    DType dtype = node_input(node, NBITS_A)->meta.dtype;
    if (!scales->constant || (zeros && !zeros->constant) || node_input(node, NBITS_GROUPS) ||
        dtype != scales->meta.dtype)
        return;
    Op stored = {OP_STORED_NBITS, .nbits = node->op.nbits};
    stored.nbits.accuracy_level = node->op.kind == OP_MATMUL_NBITS_INT8 ? INT8_ACCURACY_LEVEL : 0;
    Value *operands[NBITS_BIAS + 1];
    for (int i = 0; i <= NBITS_BIAS; i++)
        operands[i] = as_float32(s, node, node_input(node, i));
    Value *result = add_before(s, node, &stored, operands, COUNT_OF(operands));
    if (operands[NBITS_A]->meta.dtype != dtype)
        result = add_cast(s, node, result, dtype);
    specializer_replace(s, node->outputs[0], result);
}
