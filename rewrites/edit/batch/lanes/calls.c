/* The lanes of a composite operator, which let it stay one node. A lane is proposed from the operands' dims, and proved
 * on a copy of the body, in which those dims are a symbol of their own. */
#include "rewrites/edit/batch/mapping.h"

enum {
    MAX_KNOWN_SYMBOLS = 64,
    VARIANTS = 2, /* of a lane: without the shared operands that have its dim, and with them */
};

typedef struct Probe {
    Mapping *m; /* maps from |length|, and makes no node */
    Dim length;
    SymbolId known[MAX_KNOWN_SYMBOLS]; /* of the operands' other dims */
    int known_count;
    bool *counts_samples; /* by value id: a shared value whose elements or dims may depend on |length| */
} Probe;

/* Whether |dim| is the same for every length of the lane. */
static bool is_fixed(const Probe *probe, Dim dim)
{
    SymbolId symbols[MAX_KNOWN_SYMBOLS];
    int count = dim_symbols(dim_simplify(probe->m->dims, dim), symbols, MAX_KNOWN_SYMBOLS);
    for (int i = 0; i < count; i++) {
        int known = 0;
        while (known < probe->known_count && probe->known[known] != symbols[i])
            known++;
        if (known == probe->known_count)
            return false;
    }
    return true;
}

static bool has_fixed_contents(const Probe *probe, const Value *value)
{
    bool fixed = value->meta.contents != NULL;
    for (int64_t i = 0; fixed && i < meta_constant_count(&value->meta); i++)
        fixed = is_fixed(probe, value->meta.contents[i]);
    return fixed;
}

/* Whether one dim is a fixed multiple of the length, and all others are fixed. If so, gives its axis. */
static bool has_length_once(const Probe *probe, const Value *value, int *found)
{
    Shape shape = old_shape(probe->m, value);
    *found = NO_AXIS;
    for (int axis = 0; axis < shape.rank; axis++) {
        Dim factor;
        if (is_fixed(probe, shape.dims[axis]))
            continue;
        if (*found != NO_AXIS || !dim_exact_div(probe->m->dims, shape.dims[axis], probe->length, &factor) ||
            !is_fixed(probe, factor))
            return false;
        *found = axis;
    }
    return *found != NO_AXIS;
}

static bool set_place(const Probe *probe, Value *value, Place place)
{
    Shape shape = old_shape(probe->m, value);
    const Batched *batched = batched_at(probe->m, value, &shape, place, NULL);
    mapped_value(probe->m, value)->batched = batched;
    int axis;
    return has_length_once(probe, value, &axis) && axis == place.axis;
}

/* An Expand or a fill that repeats one shared value along the lane gives each index the same. */
static bool probe_shared(Probe *probe, Node *node)
{
    const Value *source = node_input(node, node->op.kind == OP_EXPAND ? EXPAND_X : FILL_VALUE);
    int axis;
    if ((node->op.kind == OP_EXPAND || node->op.kind == OP_CONSTANT_OF_SHAPE) && !probe->counts_samples[source->id] &&
        has_length_once(probe, node->outputs[0], &axis))
        return set_place(probe, node->outputs[0], (Place){axis, DIM_ONE});
    bool counts = node_has_trait(node, OP_MEASURES);
    for (int i = 0; i < node->input_count; i++)
        counts |= node_input(node, i) && probe->counts_samples[node_input(node, i)->id];
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            probe->counts_samples[node->outputs[i]->id] = counts && !has_fixed_contents(probe, node->outputs[i]);
    return !node_has_trait(node, OP_IMPURE);
}

static bool probe_batched(Probe *probe, Node *node)
{
    Mapping *m = probe->m;
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        bool only_shapes =
            i > 0 && (node_has_trait(node, OP_VIEW) || node->op.kind == OP_EXPAND || node->op.kind == OP_CAST_LIKE);
        if (operand && (!has_shape(operand) || (probe->counts_samples[operand->id] && !only_shapes) ||
                        (batched_of(m, operand) && op_is_sizing_operand(node->op.kind, i))))
            return false;
    }
    if (node_has_trait(node, OP_VIEW) || node->op.kind == OP_CAST_LIKE) {
        Shape shape = old_shape(m, node->outputs[0]);
        Place place;
        return find_place(m, &shape, batched_of(m, node_input(node, 0))->before, &place) &&
               set_place(probe, node->outputs[0], place);
    }
    Choice choice = choose_lane(m, node);
    bool holds = choice.cost < COST_IMPOSSIBLE;
    for (int i = 0; holds && i < node->input_count; i++)
        holds = batched_of(m, node_input(node, i)) || stays_shared(m, node, &choice.lane, i);
    for (int i = 0; holds && i < node->output_count; i++)
        holds = !is_output_read(node, i) ||
                set_place(probe, node->outputs[i], (Place){choice.lane.output_axes[i], choice.outer});
    return holds;
}

static bool probe_nodes(Probe *probe, Graph *graph);

/* An expansion chooses by what is known before it runs, such as a rank. */
static bool probe_choice(Probe *probe, Node *node)
{
    const Value *condition = node_input(node, IF_CONDITION);
    if (!condition->meta.contents || !dim_is_constant(condition->meta.contents[0]))
        return false;
    Graph *taken = node->bodies[condition->meta.contents[0].offset == 0];
    if (!probe_nodes(probe, taken))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        const Batched *batched = batched_of(probe->m, graph_output(taken, i));
        mapped_value(probe->m, node->outputs[i])->batched = batched;
        probe->counts_samples[node->outputs[i]->id] = probe->counts_samples[graph_output(taken, i)->id];
    }
    return true;
}

static bool probe_nodes(Probe *probe, Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        bool reads_batch = false;
        for (int i = 0; i < (node->op.kind == OP_CAST_LIKE ? 1 : node->input_count); i++)
            reads_batch |= batched_of(probe->m, node_input(node, i)) != NULL;
        bool holds;
        if (node->body_count)
            holds = node->op.kind == OP_IF && probe_choice(probe, node);
        else if (reads_batch && !node_has_trait(node, OP_MEASURES))
            holds = probe_batched(probe, node);
        else
            holds = probe_shared(probe, node);
        if (!holds)
            return false;
    }
    return true;
}

static void describe_operands(Probe *probe, const Node *call, const Lane *lane, const Graph *body)
{
    Mapping *m = probe->m;
    for (int i = 0; i < call->input_count; i++) {
        Value *input = body->inputs.items[i];
        if (!node_input(call, i))
            continue;
        Shape shape = old_shape(m, node_input(call, i));
        input->meta = node_input(call, i)->meta;
        for (int axis = 0; axis < shape.rank; axis++)
            probe->known_count += dim_symbols(shape.dims[axis], probe->known + probe->known_count,
                                              MAX_KNOWN_SYMBOLS - probe->known_count);
        if (lane->operands[i].axis != NO_AXIS) {
            shape.dims[lane->operands[i].axis] = probe->length;
            with_shape(m, input, &shape);
        }
    }
}

/* The second pass applies the facts that came late. None of them may be about the length. */
static bool runs_at_any_length(const Probe *probe, Graph *body)
{
    bool runs = true;
    for (int pass = 0; pass < 2; pass++)
        FOR_EACH_NODE (node, body)
            runs &= analysis_infer_node(probe->m->analysis, node);
    Bounds bounds = dim_bounds(probe->m->dims, probe->length);
    return runs && bounds.low == 1 && bounds.high > UINT16_MAX && !is_fixed(probe, probe->length);
}

static bool probe_body(Probe *probe, const Node *call, Lane *lane, Graph *body)
{
    Mapping *m = probe->m;
    describe_operands(probe, call, lane, body);
    bool holds = runs_at_any_length(probe, body);
    for (int i = 0; holds && i < call->input_count; i++)
        if (node_input(call, i) && lane->operands[i].axis != NO_AXIS)
            holds = set_place(probe, body->inputs.items[i], (Place){lane->operands[i].axis, DIM_ONE});
    holds = holds && probe_nodes(probe, body);
    for (int i = 0; holds && i < call->output_count; i++) {
        const Value *result = graph_output(body, i);
        Shape shape = old_shape(m, result);
        Place place;
        if (!is_output_read(call, i))
            continue;
        holds = batched_of(m, result) && find_place(m, &shape, batched_of(m, result)->before, &place) &&
                same_dim(m, shape.dims[place.axis], probe->length);
        lane->output_axes[i] = holds ? place.axis : NO_AXIS;
    }
    return holds;
}

/* |copies| has the new values by the ids of the old ones. Stored constants and literals serve as they are. */
static void copy_body(Value **copies, const Graph *body, Node *owner)
{
    Graph *graph = node_add_body(owner);
    for (size_t i = 0; i < body->inputs.count; i++)
        copies[body->inputs.items[i]->id] = graph_add_input(graph, body->inputs.items[i]->name);
    for (const Node *node = body->first; node; node = node->next) {
        Value **inputs = ARENA_ARRAY(graph->model->arena, Value *, node->input_count);
        for (int i = 0; i < node->input_count; i++) {
            Value *operand = node_input(node, i);
            inputs[i] = operand && copies[operand->id] ? copies[operand->id] : operand;
        }
        if (!node->next) {
            graph_set_outputs(graph, inputs, node->input_count);
            break;
        }
        Node *copy = node_create(graph->result, &node->op, inputs, node->input_count, node->output_count);
        for (int i = 0; i < node->output_count; i++) {
            if (!node->outputs[i])
                continue;
            copies[node->outputs[i]->id] = node_add_output(copy, i, node->outputs[i]->name);
            copy->outputs[i]->constant = node->outputs[i]->constant;
        }
        for (int i = 0; i < node->body_count; i++)
            copy_body(copies, node->bodies[i], copy);
    }
}

/* The symbols of the call's own body have facts that hold for the old batch alone, so the proof needs a copy. */
static bool prove_lane(Mapping *m, const Node *call, Lane *lane)
{
    Arena *scratch = arena_create(m->arena);
    Node *copy = node_create(m->node, &call->op, NULL, 0, 0);
    copy_body(ARENA_ARRAY(scratch, Value *, m->fitting->model->value_count), call->bodies[0], copy);
    Dim from = m->from;
    dim_scope_enter(m->dims);
    Probe probe = {m, dim_symbol(m->dims, "lane", (Bounds){1, INT32_MAX}),
                   .counts_samples = ARENA_ARRAY(scratch, bool, m->fitting->model->value_count)};
    m->from = probe.length;
    bool holds = probe_body(&probe, call, lane, copy->bodies[0]);
    m->from = from;
    dim_scope_leave(m->dims);
    arena_destroy(scratch);
    node_remove(copy);
    return holds;
}

/* That axis if it has the size, or else the first that has. */
static int find_axis_of_size(Mapping *m, const Value *value, int preferred, Dim size)
{
    Shape shape = old_shape(m, value);
    int found = NO_AXIS;
    for (int axis = shape.rank - 1; axis >= 0 && found != preferred; axis--)
        found = same_dim(m, shape.dims[axis], size) ? axis : found;
    return found;
}

bool find_call_lane(Mapping *m, const Node *call, int number, Lane *lane)
{
    int axis = number / VARIANTS;
    bool takes_shared = number % VARIANTS;
    int lead = 0;
    while (lead < call->input_count && !value_varies(m, node_input(call, lead)))
        lead++;
    if (call->op.call.may_inline || call->bodies[0]->inputs.count != (size_t)call->input_count ||
        lead == call->input_count || axis >= old_shape(m, node_input(call, lead)).rank)
        return false;
    Dim size = old_shape(m, node_input(call, lead)).dims[axis];
    if (dim_less_equal(m->dims, DIM_ONE, size) != TRUTH_YES)
        return false;
    *lane = lane_create(m, call);
    bool has_shared = false;
    for (int i = 0; i < call->input_count; i++) {
        const Value *operand = node_input(call, i);
        int found = operand ? find_axis_of_size(m, operand, axis, size) : NO_AXIS;
        if (value_varies(m, operand) && found == NO_AXIS)
            return false;
        if (value_varies(m, operand) || (takes_shared && found == axis))
            lane->operands[i].axis = found;
        has_shared |= !value_varies(m, operand) && lane->operands[i].axis != NO_AXIS;
    }
    return has_shared == takes_shared && prove_lane(m, call, lane);
}
