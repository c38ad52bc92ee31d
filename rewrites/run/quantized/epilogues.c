/* Moves a QuantizedAdd or a Lookup into the product before it, whose kernel does it while the levels are cached. */
#include "rewrites/run/quantized/levels.h"
#include "rewrites/shared/match.h"

/* The product that makes |value| for one reader alone, if none of its operands from |free_from| on is taken. */
static const Node *open_product(const Value *value, int free_from)
{
    const Node *product = value->producer;
    if (!sole_specializable_reader(value) || !node_may_be_specialized(product))
        return NULL;
    bool is_product = product->op.kind == OP_QUANTIZED_MATMUL || product->op.kind == OP_QUANTIZED_CONV;
    return is_product && node_input(product, QUANTIZED_Y_ZERO) && product->input_count <= free_from ? product : NULL;
}

/* |operands| has those that the product gains. */
static void extend_product(Specializer *s, const Node *product, Node *follower, Value **operands, int count)
{
    for (int i = 0; i < product->input_count; i++)
        operands[i] = node_input(product, i);
    Node *extended = specializer_add_node(s, follower, product, &product->op, operands, count, 1);
    specializer_replace(s, follower->outputs[0], extended->outputs[0]);
}

static bool have_one_shape(Specializer *s, const Value *a, const Value *b)
{
    if (!has_shape(a))
        return false;
    Shape shape = meta_shape(&a->meta);
    return has_dims(s, b, &shape);
}

/* Whether |b| is one row of the shape of |a|, which has at least its rank. */
static bool is_row_of(const Value *a, const Value *b)
{
    if (!has_shape(a) || !has_rank_between(b, 1, a->meta.rank))
        return false;
    int64_t count = meta_constant_count(&b->meta);
    return count > 0 && dim_is(b->meta.dims[b->meta.rank - 1], count) && dim_is(a->meta.dims[a->meta.rank - 1], count);
}

static Levels pair_operand(const Node *pair, int operand)
{
    int scale = operand == QUANTIZED_PAIR_A ? QUANTIZED_PAIR_A_SCALE : QUANTIZED_PAIR_B_SCALE;
    return (Levels){node_input(pair, operand), node_input(pair, scale), node_input(pair, scale + 1)};
}

static bool absorb_sum(Specializer *s, Node *sum, int operand)
{
    Levels own = pair_operand(sum, operand);
    Levels addend = pair_operand(sum, operand == QUANTIZED_PAIR_A ? QUANTIZED_PAIR_B : QUANTIZED_PAIR_A);
    const Node *product = open_product(own.value, QUANTIZED_LEFT_ADDEND);
    if (!product || !(have_one_shape(s, own.value, addend.value) || is_row_of(own.value, addend.value)))
        return false;
    Levels given = {own.value, node_input(product, QUANTIZED_Y_SCALE), node_input(product, QUANTIZED_Y_ZERO)};
    if (!have_same_quantization(&own, &given))
        return false;
    Value *operands[QUANTIZED_SUM_ZERO + 1] = {
        [QUANTIZED_ADDEND_SCALE] = addend.scale,
        [QUANTIZED_ADDEND_ZERO] = addend.zero,
        [QUANTIZED_SUM_SCALE] = node_input(sum, QUANTIZED_PAIR_Y_SCALE),
        [QUANTIZED_SUM_ZERO] = node_input(sum, QUANTIZED_PAIR_Y_ZERO),
    };
    operands[operand == QUANTIZED_PAIR_A ? QUANTIZED_RIGHT_ADDEND : QUANTIZED_LEFT_ADDEND] = addend.value;
    extend_product(s, product, sum, operands, COUNT_OF(operands));
    return true;
}

static void absorb_lookup(Specializer *s, Node *lookup)
{
    const Node *product = open_product(node_input(lookup, LOOKUP_X), QUANTIZED_TABLE);
    Value *operands[QUANTIZED_TABLE + 1] = {[QUANTIZED_TABLE] = node_input(lookup, LOOKUP_TABLE)};
    if (product)
        extend_product(s, product, lookup, operands, COUNT_OF(operands));
}

static void absorb_node(void *context, Node *node)
{
    if (node->op.kind == OP_LOOKUP)
        absorb_lookup(context, node);
    else if (node->op.kind == OP_QUANTIZED_ADD && !absorb_sum(context, node, QUANTIZED_PAIR_A))
        absorb_sum(context, node, QUANTIZED_PAIR_B);
}

void absorb_quantized_epilogues(Specializer *s)
{
    graph_walk(s->model->graph, absorb_node, s);
}
