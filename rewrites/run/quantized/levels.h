/* Finding the 8-bit levels on either side of a float operator, for the passes in this folder. */
#ifndef REFOLD_REWRITES_RUN_QUANTIZED_LEVELS_H
#define REFOLD_REWRITES_RUN_QUANTIZED_LEVELS_H

#include "op/levels.h"
#include "rewrites/run/building.h"
#include "rewrites/run/patterns.h"

/* The operands of a DequantizeLinear, or the result and the parameters of a QuantizeLinear. */
typedef struct Levels {
    Value *value, *scale, *zero; /* the zero point is never absent */
} Levels;

/* Whether it is one constant, positive, and so far from the ends of float32 that each level comes back from being
 * dequantized and quantized again. */
bool is_plain_scale(const Value *scale);
bool have_same_quantization(const Levels *a, const Levels *b);

/* The DequantizeLinear from 8 bits to float32, without blocks, that makes |value|; or NULL. */
Node *find_dequantizer(const Value *value);

/* Whether |value| is levels dequantized with one scale, and since then at most moved about or pooled by MaxPool. If so
 * it gives the operands of that DequantizeLinear. */
bool find_levels(Specializer *s, const Value *value, Levels *levels);
/* For such a value: moves the levels instead of the floats, and returns them. It may replace |value|. */
Levels take_levels(Specializer *s, Value *value);

/* Whether |node| is a QuantizeLinear from float32 to 8 bits with one plain scale. */
bool read_quantizer(Specializer *s, const Node *node, Levels *levels);

/* A QuantizeLinear that is all that becomes of a float value, perhaps after a Relu or a Clip. */
typedef struct Requantization {
    Node *quantizer, *clamp; /* |clamp| may be NULL */
    Levels levels;
} Requantization;

bool find_requantization(Specializer *s, const Value *value, Requantization *found);
/* Replaces its result, given the levels that it would have without the clamp. */
void replace_requantization(Specializer *s, const Requantization *requantization, Value *unclamped);

/* The 256 bytes in order, and what they stand for under the scale and the zero point of |levels|. */
Value *add_all_bytes(Specializer *s, DType dtype);
Value *add_dequantized_bytes(Specializer *s, Node *place, const Levels *levels);

/* Each replaces the group around |node|, if there is one. quantized.c says which kinds of node each takes. */
void specialize_float_product(Specializer *s, Node *node);
void specialize_integer_product(Specializer *s, Node *node);
void specialize_packed_product(Specializer *s, Node *node);
void specialize_levelwise(Specializer *s, Node *node);

#endif
