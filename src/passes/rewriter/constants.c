/* New constants, and one representative for those that are identical. */
#include "passes/state.h"

/* Weights are told apart by their first bytes where possible, so that most of a mapped file is never read. */
enum {
    SAMPLE_BYTES = 256
};

static void **constant_slot(Rewriter *rw, const Tensor *tensor, size_t hashed_bytes)
{
    uint64_t hash = hash_bytes(tensor->dtype, tensor->dims, (size_t)tensor->rank * sizeof tensor->dims[0]);
    return table_slot(rw->arena, &rw->constants, hash_bytes(hash, tensor->data, hashed_bytes));
}

static bool can_stand_in(const Value *value, const Node *reader)
{
    return value && (value->use_count > 0 || value->created) && value_is_visible(value, reader);
}

/* The slot where a constant identical to |tensor| is, or else where one belongs. */
static void **find_slot(Rewriter *rw, const Tensor *tensor, const Node *reader, bool *found)
{
    size_t bytes = tensor_bytes(tensor);
    void **slot = constant_slot(rw, tensor, bytes < SAMPLE_BYTES ? bytes : SAMPLE_BYTES);
    const Value *sampled = *slot;
    if (sampled && !tensor_identical(sampled->constant, tensor)) {
        slot = constant_slot(rw, tensor, bytes);
        *found = can_stand_in(*slot, reader) && tensor_identical(((const Value *)*slot)->constant, tensor);
    } else {
        *found = can_stand_in(sampled, reader);
    }
    return slot;
}

Value *find_first_constant(Rewriter *rw, Value *constant)
{
    if (value_notes(rw, constant)->known_as_unique)
        return constant;
    const Node *definition = constant->producer ? constant->producer->next : constant->graph->first;
    bool found = false;
    void **slot = find_slot(rw, constant->constant, definition, &found);
    if (!found || ((const Value *)*slot)->use_count == 0) {
        /* A Constant node that cannot stand in for |constant| can be stood in for by it, and must learn so. */
        if (*slot)
            value_notes(rw, *slot)->known_as_unique = false;
        *slot = constant;
    }
    value_notes(rw, constant)->known_as_unique = *slot == constant && budgeted_bytes(constant) > 0;
    return *slot;
}

static Value *add_constant(Rewriter *rw, const Tensor *tensor)
{
    Value *value = graph_add_constant(rw->model->graph, "constant", tensor);
    value->created = true;
    value_notes(rw, value)->borrows_name = true;
    analysis_describe_constant(rw->analysis, value);
    return value;
}

bool can_afford_copy(const Rewriter *rw, const Value *value)
{
    return value->use_count == 1 || budgeted_bytes(value) <= rw->growth_budget - rw->growth;
}

bool draft_allocate(Rewriter *rw, Tensor *tensor)
{
    size_t bytes = tensor_bytes(tensor);
    if ((int64_t)bytes > MAX_FOLD_BYTES - rw->folded_bytes)
        return false;
    rw->folded_bytes += (int64_t)bytes;
    tensor->data = arena_buffer(rw->model->arena, bytes);
    return true;
}

/* With |borrowed|, the data is copied if the constant turns out to be new. */
static Value *intern(Rewriter *rw, Tensor tensor, bool borrowed)
{
    bool found = false;
    void **slot = find_slot(rw, &tensor, rw->root, &found);
    if (found)
        return *slot;
    if (*slot)
        value_notes(rw, *slot)->known_as_unique = false;
    if (borrowed)
        tensor.data = arena_copy(rw->model->arena, tensor.data, tensor_bytes(&tensor));
    *slot = add_constant(rw, arena_copy(rw->model->arena, &tensor, sizeof tensor));
    return *slot;
}

Value *draft_constant(Rewriter *rw, const Tensor *tensor)
{
    return intern(rw, *tensor, false);
}

Value *draft_copied_constant(Rewriter *rw, const Tensor *tensor)
{
    return intern(rw, *tensor, true);
}

Value *draft_integers(Rewriter *rw, DType dtype, int rank, const int64_t *items, int count)
{
    Tensor tensor = tensor_allocate(rw->scratch, dtype, &(int64_t){count}, rank);
    for (int i = 0; i < count; i++)
        tensor_set_int(&tensor, i, items[i]);
    return draft_copied_constant(rw, &tensor);
}

Value *draft_vector(Rewriter *rw, const int64_t *items, int count)
{
    return draft_integers(rw, DTYPE_I64, 1, items, count);
}
