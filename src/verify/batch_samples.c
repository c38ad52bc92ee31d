#include "verify/batch_samples.h"

#include <string.h>

enum {
    LARGEST_BATCH_TO_PASS = 4 /* a larger exported batch is not worth a second group */
};

static void choose_sizes(BatchTrial *batch, size_t earlier_trials)
{
    static const int64_t others[] = {3, 2, 5};
    size_t turn = earlier_trials % COUNT_OF(others);
    int64_t exported = batch->exported;
    if (others[turn] == exported)
        turn = (turn + 1) % COUNT_OF(others);
    batch->sizes[batch->size_count++] = others[turn];
    if (earlier_trials)
        return;
    batch->sizes[batch->size_count++] = 1;
    if (exported > 1)
        batch->sizes[batch->size_count++] = exported;
    if (exported <= LARGEST_BATCH_TO_PASS && exported + 1 != batch->sizes[0])
        batch->sizes[batch->size_count++] = exported + 1;
}

/* For data that the user gave, which would be the same in each group. */
static Datum scaled(Arena *arena, const Datum *datum, double factor)
{
    Datum copy = datum_clone(arena, datum);
    for (int64_t i = 0; dtype_is_float(copy.tensor.dtype) && i < tensor_count(&copy.tensor); i++)
        tensor_set_float(&copy.tensor, i, factor * tensor_get_float(&copy.tensor, i));
    return copy;
}

BatchTrial *batch_trial_draw(Arena *arena, const Comparer *comparer, const InputSpace *space, const int64_t *sizes,
                             DrawStyle style, const Datum *inputs)
{
    const VerifyOptions *options = comparer->options;
    BatchTrial *batch = ARENA_NEW(arena, BatchTrial);
    *batch = (BatchTrial){arena, options->batch_size, .groups = {inputs}, .group_count = 1};
    choose_sizes(batch, comparer->result->trials.count);
    int64_t largest = 0;
    for (int i = 0; i < batch->size_count; i++)
        largest = batch->sizes[i] > largest ? batch->sizes[i] : largest;
    for (; batch->group_count * batch->exported < largest; batch->group_count++) {
        Datum *group = ARENA_ARRAY(arena, Datum, space->input_count);
        style.seed = hash_mix(style.seed, (uint64_t)batch->group_count);
        bool is_drawn = draw_inputs(arena, space, sizes, style, group);
        for (int i = 0; i < space->input_count; i++) {
            if (options->batch_axes[i] < 0 || !is_drawn)
                group[i] = inputs[i];
            else if (space->inputs[i].given && space->inputs[i].given->has_data)
                group[i] = scaled(arena, &inputs[i], 1 - batch->group_count / (2.0 * MOST_SAMPLE_GROUPS));
        }
        batch->groups[batch->group_count] = group;
    }
    return batch;
}

void gather_samples(const BatchTrial *batch, const Datum *const *groups, int index, int64_t rows, int64_t size,
                    const Tensor *to)
{
    size_t row_bytes = tensor_bytes(to) / (size_t)(rows * size);
    for (int64_t position = 0; position < size && row_bytes > 0; position++) {
        int64_t sample = (position + 1) % (batch->group_count * batch->exported);
        const char *from = groups[sample / batch->exported][index].tensor.data;
        for (int64_t row = 0; row < rows; row++)
            memcpy((char *)to->data + (size_t)(row * size + position) * row_bytes,
                   from + (size_t)(row * batch->exported + sample % batch->exported) * row_bytes, row_bytes);
    }
}
