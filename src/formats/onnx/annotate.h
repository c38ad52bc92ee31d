/* The types and shapes that a rewritten model stores for its values. */
#ifndef REFOLD_FORMATS_ONNX_ANNOTATE_H
#define REFOLD_FORMATS_ONNX_ANNOTATE_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

typedef struct Annotator Annotator;

/* It and its results live in |arena|. */
Annotator *annotator_create(Arena *arena, const Model *model);

/* For an input or an output of a graph, which keeps the type in |former| unless that no longer holds. |former| may be
 * NULL. */
ValueInfoProto *annotate_interface(Annotator *annotator, const Value *value, const char *name,
                                   const ValueInfoProto *former);

/* For a node's output. NULL when nothing is known. */
ValueInfoProto *annotate_result(Annotator *annotator, const Value *value);

/* For the input that an initializer needs before IR version 4. */
ValueInfoProto *annotate_initializer(Annotator *annotator, const TensorProto *tensor);

/* For a model that was inferred and not changed: whether an output's dim that the file leaves open is a number. */
bool annotate_sharpens_outputs(Arena *arena, const Model *model);

#endif
