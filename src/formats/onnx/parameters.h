/* The fields of an Op, to and from the attributes that a row of the operator table maps them to. */
#ifndef REFOLD_FORMATS_ONNX_PARAMETERS_H
#define REFOLD_FORMATS_ONNX_PARAMETERS_H

#include "formats/onnx/operators.h"
#include "op/expansion.h"

/* What |row| means when no attribute is given. */
Op onnx_preset_op(const OnnxOperator *row);

/* The same for the newest row of |kind|. A number that the row requires gets a value that no node has. */
Op onnx_default_op(OpKind kind);

/* False when the field cannot hold what |record| says. Lists are borrowed from |record|. */
bool onnx_read_parameter(Arena *arena, const OnnxAttribute *attribute, const AttributeProto *record, Op *op);

/* Whether the attributes that |row| has in |opset| can say all that |op| does. */
bool onnx_parameters_fit(const OnnxOperator *row, int64_t opset, const Op *op);

/* For an attribute that holds its field. NULL when it can be left out. */
AttributeProto *onnx_write_parameter(Arena *arena, const OnnxAttribute *attribute, const Op *op);

/* False for an attribute that is neither numbers nor a string. Nothing is borrowed from |record|. */
bool onnx_read_composite_attribute(Arena *arena, const AttributeProto *record, CompositeAttribute *attribute);
AttributeProto *onnx_write_composite_attribute(Arena *arena, const CompositeAttribute *attribute);

AttributeProto *onnx_new_attribute(Arena *arena, const char *name, AttributeType type);
AttributeProto *onnx_int_attribute(Arena *arena, const char *name, int64_t value);
AttributeProto *onnx_float_attribute(Arena *arena, const char *name, float value);
AttributeProto *onnx_string_attribute(Arena *arena, const char *name, const char *value);

#endif
