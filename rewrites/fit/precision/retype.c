/* Gives nodes their new type. Each tensor gets a twin of that type, and a Cast between the two if both are read. */
#include "rewrites/fit/precision/conversion.h"
#include "rewrites/shared/rewiring.h"

typedef struct Retyping {
    const Conversion *conversion;
    Model *model;
    const Stay *stays;
    Arena *arena;
    uint32_t first_new_node;
    Value **twins; /* by value */
    Values twinned;
    Nodes casts; /* of the original */
} Retyping;

static Node *add_cast(Node *before, Value *x, DType dtype)
{
    Op op = op_cast(dtype);
    Node *cast = node_create(before, &op, &x, 1, 1);
    cast->rule = "--dtype";
    return cast;
}

static void make_output(Node *node, int index, Value *value)
{
    node->outputs[index] = value;
    value->producer = node;
}

/* A twin is another tensor, so it never gets the same name. Trials on clones need no names, and must not use any up. */
static const char *twin_name(const Retyping *retyping, const Value *value)
{
    const Conversion *conversion = retyping->conversion;
    Fitting *fitting = conversion->fitting;
    if (retyping->model != conversion->model)
        return value->name;
    const char *name = arena_printf(fitting->model->arena, "%s_%s", value->name, dtype_name(conversion->to));
    if (name_map_get(&fitting->names, name))
        name = fitting_name_after(fitting, name);
    name_map_set(fitting->arena, &fitting->names, name, fitting);
    return name;
}

static Value *adopt_twin(Retyping *retyping, Value *value, Value *twin)
{
    twin->meta = value->meta;
    twin->meta.dtype = retyping->conversion->to;
    twin->created = true;
    VECTOR_PUSH(retyping->arena, &retyping->twinned, value);
    return retyping->twins[value->id] = twin;
}

static Value *twin_of(Retyping *retyping, Value *value)
{
    if (retyping->twins[value->id])
        return retyping->twins[value->id];
    const Tensor *weights = retyping->conversion->weights[value->id];
    if (value->kind == VALUE_LITERAL)
        return adopt_twin(retyping, value, graph_add_literal(value->graph, weights));
    const char *name = twin_name(retyping, value);
    if (weights)
        return adopt_twin(retyping, value, graph_add_constant(retyping->model->graph, name, weights));
    Node *cast =
        add_cast(value->producer ? value->producer->next : value->graph->first, value, retyping->conversion->to);
    return adopt_twin(retyping, value, node_add_output(cast, 0, name));
}

/* Stores the large constants of a node that stays in the new type, with a Cast back. */
static void store_weights_converted(Retyping *retyping, Node *node)
{
    const Conversion *conversion = retyping->conversion;
    for (int i = 0; i < node->input_count; i++) {
        Value *value = node_input(node, i);
        if (!converts_operand(conversion, node, i) || !value->constant ||
            tensor_bytes(value->constant) < LEAST_WEIGHT_BYTES)
            continue;
        Node *cast = add_cast(node, twin_of(retyping, value), conversion->from);
        node_set_input(node, i, node_add_output(cast, 0, twin_name(retyping, value)));
    }
}

/* Returns the node that now does the work. */
static Node *retarget_cast(Node *cast, DType dtype)
{
    Node *node = add_cast(cast, node_input(cast, 0), dtype);
    node->name = cast->name;
    node->origin = cast->source;
    make_output(node, 0, cast->outputs[0]);
    node_remove(cast);
    return node;
}

static void retype_outputs(Retyping *retyping, Node *node)
{
    const Conversion *conversion = retyping->conversion;
    for (int i = 0; i < node->output_count; i++) {
        Value *value = node->outputs[i];
        if (!value || value->meta.dtype != conversion->from)
            continue;
        Value *twin = adopt_twin(retyping, value, node_add_output(node, i, twin_name(retyping, value)));
        make_output(add_cast(node->next, twin, conversion->from), 0, value);
    }
}

static void retype_graph(Retyping *retyping, Graph *graph)
{
    const Conversion *conversion = retyping->conversion;
    for (Node *node = graph->first; node != graph->result; node = node->next) {
        if (node->id >= retyping->first_new_node)
            continue;
        bool converts = retyping->stays[node->id] == STAY_NOT;
        for (int i = 0; i < node->input_count; i++) {
            Value *value = node_input(node, i);
            bool is_cast_back =
                value && value->producer && value->producer->id >= retyping->first_new_node && !value->created;
            if ((converts && converts_operand(conversion, node, i)) || (is_cast_back && takes_either_type(node, i)))
                node_set_input(node, i, twin_of(retyping, value));
        }
        for (int i = 0; i < converted_body_count(node); i++)
            retype_graph(retyping, node->bodies[i]);
        if (retyping->stays[node->id] == STAY_BUT_WEIGHTS)
            store_weights_converted(retyping, node);
        if (converts && node->op.kind == OP_CAST)
            node = retarget_cast(node, conversion->to);
        if (converts)
            retype_outputs(retyping, node);
        if (node->op.kind == OP_CAST)
            VECTOR_PUSH(retyping->arena, &retyping->casts, node);
    }
}

/* Removes a Cast to the type that its operand now has. An output of a graph keeps its name. */
static void drop_if_idle(Node *cast)
{
    Value *x = node_input(cast, 0);
    Value *y = cast->outputs[0];
    if (!y || x->meta.dtype != cast->op.cast.to)
        return;
    if (is_returned(y)) {
        if (!x->producer || x->graph != y->graph || x->constant || is_returned(x))
            return;
        replace_output(x->producer, x, y);
        Value *former = x;
        x = y;
        y = former;
    }
    node_remove(cast);
    redirect_readers(y, x);
}

void retype_model(const Conversion *conversion, Model *model, const Stay *stays)
{
    Arena *arena = arena_create(conversion->arena);
    Retyping retyping = {conversion, model, stays, arena, model->node_count};
    retyping.twins = ARENA_ARRAY(arena, Value *, model->value_count);
    retype_graph(&retyping, model->graph);
    for (size_t i = 0; i < retyping.twinned.count; i++)
        if (!retyping.twinned.items[i]->uses && retyping.twinned.items[i]->producer)
            node_remove(retyping.twinned.items[i]->producer);
    for (size_t i = 0; i < retyping.casts.count; i++)
        drop_if_idle(retyping.casts.items[i]);
    model->rewritten |= retyping.twinned.count > 0;
    arena_destroy(arena);
}
