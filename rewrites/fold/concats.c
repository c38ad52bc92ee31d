/* Tensors that are put together only to be taken apart, or the reverse. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/slice_ranges.h"
#include "rewrites/shared/view_plan.h"

enum {
    MOST_OPERANDS = 256 /* of a merged Concat, which keeps a long chain of them linear */
};

static bool same_axis(int64_t a, int64_t b, const Value *tensor)
{
    if (a == b)
        return true;
    return has_shape(tensor) && resolve_axis(&a, tensor->meta.rank) && resolve_axis(&b, tensor->meta.rank) && a == b;
}

/* Whether |operand| adds nothing to the Concat's result, and says nothing of its shape that the rest does not. */
static bool is_empty_part(Rewriter *rw, const Node *concat, const Value *operand)
{
    int64_t axis = concat->op.along.axis;
    return has_shape(operand) && resolve_axis(&axis, operand->meta.rank) &&
           dims_are_equal(rw, operand->meta.dims[axis], dim_constant(0));
}

/* The tensor whose Split the Concat undoes, or NULL. */
static Value *rejoined(const Node *concat)
{
    const Node *split = producer_of_kind(node_input(concat, 0), OP_SPLIT);
    if (!split || split->output_count != concat->input_count ||
        !same_axis(split->op.split.axis, concat->op.along.axis, concat->outputs[0]))
        return NULL;
    for (int i = 0; i < concat->input_count; i++)
        if (node_input(concat, i) != split->outputs[i])
            return NULL;
    return node_input(split, 0);
}

/* Terminates because each use removes a node or an operand. */
static Outcome merge_concats(Rewriter *rw, Node *root)
{
    if (rejoined(root))
        return replace(rw, rejoined(root));
    Values parts = {0};
    bool changed = false;
    for (int i = 0; i < root->input_count; i++) {
        Value *operand = node_input(root, i);
        const Node *inner = sole_producer_of_kind(operand, OP_CONCAT);
        bool is_last_left = parts.count == 0 && i == root->input_count - 1;
        if (is_empty_part(rw, root, operand) && !is_last_left) {
            changed = true;
        } else if (inner && same_axis(inner->op.along.axis, root->op.along.axis, operand) &&
                   inner->input_count + root->input_count <= MOST_OPERANDS) {
            for (int j = 0; j < inner->input_count; j++)
                VECTOR_PUSH(rewriter_scratch(rw), &parts, node_input(inner, j));
            changed = true;
        } else {
            VECTOR_PUSH(rewriter_scratch(rw), &parts, operand);
        }
    }
    if (parts.count == 1)
        return replace(rw, parts.items[0]);
    return changed ? replace_with_node(rw, root, &root->op, parts.items, (int)parts.count) : OUTCOME_DECLINED;
}

const Rule rule_merge_concats = {
    .name = "merge-concats",
    .summary = "Flattens nested Concats, drops empty operands, and cancels a Concat of one tensor or of a Split",
    .root_kinds = {OP_CONCAT},
    .apply = merge_concats,
};

/* The elements that a Slice or a Gather of one index takes along the only axis that it works on. */
static bool read_pick(Rewriter *rw, const Node *node, int64_t *axis, Range *range)
{
    Ranges ranges;
    Integers index;
    if (read_ranges(rw, node, &ranges)) {
        *axis = only_sliced_axis(&ranges);
        *range = ranges.axes[*axis < 0 ? 0 : *axis];
        return *axis >= 0 && range->step == 1;
    }
    *axis = node->op.along.axis;
    if (node->op.kind != OP_GATHER || !constant_integers(node_input(node, GATHER_INDICES), &index) ||
        index.count != 1 || index.items[0] == INT64_MAX)
        return false;
    *range = (Range){true, index.items[0], index.items[0] + 1, 1};
    return true;
}

/* Terminates because each use removes a copy. */
static Outcome pick_operand(Rewriter *rw, Node *root)
{
    const Node *concat = producer_of_kind(node_input(root, 0), OP_CONCAT);
    int64_t axis = 0;
    Range range;
    if (!concat || !has_shape(concat->outputs[0]) || !has_shape(root->outputs[0]) ||
        !read_pick(rw, root, &axis, &range) || !same_axis(axis, concat->op.along.axis, concat->outputs[0]) ||
        !resolve_axis(&axis, concat->outputs[0]->meta.rank))
        return OUTCOME_DECLINED;
    Shape whole = shape_of(rw, concat->outputs[0]);
    Shape to = shape_of(rw, root->outputs[0]);
    int64_t start = 0;
    for (int i = 0; i < concat->input_count && i < MOST_OPERANDS; i++) {
        Value *part = node_input(concat, i);
        if (!has_shape(part) || part->meta.rank != whole.rank)
            break;
        Shape shape = shape_of(rw, part);
        whole.dims[axis] = shape.dims[axis];
        if (!dim_is_constant(shape.dims[axis]) || shape.dims[axis].offset > INT32_MAX)
            break;
        if (start == range.start && start + shape.dims[axis].offset == range.end &&
            shapes_are_equal(rw, &shape, &whole))
            return replace(rw, draft_constant_view(rw, part, &to));
        start += shape.dims[axis].offset;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_pick_operand = {
    .name = "pick-operand",
    .summary = "Reads an operand of a Concat directly where a Slice or Gather takes just that",
    .root_kinds = {OP_SLICE, OP_GATHER},
    .apply = pick_operand,
};

/* The sizes of the parts that a SplitToSequence makes of a fixed axis. */
static bool read_part_sizes(Rewriter *rw, const Node *split, int64_t *axis, Integers *sizes)
{
    const Value *x = node_input(split, SPLIT_TO_SEQUENCE_X);
    const Value *operand = node_input(split, SPLIT_TO_SEQUENCE_SIZES);
    *axis = split->op.sequence.axis;
    *sizes = (Integers){1, {1}};
    if (!has_shape(x) || !resolve_axis(axis, x->meta.rank) || (operand && !constant_integers(operand, sizes)))
        return false;
    if (operand && !split->op.sequence.keepdims) /* runtimes disagree on whether that is ignored */
        return false;
    if (operand && operand->constant->rank > 0)
        return true;
    Dim length = shape_of(rw, x).dims[*axis];
    int64_t size = sizes->items[0];
    if (!dim_is_constant(length) || size < 1 || length.offset / size >= (int64_t)COUNT_OF(sizes->items))
        return false;
    sizes->count = 0;
    for (int64_t left = length.offset; left > 0; left -= size)
        sizes->items[sizes->count++] = left < size ? left : size;
    return true;
}

static Value *draft_part(Rewriter *rw, const Node *split, int64_t position)
{
    int64_t axis = 0;
    Integers sizes;
    if (!read_part_sizes(rw, split, &axis, &sizes) || !resolve_axis(&position, sizes.count))
        return NULL;
    Value *x = node_input(split, SPLIT_TO_SEQUENCE_X);
    if (!node_input(split, SPLIT_TO_SEQUENCE_SIZES) && !split->op.sequence.keepdims)
        return draft(rw, &(Op){.kind = OP_GATHER, .along = {axis}},
                     OPERANDS(x, draft_integers(rw, DTYPE_I64, 0, &position, 1)));
    int64_t start = 0;
    int64_t end = 0;
    for (int i = 0; i <= position; i++) {
        start = end;
        if (sizes.items[i] < 0 || __builtin_add_overflow(start, sizes.items[i], &end))
            return NULL;
    }
    return draft(rw, &(Op){.kind = OP_SLICE},
                 OPERANDS(x, draft_vector(rw, &start, 1), draft_vector(rw, &end, 1), draft_vector(rw, &axis, 1)));
}

/* Sizes that are computed still tell how many parts there are. All the readers get theirs from one Split. */
static Outcome split_at_once(Rewriter *rw, Node *root)
{
    Value *sizes = node_input(root, SPLIT_TO_SEQUENCE_SIZES);
    const Value *sequence = root->outputs[0];
    if (!has_shape(sizes) || sizes->constant || sizes->meta.rank != 1 || sizes->meta.dtype != DTYPE_I64 ||
        !root->op.sequence.keepdims)
        return OUTCOME_DECLINED;
    int64_t count = meta_constant_count(&sizes->meta);
    if (count < 1 || count > MOST_OPERANDS)
        return OUTCOME_DECLINED;
    Op op = {.kind = OP_SPLIT, .split = {.axis = root->op.sequence.axis}};
    const Node *split = draft_node(rw, &op, OPERANDS(node_input(root, SPLIT_TO_SEQUENCE_X), sizes), (int)count, root);
    Values items = {0};
    Values parts = {0};
    FOR_EACH_USE (use, sequence) {
        const Node *reader = use->node;
        Integers position;
        if (!split || reader->op.kind != OP_SEQUENCE_AT || !node_is_open(reader) || reader->graph != root->graph ||
            !constant_integers(node_input(reader, SEQUENCE_POSITION), &position) || position.count != 1 ||
            !resolve_axis(position.items, (int)count))
            return OUTCOME_DECLINED;
        VECTOR_PUSH(rewriter_scratch(rw), &items, reader->outputs[0]);
        VECTOR_PUSH(rewriter_scratch(rw), &parts, split->outputs[position.items[0]]);
    }
    return replace_values(rw, items.items, parts.items, (int)items.count, DEMAND_NOTHING);
}

/* Terminates because each use removes a reader of a sequence. */
static Outcome unpack_sequence(Rewriter *rw, Node *root)
{
    if (root->op.kind == OP_SPLIT_TO_SEQUENCE)
        return split_at_once(rw, root);
    const Node *maker = producer_of(node_input(root, SEQUENCE_X));
    bool is_listed = maker && maker->op.kind == OP_SEQUENCE_CONSTRUCT;
    if (root->op.kind == OP_CONCAT_FROM_SEQUENCE) {
        if (!is_listed || root->op.sequence.new_axis)
            return OUTCOME_DECLINED;
        Op concat = {.kind = OP_CONCAT, .along = {root->op.sequence.axis}};
        return replace(rw, draft(rw, &concat, copy_operands(rw, maker, 0), maker->input_count));
    }
    Integers position;
    if (!maker || !constant_integers(node_input(root, SEQUENCE_POSITION), &position) || position.count != 1)
        return OUTCOME_DECLINED;
    if (is_listed && resolve_axis(position.items, maker->input_count))
        return replace(rw, node_input(maker, (int)position.items[0]));
    return maker->op.kind == OP_SPLIT_TO_SEQUENCE ? replace(rw, draft_part(rw, maker, position.items[0]))
                                                  : OUTCOME_DECLINED;
}

const Rule rule_unpack_sequence = {
    .name = "unpack-sequence",
    .summary = "Reads the tensors of a sequence from where they came",
    .root_kinds = {OP_SEQUENCE_AT, OP_CONCAT_FROM_SEQUENCE, OP_SPLIT_TO_SEQUENCE},
    .apply = unpack_sequence,
};
