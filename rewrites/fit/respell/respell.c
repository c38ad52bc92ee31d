#include "rewrites/fit/respell/respell.h"
#include "rewrites/shared/rewiring.h"

typedef struct Respeller {
    Expander base;
    Fitting *fitting;
    Node *node;
    bool misses_empty;
} Respeller;

static Value **add_node(Expander *e, const Op *op, Value *const *inputs, int input_count, int output_count)
{
    const Respeller *respeller = (const Respeller *)e;
    Node *node = node_create(respeller->node, op, inputs, input_count, output_count);
    for (int i = 0; i < output_count; i++)
        node_add_output(node, i, fitting_new_name(respeller->fitting));
    analysis_infer_draft(respeller->fitting->analysis, node);
    return node->outputs;
}

static Value *add_literal(Expander *e, const Tensor *tensor)
{
    const Respeller *respeller = (const Respeller *)e;
    Value *literal = graph_add_literal(respeller->node->graph, tensor);
    analysis_describe_constant(respeller->fitting->analysis, literal);
    return literal;
}

static void take_place_of(Value *output, const Value *value)
{
    Node *maker = value->producer;
    replace_output(maker, value, output);
    maker->settled_version = 0;
    redirect_readers(value, output);
}

/* An output keeps its name where it can, so that verification compares it. */
void hand_over_outputs(Node *node, Value **values, const bool *is_own)
{
    for (int i = 0; i < node->output_count; i++) {
        Value *output = node->outputs[i], *value = values[i];
        if (!output)
            continue;
        bool is_shared = false;
        for (int k = 0; k < i; k++)
            is_shared |= node->outputs[k] == value;
        if (is_own[i] && !is_shared && value->producer && !value->constant) {
            take_place_of(output, value);
            for (int k = i + 1; k < node->output_count; k++)
                values[k] = values[k] == value ? output : values[k];
        } else if (is_returned(output)) {
            output->producer = node_create(node, &PLAIN(OP_IDENTITY), &value, 1, 1);
            output->producer->outputs[0] = output;
        } else {
            redirect_readers(output, value);
        }
    }
    const Value *first = node_output(node, 0);
    Node *heir = first ? first->producer : node;
    if (heir != node && !heir->source) {
        heir->name = node->name;
        heir->origin = node->source ? node->source : node->origin;
    }
}

static void remove_unread_new_nodes(const Node *end, uint32_t first_new)
{
    for (Node *node = end->previous; node && node->id >= first_new; node = node->previous)
        if (!node_is_read(node))
            node_remove(node);
}

static bool complete_outputs(Expander *e, const Node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        if (output && !e->outputs[i])
            return false;
        if (output && output->meta.dtype != DTYPE_UNKNOWN && e->outputs[i]->meta.dtype != DTYPE_UNKNOWN)
            e->outputs[i] = cast_to(e, e->outputs[i], output->meta.dtype);
    }
    return true;
}

bool respell_node(Fitting *fitting, Node *node, bool (*build)(Expander *e), bool *misses_empty)
{
    static const ExpanderSink sink = {add_node, add_literal};
    Respeller respeller = {{.arena = fitting->model->arena, .sink = &sink, .op = &node->op}, fitting, node};
    Expander *e = &respeller.base;
    e->input_count = node->input_count;
    e->output_count = node->output_count;
    e->inputs = ARENA_ARRAY(fitting->arena, Value *, e->input_count);
    e->outputs = ARENA_ARRAY(fitting->arena, Value *, e->output_count);
    for (int i = 0; i < e->input_count; i++)
        e->inputs[i] = node_input(node, i);

    uint32_t first_new = fitting->model->node_count;
    bool applies = build(e) && complete_outputs(e, node);
    if (applies) {
        bool *is_own = ARENA_ARRAY(fitting->arena, bool, node->output_count);
        for (int i = 0; i < node->output_count; i++)
            is_own[i] = e->outputs[i] && e->outputs[i]->producer && e->outputs[i]->producer->id >= first_new;
        hand_over_outputs(node, e->outputs, is_own);
    }
    remove_unread_new_nodes(node, first_new);
    *misses_empty = applies && respeller.misses_empty;
    return applies;
}

const Node *respelled_node(const Expander *e)
{
    return ((const Respeller *)e)->node;
}

Fitting *respelling_fitting(const Expander *e)
{
    return ((const Respeller *)e)->fitting;
}

DimStore *respelling_dims(const Expander *e)
{
    return respelling_fitting(e)->analysis->dims;
}

void respelling_misses_empty(Expander *e)
{
    ((Respeller *)e)->misses_empty = true;
}
