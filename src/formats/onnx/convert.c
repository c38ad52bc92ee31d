#include "formats/onnx/convert.h"

#include "formats/onnx/decode.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/spell.h"
#include "formats/onnx/versions.h"

enum {
    FIRST_OPSET_WITH_CONSTANT_SHORTHANDS = 12,
    FIRST_OPSET_WITH_SEQUENCES_IN_CONTROL = 13,
    FIRST_OPSET_WITH_SEQUENCE_IDENTITY = 14,
    FIRST_OPSET_WITH_OPTIONALS_IN_CONTROL = 16,
};

typedef struct OpsetChange {
    int64_t from, to;
} OpsetChange;

static OpsetChange opset_change_of(const Node *node)
{
    const Model *model = node->graph->model;
    return (OpsetChange){model->read_as.opsets.of[DOMAIN_STANDARD], model->target.opsets.of[DOMAIN_STANDARD]};
}

/* The operands and then the outputs. NULL where absent. */
static const Value *value_at(const Node *node, int index)
{
    return index < node->input_count ? node_input(node, index) : node->outputs[index - node->input_count];
}

/* The first opset that has the element types of all the node's values, or 0. */
static int64_t opset_for_types(const Node *node)
{
    int64_t needed = 0;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        int64_t first = onnx_first_opset_with(value_dtype(value_at(node, i)));
        needed = first > needed ? first : needed;
    }
    return needed;
}

/* Control flow and Identity learned late to pass on more than tensors. */
static bool passes_on_its_kinds(const Node *node, int64_t opset)
{
    bool is_identity = node->op.kind == OP_IDENTITY;
    if (!is_identity && node->op.kind != OP_IF && node->op.kind != OP_LOOP)
        return true;
    int64_t for_sequences = is_identity ? FIRST_OPSET_WITH_SEQUENCE_IDENTITY : FIRST_OPSET_WITH_SEQUENCES_IN_CONTROL;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const Value *value = value_at(node, i);
        TypeKind kind = value ? value->meta.kind : TYPE_TENSOR;
        if ((kind == TYPE_SEQUENCE && opset < for_sequences) ||
            (kind == TYPE_OTHER && opset < FIRST_OPSET_WITH_OPTIONALS_IN_CONTROL))
            return false;
    }
    return true;
}

/* The row of such an operator lists the types of one operand. Its other values took the newer types in that opset. */
static int64_t first_opset_with_newer_types(OpKind kind)
{
    static const int64_t first[OP_COUNT] = {
        [OP_BATCH_NORM] = 14,     [OP_POW] = 15,      [OP_IF] = 16,          [OP_LOOP] = 16,    [OP_SCAN] = 16,
        [OP_QLINEAR_MATMUL] = 21, [OP_EYE_LIKE] = 22, [OP_GRID_SAMPLE] = 22, [OP_ONE_HOT] = 28,
    };
    return first[kind];
}

static bool opset_has_its_types(const Node *node, int64_t opset)
{
    int64_t needed = opset_for_types(node);
    return (!needed || (opset >= needed && opset >= first_opset_with_newer_types(node->op.kind))) &&
           passes_on_its_kinds(node, opset);
}

/* Whether the operator, which changed so on the way to the target, is sure to take the node's element types there. */
static bool types_carry_over(const Node *node, VersionChanges changes)
{
    OpsetChange change = opset_change_of(node);
    if (change.to < change.from)
        return !(changes & CHANGE_MORE_TYPES) && !(changes && opset_for_types(node));
    return !(changes & CHANGE_NO_INTEGERS) || !dtype_is_integer(value_dtype(node_input(node, 0)));
}

bool onnx_record_carries_over(const Node *node)
{
    const NodeProto *record = node->source;
    if (!is_standard_domain(record->domain))
        return node->op.kind == OP_OPAQUE;
    if (node->op.kind == OP_CALL && !node->composite)
        return false;
    OpsetChange change = opset_change_of(node);
    const char *name = or_empty(record->op_type);
    if (strcmp(name, "Constant") == 0)
        return change.to >= FIRST_OPSET_WITH_CONSTANT_SHORTHANDS || onnx_find_attribute(record, "value") ||
               onnx_find_attribute(record, "sparse_value");
    VersionChanges changes = onnx_changes_between(name, change.from, change.to);
    VersionChanges fatal = CHANGE_MEANING | (change.to < change.from ? CHANGE_MORE_FORMS : 0);
    return !(changes & fatal) && types_carry_over(node, changes) &&
           onnx_operator_is_usable(name, change.to, change.from);
}

/* A function that was not loaded as a call's body cannot be converted. */
static bool foreign_node_fits(Arena *scratch, const Node *node)
{
    return !onnx_find_function(scratch, node->graph->model->source, node->source);
}

/* The table lists only the types that every runtime takes. A node that was read may keep another where its operator
 * has taken that in the target too. */
static bool keeps_its_types(const Node *node)
{
    const NodeProto *record = node->source;
    if (!record || !is_standard_domain(record->domain))
        return false;
    OpsetChange change = opset_change_of(node);
    const char *name = or_empty(record->op_type);
    return onnx_operator_is_usable(name, change.from, change.from) &&
           types_carry_over(node, onnx_changes_between(name, change.from, change.to));
}

const char *onnx_spell_node(Arena *scratch, const Node *node)
{
    const NodeProto *record = node->source;
    if (record && !is_standard_domain(record->domain) && node->op.kind == OP_OPAQUE)
        return foreign_node_fits(scratch, node) ? node->type : NULL;
    OpsetChange change = opset_change_of(node);
    bool is_older = !record || !is_standard_domain(record->domain) || change.to < change.from;
    if (is_older && !opset_has_its_types(node, change.to))
        return NULL;
    if (record && onnx_record_carries_over(node))
        return node->type;
    /* A seed is not decoded, and a composite's attributes are not checked against the opset. */
    if (node_has_trait(node, OP_IMPURE) || node->op.kind == OP_CALL)
        return NULL;
    Proposal proposal = node_as_proposal(scratch, node);
    return onnx_spell_existing(node->graph->model, &proposal, keeps_its_types(node));
}
