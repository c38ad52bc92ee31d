/* Turning one record into a canonical operator. Its signature has gathered the operands before its function runs. */
#ifndef REFOLD_FORMATS_PADDLE_DECODE_DECODER_H
#define REFOLD_FORMATS_PADDLE_DECODE_DECODER_H

#include "formats/paddle/lift/lifter.h"

struct Decoder {
    Lifter *lifter;
    Arena *arena;
    const OpRecord *record;
    Graph *graph; /* that apply() appends to */
    Op op;
    Value **inputs; /* NULL where absent; within a body, its own inputs */
    int input_count;
    Variables outputs;      /* NULL where absent */
    const Tensor *constant; /* for OP_CONSTANT */
    bool is_respelled;      /* the record does not spell this operator with these operands */

    Node *call;      /* once a body is open */
    Value **results; /* of the body, one for each output */
    bool *slot_is_used;
    const Tensor **absorbed;
};

/* The declared type of a value. Its element type can be trusted, but in ProgramDesc its rank and dims may be wrong. */
const Declared *type_of(const Value *value);
/* Of the first output. */
DType output_dtype(const Decoder *decoder);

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

bool is_channels_first(const OpRecord *record);

Value *literal_ints(Decoder *decoder, const int64_t *items, int count);
Value *literal_number(Decoder *decoder, DType dtype, double number); /* a scalar */
#define INT_VECTOR(decoder, ...) \
    literal_ints(decoder, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* Makes the record a call of a body, which the decoder then builds with APPLY() and ends by setting |results|. */
void open_body(Decoder *decoder);

Node *apply_node(Decoder *decoder, Op op, Value *const *inputs, int input_count, int output_count);
#define APPLY(decoder, op, ...) \
    (apply_node(decoder, op, (Value *[]){__VA_ARGS__}, COUNT_OF(((Value *[]){__VA_ARGS__})), 1)->outputs[0])

#define PLAIN(kind) ((Op){kind})
Op op_along(OpKind kind, int64_t axis);
Op op_reshape(void);
Op op_shape(int64_t start, int64_t end);
Op op_cast(DType dtype);
Op op_scale(double factor, double bias);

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

/* data.c */
bool decode_full(Decoder *decoder);
bool decode_values(Decoder *decoder);
bool decode_full_like(Decoder *decoder);
bool decode_full_batch(Decoder *decoder);
bool decode_range(Decoder *decoder);
bool decode_one_hot(Decoder *decoder);
bool decode_axis(Decoder *decoder);
bool decode_split(Decoder *decoder);
bool decode_unstack(Decoder *decoder);
bool decode_slice(Decoder *decoder);
bool decode_slice_assign(Decoder *decoder);
bool decode_expand(Decoder *decoder);
bool decode_expand_as(Decoder *decoder);
bool decode_tile(Decoder *decoder);
bool decode_pad(Decoder *decoder);
bool decode_gather(Decoder *decoder);
bool decode_embedding(Decoder *decoder);
bool decode_trilu(Decoder *decoder);
bool decode_flip(Decoder *decoder);
bool decode_pixel_shuffle(Decoder *decoder);
bool decode_channel_shuffle(Decoder *decoder);
bool decode_select(Decoder *decoder);

/* math.c */
bool decode_cast(Decoder *decoder);
bool decode_gelu(Decoder *decoder);
bool decode_activation(Decoder *decoder);
bool decode_square(Decoder *decoder);
bool decode_rsqrt(Decoder *decoder);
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
bool decode_flat_product(Decoder *decoder);
bool decode_conv(Decoder *decoder);
bool decode_pool(Decoder *decoder);
bool decode_resize(Decoder *decoder);
bool decode_viterbi(Decoder *decoder);
bool decode_nms(Decoder *decoder);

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
