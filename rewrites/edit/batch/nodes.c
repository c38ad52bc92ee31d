/* Maps a graph node by node. Most nodes follow a lane. */
#include "rewrites/edit/batch/mapping.h"
#include "rewrites/shared/rewiring.h"

static const Batched **note_outputs(Mapping *m, const Node *node, const Node *successor, const Lane *lane, Dim outer,
                                    const Strides *strides)
{
    const Batched **outputs = ARENA_ARRAY(m->arena, const Batched *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        if (!is_output_read(node, i))
            continue;
        Shape shape = old_shape(m, node->outputs[i]);
        Place place = {lane->output_axes[i], outer};
        Shape grown = new_shape(m, &shape, place);
        outputs[i] = batched_at(m, with_shape(m, successor->outputs[i], &grown), &shape, place, strides);
        offer_sizes(m, successor->outputs[i]);
    }
    return outputs;
}

const Batched **follow_lane(Mapping *m, Node *node, Lane *lane, Dim outer)
{
    bool is_stacked = lane->output_axes[0] == STACKED;
    Dim size = DIM_ONE;
    if (!is_stacked && !has_one_dim(m, node, lane, &size))
        return refuse_batch(m, MIXES_SAMPLES);
    if (!is_stacked && !set_lane_size(m, node, lane, new_shape(m, SHAPE(size), (Place){0, outer}).dims[0]))
        return NULL;
    Value **inputs = lane_operands(m, node, lane);
    const Batched **operands = ARENA_ARRAY(m->arena, const Batched *, node->input_count);
    for (int i = 0; i < node->input_count && !m->refusal; i++) {
        if (stays_shared(m, node, lane, i))
            continue;
        Shape shape = lane_operand_shape(m, node, lane, i);
        Place place = {lane->operands[i].axis, outer};
        operands[i] = as_batched(m, inputs[i], &shape, place);
        inputs[i] = place_batch(m, operands[i], &shape, place);
    }
    const Strides *strides = NULL;
    if (m->refusal || !derive_strides(m, node, operands, &strides))
        return NULL;
    bool keeps_record = !is_stacked || !can_spell_stacked(m, node, lane);
    const Node *successor = put_successor(m, node, lane->op, inputs, lane->operand_count, keeps_record);
    return successor ? note_outputs(m, node, successor, lane, outer, strides) : NULL;
}

/* Gives the readers of the node's result another value with the same meta. */
static bool redirect(Node *node, Value *value)
{
    Value *old = node->outputs[0];
    if (!value)
        return false;
    value->meta = (Meta){old->meta.kind, old->meta.dtype,    old->meta.ranked, old->meta.rank,
                         old->meta.dims, old->meta.contents, value->constant};
    redirect_readers(old, value);
    return true;
}

/* Likewise, and with its name. */
static bool replace_result(Mapping *m, Node *node, Value *value)
{
    Value *carrier = put_node(m, PLAIN(OP_IDENTITY), OPERANDS(value));
    if (carrier)
        take_over_value(m, carrier, node->outputs[0]);
    return redirect(node, carrier);
}

/* A Shape or a Size gives what it gave for the old batch. */
static bool map_measure(Mapping *m, Node *node)
{
    Shape shape = old_shape(m, node_input(node, 0));
    DType dtype = node->outputs[0]->meta.dtype;
    if (node->op.kind == OP_SIZE) {
        Value *count = put_sizes(m, SHAPE(multiply_dims(m, &shape, 0, shape.rank)));
        return replace_result(m, node, put_cast(m, put_view(m, count, SCALAR_SHAPE), dtype));
    }
    int64_t start = node->op.shape.start < 0 ? node->op.shape.start + shape.rank : node->op.shape.start;
    start = start < 0 ? 0 : start;
    Shape part = {0};
    for (int64_t i = 0; i < meta_constant_count(&node->outputs[0]->meta); i++)
        shape_push(&part, shape.dims[start + i]);
    return replace_result(m, node, put_cast(m, put_sizes(m, &part), dtype));
}

static bool map_view(Mapping *m, Node *node)
{
    const Batched *x = batched_of(m, node_input(node, 0));
    for (int i = 1; i < node->output_count; i++)
        if (is_output_read(node, i))
            return refuse_batch(m, "another of its outputs is read");
    if (node->has_effect && node->op.kind != OP_IDENTITY)
        return refuse_batch(m, "it is to be kept as it is");
    if (!keeps_strides(m, node, x->strides))
        return refuse_batch(m, DEPENDS_ON_POSITION);
    node->has_effect = false;
    mapped_value(m, node->outputs[0])->batched = x;
    offer_view_sizes(m, node);
    return true;
}

static Value *put_scaled(Mapping *m, Value *x, float factor)
{
    if (!x || factor == 1)
        return x;
    Tensor scalar = tensor_allocate(m->fitting->model->arena, x->meta.dtype, NULL, 0);
    tensor_set_float(&scalar, 0, factor);
    return dtype_is_float(x->meta.dtype) ? put_node(m, PLAIN(OP_MUL), OPERANDS(x, put_constant(m, &scalar)))
                                         : refuse_batch(m, "it scales a product of integers");
}

/* A Gemm, or a MatMul with a vector, as a plain product of matrices. */
static Value *put_plain_product(Mapping *m, const Node *node)
{
    const MatMulParams *params = &node->op.matmul;
    Value *factors[] = {node_input(node, MATMUL_A), node_input(node, MATMUL_B)};
    const bool transposes[] = {params->transpose_a, params->transpose_b};
    Op product = {OP_MATMUL};
    bool *const flags[] = {&product.matmul.transpose_a, &product.matmul.transpose_b};
    for (int i = MATMUL_A; i <= MATMUL_B; i++) {
        Shape shape = old_shape(m, factors[i]);
        if (shape.rank == 1)
            factors[i] =
                put_view(m, factors[i], i == MATMUL_B ? SHAPE(shape.dims[0], DIM_ONE) : SHAPE(DIM_ONE, shape.dims[0]));
        else if (node->op.kind == OP_MATMUL)
            *flags[i] = transposes[i];
        else if (transposes[i])
            factors[i] = put_transpose(m, factors[i], (int64_t[]){1, 0}, 2);
    }
    Shape result = old_shape(m, node->outputs[0]);
    Value *y = put_view(m, put_node(m, product, factors, 2), &result);
    if (node->op.kind == OP_MATMUL)
        return y;
    y = put_scaled(m, y, params->alpha);
    if (!node_input(node, GEMM_C) || params->beta == 0)
        return y;
    return put_node(m, PLAIN(OP_ADD), OPERANDS(y, put_scaled(m, node_input(node, GEMM_C), params->beta)));
}

static bool map_node(Mapping *m, Node *node);

/* Spells the node in simpler ones for one sample, and maps those. */
static bool map_simpler_form(Mapping *m, Node *node)
{
    const Node *previous = node->previous;
    Value *y = node->op.kind == OP_CAST_LIKE ? put_cast(m, node_input(node, CAST_LIKE_X), node->outputs[0]->meta.dtype)
                                             : put_plain_product(m, node);
    if (!replace_result(m, node, y))
        return false;
    for (Node *simpler = previous ? previous->next : node->graph->first; simpler != node; simpler = simpler->next) {
        if (!map_node(m, simpler)) {
            m->refused = node;
            return false;
        }
    }
    return true;
}

static bool has_simpler_form(const Node *node)
{
    return node->op.kind == OP_GEMM || (node->op.kind == OP_MATMUL && (node_input(node, MATMUL_A)->meta.rank == 1 ||
                                                                       node_input(node, MATMUL_B)->meta.rank == 1));
}

/* Brings the batch back to the front after a Transpose that only views read, since they hide the axis of 1 that it had.
 * Folding merges the two Transposes, so this adds no copy, and it saves a later one. */
static const Batched *keep_in_front(Mapping *m, const Node *transpose, const Batched *result, Place place)
{
    Shape shape = old_shape(m, transpose->outputs[0]);
    FOR_EACH_USE (use, transpose->outputs[0])
        if (!node_has_trait(use->node, OP_VIEW))
            return result;
    if (!m->prefers_front || place.axis == STACKED || !is_one(m, shape.dims[place.axis]) ||
        !is_one(m, batched_of(m, node_input(transpose, 0))->before) || is_one(m, result->before))
        return result;
    return move_to_front(m, result);
}

static bool map_on_lane(Mapping *m, Node *node)
{
    Choice choice = choose_lane(m, node);
    OpKind kind = node->op.kind;
    bool offsets_are_cheaper = !is_shrinking(m) && choice.cost >= COST_MOVE &&
                               (kind == OP_SCATTER_ND || (kind == OP_GATHER_ND && !node->op.gather_nd.batch_dims));
    if (choice.cost < COST_IMPOSSIBLE && !offsets_are_cheaper) {
        const Batched **outputs = follow_lane(m, node, &choice.lane, choice.outer);
        if (outputs && outputs[0] && kind == OP_TRANSPOSE)
            outputs[0] = keep_in_front(m, node, outputs[0], (Place){choice.lane.output_axes[0], choice.outer});
        for (int i = 0; outputs && i < node->output_count; i++)
            if (outputs[i])
                mapped_value(m, node->outputs[i])->batched = outputs[i];
        return outputs != NULL;
    }
    if (kind == OP_GATHER || kind == OP_GATHER_ND || kind == OP_SCATTER_ND) {
        const Batched *result = map_indexing(m, node);
        mapped_value(m, node->outputs[0])->batched = result;
        return result != NULL;
    }
    if (is_shrinking(m))
        return refuse_batch(m, "it mixes the samples of a batch, or cannot be proved not to");
    if (has_simpler_form(node))
        return map_simpler_form(m, node);
    return refuse_batch(m, "it cannot work on several samples, each by itself");
}

/* Why no rule can apply to a node that reads the batch, or NULL. */
static const char *find_obstacle(Mapping *m, const Node *node)
{
    if (node->op.kind == OP_OPAQUE)
        return "it is not known whether this operator keeps samples apart";
    if (node_has_trait(node, OP_DATA_SIZED))
        return SIZED_BY_DATA;
    if (node_has_trait(node, OP_CONTROL | OP_SEQUENCE) && node->op.kind != OP_CALL)
        return "the batch cannot be followed through this operator";
    for (int i = 0; i < node->input_count; i++)
        if (batched_of(m, node_input(node, i)) && op_is_sizing_operand(node->op.kind, i))
            return SIZED_BY_DATA;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        int output = i - node->input_count;
        const Value *value = output < 0 ? node_input(node, i) : node->outputs[output];
        if (value && value->overwritten)
            return "one of its tensors is written in place";
        if (value && value->use_count > 0 && !has_shape(value))
            return "the rank of one of its tensors is not known; fixing more dims with --input-shape may settle it";
    }
    return NULL;
}

static bool reads_batch(Mapping *m, const Node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (batched_of(m, node_input(node, i)))
            return true;
    return node->body_count > 0 && reads_varying(m, node);
}

static bool map_node(Mapping *m, Node *node)
{
    OpKind kind = node->op.kind;
    m->node = node;
    if (!reads_batch(m, node)) {
        if (kind == OP_RANDOM || kind == OP_RANDOM_LIKE)
            return refuse_batch(m, "it is not known whether the samples should share its random numbers");
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                offer_sizes(m, node->outputs[i]);
        return true;
    }
    if (kind == OP_IF || kind == OP_LOOP)
        return kind == OP_IF ? map_if(m, node) : map_loop(m, node);
    const char *obstacle = find_obstacle(m, node);
    if (obstacle)
        return refuse_batch(m, obstacle);
    if (node_has_trait(node, OP_MEASURES))
        return map_measure(m, node);
    if (node_has_trait(node, OP_VIEW))
        return map_view(m, node);
    return kind == OP_CAST_LIKE ? map_simpler_form(m, node) : map_on_lane(m, node);
}

bool map_nodes(Mapping *m, Graph *graph)
{
    FOR_EACH_NODE (node, graph)
        if (!map_node(m, node) || m->refusal)
            return false;
    return true;
}
