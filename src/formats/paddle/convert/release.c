/* Frees a lifted graph from Paddle, so that another format can hold it. */
#include "formats/paddle/convert/convert.h"
#include "graph/detach.h"
#include "op/expander.h"

static const char *new_name(const Node *node)
{
    Model *model = node->graph->model;
    return source_make_name(model->arena, model->source, "refold", NULL);
}

/* Has |node| read the result of |op| on that operand, in place of the operand. |second| may be NULL. */
static void pass_through(Node *node, int index, Op op, Value *second)
{
    Node *step = node_create(node, &op, (Value *[]){node_input(node, index), second}, second ? 2 : 1, 1);
    node_set_input(node, index, node_add_output(step, 0, new_name(node)));
}

static bool has_rank(const Value *value, int rank)
{
    return value->meta.ranked && value->meta.rank == rank;
}

/* The target of a Reshape to a scalar, or to a vector of one. */
static Value *shape_of_one_element(Graph *graph, int rank)
{
    return graph_add_literal(graph, model_int_tensor(graph->model, DTYPE_I64, 1, &(int64_t){1}, rank));
}

/* Paddle takes any tensor of one element as a loop's condition. */
static void make_scalar(Node *node, int index)
{
    if (!has_rank(node_input(node, index), 0))
        pass_through(node, index, PLAIN(OP_RESHAPE), shape_of_one_element(node->graph, 0));
}

/* Paddle lets a scalar have an axis 0 or -1. */
static bool names_axis_of_scalar(const Node *node)
{
    OpKind kind = node->op.kind;
    bool names_axis = kind == OP_SOFTMAX || kind == OP_LOG_SOFTMAX || kind == OP_ARG_MAX || kind == OP_ARG_MIN ||
                      kind == OP_CUM_SUM || (op_has_trait(kind, OP_REDUCES) && node_input(node, REDUCE_AXES));
    return names_axis && has_rank(node_input(node, 0), 0);
}

/* The node works on a vector of one, and its result becomes a scalar again. */
static void lend_axis(Node *node)
{
    pass_through(node, 0, PLAIN(OP_RESHAPE), shape_of_one_element(node->graph, 1));
    Value *scalar = node->outputs[0];
    Value *operands[] = {node_add_output(node, 0, new_name(node)), shape_of_one_element(node->graph, 0)};
    scalar->producer = node_create(node->next, &PLAIN(OP_RESHAPE), operands, 2, 1);
    scalar->producer->outputs[0] = scalar;
}

/* A transposed matrix times a vector is the vector times the matrix. ONNX Runtime miscomputes the former. */
static void put_vector_first(Node *node)
{
    Value *matrix = node_input(node, MATMUL_A);
    Value *vector = node_input(node, MATMUL_B);
    if (!node->op.matmul.transpose_a || !has_rank(vector, 1))
        return;
    node_set_input(node, MATMUL_A, vector);
    node_set_input(node, MATMUL_B, matrix);
    node->op.matmul.transpose_a = node->op.matmul.transpose_b = false;
}

static void widen_indices(Node *node, int index)
{
    if (node_input(node, index)->meta.dtype != DTYPE_I64)
        pass_through(node, index, op_cast(DTYPE_I64), NULL);
}

/* A decoded node reads the values that its operands had, so what it does to their storage no longer matters. An opaque
 * one stays, to be refused. */
static void release_node(void *context, Node *node)
{
    (void)context;
    node->pinned = node->implicit = false;
    node->has_effect &= node->op.kind == OP_OPAQUE;
    if (node->op.kind == OP_LOOP) {
        make_scalar(node, LOOP_CONDITION);
        make_scalar(node->bodies[0]->result, 0);
    } else if (node->op.kind == OP_ONE_HOT) {
        widen_indices(node, ONE_HOT_INDICES);
    } else if (node->op.kind == OP_GATHER_ND) {
        widen_indices(node, GATHER_ND_INDICES);
    } else if (node->op.kind == OP_MATMUL) {
        put_vector_first(node);
    } else if (names_axis_of_scalar(node)) {
        lend_axis(node);
    }
}

static bool is_output(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (use->node->op.kind == OP_RESULT && !use->node->graph->owner)
            return true;
    return false;
}

/* Only the model's interface needs what the file declares, which may be wrong in its rank too. */
static void release_value(void *context, Value *value)
{
    Values *constants = context;
    value->overwritten = false;
    bool is_interface = value->producer ? is_output(value) : !value->graph->owner;
    if (value->kind != VALUE_CONSTANT && !is_interface)
        value->declared = NULL;
    if (value->producer && value->producer->op.kind == OP_CONSTANT && !is_output(value))
        VECTOR_PUSH(value->graph->model->arena, constants, value);
}

static void store_constant(Graph *main, const Value *value)
{
    Value *stored = graph_add_constant(main, value->name, value->constant);
    while (value->uses)
        node_set_input(value->uses->node, use_index(value->uses), stored);
    node_remove(value->producer);
}

/* A declared size binds in another format, so it is kept only where the graph demands it. */
static void declare_input(Model *model, Value *input)
{
    Declared *declared = arena_copy(model->arena, input->declared, sizeof *declared);
    declared->dims = arena_copy(model->arena, declared->dims, (size_t)declared->rank * sizeof *declared->dims);
    for (int axis = 0; axis < declared->rank; axis++) {
        DeclaredDim *dim = &declared->dims[axis];
        if (dim->size < 0 && dim->hint && dim_is(dim_simplify(model->dims, input->meta.dims[axis]), dim->hint))
            *dim = (DeclaredDim){.size = dim->hint};
        else if (dim->size < 0 && !dim->name)
            dim->name = arena_printf(model->arena, "%s_dim%d", input->name, axis);
    }
    input->declared = declared;
}

void release_graph(Model *model)
{
    Graph *graph = model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        declare_input(model, graph->inputs.items[i]);
    graph_walk(graph, release_node, NULL);
    Values constants = {0};
    graph_walk_values(graph, release_value, &constants);
    for (size_t i = 0; i < constants.count; i++)
        store_constant(graph, constants.items[i]);
    model_detach(model, NULL);
}
