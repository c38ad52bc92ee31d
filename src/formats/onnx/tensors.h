/* Tensors, to and from their records. */
#ifndef REFOLD_FORMATS_ONNX_TENSORS_H
#define REFOLD_FORMATS_ONNX_TENSORS_H

#include "formats/onnx/records.h"
#include "graph/meta.h"

/* A stored tensor. One of the two is NULL. */
typedef struct StoredTensor {
    const Tensor *elements;
    const Declared *declared; /* for strings, sparse tensors, and types and ranks that we do not have */
} StoredTensor;

/* The elements are borrowed from |record| unless it holds them widened. External data must have been attached. */
Status onnx_read_tensor(Arena *arena, Diag *diag, const TensorProto *record, StoredTensor *stored);
StoredTensor onnx_read_sparse_tensor(Arena *arena, const SparseTensorProto *record);

/* A scalar (|count| is then 1) or a vector that borrows |items|. */
const Tensor *onnx_borrow_list(Arena *arena, DType dtype, int rank, const void *items, size_t count);

/* Borrows from |tensor| and |name|, which may be NULL. */
TensorProto *onnx_write_tensor(Arena *arena, const char *name, const Tensor *tensor);

const Declared *onnx_declare_tensor(Arena *arena, DType dtype, const int64_t *dims, size_t rank);

/* DTYPE_UNKNOWN for a type that we do not have. */
DType onnx_dtype(int32_t number);

/* It has digests unless the dims do not fit the strings. */
const Declared *onnx_declare_strings(Arena *arena, const int64_t *dims, size_t rank, const ProtobufCBinaryData *strings,
                                     size_t count);

#endif
