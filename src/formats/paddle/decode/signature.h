/* How each Paddle operator that we understand lays out the operands of a canonical one, for reading and writing. */
#ifndef REFOLD_FORMATS_PADDLE_DECODE_SIGNATURE_H
#define REFOLD_FORMATS_PADDLE_DECODE_SIGNATURE_H

#include "base/map.h"
#include "formats/paddle/file/program.h"
#include "op/op.h"

typedef struct Decoder Decoder;

typedef enum OperandForm {
    FORM_END,
    FORM_TENSOR,
    FORM_OPTIONAL,
    FORM_TENSORS, /* each variable of the slot is an operand */
    FORM_INTS,    /* a vector in |slot|, else single elements in |list|, else |attribute|; may be absent */
    FORM_DERIVED, /* absent, or a literal that the decoder works out */
} OperandForm;

typedef struct OperandSlots {
    OperandForm form;
    const char *slot, *list;
    const char *attribute; /* ProgramDesc's name, then PIR's if that differs */
    bool list_wins;        /* over |slot| */
} OperandSlots;

/* Where a field holds several names, spaces separate them. */
typedef struct Signature {
    OpKind kind;
    const char *expansion;    /* in place of a kind */
    const char *legacy, *pir; /* its names in ProgramDesc and in PIR, or NULL; the writer uses the first */
    OperandSlots operands[7]; /* ended by FORM_END */
    /* Completes or replaces the operator. False leaves the record opaque. NULL when there is nothing to add. */
    bool (*decode)(Decoder *decoder);
    const char *outputs;     /* the slots of the canonical outputs; NULL for "Out" */
    const char *output_list; /* the one of |outputs| that may have several variables, or NULL */
    /* PIR's slots have no names. These list ProgramDesc's in PIR's order, where the above do not. */
    const char *pir_inputs, *pir_outputs;
    bool has_xshape; /* in ProgramDesc */
} Signature;

/* Maps each name that |format| has for an operator to its Signature. */
NameMap signatures_index(Arena *arena, ProgramFormat format);

/* The first signature of that kind in |format|, or NULL. */
const Signature *signature_of_kind(OpKind kind, ProgramFormat format);

/* The name of PIR's input or output slot of that index, or NULL past the last. */
const char *signature_pir_input(Arena *arena, const Signature *signature, int index);
const char *signature_pir_output(Arena *arena, const Signature *signature, int index);

static inline const char *signature_types(const Signature *signature, ProgramFormat format)
{
    return format == FORMAT_PIR ? signature->pir : signature->legacy;
}

static inline const char *signature_outputs(const Signature *signature)
{
    return signature->outputs ? signature->outputs : "Out";
}

#endif
