/* Telling an element type from a later version of ONNX from a damaged one. */
#ifndef REFOLD_FORMATS_ONNX_ELEMENT_TYPES_H
#define REFOLD_FORMATS_ONNX_ELEMENT_TYPES_H

#include "formats/onnx/records.h"

/* STATUS_BAD_MODEL if a stored tensor, an input or an output has a type that that IR version cannot define. */
Status onnx_check_element_types(Diag *diag, const ModelProto *model, int64_t ir_version);

#endif
