/* Local functions: finding them, and what their nodes mean in one call. */
#ifndef REFOLD_FORMATS_ONNX_FUNCTIONS_H
#define REFOLD_FORMATS_ONNX_FUNCTIONS_H

#include "formats/onnx/records.h"

typedef struct Function {
    const FunctionProto *record;
    Opsets opsets;
    bool may_inline;       /* its nodes mean the same in the main graph */
    size_t expanded_nodes; /* of one call, once measured */
    bool is_being_measured;
    NameMap defaults;
} Function;

/* Sets the opsets and the functions of |source| from its record. Refuses calls that are recursive, or that would
 * expand past the limit. */
Status onnx_index_functions(Arena *arena, Diag *diag, OnnxSource *source);

/* The function that |node| calls, or NULL. */
const Function *onnx_find_function(Arena *scratch, const OnnxSource *source, const NodeProto *node);

/* Replaces |*result|, a node of |function|, by one whose references are filled in from the |arguments| (attributes by
 * name) or the defaults. |*bound_bytes| adds up over a model, so that large arguments cannot be multiplied without
 * limit. */
Status onnx_bind_attributes(Arena *arena, Diag *diag, const Function *function, const NameMap *arguments,
                            size_t *bound_bytes, const NodeProto **result);

/* Removes from |model| the functions that its graph does not reach. */
void onnx_drop_uncalled_functions(Arena *arena, const OnnxSource *source, ModelProto *model);

#endif
