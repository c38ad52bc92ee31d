/* How ONNX spells each canonical operator in each opset. Decoding and encoding both read this one table. */
#ifndef REFOLD_FORMATS_ONNX_OPERATORS_H
#define REFOLD_FORMATS_ONNX_OPERATORS_H

#include "formats/onnx/records.h"
#include "op/fields.h"
#include "op/operands.h"

typedef enum AttributeRole {
    ROLE_END,
    /* |slot| is the offset of a field of Op. */
    ROLE_FIELD,
    ROLE_FLAG,        /* 0 or 1, for an enum that has further values */
    ROLE_PRESENCE,    /* the field says whether the attribute is there; it follows any row for its value */
    ROLE_ACTIVATIONS, /* names of operators, for a list of kinds */
    ROLE_IMPLIED,     /* no attribute: the field has its preset */
    /* |slot| is the index of the operand that stands for the attribute. */
    ROLE_INTS_OPERAND,
    ROLE_INT_OPERAND, /* a scalar, but for TopK a vector of one */
    ROLE_FLOATS_OPERAND,
    ROLE_FLOAT_OPERAND,
    ROLE_TENSOR_OPERAND,
    /* |slot| is the index of the body. */
    ROLE_BODY,
    ROLE_FIXED,   /* the row applies only when it is |word|, or without one |preset| */
    ROLE_IGNORED, /* has no bearing on what we compute */
} AttributeRole;

typedef struct OnnxAttribute {
    const char *name;
    AttributeRole role;
    size_t slot;
    double preset; /* the field's value when the attribute is absent; INFINITY stands for INT64_MAX */
    int since;     /* the first opset that has it */
    bool required;
    const char *word;
    const char *const *choices; /* in place of the field's own */
} OnnxAttribute;

/* A bit for each DType. */
typedef uint32_t TypeSet;
#define TYPE_BIT(dtype) ((TypeSet)1 << (dtype))

typedef struct OnnxOperator {
    const char *name;
    OpKind kind;
    struct {
        int first, last; /* 0 for no last */
    } opsets;
    /* The element types for which rules may make new nodes: those that the standard and ONNX Runtime's CPU both take.
     */
    struct {
        TypeSet always;
        int since;
        TypeSet later;
    } types;
    const OnnxAttribute *attributes; /* NULL for none */
    bool lacks_roi;                  /* its second input is RESIZE_SCALES */
    Arity inputs, outputs;           /* only where the operator's declaration does not tell */
    Domain domain;
    const char *expansion; /* of a composite, which gets all the node's attributes. Its kind is OP_CALL. */
} OnnxOperator;

/* The standard's operators, sorted by name. */
extern const OnnxOperator onnx_operators[];
extern const size_t onnx_operator_count;

/* The first of them with that name, or NULL. */
const OnnxOperator *onnx_first_row(const char *name);

/* The operators that ONNX Runtime adds, in no order. It puts a few of them in the standard domain. */
extern const OnnxOperator runtime_operators[];
extern const size_t runtime_operator_count;

/* The operands that the operator declares, up to the first that is an attribute in this row. */
Arity operator_inputs(const OnnxOperator *row);
Arity operator_outputs(const OnnxOperator *row);

#define FOR_EACH_ATTRIBUTE(attribute, row) \
    for (const OnnxAttribute *attribute = (row)->attributes; (attribute) && (attribute)->role; (attribute)++)

static inline bool operator_is_in_opset(const OnnxOperator *row, int64_t opset)
{
    return opset >= row->opsets.first && opset <= (row->opsets.last ? row->opsets.last : NEWEST_OPSET);
}

static inline TypeSet operator_types(const OnnxOperator *row, int64_t opset)
{
    return row->types.always | (opset >= row->types.since ? row->types.later : 0);
}

static inline int operator_operand_of_input(const OnnxOperator *row, int input)
{
    return input + (row && row->lacks_roi && input > 0);
}

static inline bool attribute_is_field(const OnnxAttribute *attribute)
{
    return attribute->role >= ROLE_FIELD && attribute->role <= ROLE_IMPLIED;
}

static inline bool attribute_is_operand(const OnnxAttribute *attribute)
{
    return attribute->role >= ROLE_INTS_OPERAND && attribute->role <= ROLE_TENSOR_OPERAND;
}

#endif
