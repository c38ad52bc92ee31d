/* How the standard operators changed from opset to opset, whether we decode them or not. */
#ifndef REFOLD_FORMATS_ONNX_VERSIONS_H
#define REFOLD_FORMATS_ONNX_VERSIONS_H

#include "tensor/dtype.h"

typedef enum VersionChange {
    CHANGE_NEW_TYPES = 1 << 0,   /* those for which onnx_first_opset_with() is not 0 */
    CHANGE_MORE_TYPES = 1 << 1,  /* any others */
    CHANGE_MORE_FORMS = 1 << 2,  /* attributes, inputs or choices */
    CHANGE_MEANING = 1 << 3,     /* also when one of the opsets lacks the operator */
    CHANGE_NO_INTEGERS = 1 << 4, /* the newer version may refuse an integer as its first operand */
} VersionChange;

typedef unsigned VersionChanges;

/* In either direction. */
VersionChanges onnx_changes_between(const char *name, int64_t from, int64_t to);

/* Whether |opset| has the operator, in a version that ONNX Runtime runs or that the model had already. */
bool onnx_operator_is_usable(const char *name, int64_t opset, int64_t source_opset);

/* 0 for a type that opset 11 has. */
int64_t onnx_first_opset_with(DType dtype);

#endif
