/* Operators without weights between DequantizeLinear and QuantizeLinear become operators on the levels. */
#include "op/channels_last.h"
#include "rewrites/run/quantized/levels.h"
#include "rewrites/shared/match.h"

enum {
    MOST_TABLE_STEPS = 24, /* operands that are visited in finding a function of one level */
    /* A QuantizedAdd's rounding error grows with its operands' scales, measured in its own. */
    LARGEST_SCALE_RATIO = 256,
};

static bool has_moderate_scale(const Levels *operand, const Levels *result)
{
    return is_plain_scale(operand->scale) && tensor_get_float(operand->scale->constant, 0) <=
                                                 tensor_get_float(result->scale->constant, 0) * LARGEST_SCALE_RATIO;
}

static void specialize_pair(Specializer *s, Node *node)
{
    Levels a;
    Levels b;
    Requantization y;
    if (node->op.broadcast.anchored || node->input_count != 2 || !find_levels(s, node_input(node, 0), &a) ||
        !find_levels(s, node_input(node, 1), &b) || !find_requantization(s, node->outputs[0], &y))
        return;
    bool adds = node->op.kind == OP_ADD;
    if (adds ? !has_moderate_scale(&a, &y.levels) || !has_moderate_scale(&b, &y.levels)
             : !is_plain_scale(a.scale) || !is_plain_scale(b.scale))
        return;
    a = take_levels(s, node_input(node, 0));
    b = take_levels(s, node_input(node, 1));
    Op pair = {adds ? OP_QUANTIZED_ADD : OP_QUANTIZED_MUL};
    Value *inputs[] = {a.value, b.value, a.scale, a.zero, b.scale, b.zero, y.levels.scale, y.levels.zero};
    replace_requantization(s, &y,
                           specializer_add_node(s, y.quantizer, node, &pair, inputs, COUNT_OF(inputs), 1)->outputs[0]);
}

static void specialize_global_pool(Specializer *s, Node *node)
{
    Levels x;
    Requantization y;
    if (!has_rank_between(node_input(node, 0), 3, 4) || !find_levels(s, node_input(node, 0), &x) ||
        !is_plain_scale(x.scale) || !find_requantization(s, node->outputs[0], &y))
        return;
    x = take_levels(s, node_input(node, 0));
    Op to_last = transpose_to_channels_last(s->model->arena, x.value->meta.rank);
    Op to_first = transpose_to_channels_first(s->model->arena, x.value->meta.rank);
    Value *image = ADD_BEFORE(s, y.quantizer, &to_last, x.value);
    Value *means = ADD_BEFORE(s, y.quantizer, &(Op){OP_QUANTIZED_GLOBAL_POOL}, image, x.scale, x.zero, y.levels.scale,
                              y.levels.zero);
    replace_requantization(s, &y, ADD_BEFORE(s, y.quantizer, &to_first, means));
}

/* A function of each level of one tensor, made of elementwise operators and single numbers. */
typedef struct LevelFunction {
    Specializer *s;
    Value *argument; /* the dequantized tensor */
    int steps;
} LevelFunction;

static bool maps_floats(const Node *node)
{
    if (!node_may_be_specialized(node) || node->output_count != 1 || node->outputs[0]->meta.dtype != DTYPE_F32 ||
        node_has_trait(node, OP_IMPURE | OP_QUANTIZED))
        return false;
    return node_has_trait(node, OP_ELEMENTWISE) ||
           (node_has_trait(node, OP_BROADCASTING) && !node->op.broadcast.anchored);
}

static bool find_function(LevelFunction *function, Value *value)
{
    Levels levels;
    if (!value || has_one_element(value))
        return true;
    if (++function->steps > MOST_TABLE_STEPS)
        return false;
    if (find_levels(function->s, value, &levels)) {
        function->argument = function->argument ? function->argument : value;
        return value == function->argument;
    }
    if (!maps_floats(value->producer))
        return false;
    for (int i = 0; i < value->producer->input_count; i++)
        if (!find_function(function, node_input(value->producer, i)))
            return false;
    return true;
}

/* Computes |value| again, with |bytes| as the argument. */
static Value *tabulate(const LevelFunction *function, Node *place, Value *value, Value *bytes)
{
    if (value == function->argument)
        return bytes;
    if (!value || has_one_element(value))
        return value;
    const Node *node = value->producer;
    Value **inputs = ARENA_ARRAY(function->s->scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = tabulate(function, place, node_input(node, i), bytes);
    return add_copy_before(function->s, place, node, inputs);
}

/* The argument of which |value| is a function, in the same shape; or NULL. */
static Value *find_argument(Specializer *s, Value *value)
{
    LevelFunction function = {s};
    if (!find_function(&function, value) || !function.argument || !has_shape(function.argument))
        return NULL;
    return has_rank_between(value, 0, function.argument->meta.rank) ? function.argument : NULL;
}

/* The levels that quantizing |value| like |y| gives. It has an argument. */
static Value *requantize(Specializer *s, Node *place, Value *value, const Levels *y)
{
    LevelFunction function = {s, find_argument(s, value)};
    Levels x;
    (void)find_levels(s, function.argument, &x);
    if (value == function.argument && have_same_quantization(&x, y))
        return take_levels(s, value).value;
    Value *results = tabulate(&function, place, value, add_dequantized_bytes(s, place, &x));
    Value *table = ADD_BEFORE(s, place, &(Op){OP_QUANTIZE}, results, y->scale, y->zero);
    return ADD_BEFORE(s, place, &(Op){OP_LOOKUP}, take_levels(s, function.argument).value, table);
}

static void specialize_concat(Specializer *s, Node *quantizer, const Node *concat, const Levels *y)
{
    for (int i = 0; i < concat->input_count; i++)
        if (!find_argument(s, node_input(concat, i)))
            return;
    Value **parts = ARENA_ARRAY(s->scratch, Value *, concat->input_count);
    for (int i = 0; i < concat->input_count; i++)
        parts[i] = requantize(s, quantizer, node_input(concat, i), y);
    specializer_replace(s, y->value, add_copy_before(s, quantizer, concat, parts));
}

static void specialize_quantizer(Specializer *s, Node *node)
{
    Levels y;
    if (!read_quantizer(s, node, &y))
        return;
    Value *x = node_input(node, QUANTIZE_X);
    if (find_argument(s, x))
        specializer_replace(s, y.value, requantize(s, node, x, &y));
    else if (specializable_producer(x, OP_CONCAT))
        specialize_concat(s, node, x->producer, &y);
}

void specialize_levelwise(Specializer *s, Node *node)
{
    switch (node->op.kind) {
    case OP_ADD:
    case OP_MUL:
        specialize_pair(s, node);
        break;
    case OP_GLOBAL_AVERAGE_POOL:
        specialize_global_pool(s, node);
        break;
    case OP_QUANTIZE:
        specialize_quantizer(s, node);
        break;
    default:
        break;
    }
}
