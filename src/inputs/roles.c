#include "inputs/roles.h"

#include <string.h>

enum {
    MAX_TRACED_USES = 4096,
    MAX_TRACE_DEPTH = 16
};

typedef struct Tracer {
    Role role;
    bool from_integers;
    int uses_left;
} Tracer;

static void add_limit(Role *role, const Meta *meta, int64_t axis)
{
    if (!meta->ranked || axis < -meta->rank || axis >= meta->rank)
        return;
    Dim limit = meta->dims[axis < 0 ? axis + meta->rank : axis];
    for (int i = 0; i < role->limit_count; i++)
        if (dim_identical(role->limits[i], limit))
            return;
    if (role->limit_count < MAX_ROLE_FACTS)
        role->limits[role->limit_count++] = limit;
}

static void add_limits(Role *role, const Use *use, OperandLimit limit)
{
    int64_t axis = op_limiting_axis(&use->node->op);
    const Meta *subject = &node_input(use->node, 0)->meta;
    const Meta *index = &use->value->meta;
    if (limit == LIMIT_AXIS)
        add_limit(role, subject, axis);
    if (limit == LIMIT_LEADING && index->ranked && index->rank > 0 && axis < MAX_RANK)
        for (int i = 0; i < MAX_RANK && i < index->dims[index->rank - 1].offset; i++)
            add_limit(role, subject, axis + i);
}

static void raise_role(Role *role, OperandRole kind)
{
    if (kind > role->kind)
        role->kind = kind;
}

static OpOperand declared_operand(const Use *use)
{
    const OpOperand *declared = op_operand(use->node->op.kind, use_index(use));
    OpOperand operand = declared ? *declared : (OpOperand){0};
    if (operand.sizing && operand.role == ROLE_DATA)
        operand.role = ROLE_COUNT;
    return operand;
}

static bool read_scalar(const Value *value, double *number)
{
    const Tensor *tensor = value ? value->constant : NULL;
    if (!tensor || !dtype_is_computable(tensor->dtype) || tensor_count(tensor) != 1)
        return false;
    *number = tensor_get_float(tensor, 0);
    return true;
}

/* Exporters read a mask as bool, or as 1 - mask. */
static bool reads_as_mask(const Node *node, int operand)
{
    double minuend;
    return (node->op.kind == OP_CAST && node->op.cast.to == DTYPE_BOOL) ||
           (node->op.kind == OP_SUB && operand == BINARY_B && read_scalar(node_input(node, BINARY_A), &minuend) &&
            minuend == 1);
}

/* With |whole|, the operand is the input's elements and no others. */
static void note_use(Tracer *tracer, const Use *use, bool whole)
{
    Role *role = &tracer->role;
    const Node *node = use->node;
    int operand = use_index(use);
    double landmark;
    if (node_has_trait(node, OP_PREDICATE) && operand < 2 && role->landmark_count < MAX_ROLE_FACTS &&
        read_scalar(node_input(node, 1 - operand), &landmark))
        role->landmarks[role->landmark_count++] = landmark;
    if (tracer->from_integers && reads_as_mask(node, operand))
        raise_role(role, ROLE_MASK);
    OpOperand found = declared_operand(use);
    bool divides_floats = node_has_trait(node, OP_DIVIDES) && dtype_is_float(use->value->meta.dtype);
    if (found.role == ROLE_DATA || divides_floats || !node_input(node, 0))
        return;
    if (found.role >= ROLE_PARTS && !whole) {
        if (found.role == ROLE_TARGET && !node->graph->owner && !role->reshape)
            role->reshape = node;
        raise_role(role, ROLE_COUNT);
        return;
    }
    if (found.role > role->kind)
        role->subject = node_input(node, 0)->meta;
    raise_role(role, found.role);
    add_limits(role, use, found.limit);
}

static void trace(Tracer *tracer, const Value *value, bool whole, int depth);

/* Goes on to the values that hold the same elements, or integers near them. */
static void trace_through(Tracer *tracer, const Use *use, bool whole, int depth)
{
    const Node *node = use->node;
    OpKind kind = node->op.kind;
    int operand = use_index(use);
    if ((kind == OP_CALL || kind == OP_LOOP) && node->body_count && (size_t)operand < node->bodies[0]->inputs.count) {
        trace(tracer, node->bodies[0]->inputs.items[operand], whole, depth);
        return;
    }
    bool renames = operand == 0 && (node_has_trait(node, OP_VIEW) || kind == OP_CAST);
    bool joins =
        kind == OP_CONCAT || kind == OP_STACK || kind == OP_PACK || (kind == OP_WHERE && operand != WHERE_CONDITION);
    bool moves = joins || (operand == 0 && node_has_trait(node, OP_MOVES));
    bool scales = operand == 0 && (kind == OP_DIV || kind == OP_FLOOR_DIV || kind == OP_REDUCE_PROD);
    bool shifts =
        (scales || kind == OP_ADD || kind == OP_SUB || kind == OP_MUL) && dtype_is_integer(use->value->meta.dtype);
    for (int i = 0; (renames || moves || shifts) && i < node->output_count; i++)
        trace(tracer, node->outputs[i], whole && renames, depth);
}

static void trace(Tracer *tracer, const Value *value, bool whole, int depth)
{
    if (!value || depth > MAX_TRACE_DEPTH)
        return;
    FOR_EACH_USE (use, value) {
        if (tracer->uses_left-- <= 0)
            return;
        note_use(tracer, use, whole);
        trace_through(tracer, use, whole, depth + 1);
    }
}

Role role_of_input(const Value *input)
{
    Tracer tracer = {.from_integers = dtype_is_integer(input->meta.dtype), .uses_left = MAX_TRACED_USES};
    if (tracer.from_integers && strcasestr(input->name, "mask"))
        tracer.role.kind = ROLE_MASK;
    trace(&tracer, input, true, 0);
    return tracer.role;
}
