/* The types and shapes of values, to and from their records. */
#ifndef REFOLD_FORMATS_ONNX_TYPES_H
#define REFOLD_FORMATS_ONNX_TYPES_H

#include "formats/onnx/records.h"
#include "graph/meta.h"

/* |record| may be NULL. A rank above MAX_RANK reads as unknown. */
Declared *onnx_read_type(Arena *arena, const TypeProto *record);

/* |declared| must be a tensor or a sequence. Whatever else |former| says, such as denotations, is kept. It may be NULL.
 */
TypeProto *onnx_write_type(Arena *arena, const Declared *declared, const TypeProto *former);

#endif
