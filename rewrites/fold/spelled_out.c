/* Operators that an exporter spelled out although the model's opset has them. Each use removes nodes. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/spellings.h"

enum {
    FIRST_SPATIAL_AXIS = 2
};

static Outcome fuse_gelu(Rewriter *rw, Node *root)
{
    Value *x = spelled_gelu_input(root);
    if (!have_same_shape(rw, x, root->outputs[0]))
        return OUTCOME_DECLINED;
    return replace_if_cheaper(rw, draft(rw, &(Op){.kind = OP_GELU}, OPERANDS(x)));
}

const Rule rule_fuse_gelu = {
    .name = "fuse-gelu",
    .summary = "Turns GELU spelled with Erf into Gelu, where the opset has it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_MUL},
    .apply = fuse_gelu,
};

static bool is_modest(Dim dim)
{
    return dim_is_constant(dim) && dim.offset >= 1 && dim.offset <= UINT16_MAX;
}

static Value *draft_filled(Rewriter *rw, Dim length, double number)
{
    Tensor vector = tensor_allocate(rewriter_scratch(rw), DTYPE_F32, &length.offset, 1);
    for (int64_t i = 0; i < length.offset; i++)
        tensor_set_float(&vector, i, number);
    return draft_copied_constant(rw, &vector);
}

/* The scale starts as ones, and the model's own scale and bias are folded into it later. */
static Outcome fuse_row_norm(Rewriter *rw, const Node *root, Value *x, double epsilon)
{
    int last = x->meta.rank - 1;
    Value *uncentred = centred_input(x, last);
    Op op = {.kind = uncentred ? OP_LAYER_NORM : OP_RMS_NORM, .norm = {.axis = -1, .epsilon = (float)epsilon}};
    Dim width = shape_of(rw, root->outputs[0]).dims[last];
    if (!is_modest(width))
        return decline(rw, "the rows have no fixed width");
    return replace_if_cheaper(rw, draft(rw, &op, OPERANDS(uncentred ? uncentred : x, draft_filled(rw, width, 1))));
}

/* Rows of a fixed width are a layer normalization, which runtimes recognize even where the opset lacks it. */
static Outcome fuse_instance_norm(Rewriter *rw, const Node *root, const Value *centred, double epsilon)
{
    Value *x = centred_input(centred, FIRST_SPATIAL_AXIS);
    Shape shape = shape_of(rw, root->outputs[0]);
    if (!x || !is_modest(shape.dims[1]) || (shape.rank == 3 && dim_is_constant(shape.dims[2])))
        return OUTCOME_DECLINED;
    for (int axis = FIRST_SPATIAL_AXIS; axis < shape.rank; axis++)
        if (!dim_is_at_least(rw, shape.dims[axis], 1))
            return decline(rw, "ONNX Runtime crashes on normalizing empty channels");
    Op op = {.kind = OP_INSTANCE_NORM, .norm = {.epsilon = (float)epsilon}};
    Value *scale = draft_filled(rw, shape.dims[1], 1);
    return replace_if_cheaper(rw, draft(rw, &op, OPERANDS(x, scale, draft_filled(rw, shape.dims[1], 0))));
}

/* A scale that is no constant takes the place of the ones. */
static Outcome adopt_scale(Rewriter *rw, const Node *root)
{
    for (int i = 0; i < 2 && root->op.kind == OP_MUL; i++) {
        Node *norm = sole_producer(node_input(root, i));
        Value *scale = node_input(root, 1 - i);
        if (!norm || (norm->op.kind != OP_LAYER_NORM && norm->op.kind != OP_RMS_NORM) || scale->constant ||
            node_input(norm, NORM_BIAS) || norm->op.norm.flat_weights)
            continue;
        const Value *ones = node_input(norm, NORM_SCALE);
        if (is_filled_with(ones, 1) && have_same_shape(rw, ones, scale) && ones->meta.dtype == scale->meta.dtype)
            return replace(rw, draft_successor(rw, &norm->op, OPERANDS(node_input(norm, NORM_X), scale), norm));
    }
    return OUTCOME_DECLINED;
}

static Outcome fuse_normalization(Rewriter *rw, Node *root)
{
    const Value *y = root->outputs[0];
    if (!has_shape(y) || y->meta.dtype != DTYPE_F32 || y->meta.rank == 0 || root->op.broadcast.anchored)
        return OUTCOME_DECLINED;
    double epsilon = 0;
    Value *x = rms_normalized_input(root, y->meta.rank - 1, &epsilon);
    if (have_same_shape(rw, x, y) && fuse_row_norm(rw, root, x, epsilon) == OUTCOME_FIRED)
        return OUTCOME_FIRED;
    x = y->meta.rank > FIRST_SPATIAL_AXIS ? rms_normalized_input(root, FIRST_SPATIAL_AXIS, &epsilon) : NULL;
    return have_same_shape(rw, x, y) ? fuse_instance_norm(rw, root, x, epsilon) : adopt_scale(rw, root);
}

const Rule rule_fuse_normalization = {
    .name = "fuse-normalization",
    .summary = "Turns a spelled-out layer, RMS or instance normalization into that operator, where the opset has it",
    .changes_rounding = true,
    .stage = STAGE_LATE,
    .root_kinds = {OP_DIV, OP_MUL},
    .apply = fuse_normalization,
};
