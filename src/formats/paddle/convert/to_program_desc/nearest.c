/* Nearest interpolations. oneDNN takes the pixel that is nearest to each centre, which is Paddle's own choice only at
 * whole scales. */
#include <math.h>

#include "formats/paddle/convert/to_program_desc/to_program_desc.h"
#include "op/resample.h"

enum {
    HEIGHT_AXIS = 2,
    WIDTH_AXIS = 3,
    BATCH_RANK = 4
};

/* Whether each size of the result is a proved multiple of the image's. */
static bool enlarges_evenly(const Translation *tr)
{
    const Node *node = node_of(tr->t, tr->from);
    if (!node || !node_output(node, 0))
        return false;
    const Meta *x = &node_input(node, RESIZE_X)->meta;
    const Meta *y = &node->outputs[0]->meta;
    bool is_even = x->ranked && y->ranked && x->rank == y->rank;
    for (int axis = 0; is_even && axis < x->rank; axis++) {
        Dim factor;
        is_even = dim_exact_div(node->graph->model->dims, y->dims[axis], x->dims[axis], &factor) &&
                  dim_is_constant(factor) && factor.offset > 0 && inverse_steps_exactly((double)factor.offset);
    }
    return is_even;
}

/* A float32 vector of one. */
static Variable *append_number(Translator *t, int64_t number)
{
    OpRecord *fill = start_record(t, "fill_constant", NULL);
    attribute_set_int(t->arena, fill, "shape", ATTRIBUTE_LONGS, 1);
    attribute_set_int(t->arena, fill, "dtype", ATTRIBUTE_DTYPE, dtype_code(DTYPE_F32));
    attribute_set_float(t->arena, fill, "value", ATTRIBUTE_FLOAT, (float)number);
    attribute_set_text(t->arena, fill, "str_value", arena_printf(t->arena, "%lld", (long long)number));
    return append_with_result(t, fill, add_vector(t, DTYPE_F32, 1));
}

/* As float32. */
static Variable *append_stated_size(Translation *tr, int axis)
{
    Translator *t = tr->t;
    const Slot *list = slot_find(&tr->to->inputs, "SizeTensor");
    Variable *vector = slot_single(&tr->to->inputs, "OutSize");
    size_t index = (size_t)(axis - HEIGHT_AXIS);
    if (list && index < list->variables.count)
        return append_cast(t, list->variables.items[index], DTYPE_F32);
    if (vector)
        return append_cast(t, append_element(t, vector, (int64_t)index), DTYPE_F32);
    return append_number(t, attribute_int(tr->to, axis == HEIGHT_AXIS ? "out_h" : "out_w", -1));
}

static Variable *append_arithmetic(Translator *t, const char *type, Variable *x, Variable *y)
{
    OpRecord *record = start_record(t, type, x);
    slot_set(t->arena, &record->inputs, "Y", y);
    attribute_set_int(t->arena, record, "axis", ATTRIBUTE_INT, -1);
    return append_with_result(t, record, add_variable(t, NULL, x->type));
}

/* The record that resizes |x| along |axis|, without its result. Each position is multiplied by the ratio of the sizes.
 */
static OpRecord *start_gather(Translation *tr, Variable *x, Variable *shape, int axis)
{
    Translator *t = tr->t;
    Variable *length = append_cast(t, append_element(t, shape, axis), DTYPE_F32);
    Variable *count = append_stated_size(tr, axis);
    Variable *ratio = append_arithmetic(t, "elementwise_div", length, count);

    OpRecord *range = start_record(t, "range", NULL);
    slot_set(t->arena, &range->inputs, "Start", append_number(t, 0));
    slot_set(t->arena, &range->inputs, "End", count);
    slot_set(t->arena, &range->inputs, "Step", append_number(t, 1));
    Variable *indices = append_with_result(t, range, add_vector(t, DTYPE_F32, -1));
    Variable *sources = append_cast(t, append_arithmetic(t, "elementwise_mul", indices, ratio), DTYPE_I32);

    OpRecord *gather = start_record(t, "gather", x);
    slot_set(t->arena, &gather->inputs, "Index", sources);
    attribute_set_int(t->arena, gather, "axis", ATTRIBUTE_INT, axis);
    return gather;
}

/* Such operators are common, and Paddle-Lite has no doubles to interpolate in. */
static bool gather_stated_sizes(Translation *tr)
{
    Translator *t = tr->t;
    Variable *x = slot_single(&tr->to->inputs, "X");
    Variable *result = result_of(tr);
    if (result->type.dtype != DTYPE_F32 || enlarges_evenly(tr))
        return true;
    OpRecord *measure = start_record(t, "shape", NULL);
    slot_set(t->arena, &measure->inputs, "Input", x);
    Variable *shape = append_with_result(t, measure, add_vector(t, DTYPE_I32, BATCH_RANK));
    OpRecord *columns = start_gather(tr, x, shape, WIDTH_AXIS);
    Variable *widened = append_with_result(t, columns, add_variable(t, NULL, any_of_rank(t, DTYPE_F32, BATCH_RANK)));
    tr->to = start_gather(tr, widened, shape, HEIGHT_AXIS);
    slot_set(t->arena, &tr->to->outputs, "Out", result);
    return true;
}

bool keep_nearest_pixels(Translation *tr)
{
    const Attribute *scale = attribute_find(tr->to, "scale");
    bool differs = attribute_int(tr->to, "align_corners", true);
    for (int i = 0; i < scale->count; i++)
        differs |= scale->floats[i] != floor(scale->floats[i]);
    if (differs)
        return interpolate_doubles(tr);
    return scale->count > 0 || gather_stated_sizes(tr);
}
