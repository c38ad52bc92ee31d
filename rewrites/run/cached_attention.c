/* Gives the common forms of GroupQueryAttention one kernel on the CPU, in place of their expansion. */
#include "op/expansion.h"
#include "rewrites/run/specializer.h"

enum {
    OPERAND_COUNT = CACHED_SINES + 1, /* the two operators have these in the same order */
    OUTPUT_COUNT = CACHED_OUT_VALUE + 1,
};

static bool is_group_query_attention(const Node *node)
{
    return node->op.kind == OP_CALL && node->composite && node->composite->expansion == group_query_expansions;
}

static bool has_common_operands(const Node *call)
{
    for (int i = 0; i < call->input_count; i++) {
        const Value *operand = node_input(call, i);
        DType dtype = i == CACHED_LAST_POSITIONS || i == CACHED_TOTAL_LENGTH ? DTYPE_I32 : DTYPE_F32;
        if (operand && (i >= OPERAND_COUNT || operand->meta.kind != TYPE_TENSOR || operand->meta.dtype != dtype))
            return false;
    }
    return true;
}

/* The expansion has already refused the attributes that it does not cover. */
static Op read_parameters(Expander *e)
{
    CachedAttentionParams params = {
        .heads = int_attribute(e, "num_heads", 0),
        .key_heads = int_attribute(e, "kv_num_heads", 0),
        .window = int_attribute(e, "local_window_size", 0),
        .scale = (float)float_attribute(e, "scale", 0),
        .softcap = (float)float_attribute(e, "softcap", 0),
        .is_causal = int_attribute(e, "causal", 1) != 0,
        .interleaved = int_attribute(e, "rotary_interleaved", 0) == 1,
    };
    return (Op){OP_CACHED_ATTENTION, .cached_attention = params};
}

static void replace_call(void *specializer, Node *call)
{
    Specializer *s = specializer;
    if (!is_group_query_attention(call) || !node_may_be_specialized(call) || !has_common_operands(call))
        return;
    CompositeAttributes attributes = call->composite->attributes;
    Expander reader = {.attributes = attributes, .is_read = ARENA_ARRAY(s->scratch, bool, attributes.count)};
    if (int_attribute(&reader, "smooth_softmax", 0) == 1)
        return;
    Op op = read_parameters(&reader);
    int count = int_attribute(&reader, "do_rotary", 0) == 1 ? OPERAND_COUNT : CACHED_COSINES;
    Value *operands[OPERAND_COUNT];
    for (int i = 0; i < count; i++)
        operands[i] = node_input(call, i);
    const Node *node = specializer_add_node(s, call, call, &op, operands, count, OUTPUT_COUNT);
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (node_output(call, i))
            specializer_replace(s, call->outputs[i], node->outputs[i]);
    }
}

static void note_call(void *is_found, Node *node)
{
    *(bool *)is_found |= is_group_query_attention(node);
}

/* It comes before the first analysis, which only the models with such a call pay for. */
void keep_cached_attention_whole(Specializer *s)
{
    bool is_found = false;
    graph_walk(s->model->graph, note_call, &is_found);
    if (!is_found || !s->is_on_cpu)
        return;
    specializer_analyze(s);
    graph_walk(s->model->graph, replace_call, s);
    specializer_remove_unread(s);
}
