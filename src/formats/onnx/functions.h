/* Local functions: finding them, and what their nodes mean in one call. */
#ifndef REFOLD_FORMATS_ONNX_FUNCTIONS_H
#define REFOLD_FORMATS_ONNX_FUNCTIONS_H

#include "formats/onnx/records.h"

typedef struct Function {
    const FunctionProto *record;
    int64_t opset;   /* of the standard domain */
    bool may_inline; /* its nodes mean the same in the main graph */
    size_t weight;   /* what one call counts towards MAX_EXPANDED_NODES */
    NameMap defaults;
} Function;

/* Sets the opset and the functions of |source| from its record. */
Status onnx_index_functions(Arena *arena, Diag *diag, OnnxSource *source);

/* The function that |node| calls, or NULL. */
const Function *onnx_find_function(Arena *scratch, const OnnxSource *source, const NodeProto *node);

/* |node| of |function|, with its references replaced by the |arguments| (attributes by name) or the defaults. */
const NodeProto *onnx_bind_attributes(Arena *arena, const Function *function, const NameMap *arguments,
                                      const NodeProto *node);

/* Removes from |model| the functions that its graph does not reach. */
void onnx_drop_uncalled_functions(Arena *arena, const OnnxSource *source, ModelProto *model);

#endif
