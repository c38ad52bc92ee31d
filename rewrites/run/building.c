#include "rewrites/run/building.h"

static int count_operands(Value *const *inputs, int input_count)
{
    while (!inputs[input_count - 1])
        input_count--;
    return input_count;
}

Value *add_before(Specializer *s, Node *place, const Op *op, Value *const *inputs, int input_count)
{
    return specializer_add_node(s, place, place, op, inputs, count_operands(inputs, input_count), 1)->outputs[0];
}

Value *add_copy_before(Specializer *s, Node *place, const Node *node, Value *const *inputs)
{
    int input_count = count_operands(inputs, node->input_count);
    return specializer_add_node(s, place, node, &node->op, inputs, input_count, 1)->outputs[0];
}

void replace_by(Specializer *s, Node *node, const Op *op, Value *const *inputs, int input_count)
{
    specializer_replace(s, node->outputs[0], add_before(s, node, op, inputs, input_count));
}

Value *add_number(Specializer *s, DType dtype, double number)
{
    Tensor scalar = tensor_allocate(s->model->arena, dtype, NULL, 0);
    tensor_set_float(&scalar, 0, number);
    return specializer_add_constant(s, &scalar);
}
