/* Whether the target's opsets can express an operator, and by which row. */
#ifndef REFOLD_FORMATS_ONNX_SPELL_H
#define REFOLD_FORMATS_ONNX_SPELL_H

#include "formats/onnx/operators.h"
#include "graph/graph.h"

/* Format.spell. */
const char *onnx_spell(const Model *model, const Proposal *proposal);

/* The same for a node that has to be written somehow, so that a type that is unknown is no obstacle. */
const char *onnx_spell_existing(const Model *model, const Proposal *proposal, bool keeps_its_types);

/* The first row that has room for the operands, outputs and parameters, or NULL. Element types are not looked at. */
const OnnxOperator *onnx_choose_row(const Proposal *proposal, Opsets opsets);

/* Also for a constant that has no meta yet. Unknown for NULL. */
DType value_dtype(const Value *value);

/* Whether |attribute| can stand for an operand with those elements. |tensor| may be NULL. */
bool onnx_fits_attribute(const OnnxAttribute *attribute, const Tensor *tensor);

#endif
