#include "verify/batch_answers.h"

/* The axis of |got| that has the batch, if its shape is that of |answer| but for that axis; else -1. A single sample
 * may have left it out. */
static int find_batch_axis(const Tensor *answer, const Tensor *got, int64_t exported, int64_t size)
{
    bool is_added = exported == 1 && got->rank == answer->rank + 1;
    for (int axis = 0; axis < got->rank && (is_added || got->rank == answer->rank); axis++) {
        int64_t dim = is_added ? 1 : answer->dims[axis];
        bool fits = dim % exported == 0 && got->dims[axis] == dim / exported * size;
        for (int other = 0; other < got->rank && fits; other++)
            fits = other == axis || got->dims[other] == answer->dims[other - (is_added && other > axis)];
        if (fits)
            return axis;
    }
    return -1;
}

static SampleComparison compare_with_rows(const BatchAnswers *answers, Datum expected, const Datum *got, int output,
                                          int64_t rows, int64_t size)
{
    gather_samples(answers->batch, (const Datum *const *)answers->outputs, output, rows, size, &expected.tensor);
    return (SampleComparison){compare_data(&expected, got, answers->tolerance), expected};
}

/* An axis that the batch shares with other dims does not show which factor it is. The first batch tries each. */
static SampleComparison compare_samples(const BatchAnswers *answers, Arena *arena, const Datum *got, int output,
                                        int axis, int64_t size)
{
    const Tensor *tensor = &got->tensor;
    Datum expected = {tensor_allocate(arena, tensor->dtype, tensor->dims, tensor->rank)};
    if (answers->rows[output])
        return compare_with_rows(answers, expected, got, output, answers->rows[output], size);
    int64_t each = tensor->dims[axis] / size;
    for (int64_t outer = 1; outer <= each; outer++) {
        int64_t rows = tensor_span(tensor, 0, axis) * outer;
        SampleComparison outcome = {{DIFFER_IN_VALUES}};
        if (each % outer == 0)
            outcome = compare_with_rows(answers, expected, got, output, rows, size);
        if (agrees(outcome.comparison)) {
            answers->rows[output] = rows;
            return outcome;
        }
    }
    return compare_with_rows(answers, expected, got, output, tensor_span(tensor, 0, axis), size);
}

static bool has_samples(const BatchAnswers *answers, int output, const Datum *got)
{
    bool has = !got->is_sequence && dtype_size(got->tensor.dtype) > 0 && tensor_count(&got->tensor) > 0;
    for (int group = 0; group < answers->batch->group_count && has; group++) {
        const Datum *answer = &answers->outputs[group][output];
        has = !answer->is_sequence && answer->tensor.dtype == got->tensor.dtype &&
              tensor_same_shape(&answer->tensor, &answers->outputs[0][output].tensor);
    }
    return has;
}

SampleComparison compare_with_answers(const BatchAnswers *answers, Arena *arena, const Datum *got, int output,
                                      int64_t size)
{
    const BatchTrial *batch = answers->batch;
    const Datum *answer = &answers->outputs[0][output];
    bool may_show_batch = size != batch->exported || answers->rows[output];
    int axis = may_show_batch ? find_batch_axis(&answer->tensor, &got->tensor, batch->exported, size) : -1;
    if (axis >= 0 && has_samples(answers, output, got))
        return compare_samples(answers, arena, got, output, axis, size);
    bool is_empty = !got->is_sequence && !answer->is_sequence && !tensor_count(&answer->tensor) &&
                    !tensor_count(&got->tensor) && (axis >= 0 || size == batch->exported);
    SampleComparison outcome = {{AGREE_IDENTICAL}};
    for (int group = 0; group < batch->group_count && agrees(outcome.comparison) && !is_empty; group++) {
        outcome.expected = answers->outputs[group][output];
        outcome.comparison = compare_data(&outcome.expected, got, answers->tolerance);
    }
    return outcome;
}
