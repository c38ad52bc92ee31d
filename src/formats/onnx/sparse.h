/* The elements of sparse tensors, so that a model that has them can be run. */
#ifndef REFOLD_FORMATS_ONNX_SPARSE_H
#define REFOLD_FORMATS_ONNX_SPARSE_H

#include "formats/onnx/tensors.h"

/* Gives |stored|, which describes |record|, the elements if they fit in |*bytes_left|, and takes their size off that.
 * Leaves it alone for a type that has no whole bytes. */
Status onnx_expand_sparse(Arena *arena, Diag *diag, const SparseTensorProto *record, size_t *bytes_left,
                          StoredTensor *stored);

#endif
