/* Finds attention that is spelled out, and makes one FusedAttention of it. */
#include "op/attention.h"
#include "rewrites/run/attention_paths.h"
#include "rewrites/run/attention_scores.h"
#include "rewrites/run/patterns.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"

/* The node that a match is to become. */
typedef struct Fused {
    FusedAttentionParams params;
    Value *inputs[FUSED_FIRST_MASK + ATTENTION_MASKS];
    int input_count;
    Value *result;  /* that it replaces */
    Shape scores;   /* as it sees them */
    bool is_folded; /* the products take the heads of a group as further rows */
} Fused;

/* Whether |heads| is [batch, groups * size, rows, width] and |folded| is [batch, groups, size * rows, width]. */
static bool is_folded_from(Specializer *s, const Value *folded, const Value *heads, int64_t size)
{
    if (!has_rank_between(heads, 4, 4))
        return false;
    const Dim *dims = heads->meta.dims;
    DimStore *store = s->analysis->dims;
    Dim count = dim_constant(size);
    Shape shape = {4, {dims[0], dim_floor_div(store, dims[1], count), dim_mul(store, dims[2], count), dims[3]}};
    return fixed_length(s, dims[1]) % size == 0 && has_dims(s, folded, &shape);
}

/* The expansions of ONNX Runtime's operators multiply all the heads of a group at once. */
static void unfold_groups(Specializer *s, const Scores *match, Fused *fused)
{
    Value *folded = fused->inputs[FUSED_QUERY];
    const Node *before = specializable_producer(folded, OP_RESHAPE);
    const Node *after = sole_specializable_reader(fused->result);
    if (!match->has_views || fused->scores.rank != 4 || folded->meta.rank != 4 || !before || !after ||
        after->op.kind != OP_RESHAPE)
        return;
    Value *heads = node_input(before, 0);
    int64_t groups = fixed_length(s, folded->meta.dims[1]);
    int64_t size = has_rank_between(heads, 4, 4) && groups ? fixed_length(s, heads->meta.dims[1]) / groups : 0;
    if (!size || !is_folded_from(s, folded, heads, size) ||
        !is_folded_from(s, fused->result, after->outputs[0], size) ||
        !proves_all_equal(s, heads->meta.dims, after->outputs[0]->meta.dims, 3))
        return;
    fused->inputs[FUSED_QUERY] = heads;
    fused->result = after->outputs[0];
    fused->params.key_heads = groups;
    fused->params.group_size = size;
    fused->scores.dims[1] = heads->meta.dims[1];
    fused->scores.dims[2] = heads->meta.dims[2];
    fused->is_folded = true;
}

/* The length of the second axis, if |sum| is the scores with their first axis cut in two. Otherwise 0. */
static int64_t count_windows(Specializer *s, const Value *sum, const Shape *scores)
{
    const Dim *dims = sum->meta.dims;
    bool is_cut = scores->rank > 2 && sum->meta.rank == scores->rank + 1 &&
                  proves_equal(s, dim_mul(s->analysis->dims, dims[0], dims[1]), scores->dims[0]) &&
                  proves_all_equal(s, dims + 2, scores->dims + 1, scores->rank - 1);
    return is_cut ? fixed_length(s, sum->meta.dims[1]) : 0;
}

/* Between views, a mask lines up with the scores only if their shapes are proved. */
static bool place_masks(Specializer *s, const Scores *match, Fused *fused)
{
    for (int i = 0; i < match->mask_count; i++) {
        const Mask *mask = &match->masks[match->mask_count - 1 - i];
        fused->inputs[fused->input_count++] = mask->value;
        fused->params.inverted_masks |= (int64_t)mask->is_inverted << i;
        if (!match->has_views || has_dims(s, mask->result, &fused->scores))
            continue;
        int64_t windows = count_windows(s, mask->result, &fused->scores);
        if (windows < 2 || (fused->params.windows && fused->params.windows != windows))
            return false;
        fused->params.windows = windows;
        fused->params.windowed_masks |= (int64_t)1 << i;
    }
    return true;
}

static void take_transpose(Specializer *s, Fused *fused)
{
    const Node *reader = sole_specializable_reader(fused->result);
    Permutation order;
    if (!reader || reader->op.kind != OP_TRANSPOSE || !read_permutation(reader, &order) ||
        order.axes[order.rank - 1] != order.rank - 1)
        return;
    size_t size = (size_t)order.rank * sizeof *order.axes;
    fused->params.output_axes = (IntList){arena_copy(s->model->arena, order.axes, size), order.rank};
    fused->result = reader->outputs[0];
}

/* |options| are for the keys and the values. */
static bool replace_by_fused(Specializer *s, Node *mix, const Scores *match, Fused fused, unsigned options)
{
    int rank = fused.result->meta.rank;
    unsigned key_options = options | TRACE_SCALINGS | (match->product->op.matmul.transpose_b ? 0 : TRACE_TRANSPOSED);
    Trace query = trace_operand(s, fused.inputs[FUSED_QUERY], rank, TRACE_SCALINGS);
    Trace key = trace_operand(s, fused.inputs[FUSED_KEY], rank, key_options);
    Trace value = trace_operand(s, fused.inputs[FUSED_VALUE], rank, options);
    if (key.heads != value.heads || key.group_size != value.group_size || (key.group_size && fused.is_folded))
        return false;
    if (key.group_size) {
        fused.params.key_heads = key.heads;
        fused.params.group_size = key.group_size;
    }
    fused.inputs[FUSED_QUERY] = query.source;
    fused.inputs[FUSED_KEY] = key.source;
    fused.inputs[FUSED_VALUE] = value.source;
    fused.params.query_path = query.path;
    fused.params.key_path = key.path;
    fused.params.value_path = value.path;
    fused.params.query_scale = (float)(query.factor * key.factor);
    Op op = {OP_FUSED_ATTENTION, .fused_attention = fused.params};
    Node *node = specializer_add_node(s, mix, mix, &op, fused.inputs, fused.input_count, 1);
    Shape wanted = meta_shape(&fused.result->meta);
    bool needs_proof = key.relies_on_broadcast || value.relies_on_broadcast;
    if (!has_shape(node->outputs[0]) || (needs_proof && !has_dims(s, node->outputs[0], &wanted))) {
        node_remove(node);
        return false;
    }
    specializer_replace(s, fused.result, node->outputs[0]);
    return true;
}

static bool is_stack(const Value *value)
{
    return has_rank_between(value, 2, MAX_ATTENTION_RANK);
}

/* |mix| may be the product of the weights and the values. */
static void fuse_at(void *specializer, Node *mix)
{
    Specializer *s = specializer;
    Scores match;
    if (!node_may_be_specialized(mix) || mix->op.kind != OP_MATMUL || !match_scores(s, mix, &match))
        return;
    Fused fused = {
        .params = match.params,
        .inputs = {node_input(match.product, MATMUL_A), node_input(match.product, MATMUL_B), node_input(mix, MATMUL_B)},
        .input_count = FUSED_FIRST_MASK,
        .result = mix->outputs[0],
        .scores = meta_shape(&match.product->outputs[0]->meta),
    };
    for (int i = FUSED_QUERY; i <= FUSED_VALUE; i++) {
        if (!is_stack(fused.inputs[i]) || !is_stack(fused.result) ||
            fused.inputs[i]->meta.rank > fused.result->meta.rank)
            return;
    }
    bool keeps_rank = fused.scores.rank == fused.result->meta.rank;
    if (match.has_views && !(keeps_rank && has_dims(s, node_input(mix, MATMUL_A), &fused.scores)))
        return;
    unfold_groups(s, &match, &fused);
    if (!place_masks(s, &match, &fused))
        return;
    take_transpose(s, &fused);
    if (!replace_by_fused(s, mix, &match, fused, TRACE_EXPANDS))
        replace_by_fused(s, mix, &match, fused, 0);
}

void fuse_attention_nodes(Specializer *s)
{
    graph_walk(s->model->graph, fuse_at, s);
}
