/* What is known about a value: what its file declares, and what inference has proved. */
#ifndef REFOLD_GRAPH_META_H
#define REFOLD_GRAPH_META_H

#include "dim/dim.h"
#include "tensor/tensor.h"

typedef enum TypeKind {
    TYPE_UNKNOWN,
    TYPE_TENSOR,
    TYPE_SEQUENCE, /* of tensors; the element type and the dims hold for each of them */
    TYPE_OTHER,    /* maps, optionals, sparse tensors */
} TypeKind;

typedef struct DeclaredDim {
    int64_t size;     /* -1 when dynamic */
    const char *name; /* NULL for a fixed size or a placeholder ("", "?", "None", "-1") */
    int64_t hint;     /* for a dynamic dim, a size that the file suggests but does not enforce; else 0 */
} DeclaredDim;

/* Binding on the model's inputs and on constants without elements. Anywhere else the shape may be stale. */
typedef struct Declared {
    TypeKind kind;
    DType dtype;
    bool ranked;
    int rank;
    DeclaredDim *dims;
    const struct Declared *element; /* of an optional tensor or sequence, which has its element type too */
    const Tensor *digests;          /* of a constant that holds strings; see string_digest() */
} Declared;

/* A zeroed Meta knows nothing. The arrays are immutable and may be shared. */
typedef struct Meta {
    TypeKind kind;
    DType dtype;
    bool ranked;
    int rank;
    const Dim *dims;
    /* The elements in row-major order of an integer or bool tensor with constant dims and at most MAX_CONTENTS
     * elements, or NULL. An element about which nothing is known is a symbol of its own. */
    const Dim *contents;
    const Tensor *constant; /* the value's own constant, if it has one */
} Meta;

/* A shape under construction. */
typedef struct Shape {
    int rank;
    Dim dims[MAX_RANK];
} Shape;

/* The number of elements when the rank and all dims are constant and their product fits, else -1. */
int64_t meta_constant_count(const Meta *meta);

/* Compares the arrays by their addresses. */
bool meta_identical(const Meta *a, const Meta *b);

/* |meta| must be ranked. */
Shape meta_shape(const Meta *meta);

/* As "f32[batch,3]", "f32[*]" without a rank, or "seq(f32[3])". */
void meta_print(Text *text, const DimStore *dims, const Meta *meta);
void declared_print(Text *text, const Declared *declared);

#endif
