#include "inputs/thresholds.h"

#include <math.h>

#include "inputs/solver.h"
#include "op/operands.h"

enum {
    MAX_THRESHOLDS = 256,
    MAX_CONSTANT_ELEMENTS = 8,
    LEAST_SIZE = 3, /* the usual trials lie on both sides of smaller ones */
    LARGEST_THRESHOLD = 1 << 20,
};

/* What a value is computed from. A later origin prevails. */
typedef enum Origin {
    FROM_CONSTANTS,
    FROM_SIZES,
    FROM_ELEMENTS, /* of the inputs, and still on their scale */
    FROM_PRODUCTS,
} Origin;

typedef struct Collector {
    Arena *arena;
    Thresholds result;
    uint8_t *origins; /* by value id */
    Table seen;
} Collector;

static void add_threshold(Collector *collector, Threshold threshold)
{
    uint64_t hash = hash_bytes(hash_mix(threshold.reader, threshold.on_size), &threshold.value, sizeof threshold.value);
    if (collector->result.found.count < MAX_THRESHOLDS &&
        hash_is_new(collector->arena, &collector->seen, dim_hash(hash, threshold.size)))
        VECTOR_PUSH(collector->arena, &collector->result.found, threshold);
}

/* Adds one for each of |sizes| that follows from the unknowns, and tells whether any does. */
static bool add_on_sizes(Collector *collector, Threshold threshold, const Dim *sizes, int64_t count)
{
    bool added = false;
    for (int64_t i = 0; sizes && i < count; i++) {
        int unknowns[MAX_DIM_UNKNOWNS];
        if (space_unknowns_in(collector->result.space, sizes[i], unknowns) <= 0)
            continue;
        threshold.size = sizes[i];
        add_threshold(collector, threshold);
        added = true;
    }
    return added;
}

/* For a size that inference has lost track of. */
static void add_on_each_dim(Collector *collector, Threshold threshold)
{
    const InputSpace *space = collector->result.space;
    for (size_t i = 0; i < space->unknowns.count && i < MAX_RANK; i++) {
        threshold.size = dim_of_symbol(space->analysis->dims, space->unknowns.items[i].symbol);
        if (!space->unknowns.items[i].is_element)
            add_threshold(collector, threshold);
    }
}

static void add_window(Collector *collector, const Node *node, int operand, Threshold threshold)
{
    bool is_diagonal = !op_is_sizing_operand(node->op.kind, operand);
    const Meta *x = &node_input(node, 0)->meta;
    const Meta *y = &node_output(node, 0)->meta;
    if (!x->ranked)
        add_on_each_dim(collector, threshold);
    for (int axis = 0; axis < x->rank; axis++) {
        bool is_cut =
            is_diagonal ? axis >= x->rank - 2 : y->rank != x->rank || !dim_identical(x->dims[axis], y->dims[axis]);
        if (is_cut && !dim_is_constant(x->dims[axis]) && !add_on_sizes(collector, threshold, &x->dims[axis], 1))
            add_on_each_dim(collector, threshold);
    }
}

static bool takes_window(const Node *node, int operand)
{
    const OpOperand *declared = op_operand(node->op.kind, operand);
    return declared && declared->cuts;
}

static bool compares(const Node *node)
{
    OpKind kind = node->op.kind;
    return node_has_trait(node, OP_PREDICATE) || kind == OP_MIN || kind == OP_MAX || kind == OP_CLIP;
}

/* A comparison with 0 or 1 often follows, which then holds no telling constant itself. */
static bool shifts_or_divides(const Node *node)
{
    OpKind kind = node->op.kind;
    return node_has_trait(node, OP_DIVIDES) || kind == OP_ADD || kind == OP_SUB || kind == OP_RANGE;
}

static void note_constant(Collector *collector, const Node *node, int operand, double value)
{
    if (!(fabs(value) > 1 && fabs(value) <= LARGEST_THRESHOLD))
        return;
    Threshold on_size = {node->op.kind, ceil(fabs(value)), true};
    bool may_be_size = on_size.value >= LEAST_SIZE;
    if (takes_window(node, operand)) {
        if (may_be_size)
            add_window(collector, node, operand, on_size);
        return;
    }
    for (int i = 0; i < node->input_count; i++) {
        const Value *other = node_input(node, i);
        Origin origin = other ? collector->origins[other->id] : FROM_CONSTANTS;
        if (origin == FROM_ELEMENTS && compares(node))
            add_threshold(collector, (Threshold){node->op.kind, value});
        if (origin == FROM_CONSTANTS || !may_be_size)
            continue;
        const Meta *meta = &other->meta;
        if (!add_on_sizes(collector, on_size, meta->contents, meta_constant_count(meta)) && origin == FROM_SIZES &&
            !add_on_sizes(collector, on_size, meta->dims, meta->rank))
            add_on_each_dim(collector, on_size);
    }
}

static void note_operand(Collector *collector, const Node *node, int operand)
{
    const Value *value = node_input(node, operand);
    int64_t count = value ? meta_constant_count(&value->meta) : 0;
    for (int64_t i = 0; i < count && count <= MAX_CONSTANT_ELEMENTS; i++) {
        if (value->meta.contents && dim_is_constant(value->meta.contents[i]))
            note_constant(collector, node, operand, (double)value->meta.contents[i].offset);
        else if (value->constant && dtype_is_computable(value->constant->dtype))
            note_constant(collector, node, operand, tensor_get_float(value->constant, i));
    }
}

/* A size that inference knows counts as a constant. */
static bool has_constant_contents(const Meta *meta)
{
    for (int64_t i = 0; meta->contents && i < meta_constant_count(meta); i++)
        if (!dim_is_constant(meta->contents[i]))
            return false;
    return meta->contents;
}

static Origin find_origin(const Collector *collector, const Node *node)
{
    if (node_has_trait(node, OP_READS_SHAPE) || node->op.kind == OP_CUM_SUM)
        return FROM_SIZES;
    Origin origin = node->body_count ? FROM_ELEMENTS : FROM_CONSTANTS;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && collector->origins[node_input(node, i)->id] > origin)
            origin = collector->origins[node_input(node, i)->id];
    return origin == FROM_ELEMENTS && node_has_trait(node, OP_CONTRACTS) ? FROM_PRODUCTS : origin;
}

static void collect_from_node(void *context, Node *node)
{
    Collector *collector = context;
    Origin origin = find_origin(collector, node);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !has_constant_contents(&node->outputs[i]->meta))
            collector->origins[node->outputs[i]->id] = (uint8_t)origin;
    for (int body = 0; body < node->body_count; body++) {
        const Values *inputs = &node->bodies[body]->inputs;
        for (size_t i = 0; i < inputs->count; i++)
            collector->origins[inputs->items[i]->id] =
                node->op.kind == OP_LOOP && i == LOOP_TRIPS ? FROM_SIZES : origin;
    }
    if (!node_input(node, 0) || !node_output(node, 0))
        return;
    if (!node_has_trait(node, OP_VIEW))
        VECTOR_PUSH(collector->arena, &collector->result.computed, node_output(node, 0)->meta);
    for (int i = 0; i < node->input_count; i++)
        if (takes_window(node, i) || compares(node) || shifts_or_divides(node))
            note_operand(collector, node, i);
}

Thresholds thresholds_collect(Arena *arena, const InputSpace *space)
{
    Collector collector = {arena, {space}, ARENA_ARRAY(arena, uint8_t, space->model->value_count)};
    for (int i = 0; i < space->input_count; i++)
        collector.origins[space->inputs[i].value->id] =
            space->inputs[i].value->fallback ? FROM_CONSTANTS : FROM_ELEMENTS;
    graph_walk(space->model->graph, collect_from_node, &collector);
    return collector.result;
}

bool thresholds_include(const Thresholds *thresholds, const Threshold *threshold)
{
    for (size_t i = 0; i < thresholds->found.count; i++) {
        const Threshold *other = &thresholds->found.items[i];
        if (other->reader == threshold->reader && other->value == threshold->value &&
            other->on_size == threshold->on_size)
            return true;
    }
    return false;
}

/* The least value of one unknown at which |size| reaches |target|, or -1. The others stay as they are bound. */
static int64_t raise_until(const InputSpace *space, const Unknown *unknown, Dim size, int64_t target)
{
    int64_t *value = &space->symbols[unknown->symbol];
    int64_t low = 0;
    int64_t high = unknown->range.high < MAX_CHOSEN_SIZE ? unknown->range.high : MAX_CHOSEN_SIZE;
    *value = high;
    if (space_evaluate(space, size, 0) < target)
        return -1;
    while (high - low > 1) {
        *value = low + (high - low) / 2;
        if (space_evaluate(space, size, 0) < target)
            low = *value;
        else
            high = *value;
    }
    return high;
}

/* Later unknowns come first, since the first is most often the batch. */
Sizes threshold_reach(Arena *arena, const InputSpace *space, const Threshold *threshold, int64_t target,
                      const int64_t *base)
{
    int unknowns[MAX_DIM_UNKNOWNS];
    Sizes sizes = NULL;
    for (int i = space_unknowns_in(space, threshold->size, unknowns) - 1; i >= 0 && !sizes; i--) {
        const Unknown *unknown = &space->unknowns.items[unknowns[i]];
        space_bind(space, base);
        Wish wish = wish_near(arena, space, base);
        wish.sizes[unknowns[i]] = unknown->is_given ? -1 : raise_until(space, unknown, threshold->size, target);
        if (wish.sizes[unknowns[i]] < 0)
            continue;
        wish.quick = true;
        wish.held = unknowns[i];
        sizes = solver_solve(arena, space, wish);
        wish.held = -1;
        wish.goal = clause_add(arena, (Test){REQUIRE_LESS_EQUAL, false, dim_constant(target), threshold->size}, NULL);
        sizes = sizes ? sizes : solver_solve(arena, space, wish);
    }
    return sizes;
}

double thresholds_count_computed(const Thresholds *thresholds, const int64_t *sizes)
{
    space_bind(thresholds->space, sizes);
    double total = 0;
    for (size_t i = 0; i < thresholds->computed.count; i++) {
        const Meta *meta = &thresholds->computed.items[i];
        double count = 1;
        for (int axis = 0; axis < meta->rank; axis++)
            count *= (double)space_evaluate(thresholds->space, meta->dims[axis], 1);
        total += count;
    }
    return total;
}
