/* Gives GELU and the row normalizations their own kernels, also where the model's opset lacks them. */
#include "rewrites/run/building.h"
#include "rewrites/run/patterns.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/spellings.h"

/* A constant on the way from |x| to |y|, such as a vector of ones, may have broadcast it. */
static bool keeps_shape(const Specializer *s, const Value *x, const Value *y)
{
    Shape shape = meta_shape(&y->meta);
    return has_dims(s, x, &shape) && !x->overwritten;
}

static bool join_gelu(Specializer *s, Node *node)
{
    Value *x = node->op.kind == OP_MUL ? spelled_gelu_input(node) : NULL;
    if (!keeps_shape(s, x, node->outputs[0]))
        return false;
    replace_by(s, node, &(Op){.kind = OP_GELU}, &x, 1);
    return true;
}

/* The other operand, if the only reader of |*last| is of that kind and has a number for each column. |*last| then
 * becomes that reader. */
static Value *take_row_operand(Specializer *s, Node **last, OpKind kind)
{
    const Value *rows = (*last)->outputs[0];
    Node *reader = sole_specializable_reader(rows);
    if (!reader || reader->op.kind != kind || reader->op.broadcast.anchored)
        return NULL;
    Value *other = operand_other_than(reader, rows);
    if (!has_rank_between(other, 1, rows->meta.rank))
        return NULL;
    Dim width = dim_simplify(s->analysis->dims, rows->meta.dims[rows->meta.rank - 1]);
    if (!dim_is(width, meta_constant_count(&other->meta)) || width.offset < 1 ||
        !dim_identical(width, other->meta.dims[other->meta.rank - 1]))
        return NULL;
    *last = reader;
    return other;
}

static void join_normalization(Specializer *s, Node *node)
{
    const Value *y = node->outputs[0];
    double epsilon = 0;
    Value *x = rms_normalized_input(node, y->meta.rank - 1, &epsilon);
    if (!keeps_shape(s, x, y))
        return;
    Value *uncentred = centred_input(x, y->meta.rank - 1);
    Value *scale = take_row_operand(s, &node, OP_MUL);
    Op op = {uncentred ? OP_LAYER_NORM : OP_RMS_NORM, .norm = {.axis = -1, .epsilon = (float)epsilon}};
    if (uncentred) {
        Value *bias = take_row_operand(s, &node, OP_ADD);
        replace_by(s, node, &op, (Value *[]){uncentred, scale, bias}, NORM_BIAS + 1);
    } else if (scale) {
        replace_by(s, node, &op, (Value *[]){x, scale}, NORM_SCALE + 1);
    }
}

static void visit(void *specializer, Node *node)
{
    const Value *y = node_output(node, 0);
    if ((node->op.kind != OP_MUL && node->op.kind != OP_DIV) || !node_may_be_specialized(node) ||
        node->op.broadcast.anchored || !has_shape(y) || y->meta.dtype != DTYPE_F32 || y->meta.rank == 0)
        return;
    if (!join_gelu(specializer, node))
        join_normalization(specializer, node);
}

void join_spelled_out(Specializer *s)
{
    graph_walk(s->model->graph, visit, s);
}
