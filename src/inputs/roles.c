#include "inputs/roles.h"

#include <string.h>

enum {
    MAX_TRACED_USES = 4096,
    MAX_TRACE_DEPTH = 16
};

/* Where a role's limit is found. */
typedef enum LimitSource {
    LIMIT_NONE,
    LIMIT_AXIS,      /* the dim of operand 0 that the operator works along */
    LIMIT_LEADING,   /* as many leading dims of operand 0 as the index has coordinates */
    LIMIT_TIME_STEPS /* of a recurrent operator */
} LimitSource;

static const struct OperandRole {
    OpKind op;
    int operand;
    RoleKind role;
    LimitSource limit;
} operand_roles[] = {
    {OP_GATHER, 1, ROLE_INDEX, LIMIT_AXIS},
    {OP_GATHER_ELEMENTS, 1, ROLE_INDEX, LIMIT_AXIS},
    {OP_GATHER_ND, 1, ROLE_INDEX, LIMIT_LEADING},
    {OP_SCATTER_ELEMENTS, 1, ROLE_POSITIONS, LIMIT_AXIS},
    {OP_SCATTER_ND, 1, ROLE_POSITIONS, LIMIT_LEADING},
    {OP_ROI_ALIGN, 2, ROLE_INDEX, LIMIT_AXIS},
    {OP_ROTARY_EMBEDDING, 3, ROLE_INDEX, LIMIT_NONE},
    {OP_SEQUENCE_AT, 1, ROLE_INDEX, LIMIT_NONE},
    {OP_TOP_K, 1, ROLE_LENGTH, LIMIT_AXIS},
    {OP_REVERSE_SEQUENCE, 1, ROLE_LENGTH, LIMIT_AXIS},
    {OP_VITERBI, 2, ROLE_LENGTH, LIMIT_AXIS},
    {OP_RNN, 4, ROLE_LENGTH, LIMIT_TIME_STEPS},
    {OP_GRU, 4, ROLE_LENGTH, LIMIT_TIME_STEPS},
    {OP_LSTM, 4, ROLE_LENGTH, LIMIT_TIME_STEPS},
    {OP_SPLIT, 1, ROLE_PARTS, LIMIT_AXIS},
    {OP_SLICE, 3, ROLE_AXES, LIMIT_NONE},
    {OP_PAD, 3, ROLE_AXES, LIMIT_NONE},
    {OP_CUM_SUM, 1, ROLE_AXES, LIMIT_NONE},
    {OP_CUM_PROD, 1, ROLE_AXES, LIMIT_NONE},
    {OP_SQUEEZE, 1, ROLE_UNIT_AXES, LIMIT_NONE},
    {OP_UNSQUEEZE, 1, ROLE_NEW_AXES, LIMIT_NONE},
    {OP_EXPAND, 1, ROLE_EXPANSION, LIMIT_NONE},
    {OP_RESHAPE, 1, ROLE_TARGET, LIMIT_NONE},
    {OP_LOOP, 0, ROLE_COUNT, LIMIT_NONE},
    {OP_DIV, 1, ROLE_COUNT, LIMIT_NONE},
    {OP_FLOOR_DIV, 1, ROLE_COUNT, LIMIT_NONE},
    {OP_MOD, 1, ROLE_COUNT, LIMIT_NONE},
    {OP_FMOD, 1, ROLE_COUNT, LIMIT_NONE},
};

typedef struct Tracer {
    Role role;
    bool from_integers;
    int uses_left;
} Tracer;

static int64_t working_axis(const Op *op)
{
    switch (op->kind) {
    case OP_GATHER:
    case OP_GATHER_ELEMENTS:
        return op->along.axis;
    case OP_SCATTER_ELEMENTS:
        return op->scatter.axis;
    case OP_TOP_K:
        return op->top_k.axis;
    case OP_SPLIT:
        return op->split.axis;
    case OP_REVERSE_SEQUENCE:
        return op->reverse_sequence.time_axis;
    case OP_GATHER_ND:
        return op->gather_nd.batch_dims;
    default:
        return op->kind == OP_VITERBI;
    }
}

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

static void add_limits(Role *role, const Use *use, LimitSource source)
{
    const Op *op = &use->node->op;
    const Meta *subject = &node_input(use->node, 0)->meta;
    const Meta *index = &use->value->meta;
    if (source == LIMIT_AXIS)
        add_limit(role, subject, working_axis(op));
    if (source == LIMIT_TIME_STEPS)
        add_limit(role, subject, op->recurrent.batch_first);
    if (source == LIMIT_LEADING && index->ranked && index->rank > 0 && working_axis(op) < MAX_RANK)
        for (int i = 0; i < MAX_RANK && i < index->dims[index->rank - 1].offset; i++)
            add_limit(role, subject, working_axis(op) + i);
}

static void raise_role(Role *role, RoleKind kind)
{
    if (kind > role->kind)
        role->kind = kind;
}

static struct OperandRole role_of_operand(const Node *node, int operand)
{
    for (size_t i = 0; i < COUNT_OF(operand_roles); i++)
        if (operand_roles[i].op == node->op.kind && operand_roles[i].operand == operand)
            return operand_roles[i];
    if (node_has_trait(node, OP_REDUCES) && operand == 1)
        return (struct OperandRole){.role = ROLE_AXES};
    return (struct OperandRole){.role = op_is_sizing_operand(node->op.kind, operand) ? ROLE_COUNT : ROLE_DATA};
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
           (node->op.kind == OP_SUB && operand == 1 && read_scalar(node_input(node, 0), &minuend) && minuend == 1);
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
    struct OperandRole found = role_of_operand(node, operand);
    bool divides_floats = node_has_trait(node, OP_BROADCASTING) && dtype_is_float(use->value->meta.dtype);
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
    bool joins = kind == OP_CONCAT || kind == OP_STACK || kind == OP_PACK || (kind == OP_WHERE && operand > 0);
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
