/* What a sweep has passed, indexed so that later nodes can reuse it.
 *
 * Nothing is taken out when the graph changes. Each hash has one slot, whose entry is checked on reading and replaced
 * when it is stale, so a lookup costs the same however often its key has occurred. */
#include "passes/state.h"

enum {
    KEY_OPERATION = 1,
    KEY_VIEW,
    KEY_CONTENTS,
    KEY_DIM,
    KEY_ELEMENT
};

static bool any_item(const void *item, const void *key)
{
    (void)item;
    (void)key;
    return true;
}

void **table_slot(Arena *arena, Table *table, uint64_t hash)
{
    void **slot = table_find(table, hash, any_item, NULL);
    if (!slot) {
        slot = ARENA_NEW(arena, void *);
        table_insert(arena, table, hash, slot);
    }
    return slot;
}

static void *lookup(const Rewriter *rw, uint64_t hash)
{
    void **slot = table_find(&rw->numbering, hash, any_item, NULL);
    return slot ? *slot : NULL;
}

/* Small constants compare by their elements: a literal has no identity, and equal ones need not have been merged. */
static bool compares_by_elements(const Value *value)
{
    return value && value->constant && budgeted_bytes(value) == 0;
}

static uint64_t hash_operand(const Value *value)
{
    if (compares_by_elements(value))
        return hash_bytes(value->constant->dtype, value->constant->data, tensor_bytes(value->constant));
    return hash_mix(0, value ? value->id + 1 : 0);
}

static bool same_operand(const Value *a, const Value *b)
{
    return a == b || (compares_by_elements(a) && compares_by_elements(b) && tensor_identical(a->constant, b->constant));
}

static bool swaps_operands(const Op *op, int input_count)
{
    return input_count == 2 && op_has_trait(op->kind, OP_COMMUTATIVE) && !op->broadcast.anchored;
}

static uint64_t hash_operation(const Op *op, Value *const *inputs, int input_count)
{
    uint64_t hash = hash_mix(KEY_OPERATION, op_hash(op));
    if (swaps_operands(op, input_count))
        return hash_mix(hash, hash_operand(inputs[0]) + hash_operand(inputs[1]));
    for (int i = 0; i < input_count; i++)
        hash = hash_mix(hash, hash_operand(inputs[i]));
    return hash;
}

static bool computes(const Node *node, const Op *op, Value *const *inputs, int input_count)
{
    if (node->input_count != input_count || !op_equal(&node->op, op))
        return false;
    if (swaps_operands(op, input_count) && same_operand(node_input(node, 0), inputs[1]) &&
        same_operand(node_input(node, 1), inputs[0]))
        return true;
    for (int i = 0; i < input_count; i++)
        if (!same_operand(node_input(node, i), inputs[i]))
            return false;
    return true;
}

static bool is_shareable(const Node *node)
{
    return node->op.kind != OP_CONSTANT && !node_has_trait(node, OP_IMPURE | OP_CONTROL) && !node->implicit &&
           node_output(node, 0) && node_is_open(node);
}

static Value **operands_of(Rewriter *rw, const Node *node)
{
    Value **inputs = ARENA_ARRAY(rw->scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node_input(node, i);
    return inputs;
}

static bool can_reuse(Rewriter *rw, const Value *value, const Node *reader)
{
    return value && value_is_visible(value, reader) && may_gain_readers(rw, value);
}

Node *find_equal_operation(Rewriter *rw, const Op *op, Value *const *inputs, int input_count)
{
    Node *node = lookup(rw, hash_operation(op, inputs, input_count));
    if (!node || !node->graph || !value_is_visible(node->outputs[0], rw->root))
        return NULL;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !may_gain_readers(rw, node->outputs[i]))
            return NULL;
    return computes(node, op, inputs, input_count) ? node : NULL;
}

Node *find_equal_node(Rewriter *rw, const Node *node)
{
    if (!is_shareable(node))
        return NULL;
    return find_equal_operation(rw, &node->op, operands_of(rw, node), node->input_count);
}

static uint64_t hash_dim(Rewriter *rw, uint64_t hash, Dim dim)
{
    dim = dim_simplify(rewriter_dims(rw), dim);
    return hash_mix(hash_mix(hash, (uint64_t)dim.offset), (uintptr_t)dim.terms);
}

static uint64_t hash_contents(Rewriter *rw, const Meta *meta)
{
    uint64_t hash = hash_mix(hash_mix(KEY_CONTENTS, meta->dtype), (uint64_t)meta->rank);
    for (int i = 0; i < meta->rank; i++)
        hash = hash_dim(rw, hash, meta->dims[i]);
    for (int64_t i = 0, count = meta_constant_count(meta); i < count; i++)
        hash = hash_dim(rw, hash, meta->contents[i]);
    return hash;
}

static bool same_dims(Rewriter *rw, const Dim *a, const Dim *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!dim_identical(dim_simplify(rewriter_dims(rw), a[i]), dim_simplify(rewriter_dims(rw), b[i])))
            return false;
    return true;
}

static bool same_shape(Rewriter *rw, const Meta *a, const Meta *b)
{
    return a->ranked && b->ranked && a->rank == b->rank && same_dims(rw, a->dims, b->dims, a->rank);
}

static bool same_contents(Rewriter *rw, const Meta *a, const Meta *b)
{
    return a->contents && b->contents && a->dtype == b->dtype && same_shape(rw, a, b) &&
           same_dims(rw, a->contents, b->contents, meta_constant_count(a));
}

Value *find_equal_contents(Rewriter *rw, const Meta *meta)
{
    Value *value = lookup(rw, hash_contents(rw, meta));
    return can_reuse(rw, value, rw->root) && same_contents(rw, &value->meta, meta) ? value : NULL;
}

static bool is_shareable_view(const Node *node)
{
    return node_has_trait(node, OP_VIEW) && is_shareable(node) && node->outputs[0]->meta.ranked;
}

static uint64_t hash_view(Rewriter *rw, const Node *view)
{
    const Meta *meta = &view->outputs[0]->meta;
    uint64_t hash = hash_mix(KEY_VIEW, node_input(view, 0)->id);
    for (int i = 0; i < meta->rank; i++)
        hash = hash_dim(rw, hash, meta->dims[i]);
    return hash;
}

Value *find_equal_view(Rewriter *rw, const Node *view)
{
    Value *value = is_shareable_view(view) ? lookup(rw, hash_view(rw, view)) : NULL;
    if (!value || !can_reuse(rw, value, view) || node_input(value->producer, 0) != node_input(view, 0))
        return NULL;
    return same_shape(rw, &value->meta, &view->outputs[0]->meta) ? value : NULL;
}

static Holders find_holders(Rewriter *rw, uint64_t key, Dim dim)
{
    const Holders *stored = lookup(rw, hash_dim(rw, key, dim));
    Holders visible = {0};
    for (int i = 0; stored && i < stored->count; i++)
        if (can_reuse(rw, stored->items[i], rw->root))
            visible.items[visible.count++] = stored->items[i];
    return visible;
}

Holders find_tensors_with_dim(Rewriter *rw, Dim dim)
{
    return find_holders(rw, KEY_DIM, dim);
}

Holders find_vectors_with_element(Rewriter *rw, Dim dim)
{
    return find_holders(rw, KEY_ELEMENT, dim);
}

/* |value| joins the holders of |dim| unless they are enough, or one of them offers the same. */
static void add_holder(Rewriter *rw, uint64_t key, Dim dim, Value *value)
{
    if (dim_is_constant(dim))
        return;
    void **slot = table_slot(rw->sweep, &rw->numbering, hash_dim(rw, key, dim));
    if (!*slot)
        *slot = ARENA_NEW(rw->sweep, Holders);
    Holders *holders = *slot;
    const Node *reader = value->producer ? value->producer->next : value->graph->first;
    int kept = 0;
    bool redundant = false;
    for (int i = 0; i < holders->count; i++) {
        Value *holder = holders->items[i];
        if (!value_is_visible(holder, reader))
            continue;
        holders->items[kept++] = holder;
        redundant |= (key == KEY_DIM ? same_shape : same_contents)(rw, &holder->meta, &value->meta);
    }
    if (!redundant && kept < MAX_HOLDERS)
        holders->items[kept++] = value;
    holders->count = kept;
}

void remember_value(Rewriter *rw, Value *value)
{
    const Meta *meta = &value->meta;
    if (value->overwritten || value->constant || meta->kind != TYPE_TENSOR || !meta->ranked ||
        (meta->contents && !may_lend_contents(rw, value)))
        return;
    if (meta->contents) {
        void **slot = table_slot(rw->sweep, &rw->numbering, hash_contents(rw, meta));
        if (!*slot || !value->producer || !value_is_visible(*slot, value->producer))
            *slot = value;
    }
    if (!rw->late)
        return;
    for (int i = 0; i < meta->rank && may_lend_dims(rw, value); i++)
        add_holder(rw, KEY_DIM, meta->dims[i], value);
    for (int64_t i = 0; meta->contents && meta->rank == 1 && i < meta->dims[0].offset; i++)
        add_holder(rw, KEY_ELEMENT, meta->contents[i], value);
}

void remember_node(Rewriter *rw, Node *node)
{
    if (node->implicit)
        return;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->use_count > 0)
            remember_value(rw, node->outputs[i]);
    if (is_shareable_view(node) && !find_equal_view(rw, node))
        *table_slot(rw->sweep, &rw->numbering, hash_view(rw, node)) = node->outputs[0];
    if (is_shareable(node) && !find_equal_node(rw, node)) {
        uint64_t hash = hash_operation(&node->op, operands_of(rw, node), node->input_count);
        *table_slot(rw->sweep, &rw->numbering, hash) = node;
    }
}
