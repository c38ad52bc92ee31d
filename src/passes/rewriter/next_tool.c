/* What the next tool matches. ONNX Runtime's transformer optimizer fuses attention and embeddings only where it finds
 * the very nodes that an exporter wrote, and such a fusion is worth more than any fold of them. The patterns here
 * are as much of its own as tells them apart, and mark the nodes that rules would otherwise change. */
#include <math.h>

#include "passes/state.h"

enum {
    LONGEST_PATH = 28,
    HEADS_RANK = 4,
    MOST_PATHS = 3,
    OPERANDS_SEARCHED = 3,
    MOST_SKIPPED = 4,
};

/* From a node to the producer of any of its operands. A path ends at OP_OPAQUE. */
typedef struct Step {
    OpKind kind;
    bool is_kept, is_optional;
} Step;

/* All the paths must lead back from one node of the kind |anchor|. */
typedef struct Pattern {
    OpKind anchor;
    Step paths[MOST_PATHS][LONGEST_PATH];
} Pattern;

// clang-format off
#define PASS(kind) {OP_##kind, false, false}
#define KEEP(kind) {OP_##kind, true, false}
#define PASS_IF(kind) {OP_##kind, false, true}
#define KEEP_IF(kind) {OP_##kind, true, true}

#define BIASED_HEADS PASS(TRANSPOSE), PASS(RESHAPE), PASS(ADD), PASS(MATMUL)
#define MASK PASS(SOFTMAX), PASS(ADD)
#define MASK_AXES KEEP(UNSQUEEZE), KEEP(UNSQUEEZE)
#define BART_SOFTMAX PASS_IF(WHERE), PASS(SOFTMAX)
#define BART_SCORES BART_SOFTMAX, PASS_IF(ADD), PASS_IF(MUL), PASS(MATMUL)
#define BART_QUERY BART_SCORES, PASS_IF(MUL), PASS(TRANSPOSE), PASS(RESHAPE), PASS_IF(MUL), PASS(ADD), PASS(MATMUL)
#define CLIP_SCORES PASS(SOFTMAX), KEEP_IF(RESHAPE), PASS_IF(ADD), KEEP_IF(RESHAPE), PASS(MATMUL)
#define T5_BIAS PASS(ADD), KEEP(ADD), KEEP(SLICE), KEEP(UNSQUEEZE), KEEP(TRANSPOSE), KEEP(GATHER), KEEP_IF(ADD), \
                KEEP(WHERE), KEEP(MIN), KEEP(CONSTANT_OF_SHAPE), KEEP(SHAPE)
#define T5_BUCKETS PASS(ADD), PASS(CAST), KEEP(MUL), KEEP(DIV), PASS(LOG), KEEP(DIV), PASS(CAST)
#define T5_DISTANCES KEEP(SUB), KEEP(UNSQUEEZE), KEEP(RANGE)
#define NORMALIZATION PASS_IF(LAYER_NORM), PASS_IF(ADD), PASS_IF(MUL), PASS_IF(DIV), PASS_IF(SUB)
#define GPT_LINEAR KEEP(RESHAPE), KEEP(GEMM), KEEP(RESHAPE)
#define GPT_CONTEXT GPT_LINEAR, KEEP(RESHAPE), PASS(TRANSPOSE), PASS(MATMUL)
#define GPT_TRIANGLE KEEP(SLICE), KEEP(SLICE), KEEP(UNSQUEEZE), KEEP(SUB), KEEP(SQUEEZE), KEEP(SLICE), KEEP(SHAPE)
#define GPT_MASK GPT_CONTEXT, PASS(SOFTMAX), PASS_IF(ADD), KEEP(WHERE), KEEP_IF(CAST), GPT_TRIANGLE

static const Pattern patterns[] = {
    /* Attention with its projections, which the standard Attention would hide. */
    {OP_MATMUL, {{BIASED_HEADS}, {KEEP(SOFTMAX)}}},

    /* The padding masks of BERT and its kin: eager, for scaled_dot_product_attention, and of Transformers 5. */
    {OP_MATMUL, {{MASK, PASS_IF(ADD), KEEP_IF(SLICE), KEEP(MUL), KEEP(SUB), KEEP_IF(CAST), MASK_AXES,
                  KEEP_IF(RESHAPE)}}},
    {OP_MATMUL, {{BIASED_HEADS}, {MASK, KEEP(WHERE), KEEP(CAST), KEEP(SUB), KEEP_IF(CAST), KEEP(EXPAND), MASK_AXES}}},
    {OP_MATMUL, {{BIASED_HEADS},
                 {MASK, KEEP(WHERE), KEEP(EXPAND), KEEP(AND), KEEP(RESHAPE), KEEP(RESHAPE), KEEP(GATHER), KEEP(FLATTEN)}}},
    {OP_MATMUL, {{BIASED_HEADS},
                 {MASK, KEEP(WHERE), KEEP(EXPAND), KEEP(GREATER_OR_EQUAL), KEEP(UNSQUEEZE), MASK_AXES, KEEP(RANGE),
                  KEEP(GATHER), KEEP(SHAPE)}}},
    /* DistilBERT's. */
    {OP_MATMUL, {{BIASED_HEADS}, {PASS(SOFTMAX), KEEP(WHERE), KEEP_IF(CAST), KEEP(EXPAND), KEEP(RESHAPE), KEEP(EQUAL)}}},
    {OP_MATMUL, {{BIASED_HEADS}, {PASS(SOFTMAX), PASS_IF(ADD), KEEP(WHERE), KEEP_IF(CAST), KEEP(EQUAL), MASK_AXES}}},
    /* BERT's positions, for EmbedLayerNormalization. */
    {OP_ADD, {{PASS(ADD), PASS(GATHER)}, {PASS(GATHER), KEEP(SLICE), KEEP(UNSQUEEZE), KEEP(GATHER), KEEP(SHAPE)}}},

    /* Whisper and BART: the scale of the queries, the keys of PyTorch's newer exporter, and the causal masks. */
    {OP_MATMUL, {{BART_SCORES, PASS_IF(MUL), PASS(TRANSPOSE), PASS(RESHAPE), KEEP(MUL), PASS(ADD), PASS(MATMUL)}}},
    {OP_MATMUL, {{BART_SCORES, KEEP(MUL), KEEP(RESHAPE), KEEP(TRANSPOSE), KEEP(RESHAPE), KEEP(TRANSPOSE),
                  PASS(RESHAPE), PASS(ADD), PASS(MATMUL)}}},
    {OP_MATMUL, {{BART_QUERY}, {BART_SOFTMAX, PASS(ADD), KEEP(SLICE), KEEP(EXPAND), KEEP(WHERE)}}},
    {OP_MATMUL, {{BART_QUERY}, {BART_SOFTMAX, PASS(ADD), KEEP(SLICE), KEEP(SLICE)}}},

    /* CLIP, whose heads are merged with the batch, and its causal mask. */
    {OP_MATMUL, {{KEEP(RESHAPE), BIASED_HEADS},
                 {CLIP_SCORES, KEEP(RESHAPE), PASS(TRANSPOSE), PASS(RESHAPE), KEEP(MUL), PASS(ADD), PASS(MATMUL)},
                 {CLIP_SCORES, PASS(TRANSPOSE), KEEP(RESHAPE), BIASED_HEADS}}},
    {OP_SOFTMAX, {{PASS(RESHAPE), PASS(ADD), KEEP_IF(CONCAT), KEEP(EXPAND), MASK_AXES, KEEP(WHERE), KEEP(LESS)}}},

    /* T5: the relative positions of its encoder and its decoder, and the Shape by which its input is found. */
    {OP_SOFTMAX, {{T5_BIAS, T5_BUCKETS, KEEP(ABS), T5_DISTANCES}}},
    {OP_SOFTMAX, {{T5_BIAS, T5_BUCKETS, KEEP(NEG), KEEP(MIN), KEEP(CONSTANT_OF_SHAPE), KEEP(SHAPE), T5_DISTANCES}}},
    {OP_MATMUL, {{PASS(RESHAPE), PASS(TRANSPOSE), PASS(MATMUL), PASS(SOFTMAX), T5_BIAS},
                 {KEEP(RESHAPE), KEEP(CONCAT), KEEP(UNSQUEEZE), KEEP(GATHER), KEEP(SHAPE)}}},

    /* GPT-2: with a past, without one, in its oldest spelling, its next layer, and its stacked present. */
    {OP_ADD, {{GPT_MASK}, {GPT_CONTEXT, PASS(CONCAT)}}},
    {OP_ADD, {{GPT_MASK, PASS(DIV)}, {GPT_CONTEXT, PASS(TRANSPOSE), PASS(RESHAPE), PASS(SPLIT), GPT_LINEAR}}},
    {OP_ADD, {{GPT_CONTEXT, PASS(SOFTMAX), KEEP(SUB), KEEP(MUL), KEEP(SUB), GPT_TRIANGLE}}},
    {OP_MUL, {{GPT_LINEAR, NORMALIZATION, PASS(ADD), GPT_MASK, PASS(CONCAT)}}},
    {OP_CONCAT, {{KEEP(UNSQUEEZE), PASS(CONCAT), PASS(TRANSPOSE), PASS(RESHAPE), PASS(SPLIT)}}},
};

static const Step scaled_heads[] = {PASS(MUL), BIASED_HEADS, {OP_OPAQUE}};
// clang-format on

/* The optimizer removes Identity nodes and needless Casts before it matches. */
static Node *effective_producer(const Value *value)
{
    for (int i = 0; value && value->producer && i < MOST_SKIPPED; i++) {
        Node *node = value->producer;
        const Value *x = node_input(node, 0);
        if (node->op.kind != OP_IDENTITY && (node->op.kind != OP_CAST || x->meta.dtype != node->op.cast.to))
            return node;
        value = x;
    }
    return NULL;
}

/* Whether |path| starts at the producer of |value|. With a |keeper|, also pins what each of its matches keeps. */
static bool path_starts_at(const Value *value, const Step *path, Rewriter *keeper)
{
    if (path->kind == OP_OPAQUE)
        return true;
    Node *node = effective_producer(value);
    bool found = false;
    for (int i = 0; node && node->op.kind == path->kind && i < node->input_count && i < OPERANDS_SEARCHED; i++)
        found |= path_starts_at(node_input(node, i), path + 1, keeper);
    if (found && keeper && path->is_kept && !node->pinned) {
        node->pinned = true;
        VECTOR_PUSH(keeper->arena, &keeper->kept_for_next_tool, node);
    }
    return found || (path->is_optional && path_starts_at(value, path + 1, keeper));
}

static bool pattern_matches(const Node *anchor, const Pattern *pattern, Rewriter *keeper)
{
    for (int i = 0; i < MOST_PATHS; i++) {
        bool found = false;
        for (int j = 0; j < anchor->input_count && j < OPERANDS_SEARCHED; j++)
            found |= path_starts_at(node_input(anchor, j), pattern->paths[i], keeper);
        if (!found)
            return false;
    }
    return true;
}

static void pin_matches(void *context, Node *node)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (patterns[i].anchor == node->op.kind && pattern_matches(node, &patterns[i], NULL))
            pattern_matches(node, &patterns[i], context);
}

void pin_for_next_tool(Rewriter *rw)
{
    if (rw->model->target.opsets.of[DOMAIN_STANDARD] > 0)
        graph_walk(rw->model->graph, pin_matches, rw);
}

void unpin_for_next_tool(Rewriter *rw)
{
    while (rw->kept_for_next_tool.count > 0)
        rw->kept_for_next_tool.items[--rw->kept_for_next_tool.count]->pinned = false;
}

/* One more reader would keep a tensor from being fused away, and any but the inputs may be. */
bool may_lend_dims(const Rewriter *rw, const Value *value)
{
    return rw->kept_for_next_tool.count == 0 || !value->producer;
}

static bool is_inside_attention(Rewriter *rw, const Value *value)
{
    if (!value || !value->producer || value->constant)
        return false;
    if (value->meta.contents)
        return value_notes(rw, value)->measures_attention;
    return value->producer->pinned || value->meta.rank >= HEADS_RANK;
}

/* Shape arithmetic that starts inside attention goes with it, as long as nothing outside comes to share it. */
bool may_lend_contents(Rewriter *rw, const Value *value)
{
    const Node *node = value->producer;
    bool starts_inside = false;
    for (int i = 0; rw->kept_for_next_tool.count > 0 && node && i < node->input_count; i++)
        starts_inside |= is_inside_attention(rw, node_input(node, i));
    value_notes(rw, value)->measures_attention = starts_inside;
    return !starts_inside;
}

/* BERT's fusion wants the scale after the product. Whisper's, whose keys have no bias, wants it on the queries. Neither
 * reads it, so an unusual scale must not come to look like the one that they assume. */
bool scale_belongs_on_result(const Node *product, double scale)
{
    const Value *queries = node_input(product, MATMUL_A);
    if (!path_starts_at(queries, scaled_heads, NULL) ||
        !path_starts_at(node_input(product, MATMUL_B), scaled_heads, NULL) || queries->meta.rank != HEADS_RANK)
        return false;
    Dim width = queries->meta.dims[HEADS_RANK - 1];
    return dim_is_constant(width) && fabs(scale * scale * (double)width.offset - 1) < 1e-5;
}
