/* The parameters of each operator as data, for code that treats them all alike. */
#ifndef REFOLD_OP_FIELDS_H
#define REFOLD_OP_FIELDS_H

#include "op/op.h"

typedef enum FieldType {
    FIELD_BOOL,
    FIELD_INT, /* int64_t */
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_INTS, /* IntList */
    FIELD_STRING,
    FIELD_DTYPE,
    FIELD_CHOICE, /* any other enum */
} FieldType;

typedef struct OpField {
    const char *name; /* as declared; those of a Window have no prefix */
    FieldType type;
    size_t offset;              /* in Op */
    const char *const *choices; /* a name for each enumerator, spelled as in ONNX where it has one, then NULL */
} OpField;

/* Ends with a field whose name is NULL. */
const OpField *op_fields(OpKind kind);

#endif
