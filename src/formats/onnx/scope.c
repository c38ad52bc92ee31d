#include "formats/onnx/scope.h"

typedef enum Mark {
    MARK_UNSEEN,
    MARK_WAITING, /* for the nodes above it on the stack */
    MARK_PLACED,
} Mark;

/* A depth-first search from each node to those that it reads. */
typedef struct Search {
    const Scope *scope;
    Arena *scratch; /* cleared for each node */
    Mark *marks;
    VECTOR(size_t) stack;
    const char *cycle; /* the name of a value on one */
} Search;

Status scope_declare(Scope *scope, Diag *diag, const char *name, Binding **binding)
{
    if (name_map_get(&scope->bindings, name))
        return FAIL(diag, STATUS_BAD_MODEL, "the name '%s' is defined twice", name);
    *binding = ARENA_NEW(scope->arena, Binding);
    name_map_set(scope->arena, &scope->bindings, name, *binding);
    return STATUS_OK;
}

Binding *scope_find(const Scope *scope, const char *name)
{
    Binding *binding = NULL;
    for (; scope && !binding; scope = scope->outer)
        binding = name_map_get(&scope->bindings, name);
    return binding;
}

void scope_prefetch(const Scope *scope, const NodeProto *const *nodes, size_t index, size_t count)
{
    const size_t lead = 4;
    if (index + lead < count && nodes[index + lead]->n_output)
        name_map_prefetch(&scope->bindings, nodes[index + lead]->output[0]);
}

const char *onnx_node_label(const NodeProto *record)
{
    return or_empty(record->name)[0] || !record->n_output ? or_empty(record->name) : record->output[0];
}

/* |inner| has the names of the bodies that the read is in, which hide ours. */
static void require_name(Search *search, const Scope *inner, const char *name)
{
    const Binding *binding = name_map_get(&search->scope->bindings, name);
    if (!binding || !binding->producer || search->marks[binding->producer - 1] == MARK_PLACED ||
        scope_find(inner, name))
        return;
    if (search->marks[binding->producer - 1] == MARK_WAITING)
        search->cycle = name;
    VECTOR_PUSH(search->scope->arena, &search->stack, binding->producer - 1);
}

static void hide(Scope *scope, const char *name)
{
    name_map_set(scope->arena, &scope->bindings, or_empty(name), ARENA_NEW(scope->arena, Binding));
}

static void require_operands(Search *search, const Scope *inner, const NodeProto *node);

static void require_captures(Search *search, const Scope *outer, const GraphProto *body)
{
    Scope inner = {.arena = search->scratch, .outer = outer};
    for (size_t i = 0; i < body->n_input; i++)
        hide(&inner, body->input[i]->name);
    for (size_t i = 0; i < body->n_initializer; i++)
        hide(&inner, body->initializer[i]->name);
    for (size_t i = 0; i < body->n_node; i++)
        for (size_t k = 0; k < body->node[i]->n_output; k++)
            hide(&inner, body->node[i]->output[k]);
    for (size_t i = 0; i < body->n_node; i++)
        require_operands(search, &inner, body->node[i]);
    for (size_t i = 0; i < body->n_output; i++)
        require_name(search, &inner, or_empty(body->output[i]->name));
}

static void require_operands(Search *search, const Scope *inner, const NodeProto *node)
{
    for (size_t i = 0; i < node->n_input; i++)
        require_name(search, inner, node->input[i]);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const AttributeProto *attribute = node->attribute[i];
        if (attribute->g)
            require_captures(search, inner, attribute->g);
        for (size_t k = 0; k < attribute->n_graphs; k++)
            require_captures(search, inner, attribute->graphs[k]);
    }
}

static Status declare_outputs(Scope *scope, Diag *diag, const NodeProto *node, size_t index)
{
    for (size_t i = 0; i < node->n_output; i++) {
        if (!node->output[i][0])
            continue;
        Binding *binding = NULL;
        TRY(scope_declare(scope, diag, node->output[i], &binding));
        binding->producer = index + 1;
    }
    return STATUS_OK;
}

Status scope_order_nodes(Scope *scope, Diag *diag, const NodeProto **nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        scope_prefetch(scope, nodes, i, count);
        TRY_AT(diag, declare_outputs(scope, diag, nodes[i], i), "node '%s'", onnx_node_label(nodes[i]));
    }
    const NodeProto **stored = arena_copy(scope->arena, nodes, count * sizeof(NodeProto *));
    Search search = {
        .scope = scope, .scratch = arena_create(scope->arena), .marks = ARENA_ARRAY(scope->arena, Mark, count)};
    size_t placed = 0;
    for (size_t start = 0; start < count; start++) {
        scope_prefetch(scope, stored, start, count);
        VECTOR_PUSH(scope->arena, &search.stack, start);
        while (search.stack.count) {
            size_t top = search.stack.items[search.stack.count - 1];
            if (search.marks[top] != MARK_UNSEEN) {
                if (search.marks[top] == MARK_WAITING)
                    nodes[placed++] = stored[top];
                search.marks[top] = MARK_PLACED;
                search.stack.count--;
                continue;
            }
            search.marks[top] = MARK_WAITING;
            require_operands(&search, NULL, stored[top]);
            arena_clear(search.scratch);
            if (search.cycle)
                return FAIL(diag, STATUS_BAD_MODEL, "node '%s': is on a cycle: it reads '%s', which depends on it",
                            onnx_node_label(stored[top]), search.cycle);
        }
    }
    return STATUS_OK;
}
