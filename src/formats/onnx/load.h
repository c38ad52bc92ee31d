/* From the records of a model to its graph. */
#ifndef REFOLD_FORMATS_ONNX_LOAD_H
#define REFOLD_FORMATS_ONNX_LOAD_H

#include "formats/format.h"

/* Fills the empty main graph of |model|, whose source is an OnnxSource with its functions and external data. */
Status onnx_load_graph(Diag *diag, Model *model, LoadOptions options);

#endif
