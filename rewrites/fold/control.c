/* Control flow that can be decided or is in the way. Each use removes an If, a Loop or a call. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"

enum {
    THEN,
    ELSE
};

static Outcome inline_if(Rewriter *rw, Node *root)
{
    /* A branch that cannot run must not stay: once it is folded, a runtime may see its error on loading the model. */
    if (root->body_count == 2 && (root->bodies[THEN]->never_runs || root->bodies[ELSE]->never_runs))
        return replace_with_body(rw, root->bodies[root->bodies[THEN]->never_runs ? ELSE : THEN]);
    const Meta *condition = &node_input(root, IF_CONDITION)->meta;
    if (!condition->contents || meta_constant_count(condition) != 1)
        return OUTCOME_DECLINED;
    Truth is_false = dim_equal(rewriter_dims(rw), condition->contents[0], dim_constant(0));
    if (is_false == TRUTH_UNKNOWN)
        return OUTCOME_DECLINED;
    return replace_with_body(rw, root->bodies[is_false == TRUTH_YES ? ELSE : THEN]);
}

const Rule rule_inline_if = {
    .name = "inline-if",
    .summary = "Replaces an If whose condition follows from constants, dims or ranks by its branch",
    .root_kinds = {OP_IF},
    .apply = inline_if,
};

/* The constant that a body reads as its counter or its condition, with the rank that it declares for it. */
static Value *draft_trip_scalar(Rewriter *rw, const Value *input, DType dtype, int64_t number)
{
    const Declared *declared = input->declared;
    if (!declared || !declared->ranked || declared->rank > 1)
        return NULL;
    return draft_integers(rw, dtype, declared->rank, &number, 1);
}

static Outcome inline_loop(Rewriter *rw, Node *root)
{
    Graph *body = root->bodies[0];
    const Value *condition = node_input(root, LOOP_CONDITION);
    double trips = 0;
    if (!constant_number(node_input(root, LOOP_TRIPS), &trips) || trips != 1 ||
        (condition && !is_filled_with(condition, 1)) || body->never_runs || root->input_count < LOOP_CARRIED ||
        body->inputs.count != (size_t)root->input_count)
        return OUTCOME_DECLINED;
    Value **arguments = copy_operands(rw, root, 0);
    arguments[LOOP_TRIPS] = draft_trip_scalar(rw, body->inputs.items[LOOP_TRIPS], DTYPE_I64, 0);
    if (!condition)
        arguments[LOOP_CONDITION] = draft_trip_scalar(rw, body->inputs.items[LOOP_CONDITION], DTYPE_BOOL, 1);
    return replace_with_trip(rw, arguments);
}

const Rule rule_inline_loop = {
    .name = "inline-loop",
    .summary = "Replaces a Loop that makes exactly one trip by its body",
    .root_kinds = {OP_LOOP},
    .apply = inline_loop,
};

static bool is_layout(const Node *node)
{
    return node && (node_has_trait(node, OP_VIEW) || node->op.kind == OP_TRANSPOSE);
}

/* The value that a body reads as |value|, seen from outside its call. */
static const Value *outside(const Node *call, const Value *value)
{
    const Values *inputs = &call->bodies[0]->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i] == value)
            return node_input(call, (int)i);
    return value;
}

static bool is_read_by_layout(const Node *call, const Value *value)
{
    const Graph *body = call->bodies[0];
    for (int i = 0; i < call->output_count && i < graph_output_count(body); i++)
        if (graph_output(body, i) == value && call->outputs[i] && call->outputs[i]->uses &&
            is_layout(call->outputs[i]->uses->node))
            return true;
    return false;
}

/* A guess at whether a node of the body would go after inlining; a wrong one costs nothing but size. */
static bool looks_foldable(Rewriter *rw, const Node *call, const Node *node)
{
    const Value *y = node_output(node, 0);
    if (!y || node->op.kind == OP_OPAQUE)
        return false;
    if (y->meta.contents || node->op.kind == OP_IDENTITY || node->op.kind == OP_CAST_LIKE || node->op.kind == OP_CALL)
        return true;
    if (node->op.kind == OP_SPLIT_TO_SEQUENCE || node->op.kind == OP_SEQUENCE_CONSTRUCT ||
        node->op.kind == OP_SEQUENCE_AT)
        return true;
    bool all_constant = true;
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = outside(call, node_input(node, i));
        all_constant &= !operand || operand->constant;
    }
    const Value *x = outside(call, node_input(node, 0));
    if (all_constant || (node->op.kind == OP_CAST && x && x->meta.dtype == y->meta.dtype))
        return true;
    return is_layout(node) && (is_layout(producer_of(x)) || is_read_by_layout(call, y) || have_same_shape(rw, x, y));
}

static Outcome inline_call(Rewriter *rw, Node *root)
{
    if (!root->op.call.may_inline)
        return OUTCOME_DECLINED;
    int64_t nodes = 0;
    int64_t foldable = 0;
    FOR_EACH_NODE (node, root->bodies[0]) {
        nodes += node->op.kind != OP_CONSTANT;
        foldable += node->op.kind != OP_CONSTANT && looks_foldable(rw, root, node);
    }
    int64_t calls = count_calls(rw, root);
    if (foldable == 0)
        return decline(rw, "nothing in it would fold");
    if (calls * (nodes - foldable) > calls + nodes)
        return decline(rw, "its copies would outweigh what folds");
    return replace_with_body(rw, root->bodies[0]);
}

const Rule rule_inline_call = {
    .name = "inline-call",
    .summary = "Inlines a local function when that lets something fold and the model does not grow",
    .root_kinds = {OP_CALL},
    .apply = inline_call,
};
