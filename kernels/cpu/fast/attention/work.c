#include "kernels/cpu/fast/attention/work.h"

void locate_rows(const AttentionWork *work, int64_t group, int64_t first, int64_t count, QueryRow *rows)
{
    const AttentionGeometry *geometry = &work->geometry;
    for (int64_t i = 0; i < count;) {
        int64_t matrix = group * geometry->dims[MEMBER_AXIS] + (first + i) / geometry->queries;
        int64_t masks[ATTENTION_MASKS];
        for (int mask = 0; mask < work->mask_count; mask++)
            masks[mask] = stack_offset(geometry, &work->masks[mask].stack, matrix);
        const float *query = work->query + stack_offset(geometry, &geometry->query, matrix);
        float *output = work->output + stack_offset(geometry, &geometry->output, matrix);
        int64_t sample = group / geometry->dims[MEMBER_AXIS - 1];
        for (int64_t at = (first + i) % geometry->queries; at < geometry->queries && i < count; at++, i++) {
            rows[i] = (QueryRow){query + at * geometry->query.row, output + at * geometry->output.row, {0}, sample, at};
            for (int mask = 0; mask < work->mask_count; mask++)
                rows[i].masks[mask] = masks[mask] + at * work->masks[mask].stack.row;
        }
    }
}

static Matrix group_matrix(const AttentionGeometry *geometry, const float *data, const Stack *stack, int64_t group)
{
    return (Matrix){data + stack_offset(geometry, stack, group * geometry->dims[MEMBER_AXIS]), stack->row,
                    stack->column};
}

Matrix group_keys(const AttentionWork *work, int64_t group)
{
    return group_matrix(&work->geometry, work->key, &work->geometry.key, group);
}

Matrix group_values(const AttentionWork *work, int64_t group)
{
    return group_matrix(&work->geometry, work->value, &work->geometry.value, group);
}

void attend(const KernelCall *call, AttentionWork *work)
{
    const AttentionGeometry *geometry = &work->geometry;
    work->query = call->inputs[0].data;
    work->output = call->outputs[0].data;
    work->groups = stack_count(geometry) / geometry->dims[MEMBER_AXIS];
    work->group_rows = geometry->dims[MEMBER_AXIS] * geometry->queries;
    if (work->group_rows <= FEW_QUERIES && geometry->key.column == 1 && geometry->value.column == 1)
        attend_with_few_queries(work, call->threads, call->scratch);
    else
        attend_with_many_queries(work, call->threads, call->scratch);
}
