/* Seeded data for the inputs of a model, valid for what each of them feeds. */
#ifndef REFOLD_INPUTS_DRAW_H
#define REFOLD_INPUTS_DRAW_H

#include "base/random.h"
#include "inputs/space.h"

typedef enum FloatRange {
    FLOATS_UNIT, /* from -1 to 1 */
    FLOATS_LARGE,
    FLOATS_POSITIVE,
    FLOATS_SMALL,
    FLOATS_NEGATIVE,
    FLOAT_RANGES
} FloatRange;

/* Ever more careful choices, for integers whose limits were misjudged. */
typedef enum IntegerRange {
    INTEGERS_VARIED,
    INTEGERS_BINARY,
    INTEGERS_ONES,
    INTEGERS_ZEROS,
    INTEGER_RANGES
} IntegerRange;

/* Which of the inputs that have a default get other data. */
typedef enum Overrides {
    OVERRIDE_NONE,
    OVERRIDE_FLOATS,
    OVERRIDE_ALL
} Overrides;

typedef struct DrawStyle {
    uint64_t seed;
    FloatRange floats;
    IntegerRange integers;
    Overrides overrides;
    /* Integers, axes and small sets of indices may be negative, a Reshape target holds a -1, and an optional input is
     * left out. */
    bool from_the_end;
    int64_t counts;   /* unless 0, the value of each count that is no unknown */
    double threshold; /* unless 0, data lies on both sides of it, and some elements on it */
} DrawStyle;

/* Fills |inputs|, parallel to the main graph's. False when they would be too large to verify with. */
bool draw_inputs(Arena *arena, const InputSpace *space, const int64_t *sizes, DrawStyle style, Datum *inputs);

/* Fills a tensor about whose use nothing is known. */
void draw_plain(Random *random, const Tensor *tensor);

#endif
