/* Paddle's tensor arrays, as sequences. A position has one element, in any shape. */
#include "op/expansion.h"
#include "op/expansions/steps.h"

enum {
    ARRAY,
    POSITION,
    ITEM
};

static Value *position(Expander *e)
{
    return APPLY(e, op_reshape(), as_longs(e, e->inputs[POSITION]), literal_ints(e, NULL, 0));
}

static Value *insert_item(Expander *e, Value *const *values)
{
    return APPLY(e, PLAIN(OP_SEQUENCE_INSERT), values[ARRAY], values[ITEM], values[POSITION]);
}

static Value *replace_item(Expander *e, Value *const *values)
{
    Value *others = APPLY(e, PLAIN(OP_SEQUENCE_ERASE), values[ARRAY], values[POSITION]);
    return APPLY(e, PLAIN(OP_SEQUENCE_INSERT), others, values[ITEM], values[POSITION]);
}

static bool array_write(Expander *e)
{
    Value *values[] = {[ARRAY] = e->inputs[ARRAY], [POSITION] = position(e), [ITEM] = e->inputs[ITEM]};
    Value *is_taken = LESS(e, values[POSITION], APPLY(e, PLAIN(OP_SEQUENCE_LENGTH), values[ARRAY]));
    return give_result(e, apply_choice(e, is_taken, replace_item, insert_item, values));
}

static bool array_read(Expander *e)
{
    return give_result(e, APPLY(e, PLAIN(OP_SEQUENCE_AT), e->inputs[ARRAY], position(e)));
}

static bool array_length(Expander *e)
{
    Value *length = APPLY(e, PLAIN(OP_SEQUENCE_LENGTH), e->inputs[ARRAY]);
    return give_result(e, UNSQUEEZE(e, length, 0));
}

static bool array_join(Expander *e)
{
    Op op = {OP_CONCAT_FROM_SEQUENCE,
             .sequence = {.axis = int_attribute(e, "axis", 0), .new_axis = int_attribute(e, "use_stack", false)}};
    return give_result(e, APPLY(e, op, e->inputs[ARRAY]));
}

const Expansion array_expansions[] = {
    {"ArrayWrite", array_write},
    {"ArrayRead", array_read},
    {"ArrayLength", array_length},
    {"ArrayJoin", array_join},
    {0},
};
