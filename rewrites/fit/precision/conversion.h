/* What the files of --dtype share. */
#ifndef REFOLD_REWRITES_FIT_PRECISION_CONVERSION_H
#define REFOLD_REWRITES_FIT_PRECISION_CONVERSION_H

#include "rewrites/fit/fitting.h"
#include "rewrites/fit/precision/precision.h"

/* Why a node keeps its type. */
typedef enum Stay {
    STAY_NOT,
    STAY_UNCONCERNED, /* it makes and reads nothing of that type, or only passes it to its bodies */
    STAY_UNSUPPORTED,
    STAY_ASKED,
    STAY_BEFORE_STEP,
    STAY_COUNTING,
    STAY_MASKING,
    STAY_OUT_OF_RANGE,
    STAY_UNSEEN,
    STAY_CRASHING,
    STAY_INACCURATE,
    STAY_BUT_WEIGHTS, /* likewise, but its large constants are stored in the new type */
    STAY_BETWEEN,     /* converting it would take more Casts */
    STAY_COUNT
} Stay;

enum {
    LEAST_WEIGHT_BYTES = 4096 /* of constants that count as weights */
};

typedef struct Conversion {
    Fitting *fitting;
    const PrecisionOptions *options;
    Arena *arena;
    Model *model;
    DType from, to;
    Nodes nodes;            /* that are written, in order, each before those of its bodies */
    Stay *stays;            /* by node; never STAY_BETWEEN */
    const Tensor **weights; /* by value: a constant in the new type */
    size_t resident_bytes;  /* of weights that were read since the files' pages were last let go */
} Conversion;

/* The bodies of calls and of unknown operators are not converted. */
static inline int converted_body_count(const Node *node)
{
    return node->op.kind == OP_CALL || node->op.kind == OP_OPAQUE ? 0 : node->body_count;
}

/* ---- operands.c ---- */

/* Whether the node can read that operand in either type, whatever its own. */
bool takes_either_type(const Node *node, int operand);

/* Whether that operand changes its type with the node. */
bool converts_operand(const Conversion *conversion, const Node *node, int operand);

/* STAY_NOT if the target can hold |node| in the new type. */
Stay check_convertible(const Conversion *conversion, const Node *node);

/* The bytes of the constants that would be converted with |node|. */
size_t weight_bytes(const Conversion *conversion, const Node *node);

/* Whether |node| stays for what its tensors hold, so that its weights might yet be stored in the new type. */
bool stays_by_measure(const Conversion *conversion, const Node *node);

/* A layer that sums many products with stored weights. What comes out of it is an estimate, not a count. */
bool is_learned_layer(const Node *node);

/* Lets |node| stay, unless it does already for another reason. */
void keep_node(Conversion *conversion, const Node *node, Stay why);

void keep_crashing_transposes(Conversion *conversion);

/* ---- steps.c ---- */

void keep_before_steps(Conversion *conversion, bool rankings_are_steps);

/* ---- range.c ---- */

/* Keeps what float16 may be too narrow or too coarse for. |magnitudes| are by value and negative where one was never
 * seen; with NULL, whatever often grows large is taken to. */
void keep_out_of_range(Conversion *conversion, const double *magnitudes);

/* ---- weights.c ---- */

/* The largest finite magnitude in a float32 tensor. */
float largest_magnitude(Conversion *conversion, const Tensor *tensor);

/* Converts the constants of all nodes that do not stay, or that stay by measure. */
Status convert_weights(Conversion *conversion);

/* ---- placement.c ---- */

/* |conversion->stays|, and the light nodes that save Casts by staying too. */
Stay *place_casts(const Conversion *conversion, Arena *arena);

/* ---- retype.c ---- */

/* Converts the nodes of |model|, which is the conversion's or a clone of it, that do not stay. */
void retype_model(const Conversion *conversion, Model *model, const Stay *stays);

/* ---- accuracy.c ---- */

/* Keeps nodes until the outputs are well within the referee's tolerance. */
Status keep_inaccurate(Conversion *conversion);

/* Widening tells apart elements that tie in float16. If that shows in the outputs, keeps what rankings depend on. */
Status keep_visible_ties(Conversion *conversion);

#endif
