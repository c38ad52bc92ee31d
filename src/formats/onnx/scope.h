/* The names of one graph while it is loaded, and the order of its nodes that follows from them. */
#ifndef REFOLD_FORMATS_ONNX_SCOPE_H
#define REFOLD_FORMATS_ONNX_SCOPE_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

typedef struct Binding {
    Value *value;    /* NULL until it is loaded, and for ever for a function's absent input */
    size_t producer; /* 1 + the index of the node that makes it, or 0 */
} Binding;

typedef struct Scope {
    Arena *arena;
    const struct Scope *outer; /* NULL for the main graph and for a function */
    NameMap bindings;
} Scope;

/* Fails when the scope already has |name|. */
Status scope_declare(Scope *scope, Diag *diag, const char *name, Binding **binding);

/* Looks in the outer scopes too. |scope| may be NULL. */
Binding *scope_find(const Scope *scope, const char *name);

/* Declares the nodes' outputs, and reorders |nodes| so that each follows those that it or its bodies read. Nodes that
 * are in order stay so. */
Status scope_order_nodes(Scope *scope, Diag *diag, const NodeProto **nodes, size_t count);

/* For messages: its name, or else that of its first output. */
const char *onnx_node_label(const NodeProto *record);

/* For a loop over |nodes| that is at |index|: has the processor fetch the binding of a node that comes soon. */
void scope_prefetch(const Scope *scope, const NodeProto *const *nodes, size_t index, size_t count);

#endif
