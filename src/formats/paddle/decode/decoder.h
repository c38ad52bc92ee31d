/* Turning one record into a canonical operator. Its signature has gathered the operands before its function runs. */
#ifndef REFOLD_FORMATS_PADDLE_DECODE_DECODER_H
#define REFOLD_FORMATS_PADDLE_DECODE_DECODER_H

#include "formats/paddle/decode/decode.h"
#include "graph/expand.h"

struct Decoder {
    Surroundings around;
    Arena *arena; /* the model's */
    const OpRecord *record;
    Expander *e; /* appends to the graph, or to the body once that is open */
    Op op;
    Value **inputs; /* NULL where absent */
    int input_count;
    Variables outputs;      /* NULL where absent */
    const Tensor *constant; /* for OP_CONSTANT */
    bool is_respelled;      /* the record does not spell this operator with these operands */

    Node *call; /* once a body is open */
    bool *slot_is_used;
    const Tensor **absorbed;
};

/* The declared type of a value. Its element type can be trusted, but in ProgramDesc its rank and dims may be wrong. */
const Declared *type_of(const Value *value);
/* Of the first output. */
DType output_dtype(const Decoder *decoder);

static inline const VariableContents *contents_at(const Decoder *decoder, const Variable *variable)
{
    return &decoder->around.contents[variable->index];
}

static inline bool decodes_pir(const Decoder *decoder)
{
    return decoder->around.source->program.format == FORMAT_PIR;
}

/* NULL for an absent variable, and for one that nothing has written. */
Value *current_value(const Decoder *decoder, const Variable *variable);

/* Finds an input slot and marks it as understood. A record with another slot that is not empty stays opaque. */
const Slot *use_slot(Decoder *decoder, const char *slots);

/* Takes the value of a slot that the signature does not list. NULL when the slot is empty. */
Value *take_slot(Decoder *decoder, const char *slots);

/* These read what may be an operand or an attribute, and leave the result alone when it is neither. They are false when
 * it is not constant. */
bool take_ints(Decoder *decoder, const char *slots, const char *attributes, IntList *ints);
bool take_int(Decoder *decoder, const char *slots, const char *attributes, int64_t *number);
bool take_float(Decoder *decoder, const char *slots, const char *attributes, double *number);

/* False when |value| is not a constant. */
bool constant_ints(Decoder *decoder, const Value *value, IntList *ints);

Namer decoder_namer(Decoder *decoder);
/* Appends a node with the decoder's operands and outputs. */
Node *append_node(Decoder *decoder, Op op);

/* Makes the record a call. For a body that needs more of the record than its attributes; others are expansions. */
Expander *open_body(Decoder *decoder);
/* These two are for an open body: its operands, to be changed, and the decoder's operator on such a list. */
Value **body_operands(const Decoder *decoder);
Value *apply_decoded(Decoder *decoder, Value **operands);

/* layout.c */

/* Builds the one result of a body, from operands whose channels are first. */
typedef Value *ImageStep(Decoder *decoder, Value **operands);

/* Completes an operator whose first operand is an image. |step| takes its place, unless that is NULL. */
bool arrange_channels(Decoder *decoder, ImageStep *step);

/* views.c */
bool decode_reshape(Decoder *decoder);
bool decode_view_shape(Decoder *decoder);
bool decode_squeeze(Decoder *decoder);
bool decode_unsqueeze(Decoder *decoder);
bool decode_merge_axes(Decoder *decoder);
bool decode_flatten(Decoder *decoder);
bool decode_transpose(Decoder *decoder);
bool decode_shape(Decoder *decoder);
bool decode_dropout(Decoder *decoder);
/* Makes the decoded operator a body that gives XShape too. */
void add_xshape_result(Decoder *decoder);

/* creation.c */
/* The values that the record lists, in its "shape". NULL when they do not fill that. */
const Tensor *listed_values(Decoder *decoder, DType dtype);
bool decode_full(Decoder *decoder);
bool decode_values(Decoder *decoder);
bool decode_full_like(Decoder *decoder);
bool decode_full_batch(Decoder *decoder);
bool decode_range(Decoder *decoder);
bool decode_one_hot(Decoder *decoder);

/* slices.c */
bool decode_slice(Decoder *decoder);
bool decode_slice_assign(Decoder *decoder);

/* movement.c */
bool decode_axis(Decoder *decoder);
bool decode_split(Decoder *decoder);
bool decode_expand(Decoder *decoder);
bool decode_pad(Decoder *decoder);
bool decode_gather(Decoder *decoder);
bool decode_embedding(Decoder *decoder);
bool decode_trilu(Decoder *decoder);
bool decode_pixel_shuffle(Decoder *decoder);
bool decode_channels_first(Decoder *decoder);
bool decode_new_array(Decoder *decoder);
bool decode_array_write(Decoder *decoder);

/* math.c */
bool decode_cast(Decoder *decoder);
bool decode_gelu(Decoder *decoder);
bool decode_activation(Decoder *decoder);
bool decode_same_type(Decoder *decoder);
bool decode_scale(Decoder *decoder);
bool decode_increment(Decoder *decoder);
bool decode_clip(Decoder *decoder);
bool decode_relu6(Decoder *decoder);
bool decode_binary(Decoder *decoder);
bool decode_power(Decoder *decoder);
bool decode_prelu(Decoder *decoder);
bool decode_reduce(Decoder *decoder);
bool decode_p_norm(Decoder *decoder);
bool decode_arg(Decoder *decoder);
bool decode_top_k(Decoder *decoder);
bool decode_cumsum(Decoder *decoder);
bool decode_softmax(Decoder *decoder);

/* layers.c */
bool decode_norm(Decoder *decoder);
bool decode_matmul(Decoder *decoder);
bool decode_conv(Decoder *decoder);
bool decode_deform_conv(Decoder *decoder);
bool decode_grid_sample(Decoder *decoder);
bool decode_pool(Decoder *decoder);
bool decode_viterbi(Decoder *decoder);
bool decode_nms(Decoder *decoder);

/* resize.c */
bool decode_resize(Decoder *decoder);

/* recurrent.c */
bool decode_recurrent(Decoder *decoder);

/* gradients.c */
bool decode_view_grad(Decoder *decoder);
bool decode_transpose_grad(Decoder *decoder);
bool decode_unary_grad(Decoder *decoder);
bool decode_binary_grad(Decoder *decoder);
bool decode_matmul_grad(Decoder *decoder);
bool decode_reduce_grad(Decoder *decoder);

#endif
